// Finds how many tasks of one signature may call their service at the same time. The limit grows with successes and is
// cut by refusals, timeouts and rising latency, as in TCP's congestion control. Each `TaskLimiter` has one.
//
// Latency is measured in rounds. A round is a group of tasks that began one after another (see cohorts.ts), about as
// many as the limit. Each round is compared with the baseline, which is the latency when the service has no queue.
import { LatencyBaseline, noQueueRatio, targetRatio } from "./baseline.ts";
import { Cohorts, type Cohort, type LatencyReading } from "./cohorts.ts";
import { SlowStart, type LearnedLimit, type GrowthSettings } from "./slow-start.ts";

export type LimitState = "new" | "slowStart" | "steady" | "probe" | "backoff" | "backoffProbe" | "paused";
type LimitEvent = "begin" | "slowdown" | "overload" | "recovery" | "probe" | "probeEnd" | "pause" | "pauseEnd";

/** Every legal transition. An event that a state does not list leaves the state as it is. */
const transitions: Record<LimitState, Partial<Record<LimitEvent, LimitState>>> = {
  /** No task has begun, so the first limit still changes with the number of nodes and steps that share it. */
  new: { begin: "slowStart" },
  /** The limit grows with successes, and also on a timer while no reply comes. */
  slowStart: { slowdown: "steady", overload: "backoff", probe: "probe" },
  /** The limit grows with successes, as far as the latency allows. */
  steady: { overload: "backoff", probe: "probe" },
  /** A queue that never empties hides the baseline latency, so the load is halved for one round to measure it again. */
  probe: { overload: "backoff", probeEnd: "steady" },
  /** Calls were refused or timed out, so the limit grows slowly until it is well past the point where that happened. */
  backoff: { recovery: "steady", probe: "backoffProbe", pause: "paused" },
  /** A probe that returns to the backoff. */
  backoffProbe: { overload: "backoff", probeEnd: "backoff" },
  /** Even a single call was refused, so no task may start for a while. */
  paused: { pauseEnd: "backoff" },
};

/** The other calls that may go to the same service. */
export interface SharedLoad {
  /** The tasks of this signature that other nodes have in flight. */
  onPeers: number;
  /** The tasks of other signatures, on any node, whose latency shows a queue. */
  queued: number;
  /** The nodes that may run this task, including this node. */
  nodes: number;
  /** How many steps on this node call a service and have had no reply yet. */
  startingSteps: number;
}

/** Why the limit was cut. `ratio` is the latency as a multiple of the baseline. */
export type LimitCut = { cause: "refusals" | "timeouts" } | { cause: "latency"; ratio: number };

/** The permission for one attempt to run. The caller hands it back when the attempt ends. */
export interface Grant {
  /** The round that the attempt belongs to, if its latency is measured. */
  readonly cohort?: Cohort;
  /** How many tasks were in flight when the attempt began. */
  readonly inFlight: number;
  /** How often timeouts had cut the limit by then. A timeout from before the last cut does not count again. */
  readonly timeoutCuts: number;
}

/** The successes that raise the limit by one in a backoff. More give fewer refusals, but find new capacity later. */
const successesPerRaise = { first: 16, max: 64 };
/**
 * The length of a pause, which doubles with each refusal. A longer pause spares the service, but sees it recover later.
 */
const pauseMs = { first: 25, withRetryAfter: 250, max: 10_000 };
/** The rounds between probes. Frequent probes correct a wrong baseline sooner, but each costs half a round of work. */
const roundsPerProbe = { usual: 48, uncertain: 6 };
/**
 * For how many rounds `isQueueing` stays true after a queue was seen. It must outlast a probe, but a longer time makes
 * other tasks react to a queue that is gone.
 */
const queueMemoryRounds = 32;

