import type { LatencyReading } from "./cohorts.ts";

/** The latency to hold, as a multiple of the base: a short queue keeps a service busy between calls. */
export const targetRatio = 1.3;
/** Up to here there is no queue. */
export const noQueueRatio = 1.1;

/** The calls in flight during a reading: of this task on all nodes, and with all other tasks that meet a queue. */
export interface CallLoad {
  own: number;
  all: number;
}

const recentMax = 12;
/** A task that is down to this many has given way enough. */
const lowLimitMax = 12;
/** Latency that stays within `alike` while the load falls to `relief` of what it was does not come from the load. */
const loadDropRatio = 0.62;
const sameLatencyRatio = 1.12;

/** What a task takes when nothing queues, which is the measure for all its other latencies. */
export class LatencyBaseline {
  ms: number | undefined;
  /** The delay that the engine itself may add. */
  slackMs: number;
  /** The load under which it was seen. It rises only under as little, or a slowly growing queue would drag it up. */
  #load = 0;
  #recent: (LatencyReading & CallLoad)[] = [];

  constructor(slackMs: number) {
    this.slackMs = slackMs;
  }

  ratioOf(ms: number): number {
    return this.ms === undefined ? 1 : ms / (this.ms + this.slackMs);
  }

  /** Takes a reading in, and gives its latency as a multiple of the base. */
  update(reading: LatencyReading, load: CallLoad): number {
    const { lowMs, highMs } = reading;
    if (this.ms === undefined || highMs < this.ms) this.#set(highMs, load);
    const ratio = this.ratioOf(lowMs);
    if (ratio <= noQueueRatio) {
      if (load.all <= 1.1 * this.#load) this.ms! += (highMs - this.ms!) / 4;
      this.#recent = [];
      return ratio;
    }
    const isUnderused = reading.peak < reading.limit / 2 && load.own <= 4;
    if (isUnderused || (ratio > 1.2 && this.#isLoadIndependent(reading, load, "all"))) {
      this.#set(highMs, load);
    } else if (ratio > targetRatio && reading.limit <= lowLimitMax && this.#isLoadIndependent(reading, load, "own")) {
      // The queue may be another task's. To live with it is safe; to add to it would start a race.
      this.#set(lowMs / targetRatio - this.slackMs, load);
    } else {
      this.#recent = [...this.#recent.slice(1 - recentMax), { ...reading, ...load }];
    }
    return this.ratioOf(lowMs);
  }

  /** The load has been cut for another reason, so readings before and after are not to be compared. */
  clearRecent(): void {
    this.#recent = [];
  }

  #set(ms: number, load: CallLoad): void {
    this.ms = ms;
    this.#load = load.all;
    this.#recent = [];
  }

  #isLoadIndependent(reading: LatencyReading, load: CallLoad, key: keyof CallLoad): boolean {
    const heavier = this.#recent.filter((before) => before[key] * loadDropRatio >= load[key]).slice(-2);
    const isSame = (before: LatencyReading): boolean =>
      before.lowMs <= sameLatencyRatio * reading.highMs && reading.lowMs <= sameLatencyRatio * before.highMs;
    return heavier.length === 2 && heavier.every(isSame);
  }
}
