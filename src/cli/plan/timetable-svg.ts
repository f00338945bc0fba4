import { type Bar, type Graph, type Plan, unroll } from "../../planner/index.ts";
import { formatTime, formatNumber, printable, formatRate } from "../../planner/format.ts";
import { plural } from "../../values/units.ts";
import {
  COLOURS,
  element,
  GRID,
  heading,
  line,
  linearScale,
  MUTED,
  svgDocument,
  type Scale,
  text,
  tooltip,
} from "./svg.ts";

const [WIDTH, LEFT, RIGHT, TOP] = [1100, 160, 1075, 88];
const [TASK_HEIGHT, PORT_HEIGHT, ROW_GAP, LETTER_WIDTH] = [20, 4, 7, 6.6];
const [ITEMS_MAX, BARS_MAX] = [32, 20_000];

/** The pipeline as it runs: a row for each processor, a colour for each item, and the transfers under the tasks. */
export function timetableSvg(graph: Graph, plan: Plan): string {
  const items = itemsToDraw(plan);
  const bars = unroll(graph, plan, items);
  const x = linearScale((items - 1) / plan.throughput + plan.latency, LEFT, RIGHT, 10);
  const rows = plan.clusters.map(({ replicas }) => Array.from({ length: Math.min(replicas, items) }, (): Bar[] => []));
  for (const bar of bars) rows[bar.cluster]![bar.replica]!.push(bar);

  const body: string[] = [];
  let y = TOP;
  for (const [cluster, replicas] of rows.entries()) {
    body.push(line(16, y, RIGHT, y, "#bbbbbb"), text(16, y + 18, `cluster ${cluster}`));
    for (const [replica, row] of replicas.entries()) {
      const label = `${replica + 1} of ${plan.clusters[cluster]!.replicas}`;
      const drawn = drawRow(row, x, y + 4);
      body.push(text(LEFT - 8, y + 18, label, { "text-anchor": "end", fill: MUTED }), drawn.parts.join(""));
      y += drawn.height + ROW_GAP;
    }
  }
  const [unit, factor] = x.ticks.at(-1)! < 2 ? ["ms", 1000] : ["s", 1];
  const title = `${formatRate(plan.throughput)} with a latency of ${formatTime(plan.latency)} on ${plural(plan.processors, "processor")}`;
  const legend =
    "A row is a replica and a colour is an item. Thin bars are transfers, pale ones waits, dark ones encoding.";
  return svgDocument(WIDTH, y + 50, title, [
    heading(title, `The first ${items === 1 ? "item" : `${items} items`}. ${legend}`),
    ...x.ticks.map((tick) => line(x.at(tick), TOP, x.at(tick), y + 4, GRID)),
    ...x.ticks.map((tick) => text(x.at(tick), y + 19, formatNumber(tick * factor), { "text-anchor": "middle" })),
    text((LEFT + RIGHT) / 2, y + 40, `time (${unit})`, { "text-anchor": "middle" }),
    text(LEFT - 12, TOP - 6, "arrivals", { "text-anchor": "end", fill: MUTED }),
    ...Array.from({ length: items }, (_, item) =>
      element("path", { d: `M${x.at(item / plan.throughput).toFixed(1)} ${TOP - 3}l-5 -10h10z`, fill: colourOf(item) }),
    ),
    ...body,
  ]);
}

/** Enough for the pipeline to fill and every replica to have its turn, but not so many that the picture is huge. */
function itemsToDraw({ clusters, transfers, latency, throughput }: Plan): number {
  const barsPerItem = clusters.reduce((total, { tasks }) => total + tasks.length, 2 * transfers.length);
  const inFlight = latency * throughput;
  // Where items are far apart, a second one would only squeeze the first.
  const wanted = inFlight < 0.25 ? 1 : Math.max(Math.ceil(inFlight) + 1, ...clusters.map(({ replicas }) => replicas));
  return Math.max(1, Math.min(wanted, ITEMS_MAX, Math.floor(BARS_MAX / barsPerItem)));
}

function colourOf(item: number): string {
  return COLOURS[item % (COLOURS.length - 1)]!;
}

function drawRow(bars: readonly Bar[], x: Scale, top: number): { parts: string[]; height: number } {
  const portsFreeAt: number[] = [];
  const box = (bar: Bar, y: number, height: number, style: Record<string, string | number> = {}): string => {
    const width = x.at(bar.end) - x.at(bar.start);
    const details = `${bar.kind} ${bar.tasks.join(" -> ")}, item ${bar.item}: ${formatTime(bar.start)} to ${formatTime(bar.end)}`;
    const shape = { x: x.at(bar.start), y, width: width > 3 ? width - 0.7 : Math.max(width, 0.5), height };
    return element("rect", { ...shape, fill: colourOf(bar.item), ...style }, tooltip(details));
  };
  // Waits go underneath, since the processor runs other things during them.
  const parts = bars
    .filter((bar) => bar.kind === "wait")
    .map((bar) => box(bar, top + 5, TASK_HEIGHT - 10, { opacity: 0.25 }));
  for (const bar of bars) {
    if (bar.kind === "task") parts.push(box(bar, top, TASK_HEIGHT), taskLabel(bar, x, top));
    else if (bar.kind === "send" || bar.kind === "receive") parts.push(box(bar, top, TASK_HEIGHT, { fill: "#444444" }));
    else if (bar.kind === "transfer") {
      const free = portsFreeAt.findIndex((time) => time <= bar.start * (1 + 1e-9));
      const port = free < 0 ? portsFreeAt.length : free;
      portsFreeAt[port] = bar.end;
      parts.push(box(bar, top + TASK_HEIGHT + 1 + port * PORT_HEIGHT, PORT_HEIGHT - 1, { opacity: 0.7 }));
    }
  }
  return { parts, height: TASK_HEIGHT + 1 + portsFreeAt.length * PORT_HEIGHT };
}

function taskLabel({ tasks: [id = ""], start, end }: Bar, x: Scale, top: number): string {
  const maxChars = Math.floor((x.at(end) - x.at(start) - 4) / LETTER_WIDTH);
  if (maxChars < Math.min(id.length, 4)) return "";
  const style = { "text-anchor": "middle", fill: "white", "font-size": 11, "pointer-events": "none" };
  return text((x.at(start) + x.at(end)) / 2, top + 14, printable(id, maxChars), style);
}
