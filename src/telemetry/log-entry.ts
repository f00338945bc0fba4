import { writeStderr } from "../worker/stderr.ts";

/** One structured log record. */
export interface JsonLogEntry {
  at: number;
  level: "info" | "warn" | "error";
  message: string;
  traceId?: string;
  fields?: Record<string, string | number | boolean | undefined>;
}

function jsonLine({ at, level, message, traceId, fields }: JsonLogEntry): string {
  return `${JSON.stringify({ time: new Date(at), level, message, ...fields, traceId })}\n`;
}

export function printLogEntry(entry: JsonLogEntry): void {
  writeStderr(jsonLine(entry), (message) => jsonLine({ at: Date.now(), level: "warn", message }));
}
