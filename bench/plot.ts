import { COLOURS, element, GRID, heading, line, linearScale, MUTED, svgDocument, text } from "../src/cli/plan/svg.ts";
import { formatNumber } from "../src/planner/format.ts";

/** One chart. Series with the same name have the same colour in every panel. */
export interface Panel {
  readonly kind: "line" | "bar";
  readonly title: string;
  readonly xLabel?: string;
  readonly yLabel: string;
  /** Numbers are placed to scale on a line chart. Anything else is spaced evenly. */
  readonly x: readonly (number | string)[];
  /** One value for each `x`. `undefined` leaves a gap. */
  readonly series: readonly { readonly name: string; readonly values: readonly (number | undefined)[] }[];
}

export interface Figure {
  readonly title: string;
  readonly subtitle?: string;
  readonly panels: readonly Panel[];
  /** Panels in a row. Default: all of them. */
  readonly columns?: number;
}

const [WIDTH, HEADER, PANEL_HEIGHT] = [960, 84, 250];
/** Lines also differ by dash, so that one lying on another can still be seen. */
const DASHES = [undefined, "7 3", "2 3", "9 3 2 3", "4 4"];

/** With more points, dots and dashes would run together. */
const dotsMax = 50;

/** A grid of line and bar charts with one legend, as the text of an SVG file. Every y axis starts at 0. */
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
    return element("g", { transform }, ...drawPanel(panel, width, names));
  });
  const height = HEADER + Math.ceil(panels.length / columns) * PANEL_HEIGHT;
  return svgDocument(WIDTH, height, title, [heading(title, subtitle), ...legend, ...drawn]);
}

function colour(index: number): string {
  return COLOURS[index % COLOURS.length]!;
}

function drawPanel(panel: Panel, width: number, names: readonly string[]): string[] {
  const [left, right, top, bottom] = [64, width - 18, 32, PANEL_HEIGHT - 48];
  const y = linearScale(Math.max(...panel.series.flatMap(({ values }) => values.map((v) => v ?? 0))), bottom, top, 4);
  const slot = (right - left) / panel.x.length;
  const numbers = panel.x.filter((value) => typeof value === "number");
  const toScale = panel.kind === "line" && numbers.length === panel.x.length;
  const scale = toScale ? linearScale(Math.max(...numbers), left, right) : undefined;
  const xAt = (i: number): number => scale?.at(numbers[i]!) ?? left + (i + 0.5) * slot;
  const centred = { "text-anchor": "middle" };

  const marks = panel.series.flatMap(({ name, values }, place) => {
    const index = names.indexOf(name);
    const fill = colour(index);
    const barWidth = (0.8 * slot) / panel.series.length;
    return values.flatMap((value, i) => {
      if (value === undefined) return [];
      const [x, height, before] = [xAt(i), bottom - y.at(value), values[i - 1]];
      if (panel.kind === "bar")
        return element("rect", {
          x: x - 0.4 * slot + place * barWidth,
          y: y.at(value),
          width: barWidth - 1,
          height,
          fill,
        });
      const dot = values.length > dotsMax ? "" : element("circle", { cx: x, cy: y.at(value), r: 3, fill });
      const dash = values.length > dotsMax ? undefined : DASHES[index % DASHES.length];
      return before === undefined ? dot : dot + line(xAt(i - 1), y.at(before), x, y.at(value), fill, dash);
    });
  });
  return [
    text(left, 18, panel.title, { "font-weight": "bold" }),
    ...y.ticks.map((tick) => line(left, y.at(tick), right, y.at(tick), tick === 0 ? MUTED : GRID)),
    ...y.ticks.map((tick) => text(left - 6, y.at(tick) + 4, formatNumber(tick), { "text-anchor": "end" })),
    ...(scale?.ticks.map((tick) => text(scale.at(tick), bottom + 16, formatNumber(tick), centred)) ??
      panel.x.map((label, i) => text(xAt(i), bottom + 16, String(label), centred))),
    text((left + right) / 2, bottom + 34, panel.xLabel ?? "", { ...centred, fill: MUTED }),
    text(-(top + bottom) / 2, 14, panel.yLabel, { ...centred, fill: MUTED, transform: "rotate(-90)" }),
    element("g", { "stroke-width": 2 }, ...marks.reverse()),
  ];
}
