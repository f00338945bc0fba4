// The cluster page's table of the busiest task queues, with the adaptive limit of each and the reason for that limit.
import type { ReactNode } from "react";
import { formatCount, formatNumber } from "../lib/format.ts";
import type { ApiCluster } from "../lib/schemas.ts";
import { Card, Table } from "../components/Layout.tsx";

export function TaskQueues({ queues }: { queues: ApiCluster["lanes"] }): ReactNode {
  if (queues.length === 0) return null;
  return (
    <Card title="Task queues" note="the busiest now, over all nodes">
      <Table columns={["Task", "Workflow", ">In flight", ">Limit", "Reason"]}>
        {queues.map(({ workflow, task, inFlight, limit, reason }) => (
          <tr key={`${workflow}~${task}`}>
            <td className="id">{task}</td>
            <td>{workflow}</td>
            <td className="figure">{formatCount(inFlight)}</td>
            <td className="figure">{formatNumber(limit)}</td>
            <td className="rest muted" title={reason}>
              {reason ?? "nothing has limited it yet"}
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
