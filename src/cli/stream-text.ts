// Puts the status of a stream into words, for the progress line of `flyball stream` and for `show`, `why` and `status`.
import type { StreamStatus } from "../client/stream.ts";
import type { StreamSummary } from "../client/stored-streams.ts";
import { shellQuote } from "../client/shell-quote.ts";
import { formatCount, formatDuration, formatRate, plural } from "../values/units.ts";
import type { ProgressLine } from "./progress.ts";
import { describeCode } from "../workflow/code-change.ts";
import { table } from "./terminal.ts";

const formatSeconds = (seconds: number): string => formatDuration(1000 * seconds);

/** `committed` counts the items whose results are stored, including those that failed or were dropped. */
function itemsText({ items: { committed, failed, dropped } }: StreamSummary): string {
  const count = (amount: number, what: string): string | false => amount > 0 && `${formatCount(amount)} ${what}`;
  return [plural(committed, "item"), count(failed, "failed"), count(dropped, "dropped")].filter(Boolean).join(", ");
}

/** The measured rate and the 95th percentile of the latency, each followed by its objective if there is one. */
function speedText({ measured, objective }: StreamSummary): string {
  if (!measured?.latency) return "";
  const rate =
    formatRate(measured.throughput) + (objective.throughput ? ` (≥ ${formatRate(objective.throughput)})` : "");
  return `${rate}, p95 ${formatSeconds(measured.latency.p95)}${objective.latency ? ` (≤ ${formatSeconds(objective.latency)})` : ""}`;
}

/** The time that items wait before they enter the pipeline, which the latency does not include. */
function queueText({ measured }: StreamSummary): string {
  return measured?.queueing === undefined ? "" : `items wait ${formatSeconds(measured.queueing)} to start`;
}

/** The counts of items, the rate and the latency with their objectives, and what the plan predicts. */
export function progressLine(status: StreamStatus | undefined): ProgressLine {
  if (!status) return { line: "waiting for the stream's previous owner to stop", changeKey: "" };
  // `planned` is absent until the first plan is made. `unmet` says in words why the objective is not met, and `waiting`
  // says what a stream that makes no progress waits for.
  const { planned, processors, measured, unmet, waiting, state } = status;
  const parts = [
    itemsText(status),
    speedText(status),
    planned
      ? `planned: ${plural(planned.plan.processors, "processor")}, ${formatSeconds(planned.plan.latency)} latency`
      : state === "running" && processors > 0 && `measuring the tasks on ${plural(processors, "processor")}`,
    (measured?.queueing ?? 0) > (measured?.latency?.p95 ?? 0) && queueText(status),
    unmet ? "objective not met" : waiting,
  ];
  // A log that is not a terminal gets a new line only when `changeKey` has changed.
  return { line: parts.filter(Boolean).join(", "), changeKey: `${itemsText(status)} ${unmet ? "" : waiting}` };
}

/** For `flyball why`. */
export function streamReasons({ id, state, unmet, waiting }: StreamSummary): string[] {
  const resume = `no node is running it; resume with: flyball stream FILE --inputs FILE --id ${shellQuote(id)}`;
  const reasons = [state === "interrupted" && resume, unmet && `it ${unmet}`, waiting];
  return reasons.filter((reason) => typeof reason === "string");
}

/** For `flyball show`. */
export function streamText(status: StreamStatus): string {
  const { id, workflow, state, live, node, planned, replans } = status;
  const lines = [
    `Stream ${id} of "${workflow}": ${state}${live ? ", live" : ""}${node && state === "running" ? `, on ${node}` : ""}`,
    [itemsText(status), speedText(status), queueText(status)].filter(Boolean).join(", "),
    // This line identifies the version of the workflow's code that the stream has used.
    ...(status.code ? [describeCode(status)] : []),
    ...streamReasons(status).map((reason) => `- ${reason}`),
  ];
  if (!planned) return lines.join("\n");
  // `nodes` names the nodes of each cluster's replicas. `replans` counts the plans so far, and so numbers this plan.
  const { plan, nodes, bottleneck, latencyP95 } = planned;
  const rows = plan.clusters.map(({ replicas, utilisation, tasks }, cluster) => [
    String(cluster),
    String(replicas),
    `${Math.round(100 * utilisation)}%`,
    [...new Set(nodes[cluster])].join(", "),
    tasks.map((task) => task.id).join(", "),
  ]);
  const p95 = latencyP95 === undefined ? "" : ` (p95 ${formatSeconds(latencyP95)})`;
  const predicted = `${formatRate(plan.throughput)} with a latency of ${formatSeconds(plan.latency)}${p95}`;
  lines.push(`\nPlan ${replans} predicts ${predicted}. The bottleneck is ${bottleneck}.`);
  return [...lines, table([["CLUSTER", "REPLICAS", "BUSY", "NODES", "TASKS"], ...rows])].join("\n");
}

/** For `flyball status`. */
export function streamsTable(streams: readonly StreamSummary[]): string {
  const rows = streams.map((stream) => {
    const { id, workflow, state, unmet } = stream;
    return [id, workflow, state, itemsText(stream), speedText(stream), unmet ? "objective not met" : ""];
  });
  return table([["STREAM", "WORKFLOW", "STATE", "ITEMS", "RATE AND LATENCY", ""], ...rows]);
}
