import type { Reading } from "./cohorts.ts";

/** The latency to hold, as a multiple of the base: a short queue keeps a service busy between calls. */
export const targetStretch = 1.3;
/** Up to here there is no queue. */
export const flatStretch = 1.1;

/** The calls in flight during a reading: of this task on all nodes, and with all other tasks that meet a queue. */
export interface Pressure {
  own: number;
  all: number;
}

const recentMax = 12;
/** A task that is down to this many has given way enough. */
const squeezedMax = 12;
/** Latency that stays within `alike` while the load falls to `relief` of what it was does not come from the load. */
const relief = 0.62;
const alike = 1.12;

/** What a task takes when nothing queues, which is the measure for all its other latencies. */
export class Baseline {
  ms: number | undefined;
  /** The delay that the engine itself may add. */
  slackMs: number;
  /** The load under which it was seen. It rises only under as little, or a slowly growing queue would drag it up. */
  #load = 0;
  #recent: (Reading & Pressure)[] = [];

  constructor(slackMs: number) {
    this.slackMs = slackMs;
  }

  stretchOf(ms: number): number {
    return this.ms === undefined ? 1 : ms / (this.ms + this.slackMs);
  }

  /** Takes a reading in, and gives its latency as a multiple of the base. */
  judge(reading: Reading, pressure: Pressure): number {
    const { lowMs, highMs } = reading;
    if (this.ms === undefined || highMs < this.ms) this.#set(highMs, pressure);
    const stretch = this.stretchOf(lowMs);
    if (stretch <= flatStretch) {
      if (pressure.all <= 1.1 * this.#load) this.ms! += (highMs - this.ms!) / 4;
      this.#recent = [];
      return stretch;
    }
    const unused = reading.peak < reading.limit / 2 && pressure.own <= 4;
    if (unused || (stretch > 1.2 && this.#unmoved(reading, pressure, "all"))) {
      this.#set(highMs, pressure);
    } else if (stretch > targetStretch && reading.limit <= squeezedMax && this.#unmoved(reading, pressure, "own")) {
      // The queue may be another task's. To live with it is safe; to add to it would start a race.
      this.#set(lowMs / targetStretch - this.slackMs, pressure);
    } else {
      this.#recent = [...this.#recent.slice(1 - recentMax), { ...reading, ...pressure }];
    }
    return this.stretchOf(lowMs);
  }

  /** The load has been cut for another reason, so readings before and after are not to be compared. */
  interrupt(): void {
    this.#recent = [];
  }

  #set(ms: number, pressure: Pressure): void {
    this.ms = ms;
    this.#load = pressure.all;
    this.#recent = [];
  }

  #unmoved(now: Reading, pressure: Pressure, load: keyof Pressure): boolean {
    const heavier = this.#recent.filter((before) => before[load] * relief >= pressure[load]).slice(-2);
    const same = (before: Reading): boolean => before.lowMs <= alike * now.highMs && now.lowMs <= alike * before.highMs;
    return heavier.length === 2 && heavier.every(same);
  }
}
