import { constants } from "node:os";
import { inspect } from "node:util";
import type { LogLine } from "../../store/records.ts";
import { isAuxiliary, type AttemptOutcome } from "../../workflow/attempt.ts";
import { Attempt, type TimedResult } from "./attempt.ts";
import type { TaskCall } from "./task-call.ts";
import { outcomeOfError } from "./invoke.ts";
import { writeRawStderr } from "../stderr.ts";
import { MemoryTracker } from "./memory-tracker.ts";
import { UsageMeter, type MeteredTask } from "./usage-meter.ts";
import type { ThreadStatus } from "../thread-status.ts";
import { ThreadTracker, type TrackedTask } from "./thread-tracker.ts";

export interface AttemptRequest extends Pick<TrackedTask, "id" | "isBrief"> {
  workflow: string;
  signature: string;
  call: TaskCall;
}

export interface MeasuredResult extends Omit<TimedResult, "isStillRunning"> {
  /** The time for which it had the thread, and for which others kept the thread from it. */
  threadMs: number;
  stalledMs: number;
  /** Some of the task may still be running, so the slot must not outlive its present work. */
  mayStillRun: boolean;
}

export interface RunningAttemptsOptions<Key> {
  filesDir: string;
  /** `holder` is the attempt that now has the thread. */
  onStatus(status: ThreadStatus, active: Key | undefined): void;
  onLine(key: Key, source: LogLine["source"], text: string, isHead: boolean): void;
  /** See `AttemptHost.overdue`. The slot must not outlive its present work. */
  onOverdue(key: Key, outcome: AttemptOutcome): void;
  /** It may be called before `begin` returns. */
  onEnd(key: Key, result: MeasuredResult): void;
}

interface RunningAttempt<Key> extends MeteredTask {
  key: Key;
  attempt: Attempt;
  /** What the meter has taken from `threadMs`. */
  sampledMs: number;
  /** `Tracker.stalledMs` when it began. */
  stalledMsAtStart: number;
}

const uncertainOwnerNote =
  "It came from a callback of a connection that several tasks may share, so its owner is uncertain";

