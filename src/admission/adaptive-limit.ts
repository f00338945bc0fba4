import { LatencyBaseline, noQueueRatio, targetRatio } from "./baseline.ts";
import { Cohorts, type Cohort, type LatencyReading } from "./cohorts.ts";
import { SlowStart, type LearnedLimit, type GrowthSettings } from "./slow-start.ts";

/** What is in flight elsewhere: of the same task on other nodes, and of other tasks that meet a queue. */
export interface SharedLoad {
  onPeers: number;
  queued: number;
  /** The nodes that take this task, and the task names of this node that have yet to get an answer from outside. */
  nodes: number;
  startingNames: number;
}

/** Why the limit was cut. `stretch` is the latency as a multiple of the base. */
export type LimitCut = { cause: "refusals" | "timeouts" } | { cause: "latency"; ratio: number };

/** Stands for one attempt from its beginning to its end. */
export interface Grant {
  readonly cohort?: Cohort;
  /** How many were in flight with it at first, and how often timeouts had cut the limit. */
  readonly inFlight: number;
  readonly timeoutCuts: number;
}

/** After a refusal, one more is tried after this many successes. It doubles while the refusals go on. */
const successesPerRaise = { first: 16, max: 64 };
const pauseMs = { first: 25, withRetryAfter: 250, max: 10_000 };
/** With a standing queue the base is out of sight, so now and then the load is halved for a round. */
const roundsPerProbe = { usual: 48, uncertain: 6 };
const roundsQueued = 32;

/** How many tasks of one kind may wait at once on whatever they call. */
export class AdaptiveLimit {
  readonly baseline: LatencyBaseline;
  /** The last cut, until the limit has grown well past it. */
  lastCut: LimitCut | undefined;
  readonly #slowStart: SlowStart;
  readonly #sharedLoad: () => SharedLoad;
  readonly #cohorts = new Cohorts();
  #limit = 1;
  #hasBegun = false;
  /** Growth is slow near the limit of the last setback, and quickens with the distance. */
  #threshold = 0;
  /** What the latency allows, and the last reading of it. */
  #latencyCap = Infinity;
  #latencyRatio = 1;
  /** The load of the last reading. */
  #lastLoad = 0;
  #timeoutCuts = 0;
  #lagMs = 0;
  #noQueueRounds = 0;
  #roundsSinceQueue = Infinity;
  /** How many more successes count towards growth: those that were in flight when the limit was last in use. */
  #growthCredit = 0;
  #successesPerRaise = 0;
  #pause = { until: -Infinity, count: 0 };
  /** When the next probe begins, and during one the limit to go back to. */
  #probe = { at: Infinity, limit: 0 };
  /** The last probe found the base far too high, so it may be still. */
  #wasBaseTooHigh = false;
  #learned: LearnedLimit | undefined;

  constructor(growth: GrowthSettings, sharedLoad: () => SharedLoad, learned?: LearnedLimit) {
    this.#sharedLoad = sharedLoad;
    this.#slowStart = new SlowStart(growth, learned);
    this.#learned = learned;
    this.baseline = new LatencyBaseline(growth.slackMs);
    this.baseline.ms = learned?.baseMs;
  }

