import { setTimeout as sleep } from "node:timers/promises";
import { findRun } from "../client/find-runs.ts";
import { isFinished, type RunRecord } from "../store/records.ts";
import { decodeAddress, isUndoRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { toJson } from "../values/json.ts";
import { addressLabel } from "../workflow/address.ts";
import { openExistingStore, isStream, resolveId, runPages, taskFilter } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { streamLogs } from "./stream-inspect.ts";
import { print, sanitize } from "./terminal.ts";

type LogOptions = CommonOptions & { task?: string; follow?: boolean };

const linesPerPage = 1000;
const lookBackIds = 5000;

/** `flyball logs`. */
export async function logs(id: string, options: LogOptions): Promise<number> {
  const store = await openExistingStore(options);
  if (await isStream(store, id)) return streamLogs(store, id, options);
  const found = await resolveId(store, id);
  if ("record" in found) await printLogs(store, found.record, "", options);
  else
    for await (const page of runPages(store, found.group))
      for (const record of page) await printLogs(store, record, `${record.id} `, options);
  return 0;
}

async function printLogs(store: Store, record: RunRecord, prefix: string, options: LogOptions): Promise<void> {
  const graph = await store.runs.graph(record.graph);
  const matchesTask = taskFilter(graph, options.task);
  // On PostgreSQL ids commit out of order, so a follower looks back a little and passes over what it has shown.
  const shown = new Set<number>();
  for (let after = 0, newest = 0, isLastRead = !options.follow; ;) {
    const lines = await store.history.logs(record.key, after, linesPerPage);
    for (const { id, attempt, source, text, at, ...row } of lines) {
      const task = addressLabel(graph, decodeAddress(record.key, row, graph));
      if (shown.has(id) || !matchesTask(task)) continue;
      if (options.follow) shown.add(id);
      const label = `${isUndoRow(row) ? "undo " : ""}${task}${attempt > 1 ? ` #${attempt}` : ""}`;
      const line = {
        runId: record.id,
        at: new Date(at),
        task,
        undo: isUndoRow(row) || undefined,
        attempt,
        source,
        text,
      };
      await print(options.json ? toJson(line) : sanitize(`${line.at.toISOString()} ${prefix}[${label}] ${text}`));
    }
    after = lines.at(-1)?.id ?? after;
    newest = Math.max(newest, after);
    if (lines.length === linesPerPage) continue;
    if (isLastRead) return;
    await sleep(250);
    isLastRead = isFinished((await findRun(store, record.id)).state);
    after = newest - lookBackIds;
    for (const id of shown) if (id <= after) shown.delete(id);
  }
}
