// The flags that several commands share, and the code that turns a node's flags into its options. program.ts declares
// the flags.
import type { NodeOptions } from "../node/options.ts";
import { readTelemetry } from "../telemetry/settings.ts";
import { checkName } from "../values/names.ts";
import { parseDuration } from "../values/units.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { optional, checkInteger } from "../workflow/options.ts";
import { enableJsonLogs, printTask } from "./terminal.ts";
import { readTuningOptions, type TuningFlags } from "./tuning.ts";

export interface CommonOptions {
  store?: string;
  json?: boolean;
}

export interface InputOptions {
  input?: string;
  inputs?: string;
  header?: string;
  id?: string;
}

export interface NodeFlags extends CommonOptions, TuningFlags {
  slots?: string;
  label?: string[];
  files?: string;
  drain?: string;
  nats?: string;
  metrics?: string;
  traces?: string;
  logs?: string;
}

export function parseCount(text: string, what: string): number {
  return checkInteger(/^\d+$/.test(text) ? Number(text) : text, 1, what);
}

type NodeSettings = Omit<NodeOptions, "store" | "pool" | "notice">;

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
