// The cluster page's table of nodes, with their slots and roles, and a banner for each node that cannot start workers.
import type { ReactNode } from "react";
import { withQuery } from "../lib/api.ts";
import { formatCount, formatNumber, plural } from "../lib/format.ts";
import { Link } from "../lib/router.tsx";
import type { ApiNode } from "../lib/schemas.ts";
import { TimeAgo, Card, Table } from "../components/Layout.tsx";
import { Banner, Empty } from "../components/Notices.tsx";
import { Badge } from "../components/State.tsx";

const squaresMax = 64;

function Slots({ node: { slots, dispatchers, processors } }: { node: ApiNode }): ReactNode {
  const roleOf = (slot: number): string =>
    slot < processors ? "processor" : slot < processors + dispatchers ? "dispatcher" : "";
  const squares = Math.min(slots, squaresMax);
  return (
    <span className="slots" role="img" aria-label={plural(slots, "slot")} title={plural(slots, "slot")}>
      {Array.from({ length: squares }, (_, square) => (
        <i key={square} className={roleOf((square * slots) / squares)} />
      ))}
    </span>
  );
}

function Roles({ node: { controller, shards, dispatchers, processors } }: { node: ApiNode }): ReactNode {
  return (
    <>
      {dispatchers > 0 && <span className="badge dispatcher">{plural(dispatchers, "dispatcher")}</span>}
      {processors > 0 && <span className="badge processor">{plural(processors, "processor")}</span>}
      {shards > 0 && <span className="badge navigator">navigator, {plural(shards, "shard")}</span>}
      {controller && <span className="badge plain">controller</span>}
    </>
  );
}

export function Nodes({ nodes }: { nodes: ApiNode[] }): ReactNode {
  return (
    <Card title="Nodes">
      {nodes.map(
        ({ name, run, problem }) =>
          problem !== undefined && (
            <Banner key={name + run} tone="bad">
              {name} cannot start workers: {problem}
            </Banner>
          ),
      )}
      {nodes.length === 0 ? (
        <Empty title="No node is up" command="flyball node workflow.ts">
          Runs wait until one joins this store:
        </Empty>
      ) : (
        <Table columns={["State", "Node", "Slots", "Roles", ">Running", ">Tasks/s", "Joined", "Serves"]}>
          {nodes.map((node) => (
            <tr key={node.name + node.joinedAt + node.run}>
              <td>
                <Badge state={node.state} />
              </td>
              <td className="id">
                {node.name}{" "}
                {node.labels.map((label) => (
                  <span key={label} className="tag">
                    {label}
                  </span>
                ))}
              </td>
              <td>
                <Slots node={node} />
              </td>
              <td className="roles">
                <Roles node={node} />
              </td>
              <td className="figure">{formatCount(node.running)}</td>
              <td className="figure">{formatNumber(node.tasksPerSecond)}</td>
              <td className="muted">
                <TimeAgo at={node.joinedAt} />
              </td>
              <td className="rest muted" title={node.workflows.join(", ")}>
                {node.run ? (
                  <Link to={withQuery("/runs", { prefix: node.run })}>only the run {node.run}</Link>
                ) : (
                  node.workflows.join(", ")
                )}
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}
