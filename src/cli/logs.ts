// `flyball logs`: prints what the tasks of a run, of the runs started together under one id, or of a stream have
// logged.
import type { LogOptions } from "../client/logs.ts";
import { toJson } from "../values/json.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { print, sanitize } from "./terminal.ts";

export async function logs(id: string, options: CommonOptions & LogOptions): Promise<void> {
  const client = await openExisting(options);
  for await (const line of client.readLog(id, options)) {
    const { runId, at, task, undo, attempt, text } = line;
    const label = `${undo ? "undo " : ""}${task}${attempt > 1 ? ` #${attempt}` : ""}`;
    // The run's id is shown only if it differs from the given id. `sanitize` escapes control characters.
    await print(options.json ? toJson(line) : sanitize(`${at} ${runId === id ? "" : `${runId} `}[${label}] ${text}`));
  }
}
