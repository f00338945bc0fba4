// Keeps the calls to a service within its quota by time, and pauses them while it refuses everything. It is one of the
// three parts of `AdaptiveLimit`.
//
// A blackout is a series of refused calls with no accepted call between them. At the ends of two similar blackouts the
// quota is in the same state, so the calls that were accepted in between, and the time that this took, are the quota.
// The pacer then repeats that timing: each call may be sent one such window after an earlier one. This suits fixed
// windows, sliding windows and token buckets alike. While no blackout follows, the window is made shorter.
import { CallHistory } from "./call-history.ts";
import { gain } from "./queue-limit.ts";

/**
 * The share by which a window is first shortened, and of which half is added to a measured window. More finds a raised
 * quota sooner, but more calls are refused.
 */
const firstStep = 1 / 32;
/**
 * A pause lasts for `share` of the blackout so far, within bounds. Longer pauses spare the service, but see it recover
 * later.
 */
const pause = { share: 1 / 4, msMin: 5, msMax: 30_000 };
/** The calls of one window may be sent this many times as fast as its mean rate. Faster bursts meet more refusals. */
const burstFactor = 16;
/** `Retry-After` counts whole seconds, so the wait that it asks for may be too long by this much. */
const retryAfterUnitMs = 1000;
/** Calls that could not be sent on time, because the node was busy, are made up for this long. */
const catchUpMs = 50;
/** Fewer refusals in a row may be chance, or concern only one caller's key. */
export const blackoutRefusals = 3;

interface Blackout {
  since: number;
  /** The last time at which the service is known to refuse calls, and how many it had accepted by then. */
  until: number;
  accepted: number;
}

export class Pacer {
  /** At most `calls` calls are sent in any `windowMs`. The window is certain if much of it was a blackout. */
  quota: { calls: number; windowMs: number; isCertain: boolean } | undefined;
  /** The latest refusals in a row: when they began, how many they are, and the number of the last call. */
  readonly streak = { since: 0, refusals: 0, lastCall: -Infinity };
  readonly #history = new CallHistory();
  /** The earlier blackouts that no later one has outlasted, so from the longest to the latest. */
  readonly #blackouts: Blackout[] = [];
  #blackout: Blackout | undefined;
  #notBefore = -Infinity;
  /** How long the latest refusal took to come back. */
  #refusalMs = 0;
  /** The window is shortened by `step` once this many calls have been accepted, if it has held any call back. */
  #raise = { atCount: Infinity, step: firstStep, isWanted: false };

