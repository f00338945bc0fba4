// Tracks the baseline: the latency of a task when the service that it calls has no queue. `AdaptiveLimit`, which limits
// the calls in flight, compares each round's latency with it, to tell a service that is full from one that has only
// become slower. A round is a group of tasks that began one after another; see cohorts.ts.
//
// A round's `LatencyReading` gives its median latency as a confidence interval, from `lowMs` to `highMs`. It also has
// the `limit` on the calls in flight during the round, and the most calls that really were in flight (`peak`).
import type { LatencyReading } from "./cohorts.ts";

/** The latency to aim for, as a multiple of the baseline. Higher keeps the service busier, but makes calls wait. */
export const targetRatio = 1.3;
/**
 * A latency up to this multiple of the baseline shows no queue. Lower sees a queue sooner, but also reacts to noise.
 */
export const noQueueRatio = 1.1;

/**
 * The calls in flight during a round, on all nodes. `own` counts this signature's calls. `all` adds the calls of other
 * signatures whose latency shows a queue, since they may go to the same service.
 */
interface CallLoad {
  own: number;
  all: number;
}

/**
 * How many slow rounds are kept for comparison. With more, a round with a higher load is more likely to be among them,
 * but the older rounds may be out of date.
 */
const recentMax = 12;
/**
 * Once the limit is this low, a queue that other callers cause lowers it no further. A lower value leaves more room for
 * those callers, but may starve this signature.
 */
const lowLimitMax = 12;
/**
 * If the latency stays within `sameLatencyRatio` while the load falls to `loadDropRatio` of what it was, the load is
 * not the cause. Stricter values mistake a queue for the baseline less often, but give up more throughput to find out.
 */
const loadDropRatio = 0.62;
const sameLatencyRatio = 1.12;

export class LatencyBaseline {
  ms: number | undefined;
  /** The delay that the engine itself may add. */
  slackMs: number;
  /**
   * The load at which the baseline was measured. The baseline follows the latency only up to about this load, because
   * otherwise a growing queue would raise it.
   */
  #load = 0;
  #recent: (LatencyReading & CallLoad)[] = [];

  constructor(slackMs: number, ms?: number) {
    this.slackMs = slackMs;
    this.ms = ms;
  }

  ratioOf(ms: number): number {
    return this.ms === undefined ? 1 : ms / (this.ms + this.slackMs);
  }

  /** Records a round, and returns its latency as a multiple of the baseline. */
  update(reading: LatencyReading, load: CallLoad): number {
    const { lowMs, highMs } = reading;
    if (this.ms === undefined || highMs < this.ms) this.#set(highMs, load);
    const ratio = this.ratioOf(lowMs);
    if (ratio <= noQueueRatio) {
      // At about the baseline's own load, the baseline follows the latency as a moving average.
      if (load.all <= 1.1 * this.#load) this.ms! += (highMs - this.ms!) / 4;
      this.#recent = [];
      return ratio;
    }
    // If very few calls are in flight, or a lower load did not help, the service itself has become slower.
    const isUnderused = reading.peak < reading.limit / 2 && load.own <= 4;
    if (isUnderused || (ratio > 1.2 && this.#isLoadIndependent(reading, load, "all"))) {
      this.#set(highMs, load);
    } else if (ratio > targetRatio && reading.limit <= lowLimitMax && this.#isLoadIndependent(reading, load, "own")) {
      // Another signature may be causing the queue. The baseline is set so that this latency is exactly the target. A
      // higher baseline would let both signatures keep growing.
      this.#set(lowMs / targetRatio - this.slackMs, load);
    } else {
      this.#recent = [...this.#recent.slice(1 - recentMax), { ...reading, ...load }];
    }
    return this.ratioOf(lowMs);
  }

  /**
   * Forgets the recent rounds, which cannot be compared with later ones once refusals or timeouts have cut the load.
   */
  clearRecent(): void {
    this.#recent = [];
  }

  #set(ms: number, load: CallLoad): void {
    this.ms = ms;
    this.#load = load.all;
    this.#recent = [];
  }

  /** Whether two recent rounds had the same latency as this one under a much higher load. */
  #isLoadIndependent(reading: LatencyReading, load: CallLoad, key: keyof CallLoad): boolean {
    const heavier = this.#recent.filter((before) => before[key] * loadDropRatio >= load[key]).slice(-2);
    const isSame = (before: LatencyReading): boolean =>
      before.lowMs <= sameLatencyRatio * reading.highMs && reading.lowMs <= sameLatencyRatio * before.highMs;
    return heavier.length === 2 && heavier.every(isSame);
  }
}
