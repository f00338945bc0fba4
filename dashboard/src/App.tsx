import { Component, type ReactNode } from "react";
import { ClusterPage } from "./cluster/ClusterPage.tsx";
import { Frame } from "./Frame.tsx";
import { useCell } from "./lib/cell.ts";
import { Link, useAddress } from "./lib/router.tsx";
import { refused, token } from "./lib/token.ts";
import { Empty } from "./parts/Notices.tsx";
import { RunPage } from "./runs/RunPage.tsx";
import { RunsPage } from "./runs/RunsPage.tsx";
import { SignIn } from "./SignIn.tsx";
import { StreamPage } from "./streams/StreamPage.tsx";
import { StreamsPage } from "./streams/StreamsPage.tsx";
import { WorkflowPage } from "./workflows/WorkflowPage.tsx";
import { WorkflowsPage } from "./workflows/WorkflowsPage.tsx";

function View({ section, rest }: { section: string; rest: string }): ReactNode {
  const id = decodeURIComponent(rest);
  if (section === "runs") return id ? <RunPage id={id} /> : <RunsPage />;
  if (section === "workflows") return id ? <WorkflowPage name={id} /> : <WorkflowsPage />;
  if (section === "streams") return id ? <StreamPage id={id} /> : <StreamsPage />;
  return <ClusterPage />;
}

/** Keeps a fault in one view from blanking the page. */
class Fence extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty title="This view cannot be shown">
        {this.state.error.message}. Reload the page, or go to <Link to="/">the runs</Link>.
      </Empty>
    );
  }
}

export function App(): ReactNode {
  const { pathname } = useAddress();
  const [given, wrong] = [useCell(token), useCell(refused)];
  if (!given || wrong) return <SignIn wrong={wrong} />;
  const [, first, ...rest] = pathname.split("/");
  const section = first || "runs";
  return (
    <Frame section={section}>
      <Fence key={`${section}/${rest.join("/")}`}>
        <View section={section} rest={rest.join("/")} />
      </Fence>
    </Frame>
  );
}
