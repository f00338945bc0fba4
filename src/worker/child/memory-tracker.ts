// Attributes the changes in a worker's resident memory to its tasks, for `ThreadTracker` and `UsageMeter`. Node cannot
// say which task allocated what, so growth goes to the task that had the thread (whose code was executing) while it
// happened.
//
// The allocator keeps the memory of freed buffers, so a task that reuses it does not make the process grow. The size of
// the live buffers is therefore followed too, and the larger of the two figures counts.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { collectedAfter } from "../protocol.ts";

export interface TaskMemory {
  /** How much memory the task takes, now and at most. */
  bytes: number;
  peakBytes: number;
  /** How much the process, and its buffers, have grown because of the task. */
  residentBytes?: number;
  bufferBytes?: number;
  /** The task has work done on other threads. */
  usesThreadPool?: boolean;
}

/**
 * A long task causes a collection only if it took at least `bytesMin`, and such collections take at most `timeShare` of
 * the time. More collections measure small tasks better, but pause the worker.
 */
const afterLongTasks = { bytesMin: 4 * 2 ** 20, timeShare: 0.02 };

export class MemoryTracker {
  #rss = readRss();
  #external = getHeapStatistics().external_memory;
  #gc: (() => void) | undefined;
  /** When the garbage of ended tasks is to be collected, and the earliest time for that after a small task. */
  #gcDueAt = Infinity;
  #gcAllowedAt = 0;

  /** Attributes the growth since the last reading to the task, which has just had the thread. */
  chargeGrowth(task: TaskMemory): void {
    this.#divideGrowth([task]);
  }

  /** Divides the growth that is not yet attributed among the tasks that use other threads, or else among all tasks. */
  shareGrowth(tasks: readonly TaskMemory[]): void {
    const poolUsers = tasks.filter((task) => task.usesThreadPool);
    this.#divideGrowth(poolUsers.length > 0 ? poolUsers : tasks);
  }

  /** `ms` is how long the task took. */
  recordEnd({ peakBytes }: TaskMemory, ms: number): void {
    if (peakBytes >= collectedAfter.bytes) this.#gcDueAt = 0;
    else if (peakBytes >= afterLongTasks.bytesMin && ms >= collectedAfter.ms)
      this.#gcDueAt = Math.min(this.#gcDueAt, this.#gcAllowedAt);
  }

  /** Collects the garbage of large and long tasks that have ended. Call this only when no task's code is on the stack. */
  collectGarbage(): void {
    if (this.#gcDueAt === Infinity || performance.now() < this.#gcDueAt) return;
    if (!this.#gc) {
      setFlagsFromString("--expose-gc");
      this.#gc = runInNewContext("gc") as () => void;
    }
    const beganAt = performance.now();
    // Buffers are freed in the background, and the second collection waits for that.
    this.#gc();
    this.#gc();
    this.#gcDueAt = Infinity;
    this.#gcAllowedAt = beganAt + (performance.now() - beganAt) / afterLongTasks.timeShare;
    this.#divideGrowth([]);
  }

  #divideGrowth(tasks: readonly TaskMemory[]): void {
    const [rss, external] = [this.#rss, this.#external];
    this.#external = getHeapStatistics().external_memory;
    this.#rss = readRss() ?? rss;
    const residentEach = rss === undefined ? 0 : Math.round((this.#rss! - rss) / tasks.length);
    const buffersEach = Math.round((this.#external - external) / tasks.length);
    for (const task of tasks) {
      task.residentBytes = Math.max(0, (task.residentBytes ?? 0) + residentEach);
      task.bufferBytes = Math.max(0, (task.bufferBytes ?? 0) + buffersEach);
      // A buffer that was never written to takes no memory, so a task cannot take more than the whole process does.
      task.bytes = Math.max(task.residentBytes, Math.min(task.bufferBytes, this.#rss ?? 0));
      task.peakBytes = Math.max(task.peakBytes, task.bytes);
    }
  }
}

/** Reading opens a file, and a task may have used up the file descriptors. A throw in an async hook would end the worker. */
function readRss(): number | undefined {
  try {
    return process.memoryUsage.rss();
  } catch {
    return undefined;
  }
}
