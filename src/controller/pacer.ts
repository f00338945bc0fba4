// Decides when a background check may run again. A slow check gets a long pause, so that it takes a small share of the
// time on a store of any size. The controller's checks and the metrics use it.

/**
 * A check that took longer has probably waited for an outage to end, which says nothing about the cost of the next one.
 */
const costMsMax = 1000;

export class Pacer {
  readonly #pauseMsMin: number;
  readonly #costFactor: number;
  #nextAt = 0;

  /** The pause after a check is `costFactor` times as long as the check took, and at least `pauseMsMin`. */
  constructor(pauseMsMin: number, costFactor: number) {
    this.#pauseMsMin = pauseMsMin;
    this.#costFactor = costFactor;
  }

  /** False while a check is running, and during the pause after a check. */
  get isDue(): boolean {
    return performance.now() >= this.#nextAt;
  }

  async run<T>(check: () => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    this.#nextAt = Infinity;
    try {
      return await check();
    } finally {
      const costMs = Math.min(costMsMax, performance.now() - startedAt);
      this.#nextAt = performance.now() + Math.max(this.#pauseMsMin, this.#costFactor * costMs);
    }
  }
}
