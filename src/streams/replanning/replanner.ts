import type { Graph as CostGraph } from "../../planner/index.ts";
import type { DecisionRecord } from "../../store/cluster.ts";
import { hasObjective, type StreamObjective } from "../../store/stream-report.ts";
import { formatDuration, formatRate, plural } from "../../values/units.ts";
import type { WorkflowGraph } from "../../workflow/graph.ts";
import type { StreamMeter } from "../meter.ts";
import type { ProcessorHost } from "../transport/host.ts";
import type { ItemPace } from "../core/throttle.ts";
import type { PlanProposal } from "./propose.ts";
import { PlannerClient } from "./planner-client.ts";
import { TargetAdjuster } from "./target-adjuster.ts";
import type { PlanTarget } from "./choose.ts";
import { costGraph, drift } from "./costs.ts";
import type { Placer } from "./placer.ts";
import { spreadOverHosts, planningRequestOf, type PlanningMeasurements } from "./planning-request.ts";

/** What a plan is made from. */
interface ReplanInputs {
  /** At one node's link costs, whether or not the plan spans. */
  baseCosts: CostGraph;
  target: PlanTarget;
  availableByHost: Map<ProcessorHost, number>;
  /** For each other node, what an item takes to get there. */
  linkDelaysMs: number[];
}

/** The last plan that was made. */
export interface ChosenPlan extends ReplanInputs {
  proposal: PlanProposal;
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
export class Replanner {
  chosen: ChosenPlan | undefined;
  replans = 0;
  readonly #graph: WorkflowGraph;
  readonly #objective: StreamObjective;
  readonly #placer: Placer;
  readonly #meter: StreamMeter;
  readonly #adjuster: TargetAdjuster;
  readonly #planner = new PlannerClient();
  #planning: { inputs: ReplanInputs; done: Promise<DecisionRecord | undefined> } | undefined;
  #pauseMs = pauseMs.min;
  #cooldownUntil = { urgent: 0, other: 0 };
  /** Since when the pipeline has run the target. */
  #steadySince = Infinity;

  constructor(graph: WorkflowGraph, objective: StreamObjective, placer: Placer, meter: StreamMeter) {
    this.#graph = graph;
    this.#objective = objective;
    this.#placer = placer;
    this.#meter = meter;
    this.#adjuster = new TargetAdjuster(objective, meter);
  }

  get steadySince(): number {
    return this.#steadySince;
  }

