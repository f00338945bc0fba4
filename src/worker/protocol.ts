// The messages between a node and its workers, for runs and for streams alike. Each message is one frame, which holds
// JSON and a list of binary blobs. The links between nodes use the same frames.
import type { LogLine } from "../store/records.ts";
import { pack, unpack } from "../values/pack.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { AttemptOutcome } from "../workflow/attempt.ts";
import type { CodeSnapshot } from "./loader/snapshot.ts";

/** A worker's file descriptors for its two pipes and its status file. The channel of `fork` is half as fast. */
export const fds = { toWorker: 3, toNode: 4, status: 5 };

export interface WorkerSetup {
  files: string[];
  filesDir: string;
  /** The workflow files of the workers that this one descends from, if a task has opened an engine. */
  ancestorFiles: string[];
  /** The compiled code. It is filled in when the first worker with this setup is ready, and later workers run it. */
  snapshot?: CodeSnapshot;
}

/** A brief task is expected to take microseconds, so its result may wait to be sent with those of other tasks. */
export type TaskRequest = [id: number, signature: string, part: number, isBrief: boolean];

export type ToWorker =
  | { type: "setup"; setup: WorkerSetup }
  /** Each task has one blob, with its spec and its arguments. */
  | { type: "start"; tasks: TaskRequest[] }
  /** Asks for these tasks back if they have not begun. With a reason, it stops those that have; see `Attempt.stop`. */
  | { type: "recall"; ids: number[]; reason?: string; undoWaitMs?: number }
  /** Checks inputs, one in each blob, against a workflow's schema. */
  | { type: "validate"; graph: string; names: string[] }
  /** The worker hands itself over to the plugin that this module makes; see child/plugin.ts. */
  | { type: "load-plugin"; module: string; setup: unknown }
  /** The worker goes back to running the tasks of runs. */
  | { type: "unload-plugin" }
  /** The worker has no tasks, and is to end as a Node program does. */
  | { type: "exit" }
  | PluginMessages;

/** Messages between a plugin and the code that loaded it. Each message has one blob. */
export interface PluginMessages {
  type: "plugin";
  messages: unknown[];
}

/** What a worker found in the workflow files. */
export interface Catalog {
  graphs: { hash: string; graph: WorkflowGraph }[];
  /** The workflows that the files export. `graphs` also has the workflows that those call. */
  exports: { file: string; hash: string; isDefault: boolean }[];
  /** The digest of each workflow's code, by the hash of its graph. */
  codeDigests: Record<string, string>;
}

export interface TaskEnd {
  id: number;
  outcome: AttemptOutcome;
  ms: number;
  /** Some of the task may still be running, so the worker must end after its other tasks. */
  mayStillRun?: true;
}

/** What the tasks of one signature used since the last report. */
export interface TaskUsage {
  signature: string;
  /** The sum of the times for which each task was in flight. */
  activeMs: number;
  /** The time for which they had the worker's thread. */
  threadMs: number;
  endedCount: number;
  /** CPU time in the thread pool and in their processes, if they use either. */
  offThreadMs?: number;
  /** The sum of the peak memory of the tasks that ended, and the highest peak of any task. */
  peakBytesSum?: number;
  peakBytesMax?: number;
  /** The tasks open connections. */
  opensConnections?: true;
  /** The worker's thread had no time to spare. */
  isThreadFull?: true;
  /** How late the timer for this sample fired. */
  lagMs?: number;
  /** The tasks were sent as brief, and turned out to wait. */
  wasNotBrief?: true;
}

export type PrintedLine = [id: number, source: LogLine["source"], text: string, isHead: boolean];

export type ToNode =
  | { type: "ready"; catalog: Catalog; snapshot?: CodeSnapshot }
  | { type: "error"; message: string }
  /** Answers `load-plugin`, or `validate` with the schema's output for each input as a blob. */
  | { type: "ok" }
  | PluginMessages
  /** See `AttemptOptions.onOverdue`. */
  | { type: "overdue"; id: number; outcome: AttemptOutcome }
  | ProgressMessage;

/** It carries one blob for each end, which is that task's value. */
export interface ProgressMessage {
  type: "progress";
  ends: TaskEnd[];
  lines: PrintedLine[];
  usage: TaskUsage[];
  heldBytes: number;
}

export function encodeFrame<T = ToWorker | ToNode>(message: NoInfer<T>, blobs: readonly Uint8Array[] = []): Buffer {
  const framed = pack([Buffer.from(JSON.stringify(message)), ...blobs], 4);
  framed.writeUInt32LE(framed.length);
  return framed;
}

/** Returns a function that takes chunks, calls `onMessage` for each whole frame, and says if a frame is half read. */
export function frameReader<T>(onMessage: (message: T, blobs: Buffer[]) => void): (chunk: Buffer) => boolean {
  let chunks: Buffer[] = [];
  let bytes = 0;
  let neededBytes = 4;
  return (chunk) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes < neededBytes) return true;
    let rest = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    while (rest.length >= 4 && rest.length >= (neededBytes = rest.readUInt32LE())) {
      const [header, ...blobs] = unpack(rest.subarray(0, neededBytes), 4);
      rest = rest.subarray(neededBytes);
      onMessage(JSON.parse(String(header)) as T, blobs);
    }
    if (rest.length < 4) neededBytes = 4;
    chunks = rest.length > 0 ? [rest] : [];
    bytes = rest.length;
    return bytes > 0;
  };
}
