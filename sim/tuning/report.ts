// Sums up and describes the scores of generated workloads, for main.ts and the benchmark.
import type { Score } from "./score.ts";
import { kinds, unsafeKinds, type ServiceSpec, type TaskGroup } from "./workloads.ts";

/** The figures for some workloads. The shares are of the best fixed setting, and unsafe workloads have none. */
export interface Summary {
  seeds: number;
  median?: number;
  fifthPercentile?: number;
  worst?: number;
  /** The fraction of the seeds that reach `goodShare`. */
  good?: number;
  /** The seeds in which a task failed, and those in which the tasks took more memory than they had. */
  failedSeeds: number;
  overrunSeeds: number;
  /** Medians of the share of attempts that were refused, and of the peak load divided by the capacity. */
  refused: number;
  peak: number;
}

const goodShare = 0.85;

function quantile(values: number[], fraction: number): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(fraction * values.length) - 1)];
}

function summarize(scores: Score[]): Summary {
  const shares = scores.flatMap(({ share }) => share ?? []);
  const medianOf = (key: "refusedShare" | "peakShare"): number =>
    quantile(
      scores.map((one) => one[key]),
      0.5,
    )!;
  return {
    seeds: scores.length,
    median: quantile(shares, 0.5),
    fifthPercentile: quantile(shares, 0.05),
    worst: quantile(shares, 0),
    good: shares.length > 0 ? shares.filter((share) => share >= goodShare).length / shares.length : undefined,
    failedSeeds: scores.filter(({ failedTasks }) => failedTasks > 0).length,
    overrunSeeds: scores.filter(({ failures, failedTasks }) => failures > failedTasks).length,
    refused: medianOf("refusedShare"),
    peak: medianOf("peakShare"),
  };
}

/** A summary for each kind that has scores. "all" covers every kind but the unsafe ones. */
export function summarizeByKind(scores: Score[]): [string, Summary][] {
  const ofKind = (kind: string): Score[] =>
    scores.filter(({ workload, best }) => (kind === "all" ? best : workload.kind === kind));
  const present = [...kinds, "all", ...unsafeKinds].filter((kind) => ofKind(kind).length > 0);
  return present.map((kind) => [kind, summarize(ofKind(kind))]);
}

/** The seeds with failures come first. An unsafe workload without any has nothing to show, and is left out. */
export function worstFirst(scores: Score[]): Score[] {
  return scores
    .filter(({ share, failures }) => share !== undefined || failures > 0)
    .sort((a, b) => Math.sign(b.failures) - Math.sign(a.failures) || (a.share ?? 1) - (b.share ?? 1));
}

const percent = (share: number | undefined): string => (share === undefined ? "" : `${(100 * share).toFixed(1)}%`);
const rounded = (value: number): number => Number(value.toPrecision(3));
const time = (ms: number): string => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`);

export const summaryHead = [
  "Kind",
  "Seeds",
  "Median",
  "5th pct",
  "Worst",
  "85% or more",
  "Task failed",
  "Over memory",
  "Refused",
  "Peak",
];

export function summaryRow([kind, summary]: [string, Summary]): (string | number)[] {
  const { seeds, median, fifthPercentile, worst, good, failedSeeds, overrunSeeds, refused, peak } = summary;
  const shares = [median, fifthPercentile, worst, good].map(percent);
  return [kind, seeds, ...shares, failedSeeds, overrunSeeds, percent(refused), peak.toFixed(2)];
}

/** Joins the parts that are present. */
function listOf(...parts: unknown[]): string {
  return parts.filter(Boolean).join(", ");
}

function describeService({ capacity, workMs, queueShare, refusal, ...rest }: ServiceSpec): string {
  const { roundTripMs, retryAfterMs, dip, quota, skipsAbandoned } = rest;
  return listOf(
    `${capacity < Infinity ? capacity : "any number"} at once for ${time(workMs)}`,
    `round trip ${time(roundTripMs)}`,
    queueShare > 0 &&
      capacity < Infinity &&
      (queueShare < Infinity ? `queue ${rounded(queueShare)}x` : "endless queue"),
    queueShare < Infinity && capacity < Infinity && `then ${refusal}`,
    retryAfterMs && `Retry-After ${time(retryAfterMs)}`,
    dip && `${dip.capacity} from ${time(dip.fromMs)} to ${time(dip.toMs)}`,
    quota && `${quota.kind} of ${quota.calls} in ${time(quota.windowMs)}`,
    quota?.sendsRetryAfter && "Retry-After",
    skipsAbandoned && capacity < Infinity && "skips abandoned calls",
  );
}

function describeGroup(group: TaskGroup): string {
  const { count, name, via, method, effect, width, timeoutMs, bytes, growsAt, computesFrom } = group;
  return listOf(
    `${count} ${name} (${listOf(via ?? "function", method, effect)})`,
    width && `width ${width}`,
    timeoutMs && `timeout ${time(timeoutMs)}`,
    bytes && `${rounded(bytes / 1e6)} MB${growsAt ? ` from ${percent(growsAt)} of its time` : ""}`,
    computesFrom && `computes from task ${computesFrom}`,
    group.errorShare && `${percent(group.errorShare)} errors`,
    group.firstShare && `${percent(group.firstShare)} to the first host`,
    ...(group.services ?? []).map((service) => `[${describeService(service)}]`),
  );
}

/** Two lines: the result, and the workload's parameters. */
export function describeScore({ workload, best, share, ms, failures, firstFailure, ...rest }: Score): string {
  const { seed, kind, serviceMs, capacity, spread, cores, killAtMs, groups } = workload;
  const setting = best?.inFlight ? `--in-flight ${best.inFlight}` : "the ideal (no fixed setting passes)";
  const result = listOf(
    best && `${percent(share)} of ${setting} (${time(ms)} against ${time(best.ms)})`,
    `${failures} failures${firstFailure ? ` (${firstFailure})` : ""}`,
    `${percent(rest.refusedShare)} refused`,
    `peak ${rest.peakShare.toFixed(2)}x`,
  );
  const parameters = listOf(
    `service time ${time(serviceMs)}, capacity ${capacity}, spread ${spread.toFixed(2)}, ${cores} cores`,
    best && `${Math.round(best.ms / serviceMs)} service times`,
    killAtMs && `worker killed at ${time(killAtMs)}`,
  );
  return `${seed} ${kind}: ${result}\n    ${[parameters, ...groups.map(describeGroup)].join("; ")}`;
}
