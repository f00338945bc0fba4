import { once } from "node:events";
import type { OutputLine } from "../runs/dispatcher/dispatcher.ts";
import { writeStderr } from "../worker/stderr.ts";
import { printLogEntry, type JsonLogEntry } from "../telemetry/log-entry.ts";
import { toJson } from "../values/json.ts";
import { formatCount } from "../values/units.ts";

/** Stored text may hold escape sequences, and must not steer the terminal that shows it. */
export function sanitize(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) =>
    control === "\r" ? "" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

let statusLine = "";
let usesJsonLogs = false;

/** From now on each line on stderr is a JSON record. */
export function enableJsonLogs(): void {
  usesJsonLogs = true;
}

function printJsonLog(level: JsonLogEntry["level"], text: string): void {
  printLogEntry({ at: Date.now(), level, message: text.trimEnd(), fields: { source: "node" } });
}

function eraseSequence(): string {
  return statusLine ? "\r\x1b[2K" : "";
}

/** Writes to stderr, above the live line. */
export function printInfo(text: string): void {
  if (usesJsonLogs) return printJsonLog("info", text);
  writeStderr(eraseSequence() + sanitize(text.endsWith("\n") ? text : `${text}\n`) + statusLine);
}

export function printTask({ task, text }: OutputLine): void {
  printInfo(task ? `[${task}] ${text}` : text);
}

export function notice(message: string, level: JsonLogEntry["level"] = "warn"): void {
  if (usesJsonLogs) printJsonLog(level, message);
  else printInfo(`flyball: ${message}`);
}

/** Replaces the line of progress at the foot of a terminal. An empty one removes it. */
export function setStatusLine(text: string): void {
  if (usesJsonLogs) return;
  const erase = eraseSequence();
  // A line that wraps could not be erased.
  statusLine = sanitize(text).slice(0, (process.stderr.columns || 80) - 1);
  if (erase || statusLine) writeStderr(erase + statusLine);
}

/** Writes to stdout, and waits while its reader is behind. */
export async function print(text: string): Promise<void> {
  const shown = statusLine;
  if (process.stdout.isTTY) setStatusLine("");
  const hasRoom = process.stdout.write(`${text}\n`);
  if (process.stdout.isTTY) setStatusLine(shown);
  if (!hasRoom) await once(process.stdout, "drain");
}

export function printJson(value: unknown): Promise<void> {
  return print(toJson(value, process.stdout.isTTY ? 2 : undefined));
}

/** "1,200 completed, 3 failed". */
export function formatCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([state, count]) => `${formatCount(count)} ${state}`)
    .join(", ");
}

export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => sanitize(cell).replace(/\s*\n[^]*/, " …")));
  const widths = cells[0]!.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
