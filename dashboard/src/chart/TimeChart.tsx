// A chart of the cluster's history, with a legend, marks for the controller's decisions, and a cursor that the pointer
// or the arrow keys move. The cluster page shows several of these, which share the cursor.
import { scaleLinear, scaleTime } from "d3-scale";
import type { KeyboardEvent, PointerEvent, ReactNode } from "react";
import { clockMinute, clockTime, compact, figure } from "../lib/format.ts";
import { useWidth } from "../lib/hooks.ts";
import type { ApiDecision } from "../lib/schemas.ts";
import { Axes, type Area, type Mark } from "./Axes.tsx";
import { Curve, highest, stacked, type Series } from "./Curves.tsx";
import { countScale, dayMs } from "./scale.ts";

export interface Span {
  from: number;
  stepMs: number;
  steps: number;
}

interface TimeChartProps {
  title: string;
  span: Span;
  series: Series[];
  /** A logarithmic scale suits values that differ by powers of ten. */
  logarithmic?: boolean;
  decisions: ApiDecision[];
  /** The time that all charts point at. */
  cursor: number | undefined;
  setCursor: (at: number | undefined) => void;
}

const height = 168;
const weekday = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric" });

function timeTicks(from: number, to: number, width: number, xOf: (at: number) => number): Mark[] {
  const times = scaleTime([from, to], [])
    .ticks(Math.max(2, width / 130))
    .map(Number);
  const stepMs = (times[1] ?? to) - (times[0] ?? from);
  // A day is an hour shorter when summer time begins.
  const format = stepMs > 0.9 * dayMs ? weekday.format : stepMs >= 60_000 ? clockMinute : clockTime;
  return times.map((at) => [xOf(at), format(at)]);
}

function Marks({
  decisions,
  area,
  xOf,
}: {
  decisions: ApiDecision[];
  area: Area;
  xOf: (at: number) => number;
}): ReactNode {
  const place = (healing: boolean): number[] =>
    [
      ...new Set(
        decisions.filter(({ kind }) => (kind === "heal") === healing).map(({ at }) => Math.round(xOf(Date.parse(at)))),
      ),
    ]
      .filter((x) => x >= area.left)
      .map((x) => Math.min(x, area.right));
  return (
    <>
      <path
        className="decided"
        d={place(false)
          .map((x) => `M${x} 3l4 4l-4 4l-4 -4z`)
          .join("")}
      />
      <path
        className="healed"
        d={place(true)
          .map((x) => `M${x} 12l-5 -10h10zV${area.bottom}`)
          .join("")}
      />
    </>
  );
}

function Legend({ series, step }: { series: Series[]; step: number | undefined }): ReactNode {
  return (
    <ul className="legend">
      {series.map(({ name, tone, style, values, note }) => {
        const shown = step ?? values.findLastIndex((value, index) => value !== null && index >= values.length - 4);
        const value = values[shown] ?? undefined;
        return (
          <li key={name} className={tone}>
            <i className={style} />
            {name} <b>{value === undefined ? "–" : figure(value)}</b>
            {value !== undefined && note?.(shown)}
          </li>
        );
      })}
    </ul>
  );
}

function Moment({ at, withDay, decisions }: { at: number; withDay: boolean; decisions: ApiDecision[] }): ReactNode {
  const healingsFirst = decisions.toSorted((a, b) => Number(b.kind === "heal") - Number(a.kind === "heal"));
  return (
    <>
      <b>
        {withDay && weekday.format(at)} {clockTime(at)}
      </b>
      {healingsFirst.slice(0, 3).map(({ text }, index) => (
        <p key={index}>{text}</p>
      ))}
      {decisions.length > 3 && <p className="muted">and {decisions.length - 3} more</p>}
    </>
  );
}

export function TimeChart({
  title,
  span,
  series,
  logarithmic,
  decisions,
  cursor,
  setCursor,
}: TimeChartProps): ReactNode {
  const [width, measured] = useWidth();
  const { from, stepMs, steps } = span;
  const area = { left: 44, right: Math.max(45, width - 28), top: 18, bottom: height - 24 };
  const curves = stacked(series, steps);
  const y = countScale(highest(curves), [area.bottom, area.top], logarithmic);
  const x = scaleLinear([0, steps - 1], [area.left, area.right]);
  const xOf = (at: number): number => x((at - from) / stepMs);
  const xTicks = timeTicks(from, from + stepMs * (steps - 1), width, xOf);
  const pointed =
    cursor !== undefined && cursor >= from ? Math.min(steps - 1, Math.round((cursor - from) / stepMs)) : undefined;

  const pointAt = (step: number): void => setCursor(from + stepMs * Math.min(steps - 1, Math.max(0, Math.round(step))));
  const onPointerMove = ({ clientX, currentTarget }: PointerEvent): void =>
    pointAt(x.invert(clientX - currentTarget.getBoundingClientRect().left));
  const onKeyDown = (event: KeyboardEvent): void => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) pointAt((pointed ?? steps - 1) + move * (event.shiftKey ? 10 : 1));
  };
  const near =
    pointed === undefined
      ? []
      : decisions.filter(({ at }) => Math.abs(xOf(Date.parse(at)) - x(pointed)) <= Math.max(6, x(1) - x(0)));
  const leave = (): void => setCursor(undefined);

  return (
    <div className="chart" ref={measured}>
      <svg
        width={width}
        height={height}
        tabIndex={0}
        role="img"
        aria-label={`${title} over time. The arrow keys read it off`}
        onPointerMove={onPointerMove}
        onPointerLeave={leave}
        onBlur={leave}
        onKeyDown={onKeyDown}
      >
        <Axes area={area} up={y.ticks.map((tick) => [y.at(tick), compact(tick)])} across={xTicks} />
        <svg y={area.top - 2} viewBox={`0 ${area.top - 2} ${width} ${height}`} width={width} height={height}>
          {curves.map((curve) => (
            <Curve key={curve.name} series={curve} x={x} y={y.at} />
          ))}
        </svg>
        <Marks decisions={decisions} area={area} xOf={xOf} />
        {pointed !== undefined && (
          <line className="cursor" x1={x(pointed)} x2={x(pointed)} y1={area.top} y2={area.bottom} />
        )}
      </svg>
      {pointed !== undefined && (
        <div
          className="tip"
          style={x(pointed) < width / 2 ? { left: x(pointed) + 10 } : { right: width - x(pointed) + 10 }}
        >
          <Moment at={from + pointed * stepMs} withDay={stepMs >= 300_000} decisions={near} />
        </div>
      )}
      <Legend series={series} step={pointed} />
    </div>
  );
}
