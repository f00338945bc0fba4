import { Baseline, flatStretch, targetStretch } from "./baseline.ts";
import { Cohorts, type Cohort, type Reading } from "./cohorts.ts";
import { Opening, type Recalled, type Temper } from "./opening.ts";

/** What is in flight elsewhere: of the same task on other nodes, and of other tasks that meet a queue. */
export interface Company {
  same: number;
  queued: number;
  /** The nodes that take this task, and the task names of this node that have yet to get an answer from outside. */
  nodes: number;
  names: number;
}

/** Why the limit was cut. `stretch` is the latency as a multiple of the base. */
export type Setback = { cause: "refusals" | "timeouts" } | { cause: "latency"; stretch: number };

/** Stands for one attempt from its beginning to its end. */
export interface Pass {
  readonly cohort?: Cohort;
  /** How many were in flight with it at first, and how often timeouts had cut the limit. */
  readonly among: number;
  readonly cuts: number;
}

/** After a refusal, one more is tried after this many successes. It doubles while the refusals go on. */
const patience = { first: 16, most: 64 };
const pauseMs = { first: 25, told: 250, most: 10_000 };
/** With a standing queue the base is out of sight, so now and then the load is halved for a round. */
const roundsPerProbe = { usual: 48, doubtful: 6 };
const roundsQueued = 32;

/** How many tasks of one kind may wait at once on whatever they call. */
export class Window {
  readonly baseline: Baseline;
  /** The last cut, until the limit has grown well past it. */
  setback: Setback | undefined;
  readonly #opening: Opening;
  readonly #company: () => Company;
  readonly #cohorts = new Cohorts();
  #limit = 1;
  #begun = false;
  /** Growth is slow near the limit of the last setback, and quickens with the distance. */
  #knee = 0;
  /** What the latency allows, and the last reading of it. */
  #cap = Infinity;
  #stretch = 1;
  /** The load of the last reading. */
  #level = 0;
  #cuts = 0;
  #lagMs = 0;
  #flatRounds = 0;
  #calmRounds = Infinity;
  /** How many more successes count towards growth: those that were in flight when the limit was last in use. */
  #credit = 0;
  #patience = 0;
  #pause = { until: -Infinity, count: 0 };
  /** When the next probe begins, and during one the limit to go back to. */
  #probe = { at: Infinity, limit: 0 };
  /** The last probe found the base far too high, so it may be still. */
  #misled = false;
  #recalled: Recalled | undefined;

  constructor(temper: Temper, company: () => Company, recalled?: Recalled) {
    this.#company = company;
    this.#opening = new Opening(temper, recalled);
    this.#recalled = recalled;
    this.baseline = new Baseline(temper.slackMs);
    this.baseline.ms = recalled?.baseMs;
  }

