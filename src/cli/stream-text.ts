import type { StreamStatus } from "../client/stream.ts";
import type { StreamSummary } from "../client/streams.ts";
import { shellWord } from "../client/shell-word.ts";
import { formatCount, formatDuration, formatRate, plural } from "../values/units.ts";
import type { Line } from "./progress.ts";
import { describeCode } from "../workflow/code-change.ts";
import { plain, table } from "./terminal.ts";

const time = (seconds: number): string => formatDuration(1000 * seconds);

function itemsText({ items: { committed, failed, dropped } }: StreamSummary): string {
  const count = (amount: number, what: string): string | false => amount > 0 && `${formatCount(amount)} ${what}`;
  return [plural(committed, "item"), count(failed, "failed"), count(dropped, "dropped")].filter(Boolean).join(", ");
}

function paceText({ measured, objective }: StreamSummary): string {
  if (!measured?.latency) return "";
  const rate =
    formatRate(measured.throughput) + (objective.throughput ? ` (≥ ${formatRate(objective.throughput)})` : "");
  return `${rate}, p95 ${time(measured.latency.p95)}${objective.latency ? ` (≤ ${time(objective.latency)})` : ""}`;
}

/** The items, the rate and the latency against the objective, and the plan as the replicas of each cluster. */
export function progressLine(status: StreamStatus | undefined): Line {
  if (!status) return { line: "waiting to take the stream over", gist: "" };
  const { planned, processors, measured, unmet, waiting, state } = status;
  const shape = planned?.plan.clusters.map(({ replicas }) => replicas).join("+");
  const parts = [
    itemsText(status),
    paceText(status),
    planned
      ? `plan ${shape} for ${time(planned.plan.latency)}`
      : state === "running" && `measuring on ${plural(processors, "processor")}`,
    (measured?.queueing ?? 0) > (measured?.latency?.p95 ?? 0) && `queued ${time(measured!.queueing!)}`,
    unmet ? "objective not met" : waiting,
  ];
  return { line: parts.filter(Boolean).join(", "), gist: `${itemsText(status)} ${unmet ? "" : waiting}` };
}

/** For `flyball why`. */
export function streamReasons({ id, state, unmet, waiting }: StreamSummary): string[] {
  const resume = `no node owns it; resume with: flyball stream FILE --inputs FILE --id ${shellWord(id)}`;
  return [state === "interrupted" && resume, unmet && `it ${unmet}`, waiting].filter(
    (reason) => typeof reason === "string",
  );
}

/** For `flyball show`. */
export function streamText(status: StreamStatus): string {
  const { id, workflow, state, live, node, planned, measured, replans } = status;
  const lines = [
    `Stream ${id} of "${workflow}": ${state}${live ? ", live" : ""}${node && state === "running" ? `, on ${node}` : ""}`,
    [itemsText(status), paceText(status), measured?.queueing !== undefined && `queued ${time(measured.queueing)}`]
      .filter(Boolean)
      .join(", "),
    ...(status.code ? [describeCode(status)] : []),
    ...streamReasons(status).map((reason) => `- ${reason}`),
  ];
  if (!planned) return plain(lines.join("\n"));
  const { plan, nodes, bottleneck } = planned;
  const rows = plan.clusters.map(({ replicas, utilisation, tasks }, cluster) => [
    String(cluster),
    String(replicas),
    `${Math.round(100 * utilisation)}%`,
    [...new Set(nodes[cluster])].join(", "),
    tasks.map((task) => task.id).join(", "),
  ]);
  lines.push(
    `\nPlan ${replans}: ${formatRate(plan.throughput)} with a latency of ${time(plan.latency)}. The bottleneck is ${bottleneck}.`,
  );
  return `${plain(lines.join("\n"))}\n${table([["CLUSTER", "REPLICAS", "BUSY", "NODES", "TASKS"], ...rows])}`;
}

/** For `flyball status`. */
export function streamsTable(streams: readonly StreamSummary[]): string {
  const rows = streams.map((one) => [
    one.id,
    one.workflow,
    one.state,
    itemsText(one),
    paceText(one),
    one.unmet ? "objective not met" : "",
  ]);
  return table([["STREAM", "WORKFLOW", "STATE", "ITEMS", "RATE AND LATENCY", ""], ...rows]);
}
