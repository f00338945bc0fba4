import { Baseline, flatStretch, targetStretch } from "./baseline.ts";
import { Cohorts, type Cohort, type Reading } from "./cohorts.ts";

/** How boldly a window opens. */
export interface Temper {
  first: number;
  /** What a success adds at most. With 1 the limit doubles in each round. */
  gainMax: number;
  /** How far it opens before any answer has come, and how far at all. */
  blindMax: number;
  most: number;
  slackMs: number;
}

/** What is in flight elsewhere: of the same task on other nodes, and of other tasks that meet a queue. */
export interface Company {
  same: number;
  queued: number;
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
const patience = { first: 4, most: 48 };
const pauseMs = { first: 25, told: 250, most: 10_000 };
const blindStepMs = 1000;
/** With a standing queue the base is out of sight, so the load is halved for a round after this many. */
const roundsPerProbe = 64;
const roundsQueued = 32;

/** How many tasks of one kind may wait at once on whatever they call. */
export class Window {
  readonly baseline: Baseline;
  /** The last cut, until the limit has grown well past it. */
  setback: Setback | undefined;
  /** The most that were in flight. */
  peak = 0;
  readonly #temper: Temper;
  readonly #company: () => Company;
  readonly #cohorts = new Cohorts();
  #limit: number;
  /** Growth is slow near the limit of the last setback, and quickens with the distance. */
  #knee = 0;
  /** What the latency allows, and the last reading of it. */
  #cap = Infinity;
  #stretch = 1;
  #cuts = 0;
  #lagMs = 0;
  #flatRounds = 0;
  #calmRounds = Infinity;
  /** How many more successes count towards growth: those that were in flight when the limit was last in use. */
  #credit = 0;
  #patience = 0;
  #pause = { until: -Infinity, count: 0 };
  #blind = { fullAt: Infinity, steps: 0, answers: 0 };
  #probe = { due: 0, limit: 0 };
  #recalledMs: number | undefined;

