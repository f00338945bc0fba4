import type { StreamObjective, StreamReport } from "../store/stream-report.ts";
import { formatDuration, formatRate } from "../values/units.ts";
import type { Graph } from "../workflow/graph.ts";
import type { Conveyor } from "./conveyor.ts";
import { fromTraceId } from "./letters.ts";
import type { Governor } from "./replanning/governor.ts";

/** A plan has this long to show what it does. */
const settleMs = 3000;
/** A shorter wait for an item or for the store is not worth a word. */
const longMs = 2000;
const holdupLastsMs = 1000;

/** Says how a stream stands: its figures, what it waits for, and why its objective is not met. */
export class Reporter {
  readonly #node: string;
  readonly #graph: Graph;
  readonly #objective: StreamObjective;
  readonly #conveyor: Conveyor;
  readonly #governor: Governor;
  /** When there last was no item waiting for a processor. */
  #caughtUpAt = performance.now();
  #holdup: { text: string; at: number } | undefined;

  constructor(node: string, graph: Graph, objective: StreamObjective, conveyor: Conveyor, governor: Governor) {
    this.#node = node;
    this.#graph = graph;
    this.#objective = objective;
    this.#conveyor = conveyor;
    this.#governor = governor;
  }

  /** Why tasks have had to wait for leave of late. */
  get holdup(): string | undefined {
    return this.#holdup?.text;
  }

  /** Why the objective cannot be met, as against merely not being met just now. */
  get impossible(): string | undefined {
    return this.#governor.choice?.advice.unmet ?? (this.#holdup && this.#shortfall());
  }

  tick(now: number): void {
    const { intake, admitter, desk } = this.#conveyor;
    if (intake.waiting.length === 0 || admitter.consumerBehind) this.#caughtUpAt = now;
    const text = desk.holdup;
    if (text) this.#holdup = { text, at: now };
    else if (now - (this.#holdup?.at ?? 0) > holdupLastsMs) this.#holdup = undefined;
  }

  report(): StreamReport {
    const { pipeline, gauge, placer } = this.#conveyor;
    const { choice, replans } = this.#governor;
    const seats = pipeline.current?.seats ?? [];
    const measured = gauge.read();
    return {
      node: this.#node,
      processors: seats.flat().length,
      inFlight: pipeline.inFlight,
      replans,
      planned: choice && {
        plan: choice.advice.plan,
        graph: choice.graph,
        nodes: choice.advice.plan.clusters.map((_, cluster) =>
          placer.onTarget ? seats[cluster]!.map(({ site }) => site.name) : [],
        ),
        bottleneck: choice.advice.bottleneck,
      },
      measured,
      unmet: choice?.advice.unmet ?? this.#shortfall() ?? this.#lateness(),
      waiting: this.#obstacle() ?? this.holdup ?? this.#straggler(1000 * (measured.latency?.p95 ?? 0)),
    };
  }

  /** What keeps it from moving at all. */
  #obstacle(): string | undefined {
    const { committer, admitter, pipeline, crew, territory } = this.#conveyor;
    if (committer.waitedMs(performance.now()) > longMs) return "its store does not answer";
    if (admitter.consumerBehind) return "its consumer has yet to take the results";
    return pipeline.current ? undefined : (crew.trouble ?? territory.trouble ?? "its processors are starting");
  }

  /** All later results wait for the oldest item's. */
  #straggler(usualMs: number): string | undefined {
    const { ledger, pipeline, desk } = this.#conveyor;
    const [oldest] = ledger.open;
    if (!oldest || oldest.result || performance.now() - oldest.admittedAt < Math.max(longMs, 2 * usualMs))
      return undefined;
    const steps = pipeline.seatsOf(oldest).flatMap((seat) => {
      const holder = seat.channel.holder ? fromTraceId(seat.channel.holder) : undefined;
      return [...desk.stepsOf(seat, oldest.item), ...(holder?.isOf(oldest.item) ? [holder.step] : [])];
    });
    const names = [...new Set(steps)].map((step) => `"${this.#graph.steps[step]!.name}"`).join(", ");
    return `it waits for item ${oldest.item}${names && `, which is in ${names}`}`;
  }

  #shortfall(): string | undefined {
    const { throughput = 0 } = this.#objective;
    const measured = this.#conveyor.gauge.read().throughput;
    const since = Math.max(this.#caughtUpAt, this.#holdup ? 0 : this.#governor.steadySince);
    if (measured >= 0.9 * throughput || performance.now() - since < settleMs) return undefined;
    const cause =
      this.holdup ??
      "its processors do less than the plan says, as when other programs or a slow store take their time";
    return `reaches only ${formatRate(measured)} of ${formatRate(throughput)}: ${cause}`;
  }

  #lateness(): string | undefined {
    const { latency = Infinity } = this.#objective;
    const { p95 = 0, median = 0 } = this.#conveyor.gauge.latency(this.#governor.steadySince, 20) ?? {};
    if (p95 <= latency) return undefined;
    const [asked, slow, usual] = [latency, p95, median].map((seconds) => formatDuration(1000 * seconds));
    const cause =
      this.holdup ?? "some items take longer than the plan's mean times, by their own cost or on a busy machine";
    return `has a latency of ${slow} (the median is ${usual}), over ${asked}: ${cause}`;
  }
}
