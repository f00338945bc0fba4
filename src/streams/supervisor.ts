import { hasObjective, type StreamObjective } from "../store/stream-report.ts";
import { messageOf } from "../values/errors.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { StreamOwner } from "./owner.ts";
import type { NodeServices } from "./node-services.ts";
import { CostTracker, costsKey, costFacts, type StreamCosts } from "./replanning/costs.ts";
import { Replanner } from "./replanning/replanner.ts";
import type { PlanningMeasurements } from "./replanning/planning-request.ts";
import { StreamReporter } from "./reporter.ts";
import type { LinkCost } from "./transport/host.ts";

/** For an owner that has no processor of its own to measure. */
const defaultLinkCost: LinkCost = { fixedMs: 0.1, msPerByte: 2e-6 };
/** The first plan waits for this many items, or for one and this long. */
const firstPlan = { items: 6, ms: 1000 };
/**
 * Starting a process takes more from a few thousand brief tasks than it gives back. So a plain stream keeps to those
 * that are there for as long as a start would take, unless its first items show that its tasks are not brief.
 */
const workerTrial = { ms: 500, trialMs: 40, briefTaskMs: 0.2 };
/** Each echo holds up the owner for a few milliseconds, and pipes hardly change. */
const probeMs = { first: 1000, growth: 4, max: 60_000 };
const saveMs = 10_000;

/** The slow side of a stream, off its items' path: it keeps the measurements and has plans made. */
export class Supervisor {
  readonly costTracker: CostTracker;
  readonly reporter: StreamReporter;
  readonly #node: NodeServices;
  readonly #id: string;
  readonly #graph: WorkflowGraph;
  readonly #objective: StreamObjective;
  readonly #owner: StreamOwner;
  readonly #replanner: Replanner;
  readonly #storedCosts: StreamCosts | undefined;
  readonly #startedAt = performance.now();
  #savedAt = this.#startedAt;
  /** When it first had a processor. */
  #firstProcessorAt = Infinity;
  #probeAt = this.#startedAt + probeMs.first;
  #hasReportedUnmet = false;

