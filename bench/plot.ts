// Draws the charts of the planner's and the tuning benchmarks for docs/img. Observable Plot draws each panel, and this
// file puts the panels in a grid under one heading and one legend.
import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { COLOURS, element, heading, MUTED, svgDocument, text } from "../src/cli/plan/svg.ts";

/** One chart. Series with the same name have the same colour in every panel. */
export interface Panel {
  readonly kind: "line" | "bar";
  readonly title: string;
  readonly xLabel?: string;
  readonly yLabel: string;
  /** Numbers are placed to scale on a line chart. Anything else is spaced evenly. */
  readonly x: readonly (number | string)[];
  /** A series has one value for each `x`, and `undefined` leaves a gap. */
  readonly series: readonly { readonly name: string; readonly values: readonly (number | undefined)[] }[];
}

export interface Figure {
  readonly title: string;
  readonly subtitle?: string;
  readonly panels: readonly Panel[];
  /** How many panels share a row. By default all do. */
  readonly columns?: number;
}

const [WIDTH, HEADER, PANEL_HEIGHT, LEFT] = [960, 84, 250, 72];
/** Lines also differ in their dashes, so that a line which lies on another can still be seen. */
const DASHES = [undefined, "7 3", "2 3", "9 3 2 3", "4 4"];
/** A line with more points is drawn plain, because its dots and dashes would run together. */
const DOTS_MAX = 50;

/** Returns the text of an SVG file. Every y axis starts at 0. */
export function plot({ title, subtitle, panels, columns = panels.length }: Figure): string {
  const names = [...new Set(panels.flatMap((panel) => panel.series.map((series) => series.name)))];
  let legendX = 16;
  const legend = names.map((name, i) => {
    const x = legendX;
    legendX += 40 + 7 * name.length;
    return element("rect", { x, y: 58, width: 12, height: 12, fill: colour(i) }) + text(x + 18, 68, name);
  });
  const width = WIDTH / columns;
  const drawn = panels.map((panel, i) => {
    const transform = `translate(${(i % columns) * width} ${HEADER + Math.floor(i / columns) * PANEL_HEIGHT})`;
    const caption = text(LEFT, 18, panel.title, { "font-weight": "bold" });
    return element("g", { transform }, drawPanel(panel, width, names), caption);
  });
  const height = HEADER + Math.ceil(panels.length / columns) * PANEL_HEIGHT;
  return svgDocument(WIDTH, height, title, [heading(title, subtitle), ...legend, ...drawn]);
}

function colour(index: number): string {
  return COLOURS[index % COLOURS.length]!;
}

function drawPanel({ kind, x, xLabel, yLabel, series }: Panel, width: number, names: readonly string[]): string {
  const marks = series.map(({ name, values }) => {
    const index = names.indexOf(name);
    const [y, fill] = [[...values], colour(index)];
    if (kind === "bar") return Plot.barY(x, { fx: x.map(String), x: () => name, y, fill });
    const isSparse = values.length <= DOTS_MAX;
    const strokeDasharray = isSparse ? DASHES[index % DASHES.length] : undefined;
    const line = Plot.line(x, { x: [...x], y, stroke: fill, strokeWidth: 2, strokeDasharray, strokeLinecap: "butt" });
    return isSparse ? [line, Plot.dot(x, { x: [...x], y, fill })] : line;
  });
  const axis = { labelAnchor: "center", labelArrow: false, tickSize: 0, tickPadding: 8 } as const;
  const xAxis = { ...axis, label: xLabel, labelOffset: 36 };
  const categories = { ...xAxis, domain: x.map(String) };
  const isNumeric = x.every((value) => typeof value === "number");
  const svg = Plot.plot({
    document: parseHTML("<html></html>").document,
    width,
    height: PANEL_HEIGHT,
    marginLeft: LEFT,
    marginRight: 18,
    marginTop: 32,
    marginBottom: 44,
    style: { fontSize: "12px" },
    ...(kind === "bar"
      ? { fx: { ...categories, padding: 0.2 }, x: { axis: null, domain: series.map(({ name }) => name) } }
      : { x: isNumeric ? { ...xAxis, zero: true, nice: true } : { ...categories, type: "point" } }),
    y: { ...axis, label: yLabel, zero: true, nice: 4, ticks: 4, grid: true },
    // The first series is drawn last, so that it lies on top.
    marks: [Plot.ruleY([0], { stroke: MUTED }), ...marks.reverse()],
  });
  return String(svg);
}
