import type { OutputLine } from "../worker/log.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import type { Batch } from "../store/batch.ts";
import type { Store } from "../store/store.ts";
import type { TelemetrySettings } from "../telemetry/settings.ts";
import type { Tuning } from "./tuning.ts";

/** Leaves a service manager's usual 30 s enough time to hand back what is left. */
export const defaultDrainMs = 25_000;

export interface NodeOptions {
  store: Store;
  pool: number;
  /** The worker that loads the workflow files. */
  firstWorker: WorkerProcess;
  slots?: number;
  labels?: string[];
  tuning?: Tuning;
  /** How long a cancel waits for the result of a task that has an undo. */
  drainMs?: number;
  /** Finished runs are deleted after this long. Without it they are kept. */
  retainMs?: number;
  /** For how long a write waits on a full disk before the node fails. By default it waits until there is room. */
  fullDiskWaitMs?: () => number;
  telemetry?: TelemetrySettings;
  /** Whether it can have streams. With "only", it runs no run's task and lends no processor. */
  streams?: "also" | "only";
  /** The URL of a NATS server, over which streams span nodes. */
  nats?: string;
  print?: (line: OutputLine) => void;
  notice: (message: string) => void;
  onCommit?: (batch: Batch) => void;
}
