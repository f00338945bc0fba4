// The flags that several commands share, and the code that turns a node's flags into its options. program.ts declares
// the flags.
import type { NodeOptions } from "../node/options.ts";
import { readTelemetry } from "../telemetry/settings.ts";
import { checkName } from "../values/names.ts";
import { parseDuration } from "../values/units.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { optional, checkInteger } from "../workflow/options.ts";
import type { LabelFlags } from "./label-flags.ts";
import { enableJsonLogs, printTask } from "./terminal.ts";
import { readTuningOptions, type TuningFlags } from "./tuning.ts";

export interface CommonOptions {
  envFile?: string[];
  store?: string;
  /** The folder or the s3:// URL under which files are stored. */
  files?: string;
  json?: boolean;
}

export interface InputOptions extends LabelFlags {
  /** The input of one run, as JSON. */
  input?: string;
  /** A file with one input in each record. */
  inputs?: string;
  /** The line number of a CSV file's header, or "none". */
  header?: string;
  /** A time in ISO 8601, or a duration. */
  at?: string;
  /** False after `--no-cache`. */
  cache?: boolean;
  id?: string;
}

export interface NodeFlags extends CommonOptions, TuningFlags {
  slots?: string;
  /** Names such as "gpu", which a step can require of the node that runs it. */
  label?: string[];
  /** How long a node that is stopping waits for its running tasks. */
  drain?: string;
  /** The URL of the NATS message server, over which a stream can use several nodes. */
  nats?: string;
  metrics?: string;
  traces?: string;
  logs?: string;
}

/** Parses a whole number of at least `min`. `what` names the flag in the error. */
export function parseCount(text: string, what: string, min = 1): number {
  return checkInteger(/^\d+$/.test(text) ? Number(text) : text, min, what);
}

type NodeSettings = Omit<NodeOptions, "store" | "pool" | "notice">;

/** `firstWorker` is the worker that is loading the workflow files. */
export async function readNodeFlags(options: NodeFlags, firstWorker: WorkerProcess): Promise<NodeSettings> {
  const { metrics, traces, logs } = options;
  const telemetry = readTelemetry({ metrics, traces, logs }, "--");
  if (telemetry?.logs === "json") enableJsonLogs();
  return {
    firstWorker,
    print: printTask,
    nats: options.nats,
    telemetry,
    tuning: await readTuningOptions(options),
    slots: optional(options.slots, (text) => parseCount(text as string, "--slots")),
    labels: (options.label ?? []).flatMap((text) => text.split(",")).map((label) => checkName(label.trim(), "--label")),
    drainMs: optional(options.drain, (text) => parseDuration(text, "--drain")),
  };
}
