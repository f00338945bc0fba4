// Describes how a stream is doing: its figures, what it waits for, and why its objective is not met. supervisor.ts
// calls it. The report is stored with the commits, for `flyball status`, `show` and `why`. The source is the user's
// iterable of inputs, and the consumer is the user's code that reads the results.
import type { SourceReport, StreamObjective, StreamReport } from "../store/stream-report.ts";
import { formatDuration, formatRate } from "../values/units.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { CoreSnapshot } from "./core/snapshot.ts";
import type { StreamMeter } from "./meter.ts";
import type { Replanner } from "./replanning/replanner.ts";

/** A view of the stream owner's state, with the facts that only its I/O code knows. */
export interface StreamSnapshot extends CoreSnapshot {
  /** Why tasks wait for grants, and why no host has a slot, if that is so. */
  grantWaitReason: string | undefined;
  hostProblem: string | undefined;
  /** How many items the stream has in all, if that is known. */
  totalItems: number | undefined;
  sourceReport?: SourceReport;
  /** Whether node discovery has reached every node that it found. */
  hasFoundHosts: boolean;
  /** The steps in which the oldest unfinished item has a task. */
  oldestSteps: number[];
}

/** A throughput of this share of the objective counts as meeting it, because the measurement is noisy. */
export const nearObjective = 0.9;
/** A new plan runs for this long before a throughput below the objective is reported. */
const settleMs = 3000;
/** A shorter wait for an item or for the store is normal, and is not reported. */
const longWaitMs = 2000;
/** A wait for grants is reported for this long after it ends, so that the report does not flicker. */
const waitReasonTtlMs = 1000;

export class StreamReporter {
  /** Why tasks have recently had to wait for grants. */
  waitReason: string | undefined;
  /** The last time at which no item waited for a processor. */
  caughtUpAt = performance.now();
  readonly #graph: WorkflowGraph;
  readonly #objective: StreamObjective;
  readonly #meter: StreamMeter;
  readonly #replanner: Replanner;
  /** The last time at which a task waited for a grant. */
  #waitedAt = 0;
  /** The message that the throughput is too low, if the cause is that tasks wait for grants. */
  #shortfall: string | undefined;

  constructor(graph: WorkflowGraph, objective: StreamObjective, meter: StreamMeter, replanner: Replanner) {
    this.#graph = graph;
    this.#objective = objective;
    this.#meter = meter;
    this.#replanner = replanner;
  }

  /**
   * Why the objective cannot be met. A shortfall that may be temporary, as on a busy machine, is not included. `chosen`
   * is the latest plan, and its `proposal` is the planner's answer.
   */
  get unmetReason(): string | undefined {
    return this.#replanner.chosen?.proposal.unmet ?? this.#shortfall;
  }

  /** `backlogSince` is when the oldest item that is not yet admitted arrived. */
  tick(now: number, { backlogSince, isConsumerBehind, isSourceEnded, grantWaitReason }: StreamSnapshot): void {
    if (backlogSince === undefined || isConsumerBehind) this.caughtUpAt = now;
    if (grantWaitReason) this.#waitedAt = now;
    if (grantWaitReason || now - this.#waitedAt > waitReasonTtlMs) this.waitReason = grantWaitReason;
    // After the source has ended, even a slow stream runs out of waiting items. That must not count as catching up.
    if (isSourceEnded && backlogSince === undefined) return;
    this.#shortfall = this.waitReason && this.#describeLowThroughput();
  }

  report(node: string, stream: StreamSnapshot): StreamReport {
    const { chosen, replans } = this.#replanner;
    // `clusters` lists the host of each replica, by cluster of the running plan.
    const { clusters = [], inFlight } = stream;
    const isOnChosenPlan = stream.isOnDesiredPlan && stream.desired!.plan === chosen?.desired.plan;
    const measured = this.#meter.read();
    const usualMs = 1000 * (measured.latency?.p95 ?? 0);
    return {
      node,
      processors: clusters.flat().length,
      inFlight,
      replans,
      planned: chosen && {
        plan: chosen.proposal.plan,
        graph: chosen.graph,
        nodes: isOnChosenPlan ? clusters : chosen.proposal.plan.clusters.map(() => []),
        bottleneck: chosen.proposal.bottleneck,
      },
      measured,
      unmet: this.unmetReason ?? this.#describeLowThroughput() ?? this.#describeHighLatency(),
      waiting: describeStall(stream) ?? this.waitReason ?? this.#describeStraggler(stream, usualMs),
      source: stream.sourceReport,
    };
  }

  /** Names the oldest item if it takes unusually long, because all later results wait for it. */
  #describeStraggler({ oldest, oldestSteps }: StreamSnapshot, usualMs: number): string | undefined {
    if (!oldest || performance.now() - oldest.admittedAt < Math.max(longWaitMs, 2 * usualMs)) return undefined;
    const names = [...new Set(oldestSteps)].map((step) => `"${this.#graph.steps[step]!.name}"`).join(", ");
    return `it waits for item ${oldest.item}${names && `, which is in ${names}`}`;
  }

  #describeLowThroughput(): string | undefined {
    const { throughput = 0 } = this.#objective;
    const measured = this.#meter.read().throughput;
    // `steadySince` is when the latest plan began to run.
    const since = Math.max(this.caughtUpAt, this.waitReason ? 0 : this.#replanner.steadySince);
    if (measured >= nearObjective * throughput || performance.now() - since < settleMs) return undefined;
    const cause =
      this.waitReason ?? "its processors are slower than planned; the machine may be busy, or the store slow";
    return `reaches only ${formatRate(measured)} of ${formatRate(throughput)}: ${cause}`;
  }

  #describeHighLatency(): string | undefined {
    const { latency = Infinity } = this.#objective;
    // The latency is judged only once there are 20 samples.
    const { p95 = 0, median = 0 } = this.#meter.latency(this.#replanner.steadySince, 20) ?? {};
    if (p95 <= latency) return undefined;
    const time = (seconds: number): string => formatDuration(1000 * seconds);
    const cause =
      this.waitReason ?? "some items are slower than planned; their cost may vary, or the machine may be busy";
    return `has a p95 latency of ${time(p95)} (median ${time(median)}), above the objective of ${time(latency)}: ${cause}`;
  }
}

/** Says what keeps the stream from moving at all. */
function describeStall(stream: StreamSnapshot): string | undefined {
  if (performance.now() - stream.commitSentAt > longWaitMs) return "its store does not answer";
  if (stream.isConsumerBehind) return "it waits for its consumer to take the results";
  return stream.clusters ? undefined : (stream.startProblem ?? stream.hostProblem ?? "its processors are starting");
}
