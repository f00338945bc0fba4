// Reads what tasks have logged. `flyball logs` reads the log of a run, a group or a stream from its start and may
// follow it. The API reads the log of a run backwards, a page at a time. A group is the runs that were started together
// under one id.
import { setTimeout as sleep } from "node:timers/promises";
import type { StoredLogLine } from "../store/history.ts";
import { isFinished, type RunRecord } from "../store/records.ts";
import { decodeAddress, isUndoRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { formatTime } from "../values/units.ts";
import { addressLabel } from "../workflow/address.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { findRun, isStream, runsWithId } from "./find-runs.ts";
import type { ApiLogPage } from "./schemas/runs.ts";
import { readStream, readStreamLog } from "./stored-streams.ts";

const linesPerPage = 1000;
const followPauseMs = 250;
/**
 * On PostgreSQL, ids commit out of order. A follower therefore reads this many ids again, and skips those it has seen.
 */
const lookBackIds = 5000;

type ApiLogLine = ApiLogPage["lines"][number];

/** For a line of a stream, `item` is the item's number and `runId` is the stream's id, a slash and that number. */
export type LogEntry = { runId: string; item?: number; undo?: true } & Omit<ApiLogLine, "id" | "undo">;

export interface LogOptions {
  /** The name of a task or of a whole map, or the label of one part, such as `send[3]`. */
  task?: string;
  /** Whether to go on until the run or the stream has ended. */
  follow?: boolean;
}

function presentLine(graph: WorkflowGraph, line: StoredLogLine): ApiLogLine {
  const { id, attempt, source, text } = line;
  // A stored line identifies its task by numbers, which become a label such as `send[3]`.
  const task = addressLabel(graph, decodeAddress(line.run, line, graph));
  return { id, at: formatTime(line.at), task, undo: isUndoRow(line), attempt, source, text };
}

/** Returns a function that tells whether a task's label, such as `send[3]`, matches the value of `--task`. */
function taskFilter({ name, steps }: WorkflowGraph, given: string | undefined): (label: string) => boolean {
  if (given === undefined) return () => true;
  // Step 0 is the input, which users do not see as a task.
  const names = steps.slice(1).map((step) => step.name);
  const stepOf = (label: string): string => (names.includes(label) ? label : label.replace(/\[[^[]*\]$/, ""));
  if (!names.includes(stepOf(given)))
    throw new InputError(`"${name}" has no task "${given}"; ${suggestName(given, names)}`);
  return (label) => label === given || stepOf(label) === given;
}

/** Yields the lines of the run, the group or the stream with the id, oldest first. */
export async function* readLog(store: Store, id: string, options: LogOptions): AsyncGenerator<LogEntry> {
  if (!(await isStream(store, id))) {
    for await (const page of runsWithId(store, id))
      for (const record of page) yield* readRunLog(store, record, options);
    return;
  }
  const matchesTask = taskFilter((await readStream(store, id)).graph, options.task);
  for await (const lines of readStreamLog(store, id, !!options.follow))
    for (const { item, at, task, attempt, source, text } of lines)
      if (matchesTask(task)) yield { runId: `${id}/${item}`, item, at: formatTime(at), task, attempt, source, text };
}

async function* readRunLog(store: Store, record: RunRecord, { task, follow }: LogOptions): AsyncGenerator<LogEntry> {
  const graph = await store.runs.graph(record.graph);
  const matchesTask = taskFilter(graph, task);
  const seen = new Set<number>();
  for (let after = 0, newest = 0, isLastRead = !follow; ;) {
    const lines = await store.history.logs(record.key, after, linesPerPage);
    for (const { id, ...line } of lines.map((stored) => presentLine(graph, stored))) {
      if (seen.has(id) || !matchesTask(line.task)) continue;
      if (follow) seen.add(id);
      yield { runId: record.id, ...line, undo: line.undo || undefined };
    }
    after = lines.at(-1)?.id ?? after;
    newest = Math.max(newest, after);
    if (lines.length === linesPerPage) continue;
    if (isLastRead) return;
    await sleep(followPauseMs);
    isLastRead = isFinished((await findRun(store, record.id)).state);
    after = newest - lookBackIds;
    for (const id of seen) if (id <= after) seen.delete(id);
  }
}

/** Reads the latest `count` lines that match, and returns them oldest first. */
export async function readLogPage(
  store: Store,
  record: RunRecord,
  filter: { step?: number; part?: number; before?: number },
  count: number,
): Promise<ApiLogPage> {
  const graph = await store.runs.graph(record.graph);
  const found = await store.details.logs(record.key, filter, count + 1);
  const lines = found.slice(-count).map((line) => presentLine(graph, line));
  return { lines, next: found.length > count ? lines[0]!.id : undefined };
}
