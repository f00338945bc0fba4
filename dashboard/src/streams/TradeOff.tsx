// The stream page's chart of latency against throughput. It shows the best plans at the measured costs, the running
// plan, the measurements and the objective.
import { curveStepBefore, line } from "d3-shape";
import type { ReactNode } from "react";
import { Axes } from "../chart/Axes.tsx";
import { linearScale } from "../chart/scale.ts";
import { path, useFetch } from "../lib/api.ts";
import { formatCompact, plural, formatRate, formatSeconds } from "../lib/format.ts";
import { useWidth } from "../lib/hooks.ts";
import type { ApiCurve, ApiStream, ApiStreamPlan } from "../lib/schemas.ts";
import { Card } from "../components/Layout.tsx";
import { Loaded } from "../components/Notices.tsx";

interface Props {
  stream: ApiStream;
  plan: ApiStreamPlan;
}

const height = 210;

function Legend({ objective }: { objective: boolean }): ReactNode {
  return (
    <ul className="legend">
      <li className="plain">
        <i />
        best plans
      </li>
      <li className="busy">
        <i className="round" />
        this plan
      </li>
      <li className="good">
        <i className="round" />
        measured
      </li>
      {objective && (
        <li className="held">
          <i className="dashed" />
          objective
        </li>
      )}
    </ul>
  );
}

function Plot({ stream: { objective, measured }, plan, curve: { plans } }: Props & { curve: ApiCurve }): ReactNode {
  const [width, ref] = useWidth();
  const area = { left: 62, right: Math.max(63, width - 24), top: 14, bottom: height - 26 };
  const seen = measured?.latency && { throughput: measured.throughput, latency: measured.latency.median };
  const all = [...plans, plan, objective, seen ?? {}] as ApiStream["objective"][];
  const rateMax = Math.max(...all.map(({ throughput = 0 }) => throughput));
  const latencyMax = Math.max(...all.map(({ latency = 0 }) => latency));
  const { at: x, ticks: rates } = linearScale(rateMax, [area.left, area.right], 4);
  const { at: y, ticks: times } = linearScale(1.05 * latencyMax, [area.bottom, area.top], 4);
  // A plan serves every rate up to its own, so the curve is a staircase that starts at the rate 0.
  const corners = plans.map(({ throughput, latency }): [number, number] => [x(throughput), y(latency)]);
  const stairs = corners[0] && line().curve(curveStepBefore)([[area.left, corners[0][1]], ...corners]);
  const dot = (
    point: ApiCurve["plans"][number] | NonNullable<typeof seen>,
    tone: string,
    radius: number,
    key?: number,
  ): ReactNode => (
    <circle key={key} className={`dot ${tone}`} cx={x(point.throughput)} cy={y(point.latency)} r={radius}>
      <title>{`${formatRate(point.throughput)} at ${formatSeconds(point.latency)}${"processors" in point ? ` on ${plural(point.processors, "processor")}` : ""}`}</title>
    </circle>
  );
  const { throughput, latency } = objective;
  return (
    <div className="chart" ref={ref}>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={`Latency against throughput: ${plans.map((each) => `${formatSeconds(each.latency)} up to ${formatRate(each.throughput)}`).join(", ")}`}
      >
        <Axes
          area={area}
          yTicks={times.map((time) => [y(time), time ? formatSeconds(time) : "0"])}
          xTicks={rates.map((each) => [x(each), `${formatCompact(each)}/s`])}
        />
        <path
          className="line dashed held"
          d={
            (throughput ? `M${x(throughput)} ${area.top}V${area.bottom}` : "") +
            (latency ? `M${area.left} ${y(latency)}H${area.right}` : "")
          }
        />
        <path className="line plain" d={stairs ?? ""} />
        {plans.map((each, index) => dot(each, "plain", 3.5, index))}
        {dot(plan, "busy", 6)}
        {seen && dot(seen, "good", 4.5)}
      </svg>
      <Legend objective={!!(throughput ?? latency)} />
    </div>
  );
}

export function TradeOff(props: Props): ReactNode {
  const { id, replans, processors } = props.stream;
  const curve = useFetch<ApiCurve>(path`/api/streams/${id}/curve`, `${replans} ${processors}`);
  return (
    <Card
      title="Trade-off"
      note={curve.data && `latency against throughput, on ${plural(curve.data.processors, "processor")}`}
    >
      <Loaded answer={curve} what="the curve">
        {(data) => <Plot {...props} curve={data} />}
      </Loaded>
    </Card>
  );
}
