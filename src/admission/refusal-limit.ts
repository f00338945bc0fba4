// Limits the calls in flight to a service that refuses what it cannot hold. It is one of the three parts of
// `AdaptiveLimit`.
//
// Each refusal lowers the limit by one, so after a burst of refusals the limit is about the number of calls that the
// service took. From there the limit is raised in trials. A trial adds a step to the limit, and if the service takes
// the extra calls, the next trial follows at once with a larger step. Some services are noisy: they refuse a share of
// their calls at any load. For those, a trial tolerates scattered refusals, and gives back what they took away.
import { gain } from "./queue-limit.ts";
import { callsRemembered, significantStreak, type RefusalStreak } from "./refusal-streak.ts";

/**
 * A trial lasts for at least this many successes, and its first step adds one call for each this many. More successes
 * mean fewer refusals, but new capacity is found later.
 */
const successesPerTrial = 32;
/**
 * Refusals are taken for noise while up to this share of the calls is refused right after another one. A higher share
 * suits less reliable services, but keeps more calls failing where failures rise gradually with the load.
 */
const toleratedShare = 0.1;

interface Trial {
  /** The limit that the trial began from, and what it added. */
  base: number;
  step: number;
  /** The number of the first call that belongs to the trial. */
  firstCall: number;
  successes: number;
  refusals: number;
  /** The refusals that came right after another refusal. */
  repeatedRefusals: number;
  /** The highest load at which a call of the trial succeeded. */
  cleanLoad: number;
  /** A burst of refusals that sets the first limit, or halves it, gives only a rough figure, so the trial is short. */
  isRough?: boolean;
}

export class RefusalLimit {
  /** The limit is infinite until a call is refused. */
  limit = Infinity;
  #trial: Trial = { base: 0, step: 0, firstCall: 0, successes: 0, refusals: 0, repeatedRefusals: 0, cleanLoad: 0 };
  /**
   * The part of the step that is still to be added, the time up to which it was added, and the calls per millisecond.
   */
  #rise = { left: 0, at: 0, perMs: 0 };
  /** The highest load that a trial has found clean. */
  #highestLoad = 0;
  /** Until then no trial goes past `#highestLoad`, because a refusal is expensive. */
  #holdUntil = -Infinity;
  /** For how many more successes the service counts as noisy. */
  #noisyFor = 0;
  /** The load at which the last streak of refusals began. */
  #refusedLoad = Infinity;
  /** The first call after the last long streak, and the highest load at which a call has succeeded from then on. */
  #sinceStreak = { firstCall: 0, cleanLoad: 0 };

  readonly #otherCalls: () => number;

  /** `otherCalls` gives the calls of others that may share the service. */
  constructor(otherCalls: () => number) {
    this.#otherCalls = otherCalls;
  }

  /** Whether the service has recently refused calls at loads that it can hold. */
  get isNoisy(): boolean {
    return this.#noisyFor > 0;
  }

  /** Whether the service's capacity is what holds the limit where it is. */
  get isNearCapacity(): boolean {
    return this.limit < Infinity && this.#trial.step < Math.max(2, this.#trial.base / 4);
  }

  /** Sets the limit. `nextCall` is the number that the next call will get. */
  restart(limit: number, nextCall: number): void {
    this.#beginTrial(limit, 0, nextCall);
    this.#trial.isRough = true;
  }

  /** Lowers the limit, and tries no more until the time `until`. */
  hold(limit: number, nextCall: number, until: number): void {
    this.#beginTrial(Math.max(1, Math.min(this.limit, Math.floor(limit))), 0, nextCall);
    this.#highestLoad = 0;
    this.#holdUntil = until;
  }

  /** Goes back to a load that was clean. */
  restore(load: number, nextCall: number): void {
    if (this.limit <= load) this.#beginTrial(Math.max(1, load), 0, nextCall);
  }

  /** Removes the limit until the next refusal. */
  lift(): void {
    this.limit = Infinity;
  }

  /** A step is added evenly over the time of one call, so that a quota sees no burst and a full service refuses few. */
  advance(now: number): void {
    const rise = this.#rise;
    const added = Math.min(rise.left, Math.floor((now - rise.at) * rise.perMs));
    if (!(added > 0)) return;
    this.limit += added;
    this.#rise = { left: rise.left - added, at: rise.at + added / rise.perMs, perMs: rise.perMs };
  }

