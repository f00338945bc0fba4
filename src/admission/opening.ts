/** How boldly a window opens. The counts are for all who share the start. */
export interface Temper {
  first: number;
  /** What each of them starts with, however many they are. With 0, they call a service and share all. */
  least: number;
  /** What a success adds at most. With 1 the limit doubles in each round. */
  gainMax: number;
  /** How far it opens before any answer has come, and how far at all. */
  blindMax: number;
  most: number;
  /** The silence after which it first doubles. */
  blindMs: number;
  slackMs: number;
  /** How much of a remembered limit is tried at once. */
  leapMax: number;
}

/** The limit that an earlier run found, for all nodes together. */
export interface Recalled {
  limit: number;
  baseMs?: number;
  /** The service set that limit, not the amount of work. */
  tight: boolean;
}

/** Long enough for a refusal to come back. */
const leapMs = { least: 25, most: 250 };
const recalledShare = 0.75;

/** How a window widens by the clock, while it has no answers to go by. */
export class Opening {
  temper: Temper;
  readonly #recalled: Recalled | undefined;
  #fullAt = Infinity;
  #steps = 0;
  #leaps = 0;
  #answers = 0;
  #names = 1;
  #closed = false;

  constructor(temper: Temper, recalled?: Recalled) {
    this.temper = temper;
    this.#recalled = recalled;
  }

  /** `nodes` run the same task, and `names` on each of them are starting on what may be one service. */
  width(nodes: number, names: number): number {
    const { first, least, blindMax } = this.temper;
    this.#names = Math.max(this.#names, names);
    const known = Math.ceil(Math.min(this.#target, this.#leap) / nodes);
    if (this.#recalled?.tight) return Math.max(1, known);
    const start = Math.max(least, known, first / nodes / this.#names);
    return Math.max(
      1,
      known,
      Math.min(start * 2 ** this.#steps, least > 0 ? blindMax : blindMax / nodes / this.#names),
    );
  }

  full(now: number): void {
    this.#fullAt = Math.min(this.#fullAt, now);
  }

  /** `used`: the limit was in use, so the answer makes it grow. */
  answered(used: boolean, ms: number): void {
    // The rest of the silence may be a queue.
    if (this.temper.least === 0 && ms > this.temper.blindMs) this.#answers = Infinity;
    if (this.#leap >= this.#target) this.#fullAt = Infinity;
    if (used) this.#answers++;
  }

  close(): void {
    this.#closed = true;
  }

  /** Says whether it has widened. Tasks that take minutes give no answer to grow on, so it doubles as the silence does. */
  advance(now: number, baseMs = Infinity): boolean {
    const waitedMs = now - this.#fullAt;
    if (this.#closed || waitedMs < leapMs.least) return false;
    if (this.#leap < this.#target) {
      if (waitedMs < Math.min(leapMs.most, baseMs / 2)) return false;
      this.#leaps++;
    } else {
      if (waitedMs < this.temper.blindMs * 2 ** Math.max(0, this.#steps - 1)) return false;
      const overdue = this.temper.blindMs * 2 ** this.#steps > baseMs;
      if (overdue || this.#answers >= this.temper.first / 2) return false;
      this.#steps++;
    }
    this.#fullAt = Infinity;
    return true;
  }

  get #target(): number {
    return recalledShare * (this.#recalled?.limit ?? 0);
  }

  /** The service may have shrunk since, so a large limit comes back in steps. */
  get #leap(): number {
    return this.temper.leapMax * 4 ** this.#leaps;
  }
}
