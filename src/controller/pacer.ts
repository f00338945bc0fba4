// Spaces out a background check by what it costs, so that it takes a small share of the time on a store of any size.

/** A check that took longer has probably waited out an outage, which says nothing about the cost of the next one. */
const costMsMax = 1000;

export class Pacer {
  readonly #leastMs: number;
  readonly #timesCost: number;
  #nextAt = 0;

  /** The pause after a check is `timesCost` times as long as the check took, and at least `leastMs`. */
  constructor(leastMs: number, timesCost: number) {
    this.#leastMs = leastMs;
    this.#timesCost = timesCost;
  }

  /** It is false while a check is under way, and during the pause after one. */
  get due(): boolean {
    return performance.now() >= this.#nextAt;
  }

  async run<T>(check: () => Promise<T>): Promise<T> {
    const began = performance.now();
    this.#nextAt = Infinity;
    try {
      return await check();
    } finally {
      const costMs = Math.min(costMsMax, performance.now() - began);
      this.#nextAt = performance.now() + Math.max(this.#leastMs, this.#timesCost * costMs);
    }
  }
}