  get #temper(): Temper {
    return this.#opening.temper;
  }

  /** The tasks have turned out to call a service. */
  set temper(temper: Temper) {
    this.#opening.temper = temper;
    if (this.baseline.ms === this.#recalled?.baseMs && !this.setback) this.#limit = Math.min(this.#limit, this.#width);
  }

  /** The limit, as it is apart from a pause or a probe. */
  get steady(): number {
    return Math.floor(this.#probe.limit || this.#limit);
  }

  /** Whether its tasks have met a queue of late. */
  get queued(): boolean {
    return this.#calmRounds < roundsQueued;
  }

  /** Whether it has been refused or has timed out, and has not outgrown that. */
  get hurt(): boolean {
    return this.#patience > 0;
  }

  /** How late the slot's thread gets to things. It is in every latency, and is no service's doing. */
  lagged(ms: number): void {
    this.#lagMs += (ms - this.#lagMs) / 2;
    this.baseline.slackMs = this.#temper.slackMs + 2 * this.#lagMs;
  }

  /** The clock counts too: it ends a pause, widens the opening and begins a probe. */
  limit(now: number): number {
    if (now < this.#pause.until) return 0;
    if (!this.#begun) this.#limit = this.#width;
    if (this.#opening.advance(now, this.baseline.ms)) this.#limit = Math.max(this.#limit, this.#width);
    if (now >= this.#probe.at) {
      this.#probe = { at: Infinity, limit: this.#limit };
      this.#limit = Math.max(1, 0.55 * Math.min(this.#limit, this.#level));
      this.#cohorts.restart();
    }
    return Math.floor(this.#limit);
  }

  get #width(): number {
    const { nodes, names } = this.#company();
    return Math.min(this.#temper.most, this.#opening.width(nodes, names));
  }

  /** `inFlight` counts the task itself, here and below. */
  begin(now: number, inFlight: number): Pass {
    if (!this.#begun) {
      this.#limit = this.#width;
      this.#knee = this.#recalled?.tight ? (0.75 * this.#recalled.limit) / this.#company().nodes : 0;
      this.#begun = true;
    }
    if (inFlight >= 0.7 * Math.floor(this.#limit)) this.#credit = inFlight;
    if (inFlight + 1 > this.#limit) this.#opening.full(now);
    return { cohort: this.#cohorts.begin(now, this.#limit, inFlight), among: inFlight, cuts: this.#cuts };
  }

  succeeded(pass: Pass, ms: number, now: number): void {
    this.#pause.count = Math.max(0, this.#pause.count * 0.9 - 0.02);
    const used = this.#credit-- > 0;
    this.#opening.answered(used, ms);
    if (used && (this.#cap < Infinity || this.baseline.stretchOf(ms) <= flatStretch)) this.#grow(pass.among);
    this.ended(pass, ms, now);
  }

  /** The service holds all the others, so that is what it can take. */
  refused(pass: Pass, retryAfterMs: number | undefined, now: number, inFlight: number): void {
    if (inFlight === 1) {
      const ms =
        Math.max(retryAfterMs ? pauseMs.told : pauseMs.first, 2 * (this.baseline.ms ?? 0)) * 2 ** this.#pause.count++;
      this.#pause.until = now + Math.min(ms, retryAfterMs || Infinity, pauseMs.most);
    }
    const probing = this.#limit > this.#knee && this.#limit < this.#knee + Math.max(2, this.#knee / 8);
    if (probing || !this.hurt) this.#patience = Math.min(patience.most, 2 * this.#patience || patience.first);
    this.#cut(Math.min(Math.floor(this.#limit), inFlight) - 1, { cause: "refusals" });
    this.ended(pass, undefined, now);
  }

  /** One timeout may be the task's own, so it costs little. Many in a round halve the limit. */
  timedOut(pass: Pass, now: number): void {
    this.#opening.close();
    if (pass.cuts < this.#cuts) return this.ended(pass, undefined, now);
    this.#limit = Math.max(1, this.#limit - 0.5);
    this.ended(pass, Infinity, now);
  }

  ended(pass: Pass, ms: number | undefined, now: number): void {
    const reading = pass.cohort && this.#cohorts.end(pass.cohort, ms, now);
    if (reading) this.#read(reading, now);
  }

  #grow(among: number): void {
    if (this.#probe.limit > 0) return;
    const past = Math.max(0, Math.floor(this.#limit - this.#knee));
    if (past > Math.max(2, this.#knee / 2)) [this.#patience, this.setback] = [0, undefined];
    if (this.#limit > 4 * Math.max(4, this.#knee)) this.#knee = 0;
    const creep = this.hurt ? 1 / this.#patience : 0.2;
    const boldest = this.#flatRounds >= 2 && this.#knee === 0 ? Math.min(this.#temper.gainMax, 2 + among / 100) : 1;
    // The first step past a refusal is held for a round, to hear whether it is refused too.
    const gain = Math.min(boldest, creep + ((this.hurt ? 1 : 2) * past) / this.#limit);
    // A quick answer shows only that there was room for those that were in flight with it.
    const shown = (1 + boldest) * Math.max(among, this.hurt ? 1 : this.#temper.least);
    this.#limit = Math.max(this.#limit, Math.min(this.#limit + gain, shown, this.#cap, this.#temper.most));
  }

  #cut(limit: number, setback: Setback): void {
    this.#knee = this.#limit = Math.max(1, limit);
    this.setback = setback;
    if (setback.cause === "timeouts") this.#cuts++;
    this.#opening.close();
    if (setback.cause === "latency") return;
    this.#probe = { at: Infinity, limit: 0 };
    this.baseline.interrupt();
  }

  #read(reading: Reading, now: number): void {
    const level = (this.#level = Math.min(reading.limit, 2 * reading.peak));
    if (reading.timedOut > 0.2 || reading.highMs === Infinity) {
      this.#patience ||= patience.first;
      return this.#cut(Math.min(this.#limit, level / 2), { cause: "timeouts" });
    }
    // What was learned of a much slower service may hide a long queue.
    if (reading.highMs < (this.#recalled?.baseMs ?? 0) / 2 && level > this.#temper.first) {
      this.#opening.close();
      [this.#limit, this.baseline.ms, this.#recalled] = [this.#temper.first, reading.highMs, undefined];
      this.#knee = this.#credit = 0;
      return this.#cohorts.restart();
    }
    this.#recalled = undefined;
    const { same, queued } = this.#company();
    const own = Math.min(reading.limit, reading.peak) + same;
    const baseBefore = this.baseline.ms ?? 0;
    const stretch = this.baseline.judge(reading, { own, all: own + queued });
    if (this.#probe.limit > 0) {
      this.#limit = this.#probe.limit;
      this.#probe.limit = 0;
      this.#misled = this.baseline.ms! < 0.8 * baseBefore;
      return this.#cohorts.restart();
    }
    this.#follow(stretch, level);
    if (this.#calmRounds > 0) return;
    // On a round figure of the wall clock, so that all who stand in one queue step back together.
    const doubtful = stretch > 3 || level > 1.25 * this.#cap || this.#misled;
    const periodMs = 2 ** Math.ceil(Math.log2(reading.highMs * roundsPerProbe[doubtful ? "doubtful" : "usual"]));
    this.#probe.at = Math.min(this.#probe.at, periodMs * Math.ceil(now / periodMs));
  }

  /** Past the service's capacity, latency grows in step with the load, so one reading says where the capacity is. */
  #follow(stretch: number, level: number): void {
    const confirmed = Math.min(stretch, this.#stretch);
    this.#stretch = stretch;
    this.#flatRounds = stretch <= flatStretch ? this.#flatRounds + 1 : 0;
    this.#calmRounds = confirmed > flatStretch ? 0 : this.#calmRounds + 1;
    // The one on top makes the shares of several nodes converge.
    const fitting = level * Math.max(0.5, targetStretch / (confirmed > flatStretch ? stretch : confirmed)) + 1;
    if (stretch <= flatStretch) this.#cap = Infinity;
    else this.#cap = confirmed > flatStretch ? fitting : Math.min(this.#limit, fitting * 2);
    if (stretch <= flatStretch) this.#probe.at = Infinity;
    if (confirmed > flatStretch && this.#limit > this.#cap) this.#cut(this.#cap, { cause: "latency", stretch });
  }
}
