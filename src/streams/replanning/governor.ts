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
import { placesOf, questionOf, type Reading } from "./question.ts";

/** What a plan is made from. */
interface Premises {
  /** At one node's link costs, whether or not the plan spans. */
  basis: CostGraph;
  aim: Aim;
  rooms: Map<Site, number>;
  /** For each other node, what an item takes to get there. */
  distancesMs: number[];
}

/** The last plan that was made. */
export interface Choice extends Premises {
  advice: Advice;
  graph: CostGraph;
  at: number;
}

/** A change of cost that is worth a new plan, and one that is worth it at once. */
const drifts = { small: 0.06, large: 0.25 };
/** After a plan that changed nothing the pause doubles, so noisy costs take little of the machine. */
const pauseMs = { least: 500, most: 16_000 };
const linkChange = 1.5;
const afterFailureMs = 60_000;

/** Decides when a stream is planned again, and hands each plan to the placer. */
export class Governor {
  choice: Choice | undefined;
  replans = 0;
  readonly #graph: Graph;
  readonly #objective: StreamObjective;
  readonly #placer: Placer;
  readonly #gauge: Gauge;
  readonly #aimer: Aimer;
  readonly #adviser = new Adviser();
  #planning: { premises: Premises; done: Promise<Decision | undefined> } | undefined;
  #pauseMs = pauseMs.least;
  #restUntil = { urgent: 0, other: 0 };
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
    const advice = this.choice?.advice;
    const sprint = advice?.sprint;
    const { pace, latency } =
      (sprint && this.#aimer.catchesUpAt(sprint.pace, performance.now()) ? sprint : advice) ?? {};
    return pace === undefined
      ? undefined
      : { gapMs: 1000 / pace, window: Math.min(4096, Math.ceil(1.3 * pace * latency!) + 1) };
  }