  /** `peakLoad` is the most calls that were recently in flight, and `cleanLoad` the most that succeeded. */
  recordRefusal(peakLoad: number, cleanLoad: number, nextCall: number, holdUntil: number): void {
    if (this.limit === Infinity) this.restart(peakLoad, nextCall);
    this.limit = Math.max(1, Math.min(this.limit, peakLoad) - 1);
    this.#trial.isRough ||= this.limit < this.#trial.base / 2;
    this.#highestLoad = Math.max(this.#highestLoad, cleanLoad);
    if (this.#trial.step > 0) this.#holdUntil = holdUntil;
  }

  /** Counts every refusal. `streak` already includes it. */
  countRefusal(load: number, streak: RefusalStreak, nextCall: number): void {
    this.#trial.refusals++;
    // A long streak shows a real capacity, so the higher loads that seemed clean before it say nothing about noise.
    if (streak.missing <= 0) this.#sinceStreak = { firstCall: nextCall, cleanLoad: 0 };
    if (streak.refusals > 1) return void this.#trial.repeatedRefusals++;
    this.#refusedLoad = load;
    if (load === 1 || isWellBelow(load, this.#sinceStreak.cleanLoad)) this.#noisyFor = callsRemembered;
  }

  /**
   * Counts a success, and begins the next trial if the current trial is over. `call` is the call's number, and `load`
   * is how many calls the service is known to have held with it. A call usually takes `callMs`.
   */
  recordSuccess(call: number, load: number, nextCall: number, now: number, callMs: number): void {
    const trial = this.#trial;
    const since = this.#sinceStreak;
    if (call >= since.firstCall) since.cleanLoad = Math.max(since.cleanLoad, load);
    if (this.limit === Infinity || call < trial.firstCall) return;
    trial.cleanLoad = Math.max(trial.cleanLoad, load);
    trial.successes++;
    const { base, step, cleanLoad } = trial;
    this.#noisyFor--;
    if (call >= since.firstCall && isWellBelow(this.#refusedLoad, load))
      [this.#noisyFor, this.#refusedLoad] = [callsRemembered, Infinity];
    const tolerated = toleratedShare * (nextCall - trial.firstCall);
    const isTolerable = this.isNoisy ? trial.repeatedRefusals <= tolerated : trial.refusals === 0;
    // One success at a higher load may be luck, so a few more must follow it.
    const isProven = cleanLoad > base + step / 2 && trial.successes >= Math.min(base, successesPerTrial / 2);
    if (step > 0 && isProven && isTolerable) {
      const next = Math.max(this.limit, cleanLoad);
      // A very low limit that is one of many may have taken its new place from another caller.
      const nextStep = next < gain.max && this.#otherCalls() > 0 ? 1 : Math.min(gain.max * step, (gain.max - 1) * next);
      return this.#beginTrial(next, nextStep, nextCall, now, callMs);
    }
    // Room is less likely beyond the highest load so far than below it, so it is looked for less often.
    const isAtHighest = Math.max(this.limit, cleanLoad) >= (1 - toleratedShare) * this.#highestLoad;
    const successesMin = Math.max((isAtHighest && trial.refusals > 0 ? 2 : 1) * successesPerTrial, 2 * this.limit);
    if (trial.successes < (trial.isRough ? this.limit : successesMin)) return;
    const next = isTolerable ? Math.max(this.limit, cleanLoad) : this.limit;
    const isUsed = cleanLoad >= Math.min(base, this.limit) || trial.refusals > 0;
    const isHeld = now < this.#holdUntil && isAtHighest;
    const mayTry = isUsed && !isHeld && (trial.repeatedRefusals <= tolerated || trial.isRough || next === 1);
    this.#beginTrial(next, mayTry ? Math.ceil(next / successesPerTrial) : 0, nextCall, now, callMs);
  }

  #beginTrial(base: number, step: number, firstCall: number, now = 0, callMs = 1): void {
    this.#highestLoad = Math.max(this.#highestLoad, this.#trial.cleanLoad);
    this.#trial = { base, step, firstCall, successes: 0, refusals: 0, repeatedRefusals: 0, cleanLoad: 0 };
    this.limit = base;
    this.#rise = { left: step, at: now, perMs: (step + 1) / callMs };
  }
}

/** A load is counted too high by the answers that are on their way, so a small difference means nothing. */
function isWellBelow(load: number, other: number): boolean {
  return load <= other - other / successesPerTrial - significantStreak.min;
}
