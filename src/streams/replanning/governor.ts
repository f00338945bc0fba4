import type { Graph as CostGraph } from "../../planner/index.ts";
import type { Decision } from "../../store/cluster.ts";
import { hasObjective, type StreamObjective } from "../../store/stream-report.ts";
import { formatDuration, formatRate, plural } from "../../values/units.ts";
import type { Graph } from "../../workflow/graph.ts";
import type { Gauge } from "../gauge.ts";
import type { Site } from "../site.ts";
import type { Pace } from "../throttle.ts";
import type { Advice } from "./advise.ts";
import { Adviser } from "./adviser.ts";
import { Aimer } from "./aimer.ts";
import type { Aim } from "./choose.ts";
import { costGraph, drift } from "./costs.ts";
import type { Placer } from "./placer.ts";
import { spreadOverHosts, planningRequestOf, type Reading } from "./question.ts";

/** What a plan is made from. */
interface Premises {
  /** At one node's link costs, whether or not the plan spans. */
  baseCosts: CostGraph;
  aim: Aim;
  availableByHost: Map<Site, number>;
  /** For each other node, what an item takes to get there. */
  linkDelaysMs: number[];
}

/** The last plan that was made. */
export interface Choice extends Premises {
  advice: Advice;
  graph: CostGraph;
  at: number;
}

/** A change of cost that is worth a new plan, and one that is worth it at once. */
const driftThreshold = { small: 0.06, large: 0.25 };
/** After a plan that changed nothing the pause doubles, so noisy costs take little of the machine. */
const pauseMs = { min: 500, max: 16_000 };
const linkChangeRatio = 1.5;
const afterFailureMs = 60_000;

/** Decides when a stream is planned again, and hands each plan to the placer. */
export class Governor {
  chosen: Choice | undefined;
  replans = 0;
  readonly #graph: Graph;
  readonly #objective: StreamObjective;
  readonly #placer: Placer;
  readonly #gauge: Gauge;
  readonly #aimer: Aimer;
  readonly #adviser = new Adviser();
  #planning: { premises: Premises; done: Promise<Decision | undefined> } | undefined;
  #pauseMs = pauseMs.min;
  #cooldownUntil = { urgent: 0, other: 0 };
  /** Since when the pipeline has run the target. */
  #steadySince = Infinity;

  constructor(graph: Graph, objective: StreamObjective, placer: Placer, gauge: Gauge) {
    this.#graph = graph;
    this.#objective = objective;
    this.#placer = placer;
    this.#gauge = gauge;
    this.#aimer = new Aimer(objective, gauge);
  }

  get steadySince(): number {
    return this.#steadySince;
  }

