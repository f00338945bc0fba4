// The rules for a task's queue time: the time in which the task could have gone on, but waited for its worker's thread,
// for Node's thread pool or for a core. Queue time does not count towards a timeout. These classes are pure, and
// `QueueMeter` gives them its measurements.
//
// A turn is one iteration of the event loop. A task "resumes" when its code gets the thread.

/**
 * Each time that a task resumes after a wait, at least this much counts towards its timeout. More ends a task that polls
 * for ever sooner, but charges a task with many short awaits for some of its queue time.
 */
const resumeMsMin = 1;

/** A point in the history of the thread. */
export interface LoopMark {
  turn: number;
  busyMs: number;
}

/**
 * Measures the event loop's lag. Node does not say when an event became ready, but it delivers each event by the end of
 * the next turn. A task has therefore waited for the thread no longer than tasks ran in two consecutive turns.
 */
export class LoopLag {
  #busyMs = 0;
  #turn = 0;
  #turnMs = 0;
  #lastTurnMs = 0;
  /** The lags of past turns that no later turn has reached (a monotonic stack), so the longest comes first. */
  readonly #peaks: { turn: number; ms: number }[] = [];

  get mark(): LoopMark {
    return { turn: this.#turn, busyMs: this.#busyMs };
  }

  /** Records that a task has had the thread for `ms`. */
  recordRun(ms: number): void {
    this.#busyMs += ms;
    this.#turnMs += ms;
  }

  endTurn(): void {
    const ms = this.#lastTurnMs + this.#turnMs;
    while ((this.#peaks.at(-1)?.ms ?? Infinity) <= ms) this.#peaks.pop();
    this.#peaks.push({ turn: this.#turn++, ms });
    this.#lastTurnMs = this.#turnMs;
    this.#turnMs = 0;
  }

  /** The longest that one event can have waited for the thread since the mark. */
  longestSince({ turn, busyMs }: LoopMark): number {
    const peakMs = this.#peaks.find((peak) => peak.turn >= turn)?.ms ?? 0;
    return Math.min(this.#busyMs - busyMs, Math.max(peakMs, this.#lastTurnMs + this.#turnMs));
  }
}

/** Adds up the queue time of one task. Waits of several kinds may overlap, and each moment counts only once. */
export class QueueTime {
  readonly #lag: LoopLag;
  #ms = 0;
  /** The time up to which waits for the thread and the thread pool are counted. */
  #countedUntil: number;
  /** Where the task last gave up the thread. It is undefined while the task has the thread. */
  #leftAt: LoopMark | undefined;
  /** The time, and the queue time so far, when the task last resumed and at the last `addCoreWait`. */
  #resumed: { at: number; ms: number };
  #sampled: { at: number; ms: number };

  /** The task begins at `now`, with the thread. */
  constructor(lag: LoopLag, now: number) {
    this.#lag = lag;
    this.#countedUntil = now;
    this.#resumed = this.#sampled = { at: now, ms: 0 };
  }

  /**
   * A task that waits may be ready without our knowing, so the total includes one lag of the event loop. That does not
   * add up over the turns, so a task that hangs still times out on a thread that is always busy.
   */
  totalMs(now: number): number {
    return this.#ms + (this.#leftAt ? Math.min(this.#lag.longestSince(this.#leftAt), now - this.#countedUntil) : 0);
  }

  leave(now: number): void {
    this.#leftAt = this.#lag.mark;
    this.#countedUntil = now;
  }

  /**
   * `readyAt` is the time at which the task became ready, if that is known, as it is for a timer. `coreWaitMs` is how long
   * the thread has just waited for a core.
   */
  resume(now: number, readyAt = -Infinity, coreWaitMs = 0): void {
    const lagMs = this.#leftAt ? Math.max(this.#lag.longestSince(this.#leftAt), coreWaitMs) : 0;
    this.addWait(Math.min(lagMs, now - readyAt), now);
    this.#leftAt = undefined;
    const { at, ms } = this.#resumed;
    this.#ms = Math.max(ms, Math.min(this.#ms, ms + now - at - resumeMsMin));
    this.#resumed = { at: now, ms: this.#ms };
  }

  /** Adds a wait for the thread or the thread pool, which lasted until `now`. */
  addWait(ms: number, now: number): void {
    if (ms <= 0) return;
    this.#ms += Math.min(ms, now - this.#countedUntil);
    this.#countedUntil = now;
  }

  /** Adds a wait of the task's other threads or its processes for a core, at some time since the last call. */
  addCoreWait(ms: number, now: number): void {
    const uncountedMs = now - this.#sampled.at - (this.#ms - this.#sampled.ms);
    this.#ms += Math.max(0, Math.min(ms, uncountedMs));
    this.#sampled = { at: now, ms: this.#ms };
  }
}

/**
 * How much of `elapsedMs` a task lost because others had the cores. `runMs` and `waitMs` are the times for which its
 * threads ran and waited for a core, added up over the threads. A task that has more busy threads than there are
 * `cores` would wait even if it were alone, and that part is its own time.
 */
export function lostToOthersMs(runMs: number, waitMs: number, elapsedMs: number, cores: number): number {
  const runnableMs = runMs + waitMs;
  const coresIfAlone = Math.max(1, Math.min(runnableMs / elapsedMs, cores));
  return Math.max(0, Math.min(runnableMs, elapsedMs) - runMs / coresIfAlone);
}
