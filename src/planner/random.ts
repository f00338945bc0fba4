/** A seeded xorshift generator: the planner's only source of chance. */
export class Random {
  private state: number;

  constructor(seed: number) {
    // Spreads small seeds over the whole word, and avoids 0, where xorshift would stay.
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** Above 0 and below 1. */
  next(): number {
    let x = this.state;
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    this.state = x;
    return (x >>> 0) / 4294967296;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  /** One of `items`, which must not be empty. */
  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }
}