/** In all methods, `inFlight` includes the task that begins or ends. */
export class AdaptiveLimit {
  readonly baseline: LatencyBaseline;
  /** The last cut, until the limit has grown well past it. */
  lastCut: LimitCut | undefined;
  readonly #slowStart: SlowStart;
  readonly #sharedLoad: () => SharedLoad;
  readonly #cohorts = new Cohorts();
  #state: LimitState = "new";
  /**
   * The settings for this kind of task. `initial` is the first limit and `initialMin` its least value on one node.
   * `gainMax` is the most that one success adds, and `slackMs` is latency that is not taken for a queue.
   */
  #growth: GrowthSettings;
  #limit = 1;
  /** The limit after the last cut. Growth is slow near it and speeds up with the distance, as in TCP CUBIC. */
  #threshold = 0;
  /**
   * The last round's tasks in flight (`load`), its latency divided by the baseline (`ratio`), and the highest limit
   * that this latency allows (`cap`). A ratio up to `noQueueRatio` shows no queue, and the aim is `targetRatio`.
   */
  #latency = { load: 0, ratio: 1, cap: Infinity };
  #timeoutCuts = 0;
  /** A moving average of how late the worker's event loop runs. */
  #lagMs = 0;
  #noQueueRounds = 0;
  #roundsSinceQueue = Infinity;
  /**
   * How many more successes may raise the limit. Only tasks that were in flight when the limit was nearly reached
   * count.
   */
  #growthCredit = 0;
  #successesPerRaise = successesPerRaise.first;
  #pause = { until: -Infinity, count: 0 };
  /**
   * When the next probe is due, the limit to restore after it, and whether the last probe lowered the baseline a lot.
   */
  readonly #probe = { at: Infinity, savedLimit: 0, wasBaselineTooHigh: false };
  /**
   * The limit and the baseline (`baseMs`) that an earlier run found, until the first round has tested them. `tight`
   * says that the service's capacity set that limit.
   */
  #learned: LearnedLimit | undefined;

  constructor(growth: GrowthSettings, sharedLoad: () => SharedLoad, learned?: LearnedLimit) {
    this.#growth = growth;
    this.#sharedLoad = sharedLoad;
    this.#slowStart = new SlowStart(learned);
    this.#learned = learned;
    this.baseline = new LatencyBaseline(growth.slackMs, learned?.baseMs);
  }

  get state(): LimitState {
    return this.#state;
  }

  /** The most tasks that may be in flight, as of the last `advance`. */
  get limit(): number {
    return this.#state === "paused" ? 0 : Math.floor(this.#limit);
  }

  /** The limit as it would be without a pause or a probe. */
  get steadyLimit(): number {
    return Math.floor(this.#isProbing ? this.#probe.savedLimit : this.#limit);
  }

  /** Whether the latency has recently shown a queue at the service. */
  get isQueueing(): boolean {
    return this.#roundsSinceQueue < queueMemoryRounds;
  }

  get isBackingOff(): boolean {
    return this.#state === "backoff" || this.#state === "backoffProbe" || this.#state === "paused";
  }

  get #isProbing(): boolean {
    return this.#state === "probe" || this.#state === "backoffProbe";
  }

