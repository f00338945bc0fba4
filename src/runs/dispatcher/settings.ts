// The options that a node gives its dispatcher, and the bounds within which the dispatcher works.
import type { OutputLine } from "../../worker/log.ts";
import type { WorkerPool } from "../../worker/parent/worker-pool.ts";
import type { Store } from "../../store/store.ts";
import type { Budget } from "../../admission/budget.ts";
import type { NodeCache } from "../../cache/node-cache.ts";
import type { TaskQueue } from "./task-queues.ts";
import type { MachineMonitor } from "../../admission/machine.ts";

export interface DispatcherOptions {
  queues: TaskQueue[];
  workers: WorkerPool;
  budget: Budget;
  machine: MachineMonitor;
  /** How long a cancel waits for the result of a task that has an undo. */
  undoWaitMs: number;
  store: Pick<Store, "backlogs" | "runs" | "cache" | "temporaryFiles">;
  cache: NodeCache;
  /** Asks the batcher for a batch, because there is something to commit or room for more work. */
  wake: () => void;
  /** `print` shows a line of a task's output, and `notice` shows a message from the engine. */
  print: (line: OutputLine) => void;
  notice: (message: string) => void;
  fail: (error: unknown) => void;
}

/**
 * Backpressure: the most fetched input, and the most uncommitted output, that the node holds. More keeps the workers
 * busy through a slower store, but takes memory.
 */
export const max = { inputBytes: 128 * 2 ** 20, unsentBytes: 64 * 2 ** 20 };
/**
 * An emitted event counts as this much more than its value towards `unsentBytes`. That keeps a batch to about 16,000
 * events. Less would let a burst make a commit so long that it delays the heartbeat.
 */
export const eventOverheadBytes = 4096;
/**
 * With more jobs than this waiting for their inputs, none is claimed. A higher number hides the time of the fetches,
 * but keeps jobs from other nodes.
 */
export const unfetchedMax = 16;
/** How often running tasks and limits are checked. A shorter time reacts sooner, but wakes the node more. */
export const tickMs = 50;
