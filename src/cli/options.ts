import type { Split } from "../controller/decide.ts";
import { readTelemetry, type TelemetrySettings } from "../telemetry/settings.ts";
import { checkName } from "../values/names.ts";
import { expected, parseDuration } from "../values/units.ts";
import { optional, wholeNumber } from "../workflow/options.ts";
import { tellAsJson } from "./terminal.ts";

export interface CommonOptions {
  store?: string;
  json?: boolean;
}

export interface InputOptions {
  input?: string;
  inputs?: string;
  id?: string;
}

export interface WorkerOptions {
  slots?: string;
  label?: string[];
  files?: string;
  drain?: string;
  split?: string;
  metrics?: string;
  traces?: string;
  logs?: string;
}

export function count(text: string, what: string): number {
  return wholeNumber(/^\d+$/.test(text) ? Number(text) : text, 1, what);
}

export function readWorkerOptions(options: WorkerOptions): {
  slots?: number;
  labels: string[];
  drainMs?: number;
  split?: Split;
  telemetry?: TelemetrySettings;
} {
  const { metrics, traces, logs } = options;
  const telemetry = readTelemetry({ metrics, traces, logs }, "--");
  if (telemetry?.logs === "json") tellAsJson();
  return {
    telemetry,
    slots: optional(options.slots, (text) => count(text as string, "--slots")),
    labels: (options.label ?? []).flatMap((text) => text.split(",")).map((label) => checkName(label.trim(), "--label")),
    drainMs: optional(options.drain, (text) => parseDuration(text, "--drain")),
    split: optional(options.split, (text) => {
      const [, navigators, dispatchers] = /^([1-9]\d*):([1-9]\d*)$/.exec(text as string) ?? [];
      if (!navigators) throw expected("--split", "navigators and dispatchers, such as 2:13", text);
      return { navigators: Number(navigators), dispatchers: Number(dispatchers) };
    }),
  };
}
