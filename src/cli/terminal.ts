// Prints the output of every command: results on stdout, and messages and the status line on stderr. It also makes
// stored text safe for a terminal, and lays out tables.
import { once } from "node:events";
import type { OutputLine } from "../worker/log.ts";
import { writeStderr } from "../runtime/stderr.ts";
import { printLogEntry, type JsonLogEntry } from "../telemetry/log-entry.ts";
import { toJson } from "../values/json.ts";
import { formatCount } from "../values/units.ts";
import { cutToWidth, textWidth } from "./text-width.ts";

/** Escapes control characters, because stored text may hold escape sequences that a terminal would act on. */
export function sanitize(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) =>
    control === "\r" ? "" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

let statusLine = "";
let usesJsonLogs = false;

/** Makes each later line on stderr a JSON record. */
export function enableJsonLogs(): void {
  usesJsonLogs = true;
}

function printJsonLog(level: JsonLogEntry["level"], text: string): void {
  printLogEntry({ at: Date.now(), level, message: text.trimEnd(), fields: { source: "node" } });
}

/** The ANSI codes that erase the status line, which is the line of progress at the bottom of the terminal. */
function eraseSequence(): string {
  return statusLine ? "\r\x1b[2K" : "";
}

/** Writes to stderr, above the status line. */
export function printInfo(text: string): void {
  if (usesJsonLogs) return printJsonLog("info", text);
  writeStderr(eraseSequence() + sanitize(text.endsWith("\n") ? text : `${text}\n`) + statusLine);
}

/** Prints a line that a task wrote, with the name of the task. */
export function printTask({ task, text }: OutputLine): void {
  printInfo(task ? `[${task}] ${text}` : text);
}

/** Prints a warning or an error from Flyball itself on stderr. */
export function notice(message: string, level: JsonLogEntry["level"] = "warn"): void {
  if (usesJsonLogs) printJsonLog(level, message);
  else printInfo(`flyball: ${message}`);
}

/** Replaces the line of progress at the bottom of a terminal. Empty text removes the line. */
export function setStatusLine(text: string): void {
  if (usesJsonLogs) return;
  const erase = eraseSequence();
  // The line must not wrap, because only its last row would be erased.
  statusLine = cutToWidth(sanitize(text), (process.stderr.columns || 80) - 1);
  if (erase || statusLine) writeStderr(erase + statusLine);
}

/** Writes a line to stdout, and waits while the reader is behind (backpressure). */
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

/** Prints what a command found or did: the value with `--json`, and otherwise the text. */
export function printReport({ json }: { json?: boolean }, value: unknown, text: string): Promise<void> {
  return json ? printJson(value) : print(sanitize(text));
}

/** Gives text such as "1,200 completed, 3 failed". */
export function formatCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([state, count]) => `${formatCount(count)} ${state}`)
    .join(", ");
}

/** Lays out rows in columns, with only the first line of each cell. The first `rightAligned` columns hold numbers. */
export function table(rows: readonly (readonly string[])[], rightAligned = 0): string {
  const cells = rows.map((row) => row.map((cell) => sanitize(cell).replace(/\s*\n[^]*/, " …")));
  const widths = cells[0]!.map((_, i) => cells.reduce((widest, row) => Math.max(widest, textWidth(row[i]!)), 0));
  const pad = (cell: string, i: number): string => {
    const spaces = " ".repeat(widths[i]! - textWidth(cell));
    return i < rightAligned ? spaces + cell : cell + spaces;
  };
  return cells.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
