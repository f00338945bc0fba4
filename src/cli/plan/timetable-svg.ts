// Draws a plan as a Gantt chart for `flyball plan --svg`. Each processor has a row, each item has a colour, and the
// transfers are thin bars under the tasks.
import { type Bar, type Graph, type Plan, unroll } from "../../planner/index.ts";
import { formatTime, printable, formatRate } from "../../planner/format.ts";
import { plural } from "../../values/units.ts";
import { COLOURS, element, GRID, heading, line, linearScale, MUTED, svgDocument, text, tooltip, xAxis } from "./svg.ts";
import type { Scale } from "./svg.ts";

/** The width of the picture, and the edges of the plot inside it. All sizes are in pixels. */
const [WIDTH, LEFT, RIGHT, TOP] = [1100, 160, 1075, 88];
const [TASK_HEIGHT, PORT_HEIGHT, ROW_GAP, LETTER_WIDTH] = [20, 4, 7, 6.6];
/** More items would show more of the pipeline, but would make the file too large to open quickly. */
const [ITEMS_MAX, BARS_MAX] = [32, 20_000];

export function timetableSvg(graph: Graph, plan: Plan): string {
  const items = itemsToDraw(plan);
  // A bar is a time span that one item spends on one processor: a task, a wait for a task's result, a transfer, or the
  // encoding (`send`) or decoding (`receive`) of a value.
  const bars = unroll(graph, plan, items);
  const x = linearScale((items - 1) / plan.throughput + plan.latency, LEFT, RIGHT);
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
  const [unit, factor] = x.domain()[1]! < 2 ? ["ms", 1000] : ["s", 1];
  const title = `${formatRate(plan.throughput)} with a latency of ${formatTime(plan.latency)} on ${plural(plan.processors, "processor")}`;
  const legend =
    "A row is a replica and a colour is an item. Thin bars are transfers, pale ones waits, dark ones encoding.";
  return svgDocument(WIDTH, y + 50, title, [
    heading(title, `The first ${items === 1 ? "item" : `${items} items`}. ${legend}`),
    ...x.ticks().map((tick) => line(x(tick), TOP, x(tick), y + 4, GRID)),
    xAxis(x, y + 1, `time (${unit})`, factor),
    text(LEFT - 12, TOP - 6, "arrivals", { "text-anchor": "end", fill: MUTED }),
    ...Array.from({ length: items }, (_, item) =>
      // A small triangle marks the arrival of each item.
      element("path", { d: `M${x(item / plan.throughput).toFixed(1)} ${TOP - 3}l-5 -10h10z`, fill: colourOf(item) }),
    ),
    ...body,
  ]);
}

/** Chooses enough items to fill the pipeline and to give every replica a turn, within the limits on size. */
function itemsToDraw({ clusters, transfers, latency, throughput }: Plan): number {
  // A transfer is drawn at both of its ends.
  const barsPerItem = clusters.reduce((total, { tasks }) => total + tasks.length, 2 * transfers.length);
  // By Little's law, this many items are in the pipeline at once.
  const inFlight = latency * throughput;
  // If items are far apart, a second item would only squeeze the first into a corner.
  const wanted = inFlight < 0.25 ? 1 : Math.max(Math.ceil(inFlight) + 1, ...clusters.map(({ replicas }) => replicas));
  return Math.max(1, Math.min(wanted, ITEMS_MAX, Math.floor(BARS_MAX / barsPerItem)));
}

/** The last colour of the palette is grey, and is left out because the bars for encoding are grey too. */
function colourOf(item: number): string {
  return COLOURS[item % (COLOURS.length - 1)]!;
}

/** Draws one processor. Each port, which carries one transfer at a time, gets a thin line under the tasks. */
function drawRow(bars: readonly Bar[], x: Scale, top: number): { parts: string[]; height: number } {
  const portsFreeAt: number[] = [];
  const box = (bar: Bar, y: number, height: number, style: Record<string, string | number> = {}): string => {
    const width = x(bar.end) - x(bar.start);
    const details = `${bar.kind} ${bar.tasks.join(" -> ")}, item ${bar.item}: ${formatTime(bar.start)} to ${formatTime(bar.end)}`;
    // A wide bar leaves a small gap before the next, and a very short bar stays visible.
    const shape = { x: x(bar.start), y, width: width > 3 ? width - 0.7 : Math.max(width, 0.5), height };
    return element("rect", { ...shape, fill: colourOf(bar.item), ...style }, tooltip(details));
  };
  // Waits are drawn first and so lie underneath, because the processor runs other tasks during them.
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
  const maxChars = Math.floor((x(end) - x(start) - 4) / LETTER_WIDTH);
  if (maxChars < Math.min(id.length, 4)) return "";
  const style = { "text-anchor": "middle", fill: "white", "font-size": 11, "pointer-events": "none" };
  return text((x(start) + x(end)) / 2, top + 14, printable(id, maxChars), style);
}
