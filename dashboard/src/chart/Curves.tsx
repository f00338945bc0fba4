// Draws one series of a time chart as a line or a stacked area, with D3's path generators. TimeChart uses this.
import { area } from "d3-shape";
import type { ReactNode } from "react";

export interface Series {
  name: string;
  /** A value for each step of the time span, or null where nothing was measured. */
  values: (number | null)[];
  /** The CSS class that gives the series its colour. */
  tone: string;
  /** Areas are stacked. */
  style?: "area" | "dashed";
  /** A minor series may run off the top of the chart, so that it does not flatten the other series. */
  minor?: boolean;
  /** Gives more text for the legend at this step. */
  note?: (step: number) => string;
}

/** `base` has the height at each step that the series is stacked on. */
type StackedSeries = Series & { base: number[] };

/** A step or two may be missed when the controller changes, so the line bridges a gap of up to this many steps. */
const bridgedStepsMax = 2;

/** The steps that have a value, with a null wherever the line must break. */
function stepsToDraw(values: Series["values"]): (number | null)[] {
  const steps = [...values.keys()].filter((step) => values[step] !== null);
  return steps.flatMap((step, i) => (i > 0 && step - steps[i - 1]! - 1 > bridgedStepsMax ? [null, step] : [step]));
}

export function stackSeries(series: Series[], steps: number): StackedSeries[] {
  const zeros = Array<number>(steps).fill(0);
  let base = zeros;
  return series.map((each) => {
    if (each.style !== "area") return { ...each, base: zeros };
    const below = base;
    base = base.map((height, step) => height + (each.values[step] ?? 0));
    return { ...each, base: below };
  });
}

/** The value that the y axis must reach. A minor series can raise it by at most a half. */
export function maxValue(curves: StackedSeries[]): number {
  const top = (some: typeof curves): number =>
    Math.max(0, ...some.flatMap(({ values, base }) => values.map((value, step) => (value ?? 0) + base[step]!)));
  return Math.min(top(curves), 1.5 * top(curves.filter(({ minor }) => !minor)));
}

interface CurveProps {
  series: StackedSeries;
  x: (step: number) => number;
  y: (value: number) => number;
}

export function Curve({ series: { values, base, tone, style }, x, y }: CurveProps): ReactNode {
  // An area with no height would only draw over the line of the area below it.
  if (style === "area" && values.every((value) => !value)) return null;
  const steps = stepsToDraw(values);
  const shape = area<number | null>()
    .defined((step) => step !== null)
    .x((step) => x(step!))
    .y0((step) => y(base[step!]!))
    .y1((step) => y(base[step!]! + values[step!]!));
  return (
    <g className={tone}>
      {style === "area" && <path className="area" d={shape(steps) ?? ""} />}
      <path className={`line ${style ?? ""}`} d={shape.lineY1()(steps) ?? ""} />
    </g>
  );
}
