import type { Machine, Plan } from "../../planner/index.ts";
import { formatTime, formatNumber, formatRate } from "../../planner/format.ts";
import { plural } from "../../values/units.ts";
import { COLOURS, element, GRID, heading, line, linearScale, MUTED, svgDocument, text, tooltip } from "./svg.ts";
import { machineText } from "./text.ts";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [760, 460, 76, 730, 76, 404];

/** Latency against throughput, as steps: a rate between two plans needs the faster one. */
export function curveSvg(curve: readonly Plan[], machine: Required<Machine>): string {
  const last = curve.at(-1)!;
  const [unit, factor] = last.latency < 1 ? ["ms", 1000] : ["s", 1];
  const x = linearScale(last.throughput, LEFT, RIGHT, 6);
  const y = linearScale(last.latency * 1.05, BOTTOM, TOP);
  const bound = y.at(last.bounds.latency);
  const corners = curve.map((plan) => `V${y.at(plan.latency).toFixed(1)}H${x.at(plan.throughput).toFixed(1)}`);
  const title = "Latency against throughput";
  let labelledAt = -Infinity;
  const points = curve.map(({ throughput, latency, processors }) => {
    const [cx, cy] = [x.at(throughput), y.at(latency)];
    const details = tooltip(`${formatRate(throughput)}, ${formatTime(latency)}, ${plural(processors, "processor")}`);
    const dot = element("circle", { cx, cy, r: 4, fill: COLOURS[0] }, details);
    if (cx - labelledAt < 18) return dot;
    labelledAt = cx;
    return dot + text(cx - 4, cy - 7, String(processors), { "text-anchor": "end", "font-size": 11 });
  });
  return svgDocument(WIDTH, HEIGHT, title, [
    heading(title, `On ${machineText(machine)}. Each dot is a plan, with the processors it uses.`),
    ...y.ticks.map((tick) => line(LEFT, y.at(tick), RIGHT, y.at(tick), tick === 0 ? MUTED : GRID)),
    ...y.ticks.map((tick) => text(LEFT - 8, y.at(tick) + 4, formatNumber(tick * factor), { "text-anchor": "end" })),
    ...x.ticks.map((tick) => text(x.at(tick), BOTTOM + 18, formatNumber(tick), { "text-anchor": "middle" })),
    text((LEFT + RIGHT) / 2, HEIGHT - 14, "throughput (items a second)", { "text-anchor": "middle" }),
    text(-(TOP + BOTTOM) / 2, 18, `latency (${unit})`, { "text-anchor": "middle", transform: "rotate(-90)" }),
    line(LEFT, bound, RIGHT, bound, MUTED, "5 4"),
    text(RIGHT, bound + 15, `no plan beats ${formatTime(last.bounds.latency)}`, { "text-anchor": "end", fill: MUTED }),
    element("path", {
      d: `M${LEFT} ${y.at(curve[0]!.latency).toFixed(1)}${corners.join("")}`,
      fill: "none",
      stroke: COLOURS[0],
      "stroke-width": 2,
    }),
    ...points,
  ]);
}