/** The attempts that are running in a slot, for runs or for a stream. It knows which has the thread, and measures them. */
export class RunningAttempts<Key> {
  readonly #options: RunningAttemptsOptions<Key>;
  readonly #memory = new MemoryTracker();
  readonly meter = new UsageMeter(this.#memory);
  readonly #tracker: ThreadTracker<RunningAttempt<Key>>;
  readonly #running = new Map<Key, RunningAttempt<Key>>();
  /** How many of them are not brief. */
  #trackedCount = 0;
  #hasWarned = false;

  constructor(options: RunningAttemptsOptions<Key>) {
    this.#options = options;
    this.#tracker = new ThreadTracker((status) => options.onStatus(status, this.#tracker.current?.key), this.#memory);
  }

  get size(): number {
    return this.#running.size;
  }

  get briefCount(): number {
    return this.#running.size - this.#trackedCount;
  }

  start(key: Key, { id, workflow, signature, isBrief, call }: AttemptRequest): void {
    const attempt = new Attempt(
      call,
      {
        workflow,
        filesDir: this.#options.filesDir,
        log: (source, text, isHead) => this.#options.onLine(key, source, text, isHead),
        stalledMs: () => this.#stalledMs(running),
        onOverdue: (outcome) => {
          killProcesses(running);
          this.#options.onOverdue(key, outcome);
        },
      },
      (result) => this.#onEnd(running, result),
    );
    const running: RunningAttempt<Key> = {
      id,
      key,
      signature,
      attempt,
      isBrief,
      startedWithOthers: this.#running.size > 0,
      threadMs: 0,
      sampledMs: 0,
      stalledMs: 0,
      stalledMsAtStart: 0,
      bytes: 0,
      peakBytes: 0,
      meteredAt: 0,
    };
    if (!isBrief) this.#trackedCount++;
    this.#tracker.setTracking(this.#trackedCount > 0);
    running.meteredAt = this.#tracker.start(running);
    running.stalledMsAtStart = this.#tracker.stalledMs;
    attempt.start(running.meteredAt);
    // Most have ended by now, and a map that each passed through would keep the garbage collector busy.
    if (!attempt.hasEnded) this.#running.set(key, running);
  }

  /** Does nothing unless it is running. */
  stop(key: Key, reason: string, undoWaitMs?: number): void {
    const running = this.#running.get(key);
    if (!running) return;
    // Its abort listeners run now, and what they print, throw or block is the task's own.
    this.#tracker.switchTo(running);
    running.attempt.stop({ kind: "lost", reason }, undoWaitMs);
    this.#tracker.switchTo(undefined);
  }

  /** No task is on the stack. */
  onIdle(): void {
    this.#tracker.switchTo(undefined);
    this.#memory.collectGarbage();
  }

  /** Has the meter look at the tasks that are running. `lagMs` is how late the slot is for that. */
  sample(now: number, lagMs?: number): void {
    this.#tracker.switchTo(undefined);
    const metered = [...this.#running.values()].filter(({ attempt }) => !isAuxiliary(attempt.call.spec));
    for (const running of metered) running.sampledMs += running.threadMs;
    this.meter.sample(metered, now, lagMs);
  }

  /** Whether a running task took the text as its own. */
  captureOutput(source: "stdout" | "stderr", text: string): boolean {
    if (this.#tracker.isOwnerUncertain) {
      if (!this.#hasWarned) writeRawStderr(`flyball: the next output is in no task's log. ${uncertainOwnerNote}\n`);
      this.#hasWarned = true;
      return false;
    }
    const attempt = unfinishedAttempt(this.#tracker.current);
    attempt?.write(source, text);
    return !!attempt;
  }

  /** Whether a running task took an uncaught error as its own, and fails of it. */
  captureError(error: unknown): boolean {
    if (this.#tracker.isOwnerUncertain) this.#crash(error);
    const attempt = unfinishedAttempt(this.#tracker.errorOwner);
    attempt?.stop(outcomeOfError(error));
    return !!attempt;
  }

  /** None is running, and another takes the slot over. */
  close(): void {
    this.#tracker.setTracking(false);
  }

  /**
   * The task that the error belongs to would wait for ever, so the process ends, as it would under plain Node. With no
   * task named as the culprit, they all run again, and a task that ends up alone is certain to own its errors.
   */
  #crash(error: unknown): never {
    this.#tracker.switchTo(undefined);
    writeRawStderr(`uncaught ${inspect(error)}\nflyball: no task is blamed for this error. ${uncertainOwnerNote}\n`);
    process.exit(1);
  }

  /** For how long others have kept the thread from it. */
  #stalledMs({ stalledMsAtStart, stalledMs }: RunningAttempt<Key>): number {
    return this.#tracker.stalledMs - stalledMsAtStart - stalledMs;
  }

  #onEnd(running: RunningAttempt<Key>, { outcome, value, ms, isStillRunning }: TimedResult): void {
    const { key, attempt } = running;
    this.#running.delete(key);
    if (!running.isBrief) this.#trackedCount--;
    const now = this.#tracker.chargeTime();
    const threadMs = running.sampledMs + running.threadMs;
    if (!isAuxiliary(attempt.call.spec)) this.meter.recordEnd(running, now);
    this.#memory.recordEnd(running);
    const mayStillRun = killProcesses(running) || !!isStillRunning;
    this.#options.onEnd(key, { outcome, value, ms, threadMs, stalledMs: this.#stalledMs(running), mayStillRun });
  }
}

/**
 * Kills the processes of a task that was told to stop, and says whether it had any. A command's processes have groups of
 * their own. A function's are in the slot's, and the last of them end with it.
 */
function killProcesses({ attempt, processes }: RunningAttempt<unknown>): boolean {
  if (!attempt.stopOutcome || attempt.call.step.via === "command" || !processes) return false;
  for (const handle of processes) if (handle.pid) handle.kill(constants.signals.SIGKILL);
  return true;
}

function unfinishedAttempt(running: { attempt: Attempt } | undefined): Attempt | undefined {
  return running?.attempt.hasEnded ? undefined : running?.attempt;
}