  /** When the next call may be sent. */
  get nextAt(): number {
    const { quota } = this;
    if (!quota) return this.#notBefore;
    return Math.max(this.#notBefore, this.#history.timeOf(this.#history.count - quota.calls) + quota.windowMs);
  }

  /** How many calls may be sent now. */
  allowedAt(now: number): number {
    if (now < this.#notBefore) return 0;
    if (!this.quota) return Infinity;
    const { calls, windowMs } = this.quota;
    const history = this.#history;
    const left = now < this.nextAt ? 0 : Math.max(1, calls - history.count + history.countAt(now - windowMs));
    this.#raise.isWanted ||= left === 0;
    // The blackout may not be over, so only a few calls are risked at first.
    const risked = 1 + (gain.max - 1) * this.#sinceBlackout;
    return Math.min(left, risked, 1 + Math.floor(Math.min(now - this.#notBefore, catchUpMs) / this.#gapMs));
  }

  begin(now: number): void {
    const { quota } = this;
    this.#history.add(now, quota?.windowMs ?? Infinity);
    if (!quota) return;
    this.#notBefore = Math.max(this.#notBefore, now - catchUpMs) + this.#gapMs;
    const { atCount, step, isWanted } = this.#raise;
    if (this.#history.count < atCount) return;
    if (isWanted) quota.windowMs /= 1 + step;
    this.#scheduleRaise(isWanted ? Math.min(gain.max - 1, gain.max * step) : step);
  }

  /** Counts every refusal, whatever caused it. `call` is the call's number. */
  countRefusal(call: number, now: number): void {
    const { streak } = this;
    this.#history.removeLast();
    if (call > streak.lastCall + 1) Object.assign(streak, { since: now, refusals: 0 });
    streak.refusals++;
    streak.lastCall = Math.max(streak.lastCall, call);
  }

  /** Pauses after a refusal that the calls in flight do not explain, and measures the quota. */
  backOff(now: number, ms: number, retryAfterMs = 0): void {
    const { since, refusals } = this.streak;
    if (refusals < blackoutRefusals) return;
    this.#refusalMs = ms;
    // A caller that knows the quota comes only a moment too early, and must not lose the rest of a second each time.
    const surelyMs = Math.max(0, retryAfterMs - retryAfterUnitMs);
    const askedMs = this.quota && now - since < retryAfterUnitMs ? surelyMs : retryAfterMs;
    const shortestMs = Math.max(
      pause.msMin,
      (firstStep / 2) * (this.quota ? this.quota.windowMs / this.quota.calls : 0),
    );
    this.#notBefore = now + Math.min(Math.max(askedMs, pause.share * (now - since), shortestMs), pause.msMax);

    if (this.#blackout?.since !== since) this.#endBlackout();
    this.#blackout = { since, until: now + Math.min(surelyMs, pause.msMax), accepted: this.#history.count };
    this.#measure(this.#blackout);
  }

  get #sinceBlackout(): number {
    return Math.max(0, this.#history.count - this.#blackout!.accepted);
  }

  /** After a blackout the calls speed up as fast as a refusal could come back to stop them. */
  get #gapMs(): number {
    const { calls, windowMs } = this.quota!;
    return Math.max(windowMs / calls / burstFactor, this.#refusalMs / Math.max(1, this.#sinceBlackout));
  }

  #endBlackout(): void {
    const ended = this.#blackout;
    if (!ended) return;
    while (this.#blackouts.length > 0 && lengthOf(this.#blackouts.at(-1)!) <= lengthOf(ended)) this.#blackouts.pop();
    this.#blackouts.push(ended);
  }

  #measure(blackout: Blackout): void {
    const history = this.#history;
    const { until, accepted } = blackout;
    const similar = this.#blackouts.findLast(
      (one) => lengthOf(one) >= lengthOf(blackout) / 2 && one.accepted < accepted,
    );
    const windowOf = (calls: number): number => (until - history.timeOf(accepted - calls)) * (1 + firstStep / 2);
    const { quota } = this;
    // If the calls were not paced at about this rate, they may have left the quota unused for part of the time.
    const all = accepted - (similar?.accepted ?? 0);
    const wasPaced = quota && all / windowOf(all) > ((1 - pause.share) * quota.calls) / quota.windowMs;
    const calls = wasPaced && similar ? all : accepted - history.busiestFrom(accepted - all, until);
    const windowMs = windowOf(calls);
    if (!(calls > 0 && windowMs > 0)) return;
    // A short blackout within the burst of a known window shows only that the window is a little longer.
    const isWithinBurst = quota?.isCertain && lengthOf(blackout) < pause.share * quota.windowMs && calls < quota.calls;
    if (isWithinBurst && windowOf(quota.calls) < Infinity) quota.windowMs = windowOf(quota.calls);
    else this.quota = { calls, windowMs, isCertain: lengthOf(blackout) > pause.share * windowMs };
    this.#scheduleRaise(firstStep);
  }

  #scheduleRaise(step: number): void {
    const calls = Math.max(this.quota!.calls + 1, step === firstStep ? 2 / firstStep : 0);
    this.#raise = { atCount: this.#history.count + calls, step, isWanted: false };
  }
}

function lengthOf({ since, until }: Blackout): number {
  return until - since;
}
