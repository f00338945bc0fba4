// Notices that the store's clock was set back, by comparing it with this process's monotonic clock. It then moves the
// stored waits, such as timers, back by the same amount. A jump forward is ignored, because it looks the same as a
// machine that was suspended.
import type { StoreClock } from "../store/clock.ts";
import { Pacer } from "./pacer.ts";

/** A smaller jump delays a wait by too little to be worth a repair. */
const jumpMsMin = 250;

/** The controller of each pool has a watcher, and calls `tick` about twice a second. */
export class ClockWatcher {
  readonly #clock: StoreClock;
  readonly #pool: number;
  /**
   * Paces a check of the stored waits that runs even if no jump was seen. The clock may have gone back while no node
   * was up, or forward and back between two readings. The pause is 10 s, or 500 times as long as the last check took if
   * that is longer.
   */
  readonly #sweepPacer = new Pacer(10_000, 500);
  /** The last reading of the store's clock, and this process's own time just after that reading. */
  #last: { storeAt: number; localAt: number } | undefined;

  constructor(clock: StoreClock, pool: number) {
    this.#clock = clock;
    this.#pool = pool;
  }

  async tick(): Promise<void> {
    const askedAt = performance.now();
    const storeAt = await this.#clock.now();
    // The time spent waiting for the two readings is left out, so the jump is never overestimated and no wait ends
    // early.
    const jumpMs = this.#last ? Math.floor(this.#last.storeAt + (askedAt - this.#last.localAt) - storeAt) : 0;
    this.#last = { storeAt, localAt: performance.now() };
    if (jumpMs >= jumpMsMin) await this.#clock.moveWaitsBack(this.#pool, jumpMs);
    // A jump of 0 means that its size is unknown.
    else if (this.#sweepPacer.isDue) await this.#sweepPacer.run(() => this.#clock.moveWaitsBack(this.#pool, 0));
  }
}
