import type { StreamStatus } from "../client/stream.ts";
import type { StreamSummary } from "../client/stored-streams.ts";
import { shellQuote } from "../client/shell-quote.ts";
import { formatCount, formatDuration, formatRate, plural } from "../values/units.ts";
import type { ProgressLine } from "./progress.ts";
import { describeCode } from "../workflow/code-change.ts";
import { sanitize, table } from "./terminal.ts";

const formatSeconds = (seconds: number): string => formatDuration(1000 * seconds);

function itemsText({ items: { committed, failed, dropped } }: StreamSummary): string {
  const count = (amount: number, what: string): string | false => amount > 0 && `${formatCount(amount)} ${what}`;
  return [plural(committed, "item"), count(failed, "failed"), count(dropped, "dropped")].filter(Boolean).join(", ");
}

function speedText({ measured, objective }: StreamSummary): string {
  if (!measured?.latency) return "";
  const rate =
    formatRate(measured.throughput) + (objective.throughput ? ` (≥ ${formatRate(objective.throughput)})` : "");
  return `${rate}, p95 ${formatSeconds(measured.latency.p95)}${objective.latency ? ` (≤ ${formatSeconds(objective.latency)})` : ""}`;
}

/** The items, the rate and the latency against the objective, and the plan's size and latency. */
export function progressLine(status: StreamStatus | undefined): ProgressLine {
  if (!status) return { line: "waiting to take the stream over", changeKey: "" };
  const { planned, processors, measured, unmet, waiting, state } = status;
  const parts = [
    itemsText(status),
    speedText(status),
    planned
      ? `planned: ${plural(planned.plan.processors, "processor")}, ${formatSeconds(planned.plan.latency)} latency`
      : state === "running" && `measuring on ${plural(processors, "processor")}`,
    (measured?.queueing ?? 0) > (measured?.latency?.p95 ?? 0) && `queued ${formatSeconds(measured!.queueing!)}`,
    unmet ? "objective not met" : waiting,
  ];
  return { line: parts.filter(Boolean).join(", "), changeKey: `${itemsText(status)} ${unmet ? "" : waiting}` };
}

/** For `flyball why`. */
export function streamReasons({ id, state, unmet, waiting }: StreamSummary): string[] {
  const resume = `no node owns it; resume with: flyball stream FILE --inputs FILE --id ${shellQuote(id)}`;
  return [state === "interrupted" && resume, unmet && `it ${unmet}`, waiting].filter(
    (reason) => typeof reason === "string",
  );
}

/** For `flyball show`. */
export function streamText(status: StreamStatus): string {
  const { id, workflow, state, live, node, planned, measured, replans } = status;
  const lines = [
    `Stream ${id} of "${workflow}": ${state}${live ? ", live" : ""}${node && state === "running" ? `, on ${node}` : ""}`,
    [
      itemsText(status),
      speedText(status),
      measured?.queueing !== undefined && `queued ${formatSeconds(measured.queueing)}`,
    ]
      .filter(Boolean)
      .join(", "),
    ...(status.code ? [describeCode(status)] : []),
    ...streamReasons(status).map((reason) => `- ${reason}`),
  ];
  if (!planned) return sanitize(lines.join("\n"));
  const { plan, nodes, bottleneck } = planned;
  const rows = plan.clusters.map(({ replicas, utilisation, tasks }, cluster) => [
    String(cluster),
    String(replicas),
    `${Math.round(100 * utilisation)}%`,
    [...new Set(nodes[cluster])].join(", "),
    tasks.map((task) => task.id).join(", "),
  ]);
  lines.push(
    `\nPlan ${replans}: ${formatRate(plan.throughput)} with a latency of ${formatSeconds(plan.latency)}. The bottleneck is ${bottleneck}.`,
  );
  return `${sanitize(lines.join("\n"))}\n${table([["CLUSTER", "REPLICAS", "BUSY", "NODES", "TASKS"], ...rows])}`;
}

/** For `flyball status`. */
export function streamsTable(streams: readonly StreamSummary[]): string {
  const rows = streams.map((stream) => [
    stream.id,
    stream.workflow,
    stream.state,
    itemsText(stream),
    speedText(stream),
    stream.unmet ? "objective not met" : "",
  ]);
  return table([["STREAM", "WORKFLOW", "STATE", "ITEMS", "RATE AND LATENCY", ""], ...rows]);
}
