// The page at /workflows, which lists each workflow that a node has served or that has a run.
import type { ReactNode } from "react";
import { path, withQuery } from "../lib/api.ts";
import { formatCount, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link, runLink } from "../lib/router.tsx";
import type { ApiWorkflow, ApiWorkflowList } from "../lib/schemas.ts";
import { TimeAgo, Heading, Table } from "../components/Layout.tsx";
import { Empty, Loaded } from "../components/Notices.tsx";
import { StateIcon, stateLabel } from "../components/State.tsx";
import { StartButton } from "../runs/StartButton.tsx";

export function servedBy({ nodes }: ApiWorkflow): string {
  return nodes > 0 ? plural(nodes, "node") : "no node";
}

export function Schedule({ of: { cron, timezone, nextAt } }: { of: NonNullable<ApiWorkflow["schedule"]> }): ReactNode {
  return (
    <>
      <code>{cron}</code> {timezone}
      {nextAt && (
        <>
          , next <TimeAgo at={nextAt} />
        </>
      )}
    </>
  );
}

function Latest({ runs }: { runs: ApiWorkflow["latest"] }): ReactNode {
  return (
    <span className="latest">
      {runs.toReversed().map(({ id, state }) => (
        <Link key={id} to={runLink(id)} title={`${id}: ${stateLabel(state)}`} tabIndex={-1}>
          <StateIcon state={state} />
        </Link>
      ))}
    </span>
  );
}

export function WorkflowsPage(): ReactNode {
  return (
    <>
      <Heading title="Workflows">
        <StartButton />
      </Heading>
      <div className="card">
        <Loaded answer={useLive<ApiWorkflowList>("/api/workflows")} what="the workflows">
          {({ workflows }) =>
            workflows.length === 0 ? (
              <Empty title="No workflows yet" command="flyball node workflow.ts">
                A workflow appears here once a node serves it or it has a run.
              </Empty>
            ) : (
              <Table columns={["Workflow", "Latest runs", "Last started", ">Tasks", "Served by", "Schedule", "Runs"]}>
                {workflows.map((workflow) => (
                  <tr key={workflow.name}>
                    <td className="id">
                      <Link to={path`/workflows/${workflow.name}`}>{workflow.name}</Link>{" "}
                      {workflow.version && <span className="tag">{workflow.version}</span>}
                    </td>
                    <td>
                      <Latest runs={workflow.latest} />
                    </td>
                    <td className="muted">
                      {workflow.latest[0] ? <TimeAgo at={workflow.latest[0].createdAt} /> : "never"}
                    </td>
                    <td className="figure">{formatCount(workflow.tasks)}</td>
                    <td className={workflow.nodes > 0 ? undefined : "muted"}>{servedBy(workflow)}</td>
                    <td className="rest">{workflow.schedule && <Schedule of={workflow.schedule} />}</td>
                    <td>
                      <Link to={withQuery("/runs", { workflow: workflow.name })}>Show runs</Link>
                    </td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Loaded>
      </div>
    </>
  );
}
