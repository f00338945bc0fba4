import type { ReactNode } from "react";
import { count, figure } from "../lib/format.ts";
import type { ApiCluster } from "../lib/schemas.ts";
import { Card, Table } from "../parts/Layout.tsx";

export function Lanes({ lanes }: { lanes: ApiCluster["lanes"] }): ReactNode {
  if (lanes.length === 0) return null;
  return (
    <Card title="Admission" note="the busiest tasks now, over all nodes">
      <Table columns={["Task", "Workflow", ">In flight", ">Limit", "Because"]}>
        {lanes.map(({ workflow, task, inFlight, limit, reason }) => (
          <tr key={`${workflow}~${task}`}>
            <td className="id">{task}</td>
            <td>{workflow}</td>
            <td className="figure">{count(inFlight)}</td>
            <td className="figure">{figure(limit)}</td>
            <td className="rest muted" title={reason}>
              {reason ?? "nothing has held it back yet"}
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
