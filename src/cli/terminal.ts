import { once } from "node:events";
import type { Printed } from "../runs/dispatcher/dispatcher.ts";
import { writeStderr } from "../worker/stderr.ts";
import { printEntry, type Entry } from "../telemetry/entry.ts";
import { toJson } from "../values/json.ts";
import { formatCount } from "../values/units.ts";

/** Stored text may hold escape sequences, and must not steer the terminal that shows it. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) =>
    control === "\r" ? "" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

let live = "";
let structured = false;

/** From now on each line on stderr is a JSON record. */
export function tellAsJson(): void {
  structured = true;
}

function record(level: Entry["level"], text: string): void {
  printEntry({ at: Date.now(), level, message: text.trimEnd(), fields: { source: "node" } });
}

function eraseLive(): string {
  return live ? "\r\x1b[2K" : "";
}

/** Writes to stderr, above the live line. */
export function tell(text: string): void {
  if (structured) return record("info", text);
  writeStderr(eraseLive() + plain(text.endsWith("\n") ? text : `${text}\n`) + live);
}

export function printTask({ task, text }: Printed): void {
  tell(task ? `[${task}] ${text}` : text);
}

export function notice(message: string, level: Entry["level"] = "warn"): void {
  if (structured) record(level, message);
  else tell(`flyball: ${message}`);
}

/** Replaces the line of progress at the foot of a terminal. An empty one removes it. */
export function setLive(text: string): void {
  if (structured) return;
  const erase = eraseLive();
  // A line that wraps could not be erased.
  live = plain(text).slice(0, (process.stderr.columns || 80) - 1);
  if (erase || live) writeStderr(erase + live);
}

/** Writes to stdout, and waits while its reader is behind. */
export async function emit(text: string): Promise<void> {
  const shown = live;
  if (process.stdout.isTTY) setLive("");
  const flowing = process.stdout.write(`${text}\n`);
  if (process.stdout.isTTY) setLive(shown);
  if (!flowing) await once(process.stdout, "drain");
}

export function emitJson(value: unknown): Promise<void> {
  return emit(toJson(value, process.stdout.isTTY ? 2 : undefined));
}

/** "1,200 completed, 3 failed". */
export function tally(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([state, count]) => `${formatCount(count)} ${state}`)
    .join(", ");
}

export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => plain(cell).replace(/\s*\n[^]*/, " …")));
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
