import type { StreamObjective, StreamReport } from "../space/stream-report.ts";
import { messageOf } from "../values/errors.ts";
import { formatDuration, formatRate } from "../values/units.ts";
import type { Graph } from "../workflow/graph.ts";
import type { Conveyor } from "./conveyor.ts";
import type { StreamHost } from "./host.ts";
import { hasObjective } from "./planning/choose.ts";
import { CostBook, costsKey, storedCosts, type Costs } from "./planning/costs.ts";
import { Governor, type Reading } from "./planning/governor.ts";
import type { LinkCost } from "./site.ts";

/** For an owner that has no processor of its own to measure. */
const usualLink: LinkCost = { fixedMs: 0.1, msPerByte: 2e-6 };
/** The first plan waits for this many items, or for one and this long. */
const firstPlan = { items: 6, ms: 1000 };
/** A plan has this long to show what it does. */
const settleMs = 3000;
const probeMsMax = 10_000;
const saveMs = 10_000;

/** The slow side of a stream, off its items' path: it keeps the measurements, has plans made, and says how things stand. */
export class Supervisor {
  readonly book: CostBook;
  readonly #host: StreamHost;
  readonly #id: string;
  readonly #graph: Graph;
  readonly #objective: StreamObjective;
  readonly #conveyor: Conveyor;
  readonly #governor: Governor;
  readonly #prior: Costs | undefined;
  readonly #startedAt = performance.now();
  #savedAt = this.#startedAt;
  /** When there last was no item waiting for a processor. */
  #caughtUpAt = this.#startedAt;
  #holdup: { text: string; at: number } | undefined;
  #probeAt = 0;
  #told = false;

  constructor(
    host: StreamHost,
    id: string,
    graph: Graph,
    objective: StreamObjective,
    conveyor: Conveyor,
    prior: Costs | undefined,
  ) {
    this.#host = host;
    this.#id = id;
    this.#graph = graph;
    this.#objective = objective;
    this.#conveyor = conveyor;
    this.#prior = prior;
    this.book = new CostBook(graph, prior);
    this.#governor = new Governor(graph, objective, conveyor.placer, conveyor.gauge);
  }

  /** Why the objective cannot be met, as against merely not being met just now. */
  get impossible(): string | undefined {
    return this.#governor.choice?.advice.unmet ?? (this.#holdup && this.#shortfall());
  }