  get #growth(): GrowthSettings {
    return this.#slowStart.growth;
  }

  /** The tasks have turned out to call a service. */
  set growth(growth: GrowthSettings) {
    this.#slowStart.growth = growth;
    if (this.baseline.ms === this.#learned?.baseMs && !this.lastCut)
      this.#limit = Math.min(this.#limit, this.#slowStartLimit);
  }

  /** The limit, as it is apart from a pause or a probe. */
  get steady(): number {
    return Math.floor(this.#probe.limit || this.#limit);
  }

  /** Whether its tasks have met a queue of late. */
  get isQueueing(): boolean {
    return this.#roundsSinceQueue < roundsQueued;
  }

  /** Whether it has been refused or has timed out, and has not outgrown that. */
  get isBackingOff(): boolean {
    return this.#successesPerRaise > 0;
  }

  /** How late the slot's thread gets to things. It is in every latency, and is no service's doing. */
  recordLag(ms: number): void {
    this.#lagMs += (ms - this.#lagMs) / 2;
    this.baseline.slackMs = this.#growth.slackMs + 2 * this.#lagMs;
  }

  /** The clock counts too: it ends a pause, widens the opening and begins a probe. */
  limit(now: number): number {
    if (now < this.#pause.until) return 0;
    if (!this.#hasBegun) this.#limit = this.#slowStartLimit;
    if (this.#slowStart.advance(now, this.baseline.ms)) this.#limit = Math.max(this.#limit, this.#slowStartLimit);
    if (now >= this.#probe.at) {
      this.#probe = { at: Infinity, limit: this.#limit };
      this.#limit = Math.max(1, 0.55 * Math.min(this.#limit, this.#lastLoad));
      this.#cohorts.restart();
    }
    return Math.floor(this.#limit);
  }

  get #slowStartLimit(): number {
    const { nodes, startingNames } = this.#sharedLoad();
    return Math.min(this.#growth.max, this.#slowStart.limitFor(nodes, startingNames));
  }

  /** `inFlight` counts the task itself, here and below. */
  begin(now: number, inFlight: number): Grant {
    if (!this.#hasBegun) {
      this.#limit = this.#slowStartLimit;
      this.#threshold = this.#learned?.tight ? (0.75 * this.#learned.limit) / this.#sharedLoad().nodes : 0;
      this.#hasBegun = true;
    }
    if (inFlight >= 0.7 * Math.floor(this.#limit)) this.#growthCredit = inFlight;
    if (inFlight + 1 > this.#limit) this.#slowStart.recordFull(now);
    return { cohort: this.#cohorts.begin(now, this.#limit, inFlight), inFlight, timeoutCuts: this.#timeoutCuts };
  }

  recordSuccess(grant: Grant, ms: number, now: number): void {
    this.#pause.count = Math.max(0, this.#pause.count * 0.9 - 0.02);
    const wasFull = this.#growthCredit-- > 0;
    this.#slowStart.recordReply(wasFull, ms);
    if (wasFull && (this.#latencyCap < Infinity || this.baseline.ratioOf(ms) <= noQueueRatio))
      this.#grow(grant.inFlight);
    this.recordEnd(grant, ms, now);
  }

  /** The service holds all the others, so that is what it can take. */
  recordOverload(grant: Grant, retryAfterMs: number | undefined, now: number, inFlight: number): void {
    if (inFlight === 1) {
      const ms =
        Math.max(retryAfterMs ? pauseMs.withRetryAfter : pauseMs.first, 2 * (this.baseline.ms ?? 0)) *
        2 ** this.#pause.count++;
      this.#pause.until = now + Math.min(ms, retryAfterMs || Infinity, pauseMs.max);
    }
    const isProbing = this.#limit > this.#threshold && this.#limit < this.#threshold + Math.max(2, this.#threshold / 8);
    if (isProbing || !this.isBackingOff)
      this.#successesPerRaise = Math.min(successesPerRaise.max, 2 * this.#successesPerRaise || successesPerRaise.first);
    this.#cut(Math.min(Math.floor(this.#limit), inFlight) - 1, { cause: "refusals" });
    this.recordEnd(grant, undefined, now);
  }

  /** One timeout may be the task's own, so it costs little. Many in a round halve the limit. */
  recordTimeout(grant: Grant, now: number): void {
    this.#slowStart.stop();
    if (grant.timeoutCuts < this.#timeoutCuts) return this.recordEnd(grant, undefined, now);
    this.#limit = Math.max(1, this.#limit - 0.5);
    this.recordEnd(grant, Infinity, now);
  }

  recordEnd(grant: Grant, ms: number | undefined, now: number): void {
    const reading = grant.cohort && this.#cohorts.end(grant.cohort, ms, now);
    if (reading) this.#applyReading(reading, now);
  }

  #grow(inFlight: number): void {
    if (this.#probe.limit > 0) return;
    const excess = Math.max(0, Math.floor(this.#limit - this.#threshold));
    if (excess > Math.max(2, this.#threshold / 2)) [this.#successesPerRaise, this.lastCut] = [0, undefined];
    if (this.#limit > 4 * Math.max(4, this.#threshold)) this.#threshold = 0;
    const gainMin = this.isBackingOff ? 1 / this.#successesPerRaise : 0.2;
    const gainMax =
      this.#noQueueRounds >= 2 && this.#threshold === 0 ? Math.min(this.#growth.gainMax, 2 + inFlight / 100) : 1;
    // The first step past a refusal is held for a round, to hear whether it is refused too.
    const gain = Math.min(gainMax, gainMin + ((this.isBackingOff ? 1 : 2) * excess) / this.#limit);
    // A quick answer shows only that there was room for those that were in flight with it.
    const provenLimit = (1 + gainMax) * Math.max(inFlight, this.isBackingOff ? 1 : this.#growth.initialMin);
    this.#limit = Math.max(this.#limit, Math.min(this.#limit + gain, provenLimit, this.#latencyCap, this.#growth.max));
  }

  #cut(limit: number, cut: LimitCut): void {
    this.#threshold = this.#limit = Math.max(1, limit);
    this.lastCut = cut;
    if (cut.cause === "timeouts") this.#timeoutCuts++;
    this.#slowStart.stop();
    if (cut.cause === "latency") return;
    this.#probe = { at: Infinity, limit: 0 };
    this.baseline.clearRecent();
  }

  #applyReading(reading: LatencyReading, now: number): void {
    const load = (this.#lastLoad = Math.min(reading.limit, 2 * reading.peak));
    if (reading.timeoutShare > 0.2 || reading.highMs === Infinity) {
      this.#successesPerRaise ||= successesPerRaise.first;
      return this.#cut(Math.min(this.#limit, load / 2), { cause: "timeouts" });
    }
    // What was learned of a much slower service may hide a long queue.
    if (reading.highMs < (this.#learned?.baseMs ?? 0) / 2 && load > this.#growth.initial) {
      this.#slowStart.stop();
      [this.#limit, this.baseline.ms, this.#learned] = [this.#growth.initial, reading.highMs, undefined];
      this.#threshold = this.#growthCredit = 0;
      return this.#cohorts.restart();
    }
    this.#learned = undefined;
    const { onPeers, queued: isQueueing } = this.#sharedLoad();
    const own = Math.min(reading.limit, reading.peak) + onPeers;
    const baseBefore = this.baseline.ms ?? 0;
    const ratio = this.baseline.update(reading, { own, all: own + isQueueing });
    if (this.#probe.limit > 0) {
      this.#limit = this.#probe.limit;
      this.#probe.limit = 0;
      this.#wasBaseTooHigh = this.baseline.ms! < 0.8 * baseBefore;
      return this.#cohorts.restart();
    }
    this.#followLatency(ratio, load);
    if (this.#roundsSinceQueue > 0) return;
    // On a round figure of the wall clock, so that all who stand in one queue step back together.
    const isUncertain = ratio > 3 || load > 1.25 * this.#latencyCap || this.#wasBaseTooHigh;
    const periodMs = 2 ** Math.ceil(Math.log2(reading.highMs * roundsPerProbe[isUncertain ? "uncertain" : "usual"]));
    this.#probe.at = Math.min(this.#probe.at, periodMs * Math.ceil(now / periodMs));
  }

  /** Past the service's capacity, latency grows in step with the load, so one reading says where the capacity is. */
  #followLatency(ratio: number, load: number): void {
    const confirmed = Math.min(ratio, this.#latencyRatio);
    this.#latencyRatio = ratio;
    this.#noQueueRounds = ratio <= noQueueRatio ? this.#noQueueRounds + 1 : 0;
    this.#roundsSinceQueue = confirmed > noQueueRatio ? 0 : this.#roundsSinceQueue + 1;
    // The one on top makes the shares of several nodes converge.
    const fitting = load * Math.max(0.5, targetRatio / (confirmed > noQueueRatio ? ratio : confirmed)) + 1;
    if (ratio <= noQueueRatio) this.#latencyCap = Infinity;
    else this.#latencyCap = confirmed > noQueueRatio ? fitting : Math.min(this.#limit, fitting * 2);
    if (ratio <= noQueueRatio) this.#probe.at = Infinity;
    if (confirmed > noQueueRatio && this.#limit > this.#latencyCap)
      this.#cut(this.#latencyCap, { cause: "latency", ratio });
  }
}