  constructor(
    node: NodeServices,
    id: string,
    graph: WorkflowGraph,
    objective: StreamObjective,
    owner: StreamOwner,
    storedCosts: StreamCosts | undefined,
  ) {
    this.#node = node;
    this.#id = id;
    this.#graph = graph;
    this.#objective = objective;
    this.#owner = owner;
    this.#storedCosts = storedCosts;
    this.costTracker = new CostTracker(graph, storedCosts);
    this.#replanner = new Replanner(graph, objective, owner.placer, owner.meter);
    this.reporter = new StreamReporter(node.name, graph, objective, owner, this.#replanner);
    if (owner.placer.isAlwaysSafePlan) owner.placer.processorsMax = Math.max(1, node.workers.spares);
  }

  /** `lastTickAt` is when it was last called. */
  tick(now: number, lastTickAt: number): void {
    const { meter, reader, placer, discovery } = this.#owner;
    meter.tick(now, reader.isEnded || reader.isBlocked || reader.blockedAt > lastTickAt ? undefined : reader.nextItem);
    this.reporter.tick(now);
    if (placer.processorsMax < Infinity && this.#needsMoreWorkers(now)) placer.processorsMax = Infinity;

    const isStarting = now - this.#startedAt < firstPlan.ms;
    const hasMeasurements = meter.finishedItems >= (isStarting ? firstPlan.items : 1) && this.costTracker.hasSamples;
    if (meter.finishedItems > 0) this.#replanner.startPlanner();
    this.#probeLink(now);
    // A plan adds little to a plain stream, so a short one is spared loading the planner.
    if (
      (hasMeasurements || this.costTracker.hasStoredCosts) &&
      !(isStarting && (placer.isAlwaysSafePlan || !discovery.isComplete))
    ) {
      this.#replanner.replanIfDue(this.#measure(now))?.then(
        (decision) => {
          this.#owner.updateLayout();
          if (decision) this.recordDecision(decision.kind, decision.text, decision.figures);
        },
        (error: unknown) =>
          this.#node.notice(
            `the stream ${this.#id} keeps its plan, since no new one could be made: ${messageOf(error)}`,
          ),
      );
    }
    if (now - this.#savedAt > saveMs) this.saveCosts().catch((error: unknown) => this.#owner.fail(error));
    this.#reportUnmet(". It goes on at the best that it can");
  }

  /** Sets the throttle for the layout that is in place. One from an earlier plan keeps the pace that it had. */
  configureThrottle(isLive: boolean): void {
    const { placer, pipeline, throttle } = this.#owner;
    const { throughput, latency } = this.#objective;
    if (pipeline.layout) this.#firstProcessorAt = Math.min(this.#firstProcessorAt, performance.now());
    if (placer.isOnSafePlan) throttle.pace = undefined;
    else if (placer.isOnDesiredPlan) throttle.pace = this.#replanner.pace;
    // Where the throughput is out of reach and nothing else is asked, queues cost nothing and fill the gaps.
    const isUnpaced = placer.isOnDesiredPlan && !throttle.pace;
    throttle.isLowLatency = isLive || latency !== undefined || (throughput !== undefined && !isUnpaced);
    throttle.isPipelined = placer.isOnDesiredPlan && pipeline.layout!.processors.length > 1;
  }

  /** For `flyball why`. */
  recordDecision(kind: string, text: string, figures?: Record<string, number>): void {
    const { store, pool } = this.#node;
    // It only explains, so a store that refuses it is left for the next commit to find.
    store.cluster.saveDecisions(pool, [{ kind, text: `the stream ${this.#id} ${text}`, figures }]).catch(() => {});
  }

  async saveCosts(): Promise<void> {
    this.#savedAt = performance.now();
    if (this.costTracker.hasSamples) await costFacts(this.#node.store).put([[costsKey(this.#graph), this.#costs()]]);
  }

  async checkObjectiveAtEnd(): Promise<void> {
    if (!hasObjective(this.#objective) || !this.costTracker.hasSamples) return;
    await this.#replanner
      .checkObjectiveAtEnd(this.#measure(performance.now()))
      .catch((error: unknown) => this.#node.notice(messageOf(error)));
    this.#reportUnmet();
  }

  close(): void {
    this.#replanner.close();
  }

  #needsMoreWorkers(now: number): boolean {
    if (now - this.#startedAt > workerTrial.ms) return true;
    const costs = this.costTracker.read();
    if (costs.length < this.#graph.steps.length) return now - this.#firstProcessorAt > workerTrial.trialMs;
    return (
      costs.reduce((sum, [, { timeMs, waitMs }]) => sum + timeMs + waitMs, 0) > workerTrial.briefTaskMs * costs.length
    );
  }

  /** The first measure of the pipes is taken while slots are starting and the machine is at its busiest. */
  #probeLink(now: number): void {
    const idle = this.#owner.pipeline.layout?.processors
      .flat()
      .find(({ host, items }) => !host.linkCost && items.size === 0);
    if (!idle || now < this.#probeAt) return;
    this.#probeAt = now + Math.min(probeMs.max, probeMs.growth * (now - this.#startedAt));
    void this.#node.workers.probe.measure((blob) => idle.echo(blob));
  }

  #reportUnmet(suffix = ""): void {
    const { unmetReason } = this.reporter;
    if (unmetReason && !this.#hasReportedUnmet) {
      this.#node.notice(`the stream ${this.#id} ${unmetReason}${suffix}`);
      this.recordDecision("unmet", unmetReason);
    }
    this.#hasReportedUnmet = !!unmetReason;
  }

  #costs(): StreamCosts {
    return {
      steps: this.costTracker.read(),
      link: this.#node.workers.probe.cost ?? this.#storedCosts?.link ?? defaultLinkCost,
    };
  }

  #measure(now: number): PlanningMeasurements {
    const { meter, reader, admitter } = this.#owner;
    const behindMs =
      admitter.isConsumerBehind || this.reporter.waitReason ? 0 : now - (reader.waiting[0]?.arrivedAt ?? now);
    return { now, costs: this.#costs(), commitMs: meter.commitMs, itemBytes: meter.itemBytes, behindMs };
  }
}
