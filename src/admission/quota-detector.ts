// Tells a service with a quota by time from one that holds only so many calls at once, for `AdaptiveLimit`. A call's
// "load" is how many calls were in flight with it, and a load is "clean" if calls have recently succeeded at it.
//
// A refusal far below a clean load may come from a service that has shrunk, but that happens once. If such refusals
// alternate with successes at higher loads, or go on when hardly any call is in flight, the load is not their cause.
import { modestLimit } from "./limit-settings.ts";
import { gain } from "./queue-limit.ts";
import { significantStreak, type RefusalStreak } from "./refusal-streak.ts";

/**
 * A load counts as far below another up to this share of it. A higher share finds a quota sooner, but may mistake noise
 * for a quota.
 */
const lowShare = 0.75;

export class QuotaDetector {
  /** How often a refusal at a low load has followed a success at a much higher one. */
  #count = 0;
  /** The last such refusal, and the number of the first call that began after it. */
  #last = { load: 0, nextCall: 0, isContradicted: true };
  /** The count starts again after this many more successes. */
  #successesLeft = 0;
  /** The highest load that was ever clean, and the limit that refusals have set at about that load. */
  #highestLoad = 0;
  #capacity = Infinity;
  /** The calls before this one were in flight when that limit was set. It is 0 once one of them has succeeded. */
  #cutBefore = 0;

  /** Returns true if this success shows that earlier calls were refused only for coming too close together. */
  recordSuccess(call: number, load: number, isPaced: boolean): boolean {
    const last = this.#last;
    last.isContradicted ||= call >= last.nextCall && lowShare * load >= last.load;
    this.#highestLoad = Math.max(this.#highestLoad, load);
    if (call < this.#cutBefore) this.#cutBefore = 0;
    // If the service took none of those calls, it was down.
    if (this.#cutBefore === 0 && load > 2 * this.#capacity + 1) {
      [this.#count, this.#capacity] = [Infinity, Infinity];
      return !isPaced;
    }
    if (--this.#successesLeft >= 0 || isPaced) return false;
    this.#count = 0;
    this.#capacity = Infinity;
    last.isContradicted = true;
    return false;
  }

  /** Records the limit to which refusals have lowered the load. */
  recordCut(limit: number, nextCall: number): void {
    if (limit + 1 < this.#highestLoad) return;
    this.#capacity = Math.min(this.#capacity, limit);
    this.#cutBefore = nextCall;
    if (this.#count < significantStreak.min) this.#keepFor(limit);
  }

  /** Records a refusal at a clean load, and returns whether the service has a quota. */
  recordRefusal(load: number, cleanLoad: number, streak: RefusalStreak, nextCall: number): boolean {
    if (load <= Math.max(1, lowShare * cleanLoad) && streak.missing <= 1) {
      const isIdle = cleanLoad > 0 && load <= Math.max(1, cleanLoad / modestLimit);
      if (isIdle && streak.missing <= 0) this.#count = Infinity;
      else if (this.#last.isContradicted) this.#count++;
      this.#last = { load, nextCall, isContradicted: false };
      this.#keepFor(cleanLoad);
    }
    return this.#count >= significantStreak.min;
  }

  /** Keeps the evidence for several rounds of calls at this load. */
  #keepFor(load: number): void {
    this.#successesLeft = gain.max * Math.max(2 * modestLimit, load);
  }
}
