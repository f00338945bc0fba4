// Helpers for the two charts of `flyball plan` (curve-svg.ts and timetable-svg.ts): SVG elements, scales and axes. A
// whole chart library would need a DOM and add over 10 MB to every install, so only the scales come from D3.
import { scaleLinear, type ScaleLinear } from "d3-scale";
import { formatNumber, printable } from "../../planner/format.ts";

/** The palette of Okabe and Ito, whose colours readers with colour blindness can tell apart. */
export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
export const GRID = "#e2e2e2";
export const MUTED = "#666666";

export type Scale = ScaleLinear<number, number>;
type Attributes = Readonly<Record<string, string | number | undefined>>;

/** All text goes through this function, so that a user's text can never become markup. */
function escape(content: string): string {
  return printable(content, 300).replace(/[&<>"']/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

/** `children` are not escaped, so they must be elements that this module made. */
export function element(tag: string, attributes: Attributes, ...children: string[]): string {
  const written = Object.entries(attributes).map(([name, value]) => {
    if (value === undefined) return "";
    return ` ${name}="${typeof value === "number" ? Number(value.toFixed(2)) : value.replace(/[&<"]/g, escape)}"`;
  });
  return `<${tag}${written.join("")}${children.length > 0 ? `>${children.join("")}</${tag}>` : "/>"}`;
}

export function text(x: number, y: number, content: string, attributes: Attributes = {}): string {
  return element("text", { x, y, ...attributes }, escape(content));
}

export function tooltip(content: string): string {
  return element("title", {}, escape(content));
}

export function line(x1: number, y1: number, x2: number, y2: number, stroke: string, dash?: string): string {
  return element("line", { x1, y1, x2, y2, stroke, "stroke-dasharray": dash });
}

export function heading(title: string, subtitle = ""): string {
  return text(16, 26, title, { "font-size": 15, "font-weight": "bold" }) + text(16, 45, subtitle, { fill: MUTED });
}

export function svgDocument(width: number, height: number, title: string, parts: readonly string[]): string {
  const frame = { xmlns: "http://www.w3.org/2000/svg", width, height, viewBox: `0 0 ${width} ${height}` };
  const font = { "font-family": "system-ui, sans-serif", "font-size": 12, fill: "#222222" };
  const background = element("rect", { width, height, fill: "white" });
  return `${element("svg", { ...frame, ...font, role: "img" }, tooltip(title), background, `\n${parts.join("\n")}\n`)}\n`;
}

/** Maps the values from 0 to a round number that covers `max` onto the positions between `from` and `to`. */
export function linearScale(max: number, from: number, to: number): Scale {
  return scaleLinear([0, max || 1], [from, to]).nice();
}

/** The labels and the title of a horizontal axis at the height `y`. Each label is its value times `factor`. */
export function xAxis(x: Scale, y: number, title: string, factor = 1): string {
  const [left = 0, right = 0] = x.range();
  const labels = x.ticks().map((tick) => text(x(tick), y + 18, formatNumber(tick * factor)));
  return element("g", { "text-anchor": "middle" }, ...labels, text((left + right) / 2, y + 40, title));
}