  /** Switches to more careful settings, because the tasks have turned out to call a service. */
  setGrowth(growth: GrowthSettings): void {
    this.#growth = growth;
    // If no round has been measured and nothing was cut, the limit is only a guess, so the new settings may lower it.
    if (this.baseline.ms === this.#learned?.baseMs && !this.lastCut)
      this.#limit = Math.min(this.#limit, this.#updateSlowStart());
  }

  /** Records how late the worker's event loop runs. That delay is part of every latency, but is not the service's. */
  recordLag(ms: number): void {
    this.#lagMs += (ms - this.#lagMs) / 2;
    this.baseline.slackMs = this.#growth.slackMs + 2 * this.#lagMs;
  }

  /**
   * Applies the changes that depend on time alone: the end of a pause, a raise in slow start, and the start of a probe.
   */
  advance(now: number): void {
    if (now >= this.#pause.until) this.#transition("pauseEnd");
    if (this.#state === "new") this.#limit = this.#updateSlowStart();
    if (this.#state === "slowStart" && this.#slowStart.advance(this.#growth, now, this.baseline.ms))
      this.#limit = Math.max(this.#limit, this.#updateSlowStart());
    if (now >= this.#probe.at && this.#transition("probe")) {
      this.#probe.at = Infinity;
      this.#probe.savedLimit = this.#limit;
      // Roughly halve the load, and ignore the tasks that began under the old limit.
      this.#limit = Math.max(1, 0.55 * Math.min(this.#limit, this.#latency.load));
      this.#cohorts.restart();
    }
  }

  begin(now: number, inFlight: number): Grant {
    this.#startIfNew();
    // The limit counts as nearly reached from 70% on.
    if (inFlight >= 0.7 * Math.floor(this.#limit)) this.#growthCredit = inFlight;
    if (inFlight + 1 > this.#limit) this.#slowStart.recordFull(now);
    return { cohort: this.#cohorts.begin(now, this.#limit, inFlight), inFlight, timeoutCuts: this.#timeoutCuts };
  }

  recordSuccess(grant: Grant, ms: number, now: number): void {
    // Each success shortens the next pause a little.
    this.#pause.count = Math.max(0, this.#pause.count * 0.9 - 0.02);
    const wasFull = this.#growthCredit-- > 0;
    this.#slowStart.recordReply(this.#growth, wasFull, ms);
    // Without a cap from the last round, only a reply that shows no queue raises the limit.
    if (wasFull && !this.#isProbing && (this.#latency.cap < Infinity || this.baseline.ratioOf(ms) <= noQueueRatio))
      this.#grow(grant.inFlight);
    this.recordEnd(grant, ms, now);
  }

  /** The service refused this call but accepted the others in flight, so their number is taken as its capacity. */
  recordRefusal(grant: Grant, retryAfterMs: number | undefined, now: number, inFlight: number): void {
    // Tasks that seemed to compute begin without this limit, so a refusal can be its first event.
    this.#startIfNew();
    const excess = this.#limit - this.#threshold;
    // The last raise was refused too, so the next one waits longer.
    if (this.isBackingOff && excess > 0 && excess < Math.max(2, this.#threshold / 8))
      this.#successesPerRaise = Math.min(successesPerRaise.max, 2 * this.#successesPerRaise);
    this.#cut(Math.min(Math.floor(this.#limit), inFlight) - 1, { cause: "refusals" });
    // The limit cannot go below one task, so a refusal of the only task starts a pause.
    if (inFlight === 1) {
      const firstMs = Math.max(retryAfterMs ? pauseMs.withRetryAfter : pauseMs.first, 2 * (this.baseline.ms ?? 0));
      this.#pause.until = now + Math.min(firstMs * 2 ** this.#pause.count++, retryAfterMs || Infinity, pauseMs.max);
      this.#transition("pause");
    }
    this.recordEnd(grant, undefined, now);
  }

  /** One timeout may be the task's own fault, so it lowers the limit only a little. Many in a round halve the limit. */
  recordTimeout(grant: Grant, now: number): void {
    this.#transition("slowdown");
    if (grant.timeoutCuts < this.#timeoutCuts) return this.recordEnd(grant, undefined, now);
    this.#limit = Math.max(1, this.#limit - 0.5);
    this.recordEnd(grant, Infinity, now);
  }

  /** `ms` is Infinity for a timeout, and undefined if the attempt says nothing about the latency. */
  recordEnd(grant: Grant, ms: number | undefined, now: number): void {
    const reading = grant.cohort && this.#cohorts.end(grant.cohort, ms, now);
    if (reading) this.#endRound(reading, now);
  }

  /** Returns whether the event changed the state. */
  #transition(event: LimitEvent): boolean {
    const next = transitions[this.#state][event];
    if (next) this.#state = next;
    return !!next;
  }

  #startIfNew(): void {
    if (!this.#transition("begin")) return;
    this.#limit = this.#updateSlowStart();
    // If the service set an earlier run's limit, growth slows down near this node's share of that limit.
    this.#threshold = this.#learned?.tight ? (0.75 * this.#learned.limit) / this.#sharedLoad().nodes : 0;
  }

  #updateSlowStart(): number {
    return Math.min(this.#growth.max, this.#slowStart.updateLimit(this.#growth, this.#sharedLoad()));
  }

  /** Raises the limit after one success. The gain is larger the further the limit is above the last cut. */
  #grow(inFlight: number): void {
    const excess = Math.max(0, Math.floor(this.#limit - this.#threshold));
    // At one and a half times the limit of the last cut, the service counts as recovered. At four times, the cut is
    // forgotten.
    if (excess > Math.max(2, this.#threshold / 2)) {
      this.#transition("recovery");
      this.lastCut = undefined;
    }
    if (this.#limit > 4 * Math.max(4, this.#threshold)) this.#threshold = 0;
    // The gain is what this one success adds to the limit. A gain of 1 doubles the limit in a round.
    const gainMin = this.isBackingOff ? 1 / this.#successesPerRaise : 0.2;
    const isFarFromCapacity = this.#noQueueRounds >= 2 && this.#threshold === 0;
    const gainMax = isFarFromCapacity ? Math.min(this.#growth.gainMax, 2 + inFlight / 100) : 1;
    // In a backoff, the first raise holds for a round, to see whether the service refuses it too.
    const gain = Math.min(gainMax, gainMin + ((this.isBackingOff ? 1 : 2) * excess) / this.#limit);
    // A quick reply shows only that there was room for the tasks that were in flight with it.
    const provenLimit = (1 + gainMax) * Math.max(inFlight, this.isBackingOff ? 1 : this.#growth.initialMin);
    this.#limit = Math.max(this.#limit, Math.min(this.#limit + gain, provenLimit, this.#latency.cap, this.#growth.max));
  }

  #cut(limit: number, cut: LimitCut): void {
    this.#threshold = this.#limit = Math.max(1, limit);
    this.lastCut = cut;
    if (cut.cause === "latency") return void this.#transition("slowdown");
    if (cut.cause === "timeouts") this.#timeoutCuts++;
    if (!this.isBackingOff) this.#successesPerRaise = successesPerRaise.first;
    this.#transition("overload");
    this.#probe.at = Infinity;
    this.baseline.clearRecent();
  }

  /**
   * Reacts to the latency of a finished round: it may cut the limit, update the baseline, and end or schedule a probe.
   */
  #endRound(reading: LatencyReading, now: number): void {
    // `peak` is the most tasks that were in flight. `highMs` is the upper bound of the round's median latency.
    const load = (this.#latency.load = Math.min(reading.limit, 2 * reading.peak));
    if (reading.timeoutShare > 0.2 || reading.highMs === Infinity)
      return this.#cut(Math.min(this.#limit, load / 2), { cause: "timeouts" });
    const learnedMs = this.#learned?.baseMs ?? 0;
    this.#learned = undefined;
    // A baseline that was learned from a much slower service could hide a long queue, so start again from a low limit.
    if (reading.highMs < learnedMs / 2 && load > this.#growth.initial) {
      this.#transition("slowdown");
      this.#limit = this.#growth.initial;
      this.baseline.ms = reading.highMs;
      this.#threshold = this.#growthCredit = 0;
      return this.#cohorts.restart();
    }
    const { onPeers, queued } = this.#sharedLoad();
    const own = Math.min(reading.limit, reading.peak) + onPeers;
    const baseBefore = this.baseline.ms ?? 0;
    const ratio = this.baseline.update(reading, { own, all: own + queued });
    if (this.#transition("probeEnd")) {
      this.#limit = this.#probe.savedLimit;
      this.#probe.wasBaselineTooHigh = this.baseline.ms! < 0.8 * baseBefore;
      return this.#cohorts.restart();
    }
    this.#followLatency(ratio, load);
    if (this.#roundsSinceQueue > 0) return;
    // A probe starts when the wall clock reaches a multiple of the period, so that all callers of one service lower
    // their load together. The period is a power of two, so that the callers' periods line up. It is shorter if the
    // baseline may be wrong.
    const isUncertain = ratio > 3 || load > 1.25 * this.#latency.cap || this.#probe.wasBaselineTooHigh;
    const periodMs = 2 ** Math.ceil(Math.log2(reading.highMs * roundsPerProbe[isUncertain ? "uncertain" : "usual"]));
    this.#probe.at = Math.min(this.#probe.at, periodMs * Math.ceil(now / periodMs));
  }

  /** Past a service's capacity, latency grows in proportion to the load, so one round shows where the capacity is. */
  #followLatency(ratio: number, load: number): void {
    // One slow round may be noise, so a queue counts only when two rounds in a row show it.
    const confirmed = Math.min(ratio, this.#latency.ratio);
    const hasQueue = confirmed > noQueueRatio;
    // This is the load that would give the target latency, but at least half of the present load. The +1 is the
    // additive increase of AIMD (additive increase, multiplicative decrease), which makes the nodes' shares converge.
    const fitting = load * Math.max(0.5, targetRatio / (hasQueue ? ratio : confirmed)) + 1;
    // A confirmed queue caps the limit at the load that fits. One slow round stops growth, and a fast round lifts the
    // cap.
    const cap = hasQueue ? fitting : ratio > noQueueRatio ? Math.min(this.#limit, fitting * 2) : Infinity;
    this.#latency = { load, ratio, cap };
    this.#noQueueRounds = ratio <= noQueueRatio ? this.#noQueueRounds + 1 : 0;
    this.#roundsSinceQueue = hasQueue ? 0 : this.#roundsSinceQueue + 1;
    if (ratio <= noQueueRatio) this.#probe.at = Infinity;
    if (hasQueue && this.#limit > cap) this.#cut(cap, { cause: "latency", ratio });
  }
}
