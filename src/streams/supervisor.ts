import { hasObjective, type StreamObjective } from "../store/stream-report.ts";
import { messageOf } from "../values/errors.ts";
import type { Graph } from "../workflow/graph.ts";
import type { Conveyor } from "./conveyor.ts";
import type { StreamHost } from "./host.ts";
import { CostBook, costsKey, storedCosts, type Costs } from "./replanning/costs.ts";
import { Governor } from "./replanning/governor.ts";
import type { Reading } from "./replanning/question.ts";
import { Reporter } from "./reporter.ts";
import type { LinkCost } from "./site.ts";

/** For an owner that has no processor of its own to measure. */
const usualLink: LinkCost = { fixedMs: 0.1, msPerByte: 2e-6 };
/** The first plan waits for this many items, or for one and this long. */
const firstPlan = { items: 6, ms: 1000 };
/**
 * Starting a process takes more from a few thousand brief tasks than it gives back. So a plain stream keeps to those
 * that are there for as long as a start would take, unless its first items show that its tasks are not brief.
 */
const thrift = { ms: 500, trialMs: 40, briefMs: 0.2 };
/** Each echo holds up the owner for a few milliseconds, and pipes hardly change. */
const probeMs = { first: 1000, growth: 4, most: 60_000 };
const saveMs = 10_000;

/** The slow side of a stream, off its items' path: it keeps the measurements and has plans made. */
export class Supervisor {
  readonly book: CostBook;
  readonly reporter: Reporter;
  readonly #host: StreamHost;
  readonly #id: string;
  readonly #graph: Graph;
  readonly #objective: StreamObjective;
  readonly #conveyor: Conveyor;
  readonly #governor: Governor;
  readonly #prior: Costs | undefined;
  readonly #startedAt = performance.now();
  #savedAt = this.#startedAt;
  /** When it first had a processor. */
  #servedAt = Infinity;
  #probeAt = this.#startedAt + probeMs.first;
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
    this.reporter = new Reporter(host.name, graph, objective, conveyor, this.#governor);
    if (conveyor.placer.plain) conveyor.placer.most = Math.max(1, host.keeper.spares);
  }

  /** `lastTickAt` is when it was last called. */
  tick(now: number, lastTickAt: number): void {
    const { gauge, intake, placer, territory } = this.#conveyor;
    gauge.tick(now, intake.over || intake.blocked || intake.blockedAt > lastTickAt ? undefined : intake.next);
    this.reporter.tick(now);
    if (placer.most < Infinity && this.#outgrown(now)) placer.most = Infinity;

    const young = now - this.#startedAt < firstPlan.ms;
    const measured = gauge.finished >= (young ? firstPlan.items : 1) && this.book.begun;
    if (gauge.finished > 0) this.#governor.prepare();
    this.#probe(now);
    // A plan adds little to a plain stream, so a short one is spared loading the planner.
    if ((measured || this.book.known) && !(young && (placer.plain || !territory.surveyed))) {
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
    this.#tell(". It goes on at the best that it can");
  }

  /** Sets the throttle for the layout that is in place. One from an earlier plan keeps the pace that it had. */
  regulate(live: boolean): void {
    const { placer, pipeline, throttle } = this.#conveyor;
    const { throughput, latency } = this.#objective;
    if (pipeline.current) this.#servedAt = Math.min(this.#servedAt, performance.now());
    if (placer.onSafePlan) throttle.pace = undefined;
    else if (placer.onTarget) throttle.pace = this.#governor.pace;
    // Where the throughput is out of reach and nothing else is asked, queues cost nothing and fill the gaps.
    const flatOut = placer.onTarget && !throttle.pace;
    throttle.punctual = live || latency !== undefined || (throughput !== undefined && !flatOut);
    throttle.staged = placer.onTarget && pipeline.current!.seats.length > 1;
  }

  /** For `flyball why`. */
  record(kind: string, text: string, figures?: Record<string, number>): void {
    const { store, pool } = this.#host;
    // It only explains, so a store that refuses it is left for the next commit to find.
    store.cluster.record(pool, [{ kind, text: `the stream ${this.#id} ${text}`, figures }]).catch(() => {});
  }

  async save(): Promise<void> {
    this.#savedAt = performance.now();
    if (this.book.begun) await storedCosts(this.#host.store).put([[costsKey(this.#graph), this.#costs()]]);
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

  #outgrown(now: number): boolean {
    if (now - this.#startedAt > thrift.ms) return true;
    const costs = this.book.read();
    if (costs.length < this.#graph.steps.length) return now - this.#servedAt > thrift.trialMs;
    return costs.reduce((sum, [, { timeMs, waitMs }]) => sum + timeMs + waitMs, 0) > thrift.briefMs * costs.length;
  }

  /** The first measure of the pipes is taken while slots are starting and the machine is at its busiest. */
  #probe(now: number): void {
    const idle = this.#conveyor.pipeline.current?.seats
      .flat()
      .find(({ site, items }) => !site.distance && items.size === 0);
    if (!idle || now < this.#probeAt) return;
    this.#probeAt = now + Math.min(probeMs.most, probeMs.growth * (now - this.#startedAt));
    void this.#host.keeper.probe.measure((blob) => idle.echo(blob));
  }

  #tell(outlook = ""): void {
    const { impossible } = this.reporter;
    if (impossible && !this.#told) {
      this.#host.notice(`the stream ${this.#id} ${impossible}${outlook}`);
      this.record("unmet", impossible);
    }
    this.#told = !!impossible;
  }

  #costs(): Costs {
    return { steps: this.book.read(), link: this.#host.keeper.probe.cost ?? this.#prior?.link ?? usualLink };
  }

  #reading(now: number): Reading {
    const { gauge, intake, admitter } = this.#conveyor;
    const behindMs = admitter.consumerBehind || this.reporter.holdup ? 0 : now - (intake.waiting[0]?.arrivedAt ?? now);
    return { now, costs: this.#costs(), commitMs: gauge.commitMs, itemBytes: gauge.itemBytes, behindMs };
  }
}