  /** Plans again if that is due. Resolves when it has, with a decision if the plan is another. */
  look(reading: Reading): Promise<Decision | undefined> | undefined {
    const { now } = reading;
    this.#steadySince = this.#placer.onTarget ? Math.min(this.#steadySince, now) : Infinity;
    const premises = this.#premises(reading);
    if (this.#planning) {
      const asked = this.#planning.premises;
      if (!asked.aim.hurry && upheaval(asked, premises)) this.#adviser.abandon();
      return undefined;
    }
    const { choice } = this;
    const urgent = !choice
      ? "its tasks are measured"
      : this.#placer.target
        ? upheaval(choice, premises)
        : "its processors have changed";
    const reason = urgent ?? this.#refinement(choice!, premises, now);
    if (!reason || premises.rooms.size === 0 || now < this.#restUntil[urgent ? "urgent" : "other"]) return undefined;
    premises.aim.hurry = !!urgent;
    const done = this.#plan(reading, premises, reason).finally(() => (this.#planning = undefined));
    this.#planning = { premises, done };
    return done;
  }

  /** Has the last word on whether the objective can be met, even for a stream that was over before its first plan. */
  async conclude(reading: Reading): Promise<void> {
    const { choice: ran, replans } = this;
    const { target } = this.#placer;
    if (ran && !ran.advice.unmet) return;
    await this.#planning?.done;
    this.#restUntil = { urgent: 0, other: 0 };
    if (!this.choice || this.choice.advice.unmet) await this.look(reading);
    if (!ran) return;
    // A newer plan will never run, so it gives only its verdict.
    this.choice = { ...ran, advice: { ...ran.advice, unmet: this.choice!.advice.unmet } };
    this.#placer.target = target;
    this.replans = replans;
  }

  /** Has the planner loaded by the time that it is needed. */
  prepare(): void {
    if (hasObjective(this.#objective)) this.#adviser.start();
  }

  close(): void {
    this.#adviser.close();
  }

  /** Other nodes are of no use while it is the owner, the source or the consumer that holds the stream back. */
  #offer(now: number): Map<Site, number> {
    const rooms = this.#placer.rooms(now);
    const { advice } = this.choice ?? {};
    const full = !!advice && (advice.spans || this.#gauge.read().throughput > 0.6 * advice.capacity);
    return hasObjective(this.#objective) || full ? rooms : new Map([...rooms].slice(0, 1));
  }

  #premises(reading: Reading): Premises {
    const basis = costGraph(this.#graph, reading.costs);
    const moved = !this.choice || drift(this.choice.basis, basis) > drifts.large;
    if (moved) this.#aimer.costsChanged();
    const aim = this.#aimer.aim(reading, this.choice?.advice, moved ? Infinity : this.#steadySince);
    const rooms = this.#offer(reading.now);
    const distancesMs = [...rooms.keys()].flatMap(({ distance }) =>
      distance ? [distance.fixedMs + reading.itemBytes * distance.msPerByte] : [],
    );
    return { basis, aim, rooms, distancesMs };
  }

  /** A reason to look for a better plan at leisure. */
  #refinement(choice: Choice, { basis, aim, distancesMs }: Premises, now: number): string | undefined {
    if (distancesMs.some((ms, index) => Math.abs(Math.log(ms / choice.distancesMs[index]!)) > Math.log(linkChange)))
      return "the cost of its links has changed";
    if (drift(choice.basis, basis) > drifts.small && now - choice.at > this.#pauseMs) return "its costs have changed";
    if (aim.ceiling !== choice.aim.ceiling) return "of the latency that was measured";
    return choice.aim.hurry && hasObjective(aim) ? "a longer search found it" : undefined;
  }

  async #plan(reading: Reading, premises: Premises, reason: string): Promise<Decision | undefined> {
    const { aim, rooms } = premises;
    const before = this.#placer.target;
    const question = questionOf(this.#graph, reading, aim, rooms, before);
    this.#restUntil = { urgent: reading.now + afterFailureMs, other: reading.now + afterFailureMs };
    const advice = await this.#adviser.ask(question);
    const now = performance.now();
    // Planning takes at most half of one core, and seldom that. A long search must not delay an urgent one, though.
    const restMs = Math.max(pauseMs.least, now - reading.now);
    this.#restUntil = { urgent: aim.hurry ? now + restMs : 0, other: now + restMs };
    if (!advice) return undefined;
    this.#pauseMs = advice.kept ? Math.min(pauseMs.most, 2 * this.#pauseMs) : pauseMs.least;

    const { plan, kept, pace } = advice;
    const old = before?.arrangement as Advice["plan"] | undefined;
    const same =
      kept && before!.paced === (pace !== undefined) && Math.abs(plan.latency / old!.latency - 1) < drifts.large;
    const places = placesOf(plan.processors, rooms);
    this.#placer.target = { arrangement: same ? old! : plan, paced: pace !== undefined, places };
    const { graph } = advice.spans ? question.far! : question.near;
    // Timed anew at almost the same costs, a tight timetable may come out far worse than the one that goes on running.
    const stands = same && plan.throughput === old!.throughput && drift(this.choice!.graph, graph) < drifts.small;
    const shown = stands ? { advice: { ...advice, plan: old! }, graph: this.choice!.graph } : { advice, graph };
    this.choice = { ...premises, ...shown, at: now };
    if (kept) return undefined;
    this.#steadySince = Infinity;
    this.replans++;
    const shape = `${plural(plan.clusters.length, "cluster")} on ${plural(plan.processors, "processor")}${places.size > 1 ? ` of ${places.size} nodes` : ""}`;
    return {
      kind: "plan",
      text: `has a new plan because ${reason}: ${shape}, for ${formatRate(plan.throughput)} with a latency of ${formatDuration(1000 * plan.latency)}`,
      figures: { processors: plan.processors, throughput: plan.throughput, latency: plan.latency },
    };
  }
}

/** A change that calls for a new plan at once. */
function upheaval(before: Premises, { basis, aim, rooms }: Premises): string | undefined {
  if (rooms.size !== before.rooms.size || [...rooms].some(([site, room]) => before.rooms.get(site) !== room))
    return "its processors have changed";
  if (drift(before.basis, basis) > drifts.large) return "its costs have changed";
  return aim.arrivals === before.aim.arrivals ? undefined : "its arrivals have changed";
}