  get pace(): Pace | undefined {
    const advice = this.chosen?.advice;
    const sprint = advice?.catchUp;
    const { pace, latency } =
      (sprint && this.#aimer.catchesUpAt(sprint.pace, performance.now()) ? sprint : advice) ?? {};
    return pace === undefined
      ? undefined
      : { gapMs: 1000 / pace, inFlightMax: Math.min(4096, Math.ceil(1.3 * pace * latency!) + 1) };
  }

  /** Plans again if that is due. Resolves when it has, with a decision if the plan is another. */
  replanIfDue(reading: Reading): Promise<Decision | undefined> | undefined {
    const { now } = reading;
    this.#steadySince = this.#placer.isOnDesiredPlan ? Math.min(this.#steadySince, now) : Infinity;
    const premises = this.#planInputs(reading);
    if (this.#planning) {
      const asked = this.#planning.premises;
      if (!asked.aim.isUrgent && urgentReason(asked, premises)) this.#adviser.abandon();
      return undefined;
    }
    const { chosen } = this;
    const urgent = !chosen
      ? "its tasks are measured"
      : this.#placer.desired
        ? urgentReason(chosen, premises)
        : "its processors have changed";
    const reason = urgent ?? this.#refinementReason(chosen!, premises, now);
    if (!reason || premises.availableByHost.size === 0 || now < this.#cooldownUntil[urgent ? "urgent" : "other"]) return undefined;
    premises.aim.isUrgent = !!urgent;
    const done = this.#plan(reading, premises, reason).finally(() => (this.#planning = undefined));
    this.#planning = { premises, done };
    return done;
  }

  /** Has the last word on whether the objective can be met, even for a stream that was over before its first plan. */
  async checkObjectiveAtEnd(reading: Reading): Promise<void> {
    const { chosen: lastUsed, replans } = this;
    const { desired } = this.#placer;
    if (lastUsed && !lastUsed.advice.unmet) return;
    await this.#planning?.done;
    this.#cooldownUntil = { urgent: 0, other: 0 };
    if (!this.chosen || this.chosen.advice.unmet) await this.replanIfDue(reading);
    if (!lastUsed) return;
    // A newer plan will never run, so it gives only its verdict.
    this.chosen = { ...lastUsed, advice: { ...lastUsed.advice, unmet: this.chosen!.advice.unmet } };
    this.#placer.desired = desired;
    this.replans = replans;
  }

  /** Has the planner loaded by the time that it is needed. */
  startPlanner(): void {
    if (hasObjective(this.#objective)) this.#adviser.start();
  }

  close(): void {
    this.#adviser.close();
  }

  /** Other nodes are of no use while it is the owner, the source or the consumer that holds the stream back. */
  #usableProcessors(now: number): Map<Site, number> {
    const availableByHost = this.#placer.availableProcessors(now);
    const { advice } = this.chosen ?? {};
    const isNearCapacity = !!advice && (advice.spansNodes || this.#gauge.read().throughput > 0.6 * advice.capacity);
    return hasObjective(this.#objective) || isNearCapacity ? availableByHost : new Map([...availableByHost].slice(0, 1));
  }

  #planInputs(reading: Reading): Premises {
    const baseCosts = costGraph(this.#graph, reading.costs);
    const hasDrifted = !this.chosen || drift(this.chosen.baseCosts, baseCosts) > driftThreshold.large;
    if (hasDrifted) this.#aimer.resetRateCap();
    const aim = this.#aimer.adjust(reading, this.chosen?.advice, hasDrifted ? Infinity : this.#steadySince);
    const availableByHost = this.#usableProcessors(reading.now);
    const linkDelaysMs = [...availableByHost.keys()].flatMap(({ linkCost: distance }) =>
      distance ? [distance.fixedMs + reading.itemBytes * distance.msPerByte] : [],
    );
    return { baseCosts, aim, availableByHost, linkDelaysMs };
  }

  /** A reason to look for a better plan at leisure. */
  #refinementReason(chosen: Choice, { baseCosts, aim, linkDelaysMs }: Premises, now: number): string | undefined {
    if (linkDelaysMs.some((ms, index) => Math.abs(Math.log(ms / chosen.linkDelaysMs[index]!)) > Math.log(linkChangeRatio)))
      return "the cost of its links has changed";
    if (drift(chosen.baseCosts, baseCosts) > driftThreshold.small && now - chosen.at > this.#pauseMs) return "its costs have changed";
    if (aim.rateCap !== chosen.aim.rateCap) return "of the latency that was measured";
    return chosen.aim.isUrgent && hasObjective(aim) ? "a longer search found it" : undefined;
  }

  async #plan(reading: Reading, premises: Premises, reason: string): Promise<Decision | undefined> {
    const { aim, availableByHost } = premises;
    const before = this.#placer.desired;
    const question = planningRequestOf(this.#graph, reading, aim, availableByHost, before);
    this.#cooldownUntil = { urgent: reading.now + afterFailureMs, other: reading.now + afterFailureMs };
    const advice = await this.#adviser.propose(question);
    const now = performance.now();
    // Planning takes at most half of one core, and seldom that. A long search must not delay an urgent one, though.
    const cooldownMs = Math.max(pauseMs.min, now - reading.now);
    this.#cooldownUntil = { urgent: aim.isUrgent ? now + cooldownMs : 0, other: now + cooldownMs };
    if (!advice) return undefined;
    this.#pauseMs = advice.isCurrent ? Math.min(pauseMs.max, 2 * this.#pauseMs) : pauseMs.min;

    const { plan, isCurrent, pace } = advice;
    const old = before?.arrangement as Advice["plan"] | undefined;
    const isUnchanged =
      isCurrent && before!.paced === (pace !== undefined) && Math.abs(plan.latency / old!.latency - 1) < driftThreshold.large;
    const shares = spreadOverHosts(plan.processors, availableByHost);
    this.#placer.desired = { arrangement: isUnchanged ? old! : plan, paced: pace !== undefined, shares };
    const { graph } = advice.spansNodes ? question.allNodes! : question.oneNode;
    // Timed anew at almost the same costs, a tight timetable may come out far worse than the one that goes on running.
    const keepsTimetable = isUnchanged && plan.throughput === old!.throughput && drift(this.chosen!.graph, graph) < driftThreshold.small;
    const shown = keepsTimetable ? { advice: { ...advice, plan: old! }, graph: this.chosen!.graph } : { advice, graph };
    this.chosen = { ...premises, ...shown, at: now };
    if (isCurrent) return undefined;
    this.#steadySince = Infinity;
    this.replans++;
    const shape = `${plural(plan.clusters.length, "cluster")} on ${plural(plan.processors, "processor")}${shares.size > 1 ? ` of ${shares.size} nodes` : ""}`;
    return {
      kind: "plan",
      text: `has a new plan because ${reason}: ${shape}, for ${formatRate(plan.throughput)} with a latency of ${formatDuration(1000 * plan.latency)}`,
      figures: { processors: plan.processors, throughput: plan.throughput, latency: plan.latency },
    };
  }
}

/** A change that calls for a new plan at once. */
function urgentReason(before: Premises, { baseCosts, aim, availableByHost }: Premises): string | undefined {
  if (availableByHost.size !== before.availableByHost.size || [...availableByHost].some(([site, available]) => before.availableByHost.get(site) !== available))
    return "its processors have changed";
  if (drift(before.baseCosts, baseCosts) > driftThreshold.large) return "its costs have changed";
  return aim.arrivals === before.aim.arrivals ? undefined : "its arrivals have changed";
}
