import type { StreamObjective, StreamReport } from "../store/stream-report.ts";
import { formatDuration, formatRate } from "../values/units.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { StreamOwner } from "./owner.ts";
import { fromTaskId } from "./transport/protocol.ts";
import type { Replanner } from "./replanning/replanner.ts";

/** A plan has this long to show what it does. */
const settleMs = 3000;
/** A shorter wait for an item or for the store is not worth a word. */
const longWaitMs = 2000;
const waitReasonTtlMs = 1000;

/** Says how a stream stands: its figures, what it waits for, and why its objective is not met. */
export class StreamReporter {
  readonly #nodeName: string;
  readonly #graph: WorkflowGraph;
  readonly #objective: StreamObjective;
  readonly #owner: StreamOwner;
  readonly #replanner: Replanner;
  /** When there last was no item waiting for a processor. */
  #caughtUpAt = performance.now();
  #waitReason: { text: string; at: number } | undefined;

  constructor(
    nodeName: string,
    graph: WorkflowGraph,
    objective: StreamObjective,
    owner: StreamOwner,
    replanner: Replanner,
  ) {
    this.#nodeName = nodeName;
    this.#graph = graph;
    this.#objective = objective;
    this.#owner = owner;
    this.#replanner = replanner;
  }

  /** Why tasks have had to wait for leave of late. */
  get waitReason(): string | undefined {
    return this.#waitReason?.text;
  }

  /** Why the objective cannot be met, as against merely not being met just now. */
  get unmetReason(): string | undefined {
    return this.#replanner.chosen?.proposal.unmet ?? (this.#waitReason && this.#describeLowThroughput());
  }

  tick(now: number): void {
    const { reader, admitter, grants } = this.#owner;
    if (reader.waiting.length === 0 || admitter.isConsumerBehind) this.#caughtUpAt = now;
    const text = grants.waitReason;
    if (text) this.#waitReason = { text, at: now };
    else if (now - (this.#waitReason?.at ?? 0) > waitReasonTtlMs) this.#waitReason = undefined;
  }

  report(): StreamReport {
    const { pipeline, meter, placer } = this.#owner;
    const { chosen, replans } = this.#replanner;
    const processors = pipeline.layout?.processors ?? [];
    const measured = meter.read();
    return {
      node: this.#nodeName,
      processors: processors.flat().length,
      inFlight: pipeline.inFlight,
      replans,
      planned: chosen && {
        plan: chosen.proposal.plan,
        graph: chosen.graph,
        nodes: chosen.proposal.plan.clusters.map((_, cluster) =>
          placer.isOnDesiredPlan ? processors[cluster]!.map(({ host }) => host.name) : [],
        ),
        bottleneck: chosen.proposal.bottleneck,
      },
      measured,
      unmet: chosen?.proposal.unmet ?? this.#describeLowThroughput() ?? this.#describeHighLatency(),
      waiting: this.#describeStall() ?? this.waitReason ?? this.#describeStraggler(1000 * (measured.latency?.p95 ?? 0)),
    };
  }

  /** What keeps it from moving at all. */
  #describeStall(): string | undefined {
    const { committer, admitter, pipeline, pool, discovery } = this.#owner;
    if (committer.waitedMs(performance.now()) > longWaitMs) return "its store does not answer";
    if (admitter.isConsumerBehind) return "its consumer has yet to take the results";
    return pipeline.layout ? undefined : (pool.startProblem ?? discovery.problem ?? "its processors are starting");
  }

  /** All later results wait for the oldest item's. */
  #describeStraggler(usualMs: number): string | undefined {
    const { buffer, pipeline, grants } = this.#owner;
    const [oldest] = buffer.uncommitted;
    if (!oldest || oldest.result || performance.now() - oldest.admittedAt < Math.max(longWaitMs, 2 * usualMs))
      return undefined;
    const steps = pipeline.processorsOf(oldest).flatMap((processor) => {
      const activeTask = processor.channel.activeId ? fromTaskId(processor.channel.activeId) : undefined;
      return [
        ...grants.stepsOf(processor, oldest.item),
        ...(activeTask?.isOfItem(oldest.item) ? [activeTask.step] : []),
      ];
    });
    const names = [...new Set(steps)].map((step) => `"${this.#graph.steps[step]!.name}"`).join(", ");
    return `it waits for item ${oldest.item}${names && `, which is in ${names}`}`;
  }

  #describeLowThroughput(): string | undefined {
    const { throughput = 0 } = this.#objective;
    const measured = this.#owner.meter.read().throughput;
    const since = Math.max(this.#caughtUpAt, this.#waitReason ? 0 : this.#replanner.steadySince);
    if (measured >= 0.9 * throughput || performance.now() - since < settleMs) return undefined;
    const cause =
      this.waitReason ??
      "its processors do less than the plan says, as when other programs or a slow store take their time";
    return `reaches only ${formatRate(measured)} of ${formatRate(throughput)}: ${cause}`;
  }

  #describeHighLatency(): string | undefined {
    const { latency = Infinity } = this.#objective;
    const { p95 = 0, median = 0 } = this.#owner.meter.latency(this.#replanner.steadySince, 20) ?? {};
    if (p95 <= latency) return undefined;
    const [objectiveText, p95Text, medianText] = [latency, p95, median].map((seconds) =>
      formatDuration(1000 * seconds),
    );
    const cause =
      this.waitReason ?? "some items take longer than the plan's mean times, by their own cost or on a busy machine";
    return `has a latency of ${p95Text} (the median is ${medianText}), over ${objectiveText}: ${cause}`;
  }
}
