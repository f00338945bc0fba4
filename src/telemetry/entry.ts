import { writeStderr } from "../worker/stderr.ts";

/** One structured log record. */
export interface Entry {
  at: number;
  level: "info" | "warn" | "error";
  message: string;
  traceId?: string;
  fields?: Record<string, string | number | boolean | undefined>;
}

function jsonLine({ at, level, message, traceId, fields }: Entry): string {
  return `${JSON.stringify({ time: new Date(at), level, message, ...fields, traceId })}\n`;
}

export function printEntry(entry: Entry): void {
  writeStderr(jsonLine(entry), (message) => jsonLine({ at: Date.now(), level: "warn", message }));
}
