// Spaces the calls to a service that has a quota by time, and pauses them while it refuses everything. It is one of the
// three parts of `AdaptiveLimit`.
//
// A blackout is a series of refused calls with no accepted call between them. When one blackout ends and when a later
// one ends, the quota is in the same state, so the calls that were accepted in between show its rate. The pacer sends a
// little faster than that, and speeds up for as long as no blackout follows.
import { gain } from "./queue-limit.ts";

/** How much faster than the measured rate calls are sent. More finds a raised quota sooner, but more calls are refused. */
const firstStep = 0.03;
/** The fewest calls over which a rate is measured. More are more exact, but follow a change later. */
const measuredCallsMin = 32;
/**
 * A pause lasts for this share of the blackout so far, up to `msMax`. Longer pauses spare the service, but see it
 * recover later.
 */
const pause = { share: 1 / 4, msMax: 10_000 };
/** Calls that could not be sent on time, because the node was busy, are made up for this long. */
const catchUpMs = 100;
/** `Retry-After` counts whole seconds, so the wait that it asks for may be too long by this much. */
const retryAfterUnitMs = 1000;

/** How many calls the service had accepted at some time. */
interface Mark {
  at: number;
  accepted: number;
}

export class Pacer {
  /** The calls per millisecond. It is infinite unless the service seems to have a quota. */
  rate = Infinity;
  /** When the next call may be sent. */
  nextAt = -Infinity;
  /** The latest blackout: when it began, how many calls it has refused, and the number of its last call. */
  readonly blackout = { since: 0, refusals: 0, lastCall: -Infinity };
  /** The calls that were sent and not refused. */
  #accepted = 0;
  /** The rate is measured from `#from`. `#next` takes its place once enough calls have followed it. */
  #from: Mark = { at: 0, accepted: 0 };
  #next = this.#from;
  /** The rate rises by `step` once `calls` calls have been accepted since `from`. */
  #raise = { from: this.#from, calls: 0, step: firstStep };

  /** How many calls may be sent now. */
  allowedAt(now: number): number {
    if (now < this.nextAt) return 0;
    return this.rate === Infinity ? Infinity : 1 + Math.floor(Math.min(now - this.nextAt, catchUpMs) * this.rate);
  }

  begin(now: number): void {
    this.#accepted++;
    if (this.rate === Infinity) return;
    this.nextAt = Math.max(this.nextAt, now - catchUpMs) + 1 / this.rate;
    const { from, calls, step } = this.#raise;
    if (this.#accepted - from.accepted < calls) return;
    const mark = (this.#from = this.#next = { at: now, accepted: this.#accepted });
    // A rate that is not used shows nothing about the quota.
    const isUsed = rateBetween(from, mark) > this.rate / 2;
    if (isUsed) this.rate *= 1 + step;
    this.#raise = { from: mark, calls, step: isUsed ? Math.min(gain.max - 1, gain.max * step) : step };
  }

  /** Counts every refusal, whatever caused it. `call` is the call's number. */
  countRefusal(call: number, now: number): void {
    const { blackout } = this;
    this.#accepted--;
    if (call > blackout.lastCall + 1) Object.assign(blackout, { since: now, refusals: 0 });
    blackout.refusals++;
    blackout.lastCall = Math.max(blackout.lastCall, call);
  }

  /** Begins to pace at `rate`, which should be too high, so that the next blackout shows the quota. */
  start(rate: number, calls: number): void {
    this.rate = rate;
    this.#from = this.#next = { at: this.nextAt, accepted: this.#accepted };
    this.#raise = { from: this.#from, calls: Math.max(measuredCallsMin, calls), step: firstStep };
  }

  /** Pauses after a refusal that the calls in flight do not explain, and measures the rate. */
  backOff(now: number, retryAfterMs = 0): void {
    const isPaced = this.rate < Infinity;
    const blackoutMs = now - this.blackout.since;
    // One refusal may be noise, or concern only one caller's key.
    if (this.blackout.refusals === 1) return;
    // A paced caller exceeds the quota only for a moment, so it must not lose the rest of a second each time.
    const askedMs = retryAfterMs - (isPaced && blackoutMs < retryAfterUnitMs ? retryAfterUnitMs : 0);
    const pauseMs = Math.max(askedMs, pause.share * Math.max(blackoutMs, isPaced ? 1 / this.rate : catchUpMs));
    this.nextAt = now + Math.min(pauseMs, pause.msMax);
    if (isPaced) this.#measure({ at: this.nextAt, accepted: this.#accepted });
  }

  #measure(mark: Mark): void {
    const sinceNext = mark.accepted - this.#next.accepted;
    if (sinceNext >= measuredCallsMin) [this.#from, this.#next] = [this.#next, mark];
    // The blackout goes on, so its end moves.
    else if (sinceNext <= 0) Object.assign(this.#next, mark);
    const calls = mark.accepted - this.#from.accepted;
    if (calls <= 0) return;
    this.rate = rateBetween(this.#from, mark) * (1 + firstStep);
    this.#raise = { from: mark, calls: (1 + pause.share) * calls + 1, step: firstStep };
  }
}

function rateBetween(from: Mark, to: Mark): number {
  return (to.accepted - from.accepted) / (to.at - from.at);
}
