// The settings of a node, which `open` and the command line have already checked when they pass them to `Node.start`.
import type { OutputLine } from "../worker/log.ts";
import type { WorkerPool } from "../worker/parent/worker-pool.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import type { Batch } from "../store/batch.ts";
import type { Store } from "../store/store.ts";
import type { TelemetrySettings } from "../telemetry/settings.ts";
import type { Tuning } from "./tuning.ts";

/**
 * How long a stopping node waits for its running tasks (drains). Service managers usually kill a process 30 s after
 * asking it to stop, so this leaves 5 s to give unfinished tasks back.
 */
export const defaultDrainMs = 25_000;

export interface NodeOptions {
  store: Store;
  pool: number;
  /** The worker that loads the workflow files. */
  firstWorker: WorkerProcess;
  /** Gives the node's pool any other worker that has been started already. */
  addWorkers?: (pool: WorkerPool) => void;
  slots?: number;
  /** The node's tags. A step with the option `on` runs only on a node that has those labels. */
  labels: string[];
  /** The controller's rules for assigning roles, and the caps on this node's tasks and memory. */
  tuning: Tuning;
  /** How long a cancel waits for the result of a task that has an undo. */
  drainMs?: number;
  /** Finished runs are deleted after this long. By default they are kept. */
  retainMs?: number;
  /** For how long a write waits on a full disk before the node fails. By default it waits until there is room. */
  fullDiskWaitMs?: () => number;
  telemetry?: TelemetrySettings;
  /**
   * Whether the node runs streams: "also" means besides runs, and "only" means its own streams and nothing else. By
   * default it runs no streams.
   */
  streams?: "also" | "only";
  /** The URL of a NATS server, over which streams span nodes. */
  nats?: string;
  /**
   * Set for a node that has an earlier version of the code, and serves only the runs that still need it. It leaves these
   * task queues to the newer code, and no new run gets its graphs.
   */
  replacedQueues?: ReadonlySet<number>;
  /** Receives each line that a task or a worker writes. */
  print: (line: OutputLine) => void;
  /** Tells the user of a problem or a change. */
  notice: (message: string) => void;
  /** Called after each batch that wrote something. */
  onCommit?: (batch: Batch) => void;
}
