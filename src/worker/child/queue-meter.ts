// Measures the queue time of the tasks that have a timeout, by the rules of queue-time.ts. `ThreadTracker` tells it which
// task has the thread and what the task starts, and `RunningAttempts` has it take samples.
//
// Node does not say when a job leaves the queue of its thread pool. So the meter puts a probe, which is a job that does
// nothing, into the queue just before a task's job, and waits for the probe. Linux says how long each thread has waited
// for a core.
import { access } from "node:fs";
import { availableParallelism } from "node:os";
import { Descendants, readCoreWaitMs, ThreadTimesReader, type ProcessUsage } from "../process-stats.ts";
import { LoopLag, lostToOthersMs, QueueTime } from "./queue-time.ts";

/** What the meter keeps for a task that has a timeout. */
export interface TaskQueueing {
  time: QueueTime;
  /** How many of the task's probes are in the thread pool's queue, and the time from which their wait is not counted. */
  probeCount: number;
  probedAt: number;
  /** The time of the last sample, and the CPU time of the task's processes at that time. */
  sampledAt: number;
  processCpuMs: number;
}

export interface QueuedTask {
  queueing?: TaskQueueing;
  /** The task has work done on other threads of the worker. */
  usesThreadPool?: boolean;
  processes?: { pid?: number }[];
}

/**
 * The least time between readings of the main thread's wait for a core, and between samples of the other threads and the
 * processes. A shorter time is more exact, but costs more system calls.
 */
const everyMs = { mainThread: 2, sample: 20 };
/** The most probes of one task. A synchronous call looks like a job, so a loop could otherwise send millions. */
const probesMax = 64;
const cores = availableParallelism();

export class QueueMeter {
  readonly lag = new LoopLag();
  /** The running tasks that have work done on other threads. */
  readonly #poolUsers = new Set<QueuedTask>();
  /** The running tasks that have a timeout. */
  readonly #timed = new Set<QueuedTask>();
  readonly #descendants = new Descendants();
  readonly #threads = new ThreadTimesReader();
  #mainThread = { at: -Infinity, waitMs: 0 };
  #sampledAt = -Infinity;
  /** The jobs in the thread pool were blocked at the last sample. They may never end, so a wait for them counts. */
  #isPoolBlocked = false;

  /** The task has a timeout, and begins at `now`. */
  add(task: QueuedTask, now: number): void {
    const time = new QueueTime(this.lag, now);
    task.queueing = { time, probeCount: 0, probedAt: now, sampledAt: now, processCpuMs: 0 };
    this.#timed.add(task);
    this.#readMainThread(now);
  }

  remove(task: QueuedTask): void {
    if (task.usesThreadPool) this.#poolUsers.delete(task);
    if (task.queueing) this.#timed.delete(task);
    task.queueing = undefined;
  }

  addPoolUser(task: QueuedTask): void {
    this.#poolUsers.add(task);
  }

