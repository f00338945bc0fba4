// The first phase of an adaptive limit, which bounds how many tasks may call a service at once. Usually each task that
// ends (a "reply") raises the limit. While there are too few replies to judge the service by, this class raises the
// limit on a timer. It also restores, in stages, the limit that an earlier run found. `AdaptiveLimit` calls it.

/** How fast a limit grows. Higher values reach a large capacity sooner, but overshoot a small one further. */
export interface GrowthSettings {
  /** The first limit, shared among the nodes and steps that start together. */
  initial: number;
  /**
   * The lowest first limit for each node and step. It is 0 for calls to a service, and then `silentMax` too is divided
   * among the nodes and steps.
   */
  initialMin: number;
  /** The most that one success adds. With 1, the limit doubles each time that all tasks in flight have replied. */
  gainMax: number;
  /** How long to wait for a reply before the limit first doubles. */
  silenceMs: number;
  /** The highest limit before any reply has come. */
  silentMax: number;
  max: number;
  /** The latency that the engine itself may add, which is not taken for a queue. */
  slackMs: number;
  /** The highest limit in the first stage of restoring a learned limit. */
  restoreMax: number;
}

const functionGrowth = { initial: 16, initialMin: 8, gainMax: 3, silenceMs: 250, silentMax: 1024, max: 8192 };
const callGrowth = { initial: 6, initialMin: 0, gainMax: 1.5, silenceMs: 2000, silentMax: 256, max: 4096 };
const commandGrowth = { initial: 16, initialMin: 2, gainMax: 1, silenceMs: 1000, silentMax: 128, max: 512 };

/** Calls grow slowly because they load someone's service, and commands because each one is a process. */
export const growthByKind = {
  function: { ...functionGrowth, slackMs: 4, restoreMax: Infinity },
  /** A function that was seen to open connections. */
  calling: { ...callGrowth, slackMs: 4, restoreMax: 32 },
  http: { ...callGrowth, slackMs: 1, restoreMax: 32 },
  command: { ...commandGrowth, slackMs: 10, restoreMax: 32 },
} satisfies Record<string, GrowthSettings>;

/** The limit that an earlier run found, for all nodes together. */
export interface LearnedLimit {
  limit: number;
  /** The latency when the service had no queue. */
  baseMs?: number;
  /** True if the service's capacity set that limit, and false if the run only had no more work. */
  tight: boolean;
}

/**
 * The time between stages of restoring a learned limit. Shorter is faster, but a refusal may not have come back yet.
 */
const restoreMs = { min: 25, max: 250 };
/**
 * The fraction of a learned limit that is restored. More is faster, but leaves less margin for a service that has
 * shrunk.
 */
export const learnedShare = 0.75;

export class SlowStart {
  /** The limit to restore, for all nodes together. */
  readonly #target: number;
  readonly #isTight: boolean;
  /** Since when the limit has been fully used. */
  #fullAt = Infinity;
  #doublings = 0;
  #restoreStages = 0;
  #replies = 0;
  #startingSteps = 1;

  constructor(learned?: LearnedLimit) {
    this.#target = learnedShare * (learned?.limit ?? 0);
    this.#isTight = !!learned?.tight;
  }

  /** Records how many nodes and steps may be starting on the same service, and returns this limit's share. */
  updateLimit(growth: GrowthSettings, { nodes, startingSteps }: { nodes: number; startingSteps: number }): number {
    const { initial, initialMin, silentMax } = growth;
    const steps = (this.#startingSteps = Math.max(this.#startingSteps, startingSteps));
    const restored = Math.ceil(Math.min(this.#target, this.#restoreCap(growth)) / nodes);
    // If the service's capacity is known (`#isTight`), the limit is only restored, and is not doubled on a timer.
    const doubled = this.#isTight ? 0 : Math.max(initialMin, restored, initial / nodes / steps) * 2 ** this.#doublings;
    return Math.max(1, restored, Math.min(doubled, initialMin > 0 ? silentMax : silentMax / nodes / steps));
  }

  /** Records that as many tasks are in flight as the limit allows. */
  recordFull(now: number): void {
    this.#fullAt = Math.min(this.#fullAt, now);
  }

  /** `wasFull` says that the limit was nearly reached, in which case the reply itself raises the limit. */
  recordReply(growth: GrowthSettings, wasFull: boolean, ms: number): void {
    // A slow first reply may mean that the service is queueing, so stop raising the limit on a timer. This applies only
    // to calls to a service, for which `initialMin` is 0.
    if (growth.initialMin === 0 && ms > growth.silenceMs) this.#replies = Infinity;
    // Once the learned limit is restored, each reply restarts the timer.
    if (this.#restoreCap(growth) >= this.#target) this.#fullAt = Infinity;
    if (wasFull) this.#replies++;
  }

  /**
   * Raises the limit if that is due, and returns whether it did. Tasks that take minutes give no replies that could
   * raise the limit, so the limit doubles each time that the wait for a reply has doubled. `baseMs` is the usual
   * latency, if it is known.
   */
  advance(growth: GrowthSettings, now: number, baseMs = Infinity): boolean {
    const waitedMs = now - this.#fullAt;
    if (waitedMs < restoreMs.min) return false;
    if (this.#restoreCap(growth) < this.#target) {
      if (waitedMs < Math.min(restoreMs.max, baseMs / 2)) return false;
      this.#restoreStages++;
    } else {
      if (waitedMs < growth.silenceMs * 2 ** Math.max(0, this.#doublings - 1)) return false;
      // Stop doubling once the wait is longer than the usual latency, or once enough replies have come to take over.
      const isOverdue = growth.silenceMs * 2 ** this.#doublings > baseMs;
      if (isOverdue || this.#replies >= growth.initial / 2) return false;
      this.#doublings++;
    }
    this.#fullAt = Infinity;
    return true;
  }

  /**
   * The service may have shrunk since the limit was learned, so a large limit is restored gradually, by a factor of
   * four each time.
   */
  #restoreCap({ restoreMax }: GrowthSettings): number {
    return restoreMax * 4 ** this.#restoreStages;
  }
}
