/** How boldly a window opens. The counts are for all who share the start. */
export interface GrowthSettings {
  initial: number;
  /** What each of them starts with, however many they are. With 0, they call a service and share all. */
  initialMin: number;
  /** What a success adds at most. With 1 the limit doubles in each round. */
  gainMax: number;
  /** How far it opens before any answer has come, and how far at all. */
  silentMax: number;
  max: number;
  /** The silence after which it first doubles. */
  silenceMs: number;
  slackMs: number;
  /** How much of a remembered limit is tried at once. */
  restoreMax: number;
}

/** The limit that an earlier run found, for all nodes together. */
export interface LearnedLimit {
  limit: number;
  baseMs?: number;
  /** The service set that limit, not the amount of work. */
  tight: boolean;
}

/** Long enough for a refusal to come back. */
const restoreMs = { min: 25, max: 250 };
const learnedShare = 0.75;

/** How a window widens by the clock, while it has no answers to go by. */
export class SlowStart {
  growth: GrowthSettings;
  readonly #learned: LearnedLimit | undefined;
  #fullAt = Infinity;
  #doublings = 0;
  #restoreSteps = 0;
  #replies = 0;
  #startingNames = 1;
  #isStopped = false;

  constructor(growth: GrowthSettings, learned?: LearnedLimit) {
    this.growth = growth;
    this.#learned = learned;
  }

  /** `nodes` run the same task, and `names` on each of them are starting on what may be one service. */
  limitFor(nodes: number, startingNames: number): number {
    const { initial, initialMin, silentMax } = this.growth;
    this.#startingNames = Math.max(this.#startingNames, startingNames);
    const restored = Math.ceil(Math.min(this.#target, this.#restoredLimit) / nodes);
    if (this.#learned?.tight) return Math.max(1, restored);
    const start = Math.max(initialMin, restored, initial / nodes / this.#startingNames);
    return Math.max(
      1,
      restored,
      Math.min(start * 2 ** this.#doublings, initialMin > 0 ? silentMax : silentMax / nodes / this.#startingNames),
    );
  }

  recordFull(now: number): void {
    this.#fullAt = Math.min(this.#fullAt, now);
  }

  /** `used`: the limit was in use, so the answer makes it grow. */
  recordReply(wasFull: boolean, ms: number): void {
    // The rest of the silence may be a queue.
    if (this.growth.initialMin === 0 && ms > this.growth.silenceMs) this.#replies = Infinity;
    if (this.#restoredLimit >= this.#target) this.#fullAt = Infinity;
    if (wasFull) this.#replies++;
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** Says whether it has widened. Tasks that take minutes give no answer to grow on, so it doubles as the silence does. */
  advance(now: number, baseMs = Infinity): boolean {
    const waitedMs = now - this.#fullAt;
    if (this.#isStopped || waitedMs < restoreMs.min) return false;
    if (this.#restoredLimit < this.#target) {
      if (waitedMs < Math.min(restoreMs.max, baseMs / 2)) return false;
      this.#restoreSteps++;
    } else {
      if (waitedMs < this.growth.silenceMs * 2 ** Math.max(0, this.#doublings - 1)) return false;
      const isOverdue = this.growth.silenceMs * 2 ** this.#doublings > baseMs;
      if (isOverdue || this.#replies >= this.growth.initial / 2) return false;
      this.#doublings++;
    }
    this.#fullAt = Infinity;
    return true;
  }

  get #target(): number {
    return learnedShare * (this.#learned?.limit ?? 0);
  }

  /** The service may have shrunk since, so a large limit comes back in steps. */
  get #restoredLimit(): number {
    return this.growth.restoreMax * 4 ** this.#restoreSteps;
  }
}