  /** Records that the task has had the thread for `ms`. The thread may have waited for a core in that time. */
  recordRun({ queueing }: QueuedTask, ms: number, now: number): void {
    this.lag.recordRun(ms);
    if (!queueing) return;
    queueing.time.addWait(Math.min(ms, this.#readMainThread(now)), now);
    queueing.probedAt = now;
  }

  /** The task gets the thread. `readyAt` is the time at which it became ready, if that is known. */
  resume(task: QueuedTask, now: number, readyAt?: number): void {
    this.#countPoolWait(task, now);
    task.queueing!.time.resume(now, readyAt, this.#readMainThread(now));
  }

  /** The task is about to give the thread pool a job. The caller sees to it that the probe belongs to no task. */
  probePool(task: QueuedTask): void {
    const queueing = task.queueing!;
    if (this.#otherPoolUsers(task) === 0 || queueing.probeCount >= probesMax) return;
    queueing.probeCount++;
    access("/", () => {
      this.#isPoolBlocked = false;
      this.#countPoolWait(task, performance.now());
      queueing.probeCount--;
    });
  }

  /** Measures the waits that happen outside the main thread. Call this only when no task's code is on the stack. */
  sample(now: number): void {
    if (this.#timed.size === 0 || now - this.#sampledAt < everyMs.sample) return;
    const tasks = [...this.#timed].filter((task) => task.processes || task.usesThreadPool || task.queueing!.probeCount);
    if (tasks.length === 0) return;
    const poolShare = this.#samplePool(now - this.#sampledAt);
    this.#sampledAt = now;
    const byChild = tasks.some((task) => task.processes) ? this.#descendants.read(false) : undefined;
    for (const task of tasks) {
      const queueing = task.queueing!;
      const elapsedMs = now - queueing.sampledAt;
      queueing.sampledAt = now;
      this.#countPoolWait(task, now);
      const children = task.processes?.flatMap(({ pid }) => byChild!.get(pid!) ?? []) ?? [];
      const processesMs = this.#sampleProcesses(queueing, children, elapsedMs);
      queueing.time.addCoreWait(Math.max(processesMs, task.usesThreadPool ? poolShare * elapsedMs : 0), now);
    }
    this.#threads.endRound();
  }

  /** Returns the time that a task's processes have lost by waiting for a core. */
  #sampleProcesses(queueing: TaskQueueing, children: readonly ProcessUsage[], elapsedMs: number): number {
    const live = this.#threads.read(children.flatMap(({ pids }) => pids));
    const cpuMs = children.reduce((sum, child) => sum + child.cpuMs, 0);
    const runMs = Math.max(live.runMs, cpuMs - queueing.processCpuMs);
    queueing.processCpuMs = cpuMs;
    // A process that has exited leaves only its CPU time, as the short programs of a script do. The processes that are
    // runnable now are therefore taken as a sample of the whole period.
    const runnableMs = elapsedMs * children.reduce((sum, child) => sum + child.runnableCount, 0);
    return lostToOthersMs(runMs, Math.max(live.waitMs, runnableMs - runMs), elapsedMs, cores);
  }

  /** Returns the fraction of its time that a task on the worker's other threads has lost by waiting for a core. */
  #samplePool(elapsedMs: number): number {
    if (this.#poolUsers.size === 0) return 0;
    const isFirst = !this.#threads.hasRead(process.pid);
    const { runMs, waitMs } = this.#threads.read([process.pid], process.pid);
    if (isFirst) return 0;
    const busyThreads = (runMs + waitMs) / elapsedMs;
    this.#isPoolBlocked = busyThreads < 0.5;
    const sharers = Math.max(1, Math.min(this.#poolUsers.size, busyThreads));
    return lostToOthersMs(runMs / sharers, waitMs / sharers, elapsedMs, cores) / elapsedMs;
  }

  /** Counts the time for which the task has had a job in the thread pool's queue, less its wait for its own jobs. */
  #countPoolWait(task: QueuedTask, now: number): void {
    const { queueing } = task;
    if (!queueing) return;
    const others = this.#otherPoolUsers(task);
    if (queueing.probeCount > 0 && others > 0 && !this.#isPoolBlocked)
      queueing.time.addWait(((now - queueing.probedAt) * others) / (others + queueing.probeCount - 1), now);
    queueing.probedAt = now;
  }

  #otherPoolUsers(task: QueuedTask): number {
    return this.#poolUsers.size - Number(this.#poolUsers.has(task));
  }

  /** Returns how long the main thread has waited for a core since the last reading, or 0 if no reading is due. */
  #readMainThread(now: number): number {
    const before = this.#mainThread;
    if (now - before.at < everyMs.mainThread) return 0;
    // The read fails if no file descriptor is free.
    this.#mainThread = { at: now, waitMs: readCoreWaitMs(process.pid) || before.waitMs };
    return this.#mainThread.waitMs - before.waitMs;
  }
}