  get pace(): ItemPace | undefined {
    const proposal = this.chosen?.proposal;
    const catchUp = proposal?.catchUp;
    const { pace, latency } =
      (catchUp && this.#adjuster.catchesUpAt(catchUp.pace, performance.now()) ? catchUp : proposal) ?? {};
    return pace === undefined
      ? undefined
      : { gapMs: 1000 / pace, inFlightMax: Math.min(4096, Math.ceil(1.3 * pace * latency!) + 1) };
  }

  /** Plans again if that is due. Resolves when it has, with a decision if the plan is another. */
  replanIfDue(measurements: PlanningMeasurements): Promise<DecisionRecord | undefined> | undefined {
    const { now } = measurements;
    this.#steadySince = this.#placer.isOnDesiredPlan ? Math.min(this.#steadySince, now) : Infinity;
    const inputs = this.#planInputs(measurements);
    if (this.#planning) {
      const running = this.#planning.inputs;
      if (!running.target.isUrgent && urgentReason(running, inputs)) this.#planner.abandon();
      return undefined;
    }
    const { chosen } = this;
    const urgent = !chosen
      ? "its tasks are measured"
      : this.#placer.desired
        ? urgentReason(chosen, inputs)
        : "its processors have changed";
    const reason = urgent ?? this.#refinementReason(chosen!, inputs, now);
    if (!reason || inputs.availableByHost.size === 0 || now < this.#cooldownUntil[urgent ? "urgent" : "other"])
      return undefined;
    inputs.target.isUrgent = !!urgent;
    const done = this.#plan(measurements, inputs, reason).finally(() => (this.#planning = undefined));
    this.#planning = { inputs, done };
    return done;
  }

  /** Has the last word on whether the objective can be met, even for a stream that was over before its first plan. */
  async checkObjectiveAtEnd(measurements: PlanningMeasurements): Promise<void> {
    const { chosen: lastUsed, replans } = this;
    const { desired } = this.#placer;
    if (lastUsed && !lastUsed.proposal.unmet) return;
    await this.#planning?.done;
    this.#cooldownUntil = { urgent: 0, other: 0 };
    if (!this.chosen || this.chosen.proposal.unmet) await this.replanIfDue(measurements);
    if (!lastUsed) return;
    // A newer plan will never run, so it gives only its verdict.
    this.chosen = { ...lastUsed, proposal: { ...lastUsed.proposal, unmet: this.chosen!.proposal.unmet } };
    this.#placer.desired = desired;
    this.replans = replans;
  }

  /** Has the planner loaded by the time that it is needed. */
  startPlanner(): void {
    if (hasObjective(this.#objective)) this.#planner.start();
  }

  close(): void {
    this.#planner.close();
  }

  /** Other nodes are of no use while it is the owner, the source or the consumer that holds the stream back. */
  #usableProcessors(now: number): Map<ProcessorHost, number> {
    const availableByHost = this.#placer.availableProcessors(now);
    const { proposal } = this.chosen ?? {};
    const isNearCapacity =
      !!proposal && (proposal.spansNodes || this.#meter.read().throughput > 0.6 * proposal.capacity);
    return hasObjective(this.#objective) || isNearCapacity
      ? availableByHost
      : new Map([...availableByHost].slice(0, 1));
  }

  #planInputs(measurements: PlanningMeasurements): ReplanInputs {
    const baseCosts = costGraph(this.#graph, measurements.costs);
    const hasDrifted = !this.chosen || drift(this.chosen.baseCosts, baseCosts) > driftThreshold.large;
    if (hasDrifted) this.#adjuster.resetRateCap();
    const target = this.#adjuster.adjust(
      measurements,
      this.chosen?.proposal,
      hasDrifted ? Infinity : this.#steadySince,
    );
    const availableByHost = this.#usableProcessors(measurements.now);
    const linkDelaysMs = [...availableByHost.keys()].flatMap(({ linkCost }) =>
      linkCost ? [linkCost.fixedMs + measurements.itemBytes * linkCost.msPerByte] : [],
    );
    return { baseCosts, target, availableByHost, linkDelaysMs };
  }

  /** A reason to look for a better plan at leisure. */
  #refinementReason(
    chosen: ChosenPlan,
    { baseCosts, target, linkDelaysMs }: ReplanInputs,
    now: number,
  ): string | undefined {
    if (
      linkDelaysMs.some((ms, index) => Math.abs(Math.log(ms / chosen.linkDelaysMs[index]!)) > Math.log(linkChangeRatio))
    )
      return "the cost of its links has changed";
    if (drift(chosen.baseCosts, baseCosts) > driftThreshold.small && now - chosen.at > this.#pauseMs)
      return "its costs have changed";
    if (target.rateCap !== chosen.target.rateCap) return "of the latency that was measured";
    return chosen.target.isUrgent && hasObjective(target) ? "a longer search found it" : undefined;
  }

  async #plan(
    measurements: PlanningMeasurements,
    inputs: ReplanInputs,
    reason: string,
  ): Promise<DecisionRecord | undefined> {
    const { target, availableByHost } = inputs;
    const before = this.#placer.desired;
    const request = planningRequestOf(this.#graph, measurements, target, availableByHost, before);
    this.#cooldownUntil = { urgent: measurements.now + afterFailureMs, other: measurements.now + afterFailureMs };
    const proposal = await this.#planner.propose(request);
    const now = performance.now();
    // Planning takes at most half of one core, and seldom that. A long search must not delay an urgent one, though.
    const cooldownMs = Math.max(pauseMs.min, now - measurements.now);
    this.#cooldownUntil = { urgent: target.isUrgent ? now + cooldownMs : 0, other: now + cooldownMs };
    if (!proposal) return undefined;
    this.#pauseMs = proposal.isCurrent ? Math.min(pauseMs.max, 2 * this.#pauseMs) : pauseMs.min;

    const { plan, isCurrent, pace } = proposal;
    const old = before?.plan as PlanProposal["plan"] | undefined;
    const isUnchanged =
      isCurrent &&
      before!.isPaced === (pace !== undefined) &&
      Math.abs(plan.latency / old!.latency - 1) < driftThreshold.large;
    const shares = spreadOverHosts(plan.processors, availableByHost);
    this.#placer.desired = { plan: isUnchanged ? old! : plan, isPaced: pace !== undefined, shares };
    const { graph } = proposal.spansNodes ? request.allNodes! : request.oneNode;
    // Timed anew at almost the same costs, a tight timetable may come out far worse than the one that goes on running.
    const keepsTimetable =
      isUnchanged && plan.throughput === old!.throughput && drift(this.chosen!.graph, graph) < driftThreshold.small;
    const shown = keepsTimetable
      ? { proposal: { ...proposal, plan: old! }, graph: this.chosen!.graph }
      : { proposal, graph };
    this.chosen = { ...inputs, ...shown, at: now };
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
function urgentReason(before: ReplanInputs, { baseCosts, target, availableByHost }: ReplanInputs): string | undefined {
  if (
    availableByHost.size !== before.availableByHost.size ||
    [...availableByHost].some(([host, available]) => before.availableByHost.get(host) !== available)
  )
    return "its processors have changed";
  if (drift(before.baseCosts, baseCosts) > driftThreshold.large) return "its costs have changed";
  return target.arrivals === before.target.arrivals ? undefined : "its arrivals have changed";
}
