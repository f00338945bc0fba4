// Attributes the changes in a worker's resident memory to its tasks, for `ThreadTracker` and `UsageMeter`. Node cannot
// say which task allocated what, so growth goes to the task that had the thread (whose code was executing) while it
// happened.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

export interface TaskMemory {
  /** How much the process has grown because of the task, now and at most. */
  bytes: number;
  peakBytes: number;
  /** The task has work done on other threads. */
  usesThreadPool?: boolean;
}

/**
 * After a task that used this much, garbage is collected at once. Otherwise the next task's memory would come on top of
 * the garbage.
 */
const gcThresholdBytes = 64 * 2 ** 20;

export class MemoryTracker {
  #rss = readRss();
  #gc: (() => void) | undefined;
  #needsGc = false;

  /** Attributes the growth since the last reading to the task, which has just had the thread. */
  chargeGrowth(task: TaskMemory): void {
    addBytes(task, this.#readGrowth());
  }

  /** Divides the growth that is not yet attributed among the tasks that use other threads, or else among all tasks. */
  shareGrowth(tasks: readonly TaskMemory[]): void {
    const poolUsers = tasks.filter((task) => task.usesThreadPool);
    const charged = poolUsers.length > 0 ? poolUsers : tasks;
    const bytesEach = Math.round(this.#readGrowth() / charged.length);
    for (const task of charged) addBytes(task, bytesEach);
  }

  recordEnd(task: TaskMemory): void {
    this.#needsGc ||= task.peakBytes >= gcThresholdBytes;
  }

  /** Collects garbage if a large task has ended. Call this only when no task's code is on the stack. */
  collectGarbage(): void {
    if (!this.#needsGc) return;
    this.#needsGc = false;
    if (!this.#gc) {
      setFlagsFromString("--expose-gc");
      this.#gc = runInNewContext("gc") as () => void;
    }
    // Buffers are freed in the background, and the second collection waits for that.
    this.#gc();
    this.#gc();
    this.#readGrowth();
  }

  #readGrowth(): number {
    const before = this.#rss;
    this.#rss = readRss() ?? before;
    return before === undefined ? 0 : this.#rss! - before;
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

function addBytes(task: TaskMemory, bytes: number): void {
  task.bytes = Math.max(0, task.bytes + bytes);
  task.peakBytes = Math.max(task.peakBytes, task.bytes);
}
