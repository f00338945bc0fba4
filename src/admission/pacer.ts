// Keeps the calls to a service within its quota by time, and pauses them while it refuses everything. It is one of the
// three parts of `AdaptiveLimit`.
//
// A blackout is a series of refused calls with no accepted call between them. It ends when the quota has room again, so
// the calls that were accepted since a similar blackout, and the time that this took, are the quota.
//
// If the blackout fills much of that time, the service counts calls in windows. Each call may then be sent one window
// after an earlier one, which allows the same bursts again. Otherwise the calls are spaced evenly: each blackout slows
// them by its share of the time, and they speed up while none comes.
import { CallHistory } from "./call-history.ts";
import { gain } from "./queue-limit.ts";
import { significantStreak, type RefusalStreak } from "./refusal-streak.ts";

/**
 * The share by which evenly spaced calls first speed up, after the inverse of that many calls at least. Half of it is
 * the margin on a measured quota. More finds a raised quota sooner, but more calls are refused.
 */
const firstStep = 1 / 32;
const margin = 1 + firstStep / 2;
/**
 * A pause lasts for `share` of the blackout so far, within bounds. Longer pauses spare the service, but see it recover
 * later. A blackout of up to that share of a window counts as short.
 */
const pause = { share: 1 / 4, msMin: 5, msMax: 30_000 };
/** The calls of one window may be sent this many times as fast as its mean rate. Faster bursts meet more refusals. */
const burstFactor = 16;
/** Services count calls over at least a second, and `Retry-After` is rounded up to whole seconds. */
const secondMs = 1000;
/** Calls that could not be sent on time, because the node was busy, are made up for this long. */
const catchUpMs = 50;

/** The service accepts `calls` calls in `ms`. With `isWindow`, they may come in a burst. */
interface Quota {
  calls: number;
  ms: number;
  isWindow: boolean;
}

interface Blackout {
  /** When the first call was refused. */
  since: number;
  /** The last time at which the service is known to refuse calls, and how many it had accepted by then. */
  until: number;
  accepted: number;
  /** The quota that was assumed before the blackout, and when the previous blackout ended. */
  quotaBefore: Quota | undefined;
  previousUntil: number;
  /** Blackouts that are less than a second apart form a series. This is the end of the series' first blackout. */
  busyFrom: { until: number; accepted: number };
  /** Whether the quota was measured over the series that ends with this blackout. */
  isMeasured?: boolean;
}

export class Pacer {
  quota: Quota | undefined;
  readonly #streak: RefusalStreak;
  readonly #catchUpMs: number;
  readonly #history = new CallHistory();
  /** The earlier blackouts that no later one has outlasted, so from the longest to the latest. */
  readonly #blackouts: Blackout[] = [];
  #blackout: Blackout | undefined;
  #notBefore = -Infinity;
  /** How long the latest refusal took to come back. */
  #refusalMs = 0;
  /**
   * The next raise, which is a try at a higher rate. The raise comes once `atCount` calls have been accepted, and no
   * sooner than the time `at`. `from` says when it was scheduled, and `step` is the share that it adds. `blackouts`
   * counts the blackouts since the last raise, and `isNew` says that the quota is new or has fallen by over half.
   */
  #raise = { from: { count: 0, at: 0 }, atCount: Infinity, at: 0, step: firstStep, blackouts: 0, isNew: false };
  /** Whether calls beyond the window's count are being tried, until one is refused. */
  #isTrying = false;
  #refusalsSinceRaise = 0;
  /** The number of the last call that was sent beyond the quota on purpose, so that its refusal is expected. */
  #lastTriedCall = -Infinity;
  /** The calls from this one on may all be refused, because they follow a blackout or go beyond the window. */
  #riskedFrom = 0;

  /** `hasTimer` says that the caller sends each call at `nextAt`, and not at its next regular check. */
  constructor(streak: RefusalStreak, hasTimer: boolean) {
    this.#catchUpMs = hasTimer ? pause.msMin : catchUpMs;
    this.#streak = streak;
  }

  /** When the next call may be sent. */
  get nextAt(): number {
    return this.quota?.isWindow && !this.#isTrying ? Math.max(this.#notBefore, this.#windowEnd) : this.#notBefore;
  }

