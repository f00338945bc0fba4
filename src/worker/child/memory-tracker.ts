import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

export interface TaskMemory {
  /** How much the process has grown on its account, now and at most. */
  bytes: number;
  peakBytes: number;
  /** It has work done on other threads. */
  pooled?: boolean;
}

/** What a task this large leaves behind is collected at once, or the next would have to fit beside it. */
const collectBytes = 64 * 2 ** 20;

/** Books the changes in the process's resident memory to tasks. */
export class MemoryTracker {
  #rss = process.memoryUsage.rss();
  #collect: (() => void) | undefined;
  #littered = false;

  /** The task has just had the thread for long enough to have filled some memory. */
  charge(task: TaskMemory): void {
    addBytes(task, this.#change());
  }

  /** What no task was caught at is the doing of those that use other threads, or else of all. */
  share(tasks: readonly TaskMemory[]): void {
    const pooled = tasks.filter((task) => task.pooled);
    const suspects = pooled.length > 0 ? pooled : tasks;
    const each = Math.round(this.#change() / suspects.length);
    for (const task of suspects) addBytes(task, each);
  }

  ended(task: TaskMemory): void {
    this.#littered ||= task.peakBytes >= collectBytes;
  }

  /** To be called when no task is on the stack. */
  tidy(): void {
    if (!this.#littered) return;
    this.#littered = false;
    if (!this.#collect) {
      setFlagsFromString("--expose-gc");
      this.#collect = runInNewContext("gc") as () => void;
    }
    // Buffers are freed in the background, and the second collection waits for that.
    this.#collect();
    this.#collect();
    this.#change();
  }

  #change(): number {
    const before = this.#rss;
    try {
      this.#rss = process.memoryUsage.rss();
    } catch {
      // It opens a file, and a task may have used up the descriptors. A throw inside an async hook would end the slot.
    }
    return this.#rss - before;
  }
}

function addBytes(task: TaskMemory, bytes: number): void {
  task.bytes = Math.max(0, task.bytes + bytes);
  task.peakBytes = Math.max(task.peakBytes, task.bytes);
}
