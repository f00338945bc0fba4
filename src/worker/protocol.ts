import type { LogLine } from "../store/records.ts";
import { pack, unpack } from "../values/pack.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { AttemptOutcome } from "../workflow/attempt.ts";
import type { ExportedWorkflow } from "./child/load-workflows.ts";
import type { CodeSnapshot } from "./loader/snapshot.ts";

/** The slot's descriptors: what it reads, what it writes, and its trace. `fork`'s own channel is half as fast. */
export const fds = { toWorker: 3, toNode: 4, status: 5 };

export interface WorkerSetup {
  files: string[];
  filesDir: string;
  /** The files of the slots that this one descends from. */
  ancestorFiles: string[];
  /** The compiled code. It is filled in when the first slot with this setup is ready, and later slots run it. */
  snapshot?: CodeSnapshot;
}

/** `brief`: the task is expected to take microseconds, so its result may wait for its neighbours'. */
export type TaskRequest = [id: number, signature: string, part: number, isBrief: boolean];

export type ToWorker =
  | { type: "setup"; setup: WorkerSetup }
  /** One blob for each: its ticket and arguments. */
  | { type: "start"; tasks: TaskRequest[] }
  /** Give these back if they have not begun. With a reason, stop them if they have; see `Attempt.stop`. */
  | { type: "recall"; ids: number[]; reason?: string; undoWaitMs?: number }
  /** One blob for each input. */
  | { type: "validate"; graph: string; names: string[] }
  /** From now on it works for the guest that this module makes; see guest.ts. */
  | { type: "load-plugin"; module: string; setup: unknown }
  /** The worker goes back to running the tasks of runs. */
  | { type: "unload-plugin" }
  /** It has no tasks, and is to end as a Node program does. */
  | { type: "exit" }
  | PluginMessages;

/** Between a guest and whoever sent for it. One blob for each letter. */
export interface PluginMessages {
  type: "plugin";
  messages: unknown[];
}

export interface Catalog {
  graphs: { hash: string; graph: WorkflowGraph }[];
  exports: ExportedWorkflow[];
  /** The digest of each workflow's code, by the hash of its graph. */
  codeDigests: Record<string, string>;
}

export interface TaskEnd {
  id: number;
  outcome: AttemptOutcome;
  ms: number;
  /** Some of the task may still be running, so the slot must not outlive its present work. */
  mayStillRun?: true;
}

/** What the tasks of one signature used since the last report. */
export interface TaskUsage {
  signature: string;
  /** The sum of the times for which each was in flight. */
  activeMs: number;
  /** The time for which they had the slot's thread. */
  threadMs: number;
  endedCount: number;
  /** CPU time in the thread pool and in their processes, if they use either. */
  offThreadMs?: number;
  /** The sum of the peaks of memory of those that ended, and the highest peak of any. */
  peakBytesSum?: number;
  peakBytesMax?: number;
  /** They open connections. */
  opensConnections?: true;
  /** The slot's thread had no time to spare. */
  isThreadFull?: true;
  /** How late the slot was for this look at them. */
  lagMs?: number;
  /** They were sent as brief, and are not. */
  wasNotBrief?: true;
}

export type PrintedLine = [id: number, source: LogLine["source"], text: string, isHead: boolean];

export type ToNode =
  | { type: "ready"; catalog: Catalog; snapshot?: CodeSnapshot }
  | { type: "error"; message: string }
  /** Answers `host`, or `check` with one blob for each input: the schema's output. */
  | { type: "ok" }
  | PluginMessages
  /** See `AttemptHost.overdue`. */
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

/** Gives a handler for chunks of a stream that calls `onMessage` for each whole frame, and says if one is half read. */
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
