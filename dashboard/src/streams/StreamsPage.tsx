// The page at /streams, which lists the streams with their objectives and their measured rates and latencies.
import type { ReactNode } from "react";
import { path, withQuery } from "../lib/api.ts";
import { formatCount, formatRate, formatSeconds } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link, useParams } from "../lib/router.tsx";
import type { ApiStreamList, ApiStreamSummary } from "../lib/schemas.ts";
import { TimeAgo, Heading, Table } from "../components/Layout.tsx";
import { Empty, Loaded } from "../components/Notices.tsx";
import { Pager } from "../components/Pager.tsx";
import { Badge } from "../components/State.tsx";

function Row({ stream }: { stream: ApiStreamSummary }): ReactNode {
  const { id, workflow, state, objective, measured, items, createdAt, unmet } = stream;
  const asked = [
    objective.throughput && formatRate(objective.throughput),
    objective.latency && `within ${formatSeconds(objective.latency)}`,
  ];
  return (
    <tr>
      <td>
        <Badge state={state} />
      </td>
      <td className="id">
        <Link to={path`/streams/${id}`}>{id}</Link>
      </td>
      <td>{workflow}</td>
      <td className="rest">
        {asked.filter(Boolean).join(" ") || "as fast as it can"}{" "}
        {unmet && <span className="badge held">objective not met</span>}
      </td>
      <td className="figure">{measured && formatRate(measured.throughput)}</td>
      <td className="figure">{measured?.latency && formatSeconds(measured.latency.p95)}</td>
      <td className="figure">{formatCount(items.committed)}</td>
      <td className="figure">{formatCount(items.failed)}</td>
      <td className="muted">
        <TimeAgo at={createdAt} />
      </td>
    </tr>
  );
}

const columns = [
  "State",
  "Stream",
  "Workflow",
  "Objective",
  ">Throughput",
  ">Latency p95",
  ">Items",
  ">Failed",
  "Started",
];

export function StreamsPage(): ReactNode {
  const { before } = useParams();
  return (
    <>
      <Heading title="Streams" />
      <div className="card">
        <Loaded answer={useLive<ApiStreamList>(withQuery("/api/streams", { before }))} what="the streams">
          {({ streams, next }) =>
            streams.length === 0 && !before ? (
              <Empty title="No streams yet" command="flyball stream workflow.ts --inputs items.jsonl --throughput 30/s">
                A stream sends many items through one pipeline, on a plan that meets your objective.
              </Empty>
            ) : (
              <>
                <Table columns={columns}>
                  {streams.map((stream) => (
                    <Row key={stream.id} stream={stream} />
                  ))}
                </Table>
                <Pager next={next} />
              </>
            )
          }
        </Loaded>
      </div>
    </>
  );
}
