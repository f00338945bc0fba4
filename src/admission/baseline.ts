// Estimates the baseline, which is the mean latency of a service when it has no queue, for `QueueLimit`. A queue can
// only add to the latency, so the baseline is the lowest that a round of calls has shown (see rounds.ts).
//
// A baseline that is too high only lengthens the queue, but one that is too low leaves the service idle. So a round
// counts with the upper bound of its mean, which is two standard errors above it.
import { timed, type LatencyReading } from "./rounds.ts";

export class Baseline {
  #ms: number | undefined;
  /** Until a round has ended, the mean of all successes stands in. */
  readonly #firstSuccesses = { count: 0, meanMs: 0 };
  /** The variance of the latency when the service has no queue. */
  #variance = 0;
  /** The first round, if it was too small to show its own variance. It borrows the least variance of a later round. */
  #smallRound: LatencyReading | undefined;

  get ms(): number {
    return this.#ms ?? this.#firstSuccesses.meanMs;
  }

  recordSuccess(ms: number): void {
    const first = this.#firstSuccesses;
    if (this.#ms === undefined) first.meanMs += (ms - first.meanMs) / ++first.count;
  }

  recordRound(reading: LatencyReading): void {
    const small = this.#smallRound;
    if (small && reading.count >= timed.min) {
      const knownMs = small.variance === Infinity ? Infinity : this.ms;
      small.variance = Math.min(small.variance, reading.variance);
      this.#ms = Math.min(knownMs, upperBoundOf(small, 0));
    }
    if (this.#ms === undefined && reading.count < timed.min / 2) this.#smallRound = { ...reading, variance: Infinity };
    if (upperBoundOf(reading, this.#variance) < (this.#ms ?? Infinity)) this.#take(reading);
  }

  /** Called for a round that has shown no queue. The variance is a moving average over such rounds. */
  recordVariance({ variance }: LatencyReading): void {
    this.#variance += (variance - this.#variance) / 4;
  }

  /** The service has become slower at any load, so this round gives the new baseline. */
  replace(reading: LatencyReading): void {
    this.#take(reading);
    this.#smallRound = undefined;
  }

  /** Multiplies the baseline, when other callers keep a queue that no test can empty. */
  raise(factor: number): void {
    this.#ms = factor * this.ms;
    this.#smallRound = undefined;
  }

  #take(reading: LatencyReading): void {
    this.#ms = upperBoundOf(reading, this.#variance);
    this.#variance = Math.max(reading.variance, (this.#variance + reading.variance) / 2);
  }
}

function upperBoundOf({ meanMs, variance, count }: LatencyReading, varianceMin: number): number {
  return meanMs + 2 * Math.sqrt(Math.max(variance, varianceMin) / count);
}