  constructor(temper: Temper, company: () => Company) {
    this.#temper = temper;
    this.#company = company;
    this.#limit = temper.first;
    this.baseline = new Baseline(temper.slackMs);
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

  /** Before the first task: where to start, and what an earlier run found. */
  open(limit: number, baseMs?: number, tight = false): void {
    this.#limit = Math.max(1, Math.min(this.#temper.most, limit));
    this.baseline.ms = this.#recalledMs = baseMs;
    this.#knee = tight ? this.#limit : 0;
  }

  limit(now: number): number {
    if (now < this.#pause.until) return 0;
    const blind = this.#blind;
    // Tasks that take minutes give no answer to grow on. The limit doubles as the silence does.
    if (now - blind.fullAt >= blindStepMs * 2 ** Math.max(0, blind.steps - 1)) {
      const overdue = blindStepMs * 2 ** blind.steps > (this.baseline.ms ?? Infinity);
      if (!overdue && this.#knee === 0 && blind.answers < this.#temper.first / 2)
        this.#limit = Math.max(this.#limit, Math.min(this.#temper.blindMax, 2 * this.#limit));
      blind.fullAt = Infinity;
      blind.steps++;
    }
    return Math.floor(this.#limit);
  }

  /** `inFlight` counts the task itself, here and below. */
  begin(now: number, inFlight: number): Pass {
    this.peak = Math.max(this.peak, inFlight);
    if (inFlight >= 0.7 * Math.floor(this.#limit)) this.#credit = inFlight;
    if (inFlight + 1 > this.#limit) this.#blind.fullAt = Math.min(this.#blind.fullAt, now);
    return { cohort: this.#cohorts.begin(now, this.#limit, inFlight), among: inFlight, cuts: this.#cuts };
  }

  succeeded(pass: Pass, ms: number, now: number): void {
    this.#pause.count = Math.max(0, this.#pause.count * 0.9 - 0.02);
    this.#blind.fullAt = Infinity;
    if (this.#credit-- > 0) {
      this.#blind.answers++;
      if (this.#cap < Infinity || this.baseline.stretchOf(ms) <= flatStretch) this.#grow(pass.among);
    }
    this.ended(pass, ms, now);
  }

  /** The service holds all the others, so that is what it can take. */
  refused(pass: Pass, retryAfterMs: number | undefined, now: number, inFlight: number): void {
    if (inFlight === 1) {
      const ms = (retryAfterMs ? pauseMs.told : pauseMs.first) * 2 ** this.#pause.count++;
      this.#pause.until = now + Math.min(ms, retryAfterMs || Infinity, pauseMs.most);
    }
    const probing = this.#limit > this.#knee && this.#limit < this.#knee + Math.max(2, this.#knee / 8);
    if (probing || !this.hurt) this.#patience = Math.min(patience.most, 2 * this.#patience || patience.first);
    this.#cut(Math.min(Math.floor(this.#limit), inFlight) - 1, { cause: "refusals" });
    this.ended(pass, undefined, now);
  }

  /** One timeout may be the task's own, so it costs little. Many in a round halve the limit. */
  timedOut(pass: Pass, now: number): void {
    this.#blind.answers = Infinity;
    if (pass.cuts < this.#cuts) return this.ended(pass, undefined, now);
    this.#limit = Math.max(1, this.#limit - 0.5);
    this.ended(pass, Infinity, now);
  }

  ended(pass: Pass, ms: number | undefined, now: number): void {
    const reading = pass.cohort && this.#cohorts.end(pass.cohort, ms, now);
    if (reading) this.#read(reading);
  }

  #grow(among: number): void {
    if (this.#probe.limit > 0) return;
    const past = Math.max(0, Math.floor(this.#limit - this.#knee));
    if (past > Math.max(2, this.#knee / 2)) [this.#patience, this.setback] = [0, undefined];
    const creep = this.hurt ? 1 / this.#patience : 0.2;
    const boldest = this.#flatRounds >= 2 && this.#knee === 0 ? Math.min(this.#temper.gainMax, 2 + among / 100) : 1;
    // The first step past a refusal is held for a round, to hear whether it is refused too.
    const gain = Math.min(boldest, creep + ((this.hurt ? 1 : 2) * past) / this.#limit);
    // A quick answer shows only that there was room for those that were in flight with it.
    const shown = (1 + boldest) * Math.max(among, this.hurt ? 1 : this.#temper.first);
    this.#limit = Math.max(this.#limit, Math.min(this.#limit + gain, shown, this.#cap, this.#temper.most));
  }

  #cut(limit: number, setback: Setback): void {
    this.#knee = this.#limit = Math.max(1, limit);
    this.setback = setback;
    if (setback.cause === "timeouts") this.#cuts++;
    this.#probe.limit = 0;
    if (setback.cause !== "latency") this.baseline.interrupt();
  }

  #read(reading: Reading): void {
    const level = Math.min(reading.limit, 2 * reading.peak);
    if (reading.timedOut > 0.2 || reading.highMs === Infinity) {
      this.#patience ||= patience.first;
      return this.#cut(Math.min(this.#limit, level / 2), { cause: "timeouts" });
    }
    // What was learned of a much slower service may hide a long queue.
    if (reading.highMs < (this.#recalledMs ?? 0) / 2 && level > this.#temper.first) {
      this.open(this.#temper.first, reading.highMs);
      this.#credit = 0;
      return this.#cohorts.restart();
    }
    this.#recalledMs = undefined;
    const { same, queued } = this.#company();
    const own = Math.min(reading.limit, reading.peak) + same;
    const stretch = this.baseline.judge(reading, { own, all: own + queued });
    if (this.#probe.limit > 0) {
      this.#limit = this.#probe.limit;
      this.#probe = { due: 0, limit: 0 };
      return this.#cohorts.restart();
    }
    this.#follow(stretch, level);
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
    if (confirmed <= flatStretch) return;

    if (this.#limit > this.#cap) this.#cut(this.#cap, { cause: "latency", stretch });
    this.#probe.due += Math.min(roundsPerProbe / 8, Math.max(1, 32 * (level / this.#cap - 1), 4 * (stretch - 2)));
    if (this.#probe.due < roundsPerProbe) return;
    this.#probe.limit = this.#limit;
    this.#limit = Math.max(1, 0.55 * Math.min(this.#limit, level));
    this.#cohorts.restart();
  }
}
