// The structured log record, and its form as a line of JSON on stderr. This file is separate from logs.ts so that the
// CLI can print such a line without loading the rest of telemetry. telemetry.ts prints records with it too.
import { writeStderr } from "../runtime/stderr.ts";
import { asOneLine } from "../values/errors.ts";

export interface JsonLogEntry {
  /** In milliseconds since 1970. */
  at: number;
  level: "info" | "warn" | "error";
  message: string;
  traceId?: string;
  fields?: Record<string, string | number | boolean | undefined>;
}

function jsonLine({ at, level, message, traceId, fields }: JsonLogEntry): string {
  return `${asOneLine(JSON.stringify({ time: new Date(at), level, message, ...fields, traceId }))}\n`;
}

export function printLogEntry(entry: JsonLogEntry): void {
  // The second argument formats the warning that is printed if stderr is not being read and lines are dropped.
  writeStderr(jsonLine(entry), (message) => jsonLine({ at: Date.now(), level: "warn", message }));
}
