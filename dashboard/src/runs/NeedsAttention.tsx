// The banners at the top of the list of runs, which name the runs and the nodes that need a person.
import type { ReactNode } from "react";
import { plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link } from "../lib/router.tsx";
import type { ApiCluster } from "../lib/schemas.ts";
import { Banner } from "../components/Notices.tsx";

const linksMax = 5;
const kinds = [
  ["stranded", "stranded"],
  ["inDoubt", "in doubt"],
  ["owesUndo", "left with an owed undo"],
  ["onFailureFailed", "left with a failed onFailure"],
] as const;

export function NeedsAttention(): ReactNode {
  const { data } = useLive<ApiCluster>("/api/cluster");
  if (!data) return null;
  const unhealthy = data.nodes.filter(({ state }) => state === "unhealthy").length;
  return (
    <>
      {unhealthy > 0 && (
        <Banner tone="bad">
          <Link to="/cluster">{plural(unhealthy, "node")}</Link> cannot start workers.
        </Banner>
      )}
      {kinds.map(([kind, words]) => {
        const { count, runs } = data.attention[kind];
        return (
          count > 0 && (
            <Banner key={kind} tone="held">
              {plural(count, "run")} {words}:{" "}
              {runs.slice(0, linksMax).map(({ id, reason }, index) => (
                <span key={id} title={reason}>
                  {index > 0 && ", "}
                  <Link to={`/runs/${encodeURIComponent(id)}`}>{id}</Link>
                </span>
              ))}
              {count > linksMax && ", …"}
            </Banner>
          )
        );
      })}
    </>
  );
}
