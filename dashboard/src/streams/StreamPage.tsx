// The page at /streams/ID. It compares a stream's objective with the plan's prediction and the measurements, and shows
// the plan.
import type { ReactNode } from "react";
import { path } from "../lib/api.ts";
import { formatCount, formatDateTime, formatRate, formatSeconds, capitalize } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import type { ApiStream } from "../lib/schemas.ts";
import { Card, Facts, Heading, Table } from "../components/Layout.tsx";
import { Banner, Loaded } from "../components/Notices.tsx";
import { Badge } from "../components/State.tsx";
import { Clusters, PlanGraph } from "./PlanGraph.tsx";
import { Timetable } from "./Timetable.tsx";
import { TradeOff } from "./TradeOff.tsx";

function Figures({ stream: { objective, predicted, measured, state } }: { stream: ApiStream }): ReactNode {
  const rows: [string, (value: number) => string, ...(number | undefined)[]][] = [
    ["Throughput", formatRate, objective.throughput, predicted?.throughput, measured?.throughput],
    ["Latency, median", formatSeconds, undefined, predicted?.latency, measured?.latency?.median],
    ["Latency, p95", formatSeconds, objective.latency, undefined, measured?.latency?.p95],
    ["Wait to start, p95", formatSeconds, undefined, undefined, measured?.queueing],
    ["Arrivals", formatRate, undefined, undefined, measured?.arrivals],
  ];
  // A stream cannot go faster than its items arrive, and a rate over a few seconds is off by an item or two.
  const rateMin = 0.97 * Math.min(objective.throughput ?? 0, measured?.arrivals ?? Infinity);
  return (
    <Card title="Objective" note={`measured over ${state === "running" ? "the" : "its"} last few seconds`}>
      <Table columns={["Figure", ">Objective", ">Predicted", ">Measured"]}>
        {rows.map(([name, format, asked, expected, found]) => {
          const cell = (value: number | undefined): ReactNode =>
            value === undefined ? <span className="muted">–</span> : <b>{format(value)}</b>;
          const met =
            asked && found !== undefined ? (format === formatRate ? found >= rateMin : found <= asked) : undefined;
          return (
            <tr key={name}>
              <td className="rest wraps">
                {name}{" "}
                {met !== undefined && (
                  <span className={`badge ${met ? "good" : "held"}`}>{met ? "met" : "missed"}</span>
                )}
              </td>
              <td className="figure">{cell(asked)}</td>
              <td className="figure">{cell(expected)}</td>
              <td className="figure">{cell(found)}</td>
            </tr>
          );
        })}
      </Table>
    </Card>
  );
}

function StreamView({ stream }: { stream: ApiStream }): ReactNode {
  const { items, plan } = stream;
  return (
    <>
      <Facts
        className="facts inline"
        of={{
          Workflow: stream.workflow,
          Started: formatDateTime(stream.createdAt),
          Owner: stream.node,
          Items: formatCount(items.committed),
          Failed: items.failed > 0 && formatCount(items.failed),
          Dropped: stream.live && formatCount(items.dropped),
          Skipped: items.skipped > 0 && formatCount(items.skipped),
          Late: items.late > 0 && formatCount(items.late),
          "In flight": stream.state === "running" && formatCount(items.inFlight),
          Replans: formatCount(stream.replans),
        }}
      />
      {stream.problems?.map((problem) => (
        <Banner key={problem} tone="held">
          {capitalize(problem)}
        </Banner>
      ))}
      {stream.state === "interrupted" && stream.kind !== "service" && (
        <Banner tone="held">
          No node is running it. Give the same <code>flyball stream</code> command with <code>--id {stream.id}</code> to
          resume it.
        </Banner>
      )}
      {stream.unmet && <Banner tone="held">This stream {stream.unmet}</Banner>}
      {stream.waiting && (
        <Banner tone="plain" icon="clock">
          {capitalize(stream.waiting)}
        </Banner>
      )}
      <div className="pair">
        <Figures stream={stream} />
        {plan && <Clusters plan={plan} />}
      </div>
      <PlanGraph stream={stream} />
      {plan && (
        <div className="beside">
          <Timetable plan={plan} />
          <TradeOff stream={stream} plan={plan} />
        </div>
      )}
    </>
  );
}

export function StreamPage({ id }: { id: string }): ReactNode {
  const answer = useLive<ApiStream>(path`/api/streams/${id}`);
  return (
    <>
      <Heading title={id} under={["Streams", "/streams"]} badge={answer.data && <Badge state={answer.data.state} />} />
      <Loaded answer={answer} what="the stream">
        {(stream) => <StreamView stream={stream} />}
      </Loaded>
    </>
  );
}
