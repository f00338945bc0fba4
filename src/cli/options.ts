import type { Tuning } from "../node/tuning.ts";
import { readTelemetry, type TelemetrySettings } from "../telemetry/settings.ts";
import { checkName } from "../values/names.ts";
import { parseDuration } from "../values/units.ts";
import { optional, checkInteger } from "../workflow/options.ts";
import { enableJsonLogs } from "./terminal.ts";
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

export interface NodeFlags extends TuningFlags {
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

export async function readNodeFlags(options: NodeFlags): Promise<{
  slots?: number;
  labels: string[];
  drainMs?: number;
  tuning: Tuning;
  telemetry?: TelemetrySettings;
}> {
  const { metrics, traces, logs } = options;
  const telemetry = readTelemetry({ metrics, traces, logs }, "--");
  if (telemetry?.logs === "json") enableJsonLogs();
  return {
    telemetry,
    tuning: await readTuningOptions(options),
    slots: optional(options.slots, (text) => parseCount(text as string, "--slots")),
    labels: (options.label ?? []).flatMap((text) => text.split(",")).map((label) => checkName(label.trim(), "--label")),
    drainMs: optional(options.drain, (text) => parseDuration(text, "--drain")),
  };
}