  /** `lastTickAt` is when it was last called. */
  tick(now: number, lastTickAt: number): void {
    const { gauge, intake, desk } = this.#conveyor;
    gauge.tick(now, intake.over || intake.blocked || intake.blockedAt > lastTickAt ? undefined : intake.next);
    if (intake.waiting.length === 0 || this.#conveyor.admitter.consumerBehind) this.#caughtUpAt = now;
    const holdup = desk.holdup;
    if (holdup) this.#holdup = { text: holdup, at: now };
    else if (now - (this.#holdup?.at ?? 0) > 1000) this.#holdup = undefined;

    const measured = gauge.finished >= (now - this.#startedAt > firstPlan.ms ? 1 : firstPlan.items) && this.book.begun;
    if (gauge.finished > 0) this.#governor.prepare();
    this.#probe(now);
    if (measured || this.book.known) {
      this.#governor.look(this.#reading(now))?.then(
        (decision) => {
          this.#conveyor.rearrange();
          if (decision) this.record(decision.kind, decision.text, decision.figures);
        },
        (error: unknown) =>
          this.#host.notice(
            `the stream ${this.#id} keeps its plan, since no new one could be made: ${messageOf(error)}`,
          ),
      );
    }
    if (now - this.#savedAt > saveMs) this.save().catch((error: unknown) => this.#conveyor.fail(error));
    this.#tell();
  }

  /** Sets the throttle for the layout that is in place. One from an earlier plan keeps the pace that it had. */
  regulate(live: boolean): void {
    const { placer, throttle } = this.#conveyor;
    const { throughput, latency } = this.#objective;
    if (placer.onSafePlan) throttle.pace = undefined;
    else if (placer.onTarget) throttle.pace = this.#governor.pace;
    // Where the throughput is out of reach and nothing else is asked, queues cost nothing and fill the gaps.
    const flatOut = placer.onTarget && !throttle.pace;
    throttle.punctual = live || latency !== undefined || (throughput !== undefined && !flatOut);
  }

  /** For `flyball why`. */
  record(kind: string, text: string, figures?: Record<string, number>): void {
    const { space, pool } = this.#host;
    // It only explains, so a store that refuses it is left for the next commit to find.
    space.cluster.record(pool, [{ kind, text: `the stream ${this.#id} ${text}`, figures }]).catch(() => {});
  }

  async save(): Promise<void> {
    this.#savedAt = performance.now();
    if (this.book.begun) await storedCosts(this.#host.space).put([[costsKey(this.#graph), this.#costs()]]);
  }

  async conclude(): Promise<void> {
    if (!hasObjective(this.#objective) || !this.book.begun) return;
    await this.#governor
      .conclude(this.#reading(performance.now()))
      .catch((error: unknown) => this.#host.notice(messageOf(error)));
    this.#tell();
  }

  close(): void {
    this.#governor.close();
  }

  report(): StreamReport {
    const { pipeline, gauge, placer } = this.#conveyor;
    const { choice, replans } = this.#governor;
    const seats = pipeline.current?.seats ?? [];
    return {
      node: this.#host.name,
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
      measured: gauge.read(),
      unmet: choice?.advice.unmet ?? this.#shortfall() ?? this.#lateness(),
      waiting: this.#conveyor.obstacle ?? this.#holdup?.text,
    };
  }

  /** The first measure of the pipes is taken while slots are starting and the machine is at its busiest. */
  #probe(now: number): void {
    const idle = this.#conveyor.pipeline.current?.seats
      .flat()
      .find(({ site, items }) => !site.distance && items.size === 0);
    if (!idle || now < this.#probeAt) return;
    this.#probeAt = now + Math.min(probeMsMax, (now - this.#startedAt) / 2);
    void this.#host.stable.probe.measure((blob) => idle.echo(blob));
  }

  #tell(): void {
    const { impossible } = this;
    if (impossible && !this.#told)
      this.#host.notice(`the stream ${this.#id} ${impossible}. It goes on at the best that it can`);
    if (impossible && !this.#told) this.record("unmet", impossible);
    this.#told = !!impossible;
  }

  #shortfall(): string | undefined {
    const { throughput = 0 } = this.#objective;
    const measured = this.#conveyor.gauge.read().throughput;
    const since = Math.max(this.#caughtUpAt, this.#holdup ? 0 : this.#governor.steadySince);
    if (measured >= 0.9 * throughput || performance.now() - since < settleMs) return undefined;
    const cause =
      this.#holdup?.text ??
      "its processors do less than the plan says, as when other programs or a slow store take their time";
    return `reaches only ${formatRate(measured)} of ${formatRate(throughput)}: ${cause}`;
  }

  #lateness(): string | undefined {
    const { latency = Infinity } = this.#objective;
    const { p95 = 0, median = 0 } = this.#conveyor.gauge.latency(this.#governor.steadySince, 20) ?? {};
    if (p95 <= latency) return undefined;
    const [asked, slow, usual] = [latency, p95, median].map((seconds) => formatDuration(1000 * seconds));
    const cause =
      this.#holdup?.text ?? "some items take longer than the plan's mean times, by their own cost or on a busy machine";
    return `has a latency of ${slow} (the median is ${usual}), over ${asked}: ${cause}`;
  }

  #costs(): Costs {
    return { steps: this.book.read(), link: this.#host.stable.probe.cost ?? this.#prior?.link ?? usualLink };
  }

  #reading(now: number): Reading {
    const { gauge, intake, admitter } = this.#conveyor;
    const behindMs = admitter.consumerBehind || this.#holdup ? 0 : now - (intake.waiting[0]?.arrivedAt ?? now);
    return { now, costs: this.#costs(), commitMs: gauge.commitMs, itemBytes: gauge.itemBytes, behindMs };
  }
}
