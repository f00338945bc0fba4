// Finds a task that blocks its worker's thread, where the worker's own timers cannot fire. Runs (`WorkerHandle`) and
// streams (`LocalChannel`) both use it, and kill the worker when it reports an overrun, which means that the task has
// passed its deadline. It polls the worker's `status`, in which the worker notes which task's code is executing (the
// active task).
import { readCoreWaitMs } from "../process-stats.ts";
import type { ThreadStatus } from "../thread-status.ts";

/** A shorter period ends a blocking task nearer to its timeout, and reads the status file more often. */
const periodMs = 50;
/**
 * A worker counts as blocked only after this long. Until then it can end the task itself, which spares its other tasks.
 */
const blockedMs = 0.8 * periodMs;
/**
 * A worker counts as stuck after this long in one task. Tasks are queued in a worker only behind tasks that should take
 * far less time than this.
 */
const stuckMs = 300;

/**
 * The deadline that the blocking task has passed: its timeout, or the end of its grace period after it was told to
 * stop.
 */
export type Overrun = "timeout" | "stop";

export interface ThreadCheck {
  /** How often the worker has switched between tasks, and the time at which this count was first seen. */
  switchCount: number;
  since: number;
  /** How long the thread had waited for a core at that time. */
  coreWaitMs: number;
  /** One task has had the thread for so long that tasks queued behind it should run elsewhere. */
  isStuck: boolean;
  overrun?: Overrun;
}

/**
 * Judges a new reading of the status. `activeId` is 0 if no task is active, and `timeLeftMs` is what was left of the
 * task's timeout when it became active. `stopAt` is the time by which the active task must stop, if it was told to.
 * `coreWaitMs` is how long the thread has waited for a core in all its life. As in the worker's own clock, that wait does
 * not count towards a timeout.
 */
export function checkThread(
  last: ThreadCheck | undefined,
  { activeId, switchCount, timeLeftMs }: ThreadStatus,
  now: number,
  stopAt = Infinity,
  coreWaitMs = 0,
): ThreadCheck {
  const first = activeId !== 0 && switchCount === last?.switchCount ? last : { since: now, coreWaitMs };
  const heldMs = now - first.since;
  const ranMs = heldMs - Math.max(0, coreWaitMs - first.coreWaitMs);
  const overrun = ranMs > timeLeftMs ? "timeout" : now > stopAt ? "stop" : undefined;
  return { ...first, switchCount, isStuck: heldMs >= stuckMs, overrun: ranMs >= blockedMs ? overrun : undefined };
}

export interface WatchdogOptions {
  /** `heldMs` is how long the task has had the thread without a break. */
  onOverrun(overrun: Overrun, status: ThreadStatus, heldMs: number): void;
  /** The time by which the task must stop, if it was told to. */
  stopAtOf?(taskId: number): number | undefined;
}

type WatchedWorker = { status: ThreadStatus; pid: number | undefined };

export class Watchdog {
  readonly #worker: WatchedWorker;
  readonly #options: WatchdogOptions;
  #last: ThreadCheck | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(worker: WatchedWorker, options: WatchdogOptions) {
    this.#worker = worker;
    this.#options = options;
  }

  /** Checks periodically from now on. This is called once any task has a deadline. */
  start(): void {
    this.#timer ??= setInterval(() => this.check(), periodMs);
  }

  stop(): void {
    this.#timer = void clearInterval(this.#timer);
  }

  check(): ThreadCheck {
    const { status, pid } = this.#worker;
    const stopAt = this.#options.stopAtOf?.(status.activeId);
    const coreWaitMs = pid && status.timeLeftMs < Infinity ? readCoreWaitMs(pid) : 0;
    const now = performance.now();
    this.#last = checkThread(this.#last, status, now, stopAt, coreWaitMs);
    if (this.#last.overrun) this.#options.onOverrun(this.#last.overrun, status, now - this.#last.since);
    return this.#last;
  }
}
