// A seeded xorshift32 generator. It is the only source of chance in the planner and in the simulation of a stream's
// plan, so the same seed always gives the same result.

export class Random {
  private state: number;

  constructor(seed: number) {
    // Fibonacci hashing spreads a small seed over all 32 bits. The state must not be 0, because xorshift would stay
    // there.
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** Returns a number above 0 and below 1. */
  next(): number {
    let x = this.state;
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    this.state = x;
    // The divisor is 2 ** 32.
    return (x >>> 0) / 4294967296;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  /** `items` must not be empty. */
  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }
}
