import { printable } from "../../planner/format.ts";

/** Okabe and Ito's colours, which readers with colour blindness can tell apart. */
export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
export const GRID = "#e2e2e2";
export const MUTED = "#666666";

type Attributes = Readonly<Record<string, string | number | undefined>>;

/** Every piece of text goes through here, so none can become markup. */
function escape(content: string): string {
  return printable(content, 300).replace(/[&<>"']/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

/** `children` are elements that this module made. */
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

export interface Scale {
  readonly ticks: readonly number[];
  readonly at: (value: number) => number;
}

/** From 0 to the first round number that covers `most`, drawn between two positions. */
export function linearScale(max: number, from: number, to: number, targetTicks = 5): Scale {
  const rough = (max > 0 ? max : 1) / targetTicks;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8)! * power;
  const steps = Math.max(1, Math.ceil(max / step - 1e-9));
  const ticks = Array.from({ length: steps + 1 }, (_, i) => i * step);
  return { ticks, at: (value) => from + ((to - from) * value) / (steps * step) };
}