  /** How many calls may be sent now. */
  allowedAt(now: number): number {
    const { quota } = this;
    if (now < this.nextAt) return 0;
    if (!quota) return Infinity;
    const history = this.#history;
    const isCounted = quota.isWindow && !this.#isTrying;
    const left = isCounted ? Math.max(1, quota.calls - history.count + history.countAt(now - quota.ms)) : Infinity;
    const due = Math.floor(Math.min(now - this.#notBefore, this.#catchUpMs) / this.#gapMs(quota));
    return Math.min(left, 1 + Math.min(due, (gain.max - 1) * this.#riskedCalls));
  }

  begin(now: number): void {
    const { quota } = this;
    this.#history.add(now, quota?.ms ?? Infinity);
    if (!quota) return;
    this.#notBefore = Math.max(this.#notBefore, now - this.#catchUpMs) + this.#gapMs(quota);
    const { from, atCount, at, step, isNew } = this.#raise;
    if (this.#history.count < atCount || now < at) return;
    // The quota is gone, or was only an outage, if far more calls than it allows were accepted.
    if (this.#isTrying || step > gain.max) return void (this.quota = undefined);
    // Calls that come only a little too early are refused one by one, which makes no blackout. Unlike random refusals,
    // these make the accepted calls fall behind.
    const [calls, ms] = [this.#history.count - from.count, now - from.at];
    const isOftenRefused = this.#refusalsSinceRaise > (pause.share / 2) * calls;
    if (!quota.isWindow && isOftenRefused && ms / calls > (1 + firstStep / 4) * (quota.ms / quota.calls)) {
      this.quota = {
        calls,
        ms: Math.min(margin * ms, ((1 + pause.share) * calls * quota.ms) / quota.calls),
        isWindow: false,
      };
      return this.#scheduleRaise(now, firstStep / gain.max, 0);
    }
    this.#scheduleRaise(now, quota.isWindow ? step : 2 * step, 0);
    if (!quota.isWindow) this.quota = { ...quota, ms: quota.ms / (1 + step) };
    // Extra calls would upset an even rate, so they only test a new measurement, which may stem from an outage.
    if (!quota.isWindow && !isNew) return;
    this.#isTrying = true;
    this.#riskedFrom = this.#history.count;
  }

  /** Called for every refusal, whatever caused it. */
  recordRefusal(): void {
    this.#history.removeLast();
    this.#refusalsSinceRaise++;
  }

  /** Begins to space the calls evenly at a guessed rate, which rises quickly until calls are refused. */
  search(calls: number, ms: number, now: number): void {
    this.quota = { calls, ms, isWindow: false };
    this.#scheduleRaise(now, 1 / 2, 0, true);
    this.#raise.isNew = false;
  }

  pause(now: number, ms: number): void {
    this.#notBefore = now + Math.min(ms, pause.msMax);
  }

  /**
   * Pauses after a refusal that the calls in flight do not explain, and measures the quota. The refusal took `ms` to
   * come back, and `nextCall` is the number that the next call will get.
   */
  backOff(now: number, ms: number, nextCall: number, retryAfterMs = 0): void {
    const [quota, streak] = [this.quota, this.#streak];
    this.#refusalMs = ms;
    if (this.#isTrying && (!quota?.isWindow || now < this.#windowEnd)) this.#lastTriedCall = nextCall - 1;
    this.#isTrying = false;
    // The window was full, as expected.
    if (quota && streak.lastCall <= this.#lastTriedCall) {
      streak.end();
      this.#scheduleRaise(now, firstStep, 0);
      return;
    }
    // A refused call has used none of the quota, so the next one takes its turn.
    if (streak.missing > 0 && !quota?.isWindow) return void (this.#notBefore = Math.min(this.#notBefore, now));

    // A caller that knows the quota comes only a moment too early, and must not lose the rest of a second each time.
    const { since, lastCall } = streak;
    const surelyMs = Math.max(0, retryAfterMs - secondMs);
    const askedMs = quota && now - since < secondMs ? surelyMs : retryAfterMs;
    // If no call was ever accepted, there is no window whose end must be found exactly, so the pauses grow faster.
    const shortestMs = Math.max(pause.msMin, quota ? ((firstStep / 2) * quota.ms) / quota.calls : catchUpMs);
    this.pause(now, askedMs || Math.max((quota ? 1 : 2) * pause.share * (now - since), shortestMs));

    const blackout = this.#blackout?.since === since ? this.#blackout : this.#beginBlackout(since);
    blackout.until = now + Math.min(surelyMs, pause.msMax);
    // The calls that were sent after the last refused one are not known to be accepted.
    blackout.accepted = this.#history.count - (nextCall - 1 - lastCall);
    this.#riskedFrom = this.#history.count;
    // A rare and short blackout costs nothing, and may be noise.
    if (quota && !quota.isWindow && blackout.until - since < (firstStep / 2) * (since - blackout.previousUntil)) return;
    this.quota = this.#measure(blackout);
    if (!this.quota) return;
    const isNew = this.#raise.isNew || !quota || this.quota.ms / this.quota.calls > (2 * quota.ms) / quota.calls;
    this.#scheduleRaise(this.#notBefore, firstStep, this.#raise.blackouts, isNew);
  }

  /** When the call that is one window's calls before the next one will be a window old. */
  get #windowEnd(): number {
    return this.#history.timeOf(this.#history.count - this.quota!.calls) + this.quota!.ms;
  }

  get #riskedCalls(): number {
    return Math.max(0, this.#history.count - this.#riskedFrom);
  }

  /** Calls that may all be refused speed up only as fast as a refusal could come back to stop them. */
  #gapMs({ calls, ms, isWindow }: Quota): number {
    return Math.max(
      this.#isTrying && !isWindow ? 0 : ms / calls / (isWindow ? burstFactor : 1),
      this.#refusalMs / Math.max(1, this.#riskedCalls),
    );
  }

  /** Too high a rate shows only once a whole window has passed, and services count over a second or more. */
  #scheduleRaise(now: number, step: number, blackouts: number, isNew = false): void {
    const { calls, isWindow } = this.quota!;
    // A window that was just measured is tested at once, since it may have been chance.
    const windows = blackouts > 0 ? 1 : Math.ceil(1 / firstStep / calls);
    const count = isWindow ? windows * calls : Math.max(calls, isNew ? 1 : 1 / firstStep);
    const at = isWindow ? now : now + secondMs;
    this.#refusalsSinceRaise = 0;
    this.#raise = {
      from: { count: this.#history.count, at: now },
      atCount: this.#history.count + count,
      at,
      step,
      blackouts,
      isNew,
    };
  }

  #beginBlackout(since: number): Blackout {
    const [ended, earlier] = [this.#blackout, this.#blackouts];
    if (ended) {
      while (earlier.length > 0 && lengthOf(earlier.at(-1)!) <= lengthOf(ended)) earlier.pop();
      earlier.push(ended);
    }
    this.#raise.blackouts++;
    const previousUntil = Math.min(since, ended?.until ?? since);
    const own = { until: since, accepted: this.#history.count };
    const isBusy = ended && since - ended.until < secondMs;
    const busyFrom = !isBusy
      ? own
      : ended.isMeasured
        ? { until: ended.until, accepted: ended.accepted }
        : ended.busyFrom;
    return (this.#blackout = { since, ...own, quotaBefore: this.quota, previousUntil, busyFrom });
  }

  /** Returns the quota that the blackout shows, or undefined if there is too little evidence for a first quota. */
  #measure(blackout: Blackout): Quota | undefined {
    const history = this.#history;
    const { since, until, accepted, quotaBefore: before, previousUntil } = blackout;
    const msOf = (calls: number): number => margin * (until - history.timeOf(accepted - calls));
    const isShortFor = (ms: number): boolean => lengthOf(blackout) < pause.share * ms;
    // The blackout may show only that a known window is a little longer. If that keeps happening, the window is wrong.
    if (
      before?.isWindow &&
      msOf(before.calls) < (1 + pause.share) * before.ms &&
      this.#raise.blackouts <= significantStreak.min
    )
      return { ...before, ms: Math.max(before.ms, msOf(before.calls)) };

    const similar = this.#blackouts.findLast(
      (one) => lengthOf(one) >= lengthOf(blackout) / 2 && one.accepted < accepted,
    );
    // Calls that were held back for other reasons have left the quota unused, so only the busiest stretch counts.
    const calls = accepted - history.busiestFrom(similar?.accepted ?? 0, accepted, until);
    const ms = msOf(calls);
    if (calls > 0 && ms > 0 && (!before || (!isShortFor(ms) && ms > secondMs / 2)))
      return { calls, ms, isWindow: !isShortFor(ms) };
    // While blackouts keep coming the quota is used up, so the calls that are accepted show its rate.
    const { busyFrom } = blackout;
    if (until - busyFrom.until >= secondMs && accepted > busyFrom.accepted) {
      blackout.isMeasured = true;
      return { calls: accepted - busyFrom.accepted, ms: margin * (until - busyFrom.until), isWindow: false };
    }
    // Several short blackouts may belong to one window of the service, so each counts as part of a second at least.
    const cleanMs = since - previousUntil;
    const slowdown = (lengthOf(blackout) + (margin - 1) * cleanMs) / Math.max(cleanMs, secondMs);
    return before && { calls: before.calls, ms: before.ms * (1 + Math.min(pause.share, slowdown)), isWindow: false };
  }
}

function lengthOf({ since, until }: Blackout): number {
  return until - since;
}
