// Reads what tasks have logged. `flyball logs` reads the log of a run, a group or a stream from its start and may
// follow it. The API reads the log of a run backwards, a page at a time. A group is the runs that were started together
// under one id.
import { setTimeout as sleep } from "node:timers/promises";
import type { LogQuery, StoredLogLine } from "../store/history.ts";
import { isFinished, type RunRecord } from "../store/records.ts";
import { isUndoRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { formatTime } from "../values/units.ts";
import { addressLabel, bodyLabel, type BlockIndex, type TaskAddress } from "../workflow/address.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { parseLabel } from "../workflow/label-parser.ts";
import { namesakesOf, withInnerSteps } from "../workflow/outline.ts";
import { blockOf, columnOf, locate, scopeNumber, stepIn, type RunScope } from "./locate.ts";
import { streamLogFilter } from "./stream-log-filter.ts";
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
  /** The name of a step or a block, or the label of one element or task, such as `send[3]` or `pages[2]/save`. */
  task?: string;
  /** Whether to go on until the run or the stream has ended. */
  follow?: boolean;
}

/** The lines that a label selects. The store's query may return more, so `matches` checks each line. */
interface LogFilter {
  query: () => Promise<LogQuery>;
  matches: (address: TaskAddress) => boolean;
}

async function logFilter(store: Store, record: RunRecord, label: string | undefined): Promise<LogFilter> {
  const simple = (query: LogQuery): LogFilter => ({ query: async () => query, matches: () => true });
  if (label === undefined) return simple({});
  const graph = await store.runs.graph(record.graph);
  const [first, ...rest] = parseLabel(graph, label);
  const { bodies, batch } = graph.steps[first!.step]!;
  // A name with no blocks in front of it means that step in all elements and iterations.
  if (first!.selector === undefined) return simple({ steps: withInnerSteps(graph, namesakesOf(graph, first!.step)) });
  if (rest.length === 0 && !bodies)
    return simple({
      steps: namesakesOf(graph, first!.step),
      part: Math.min(2 ** 31 - 1, Math.floor(Number(first!.selector) / (batch ?? 1))),
    });

  const found = await locate(store, record, label);
  const task = "step" in found ? found : blockOf(found);
  if (await mayBeTransferred(store, found)) {
    const labelOf = (blocks: readonly BlockIndex[]): string =>
      bodyLabel(
        graph,
        blocks.slice(0, found.blocks.length).map((block) => ({ ...block, key: undefined })),
      );
    const query = {
      steps: withInnerSteps(graph, namesakesOf(graph, task.index)),
      part: task.step.bodies ? undefined : task.part,
    };
    const matches = ({ blocks }: TaskAddress): boolean =>
      blocks.length >= found.blocks.length && labelOf(blocks) === labelOf(found.blocks);
    return { ...simple(query), matches };
  }
  const [scope, steps] = [scopeNumber(found), withInnerSteps(graph, [task.index])];
  if (!task.step.bodies) return simple({ steps, scope, part: task.part });
  return {
    // More scopes may begin inside this one while a reader follows the log.
    query: async () => ({ steps, scope, innerScopes: await store.blocks.innerScopes(record.key, scope) }),
    matches: ({ blocks }) => blocks.some((block) => block.scope === scope),
  };
}

/**
 * Whether the scope is in the first iteration of a range of a loop that has moved to new code. Such an iteration may have
 * begun in another scope with the old body, so its lines are found by their labels, which is slower.
 */
async function mayBeTransferred(store: Store, { record, graph, blocks }: RunScope): Promise<boolean> {
  for (const [depth, { step, index, scope }] of blocks.entries()) {
    const { loop, bodies } = graph.steps[step]!;
    if (!loop || bodies!.length === 1) continue;
    const column = columnOf(stepIn({ record, graph, blocks: blocks.slice(0, depth) }, step));
    if ((await store.blocks.rangeOf(record.key, column, index))?.firstScope === scope) return true;
  }
  return false;
}

/** A stored line identifies its task by numbers, which become a label such as `pages[2]/send[3]`. */
async function presentLines(
  store: Store,
  { key }: RunRecord,
  graph: WorkflowGraph,
  { matches }: LogFilter,
  lines: StoredLogLine[],
): Promise<ApiLogLine[]> {
  const addressOf = await store.runs.scopes.addresses(key, graph, lines);
  return lines.flatMap((line) => {
    const { id, attempt, source, text } = line;
    const address = addressOf(line);
    const task = addressLabel(graph, address);
    return matches(address) ? { id, at: formatTime(line.at), task, undo: isUndoRow(line), attempt, source, text } : [];
  });
}

/** Yields the lines of the run, the group or the stream with the id, oldest first. */
export async function* readLog(store: Store, id: string, options: LogOptions): AsyncGenerator<LogEntry> {
  if (!(await isStream(store, id))) {
    for await (const page of runsWithId(store, id))
      for (const record of page) yield* readRunLog(store, record, options, record.id !== id);
    return;
  }
  const matchesTask = streamLogFilter((await readStream(store, id)).graph, options.task);
  for await (const lines of readStreamLog(store, id, !!options.follow))
    for (const { item, at, task, attempt, source, text } of lines)
      if (matchesTask(task)) yield { runId: `${id}/${item}`, item, at: formatTime(at), task, attempt, source, text };
}

async function* readRunLog(
  store: Store,
  record: RunRecord,
  { task, follow }: LogOptions,
  isInGroup: boolean,
): AsyncGenerator<LogEntry> {
  const graph = await store.runs.graph(record.graph);
  if (task !== undefined) parseLabel(graph, task);
  // In a group, some runs may lack the element or the iteration that the label names.
  const filter = await logFilter(store, record, task).catch((error: unknown) => {
    if (!isInGroup || !(error instanceof InputError)) throw error;
  });
  if (!filter) return;
  const seen = new Set<number>();
  for (let after = 0, newest = 0, isLastRead = !follow; ;) {
    const lines = await store.history.logs(record.key, after, linesPerPage, await filter.query());
    for (const { id, ...line } of await presentLines(store, record, graph, filter, lines)) {
      if (seen.has(id)) continue;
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
  { task, before }: { task?: string; before?: number },
  count: number,
): Promise<ApiLogPage> {
  const graph = await store.runs.graph(record.graph);
  const filter = await logFilter(store, record, task);
  const query = await filter.query();
  let found: ApiLogLine[] = [];
  // Reading one more line than was asked for shows whether older lines exist.
  for (let cursor = before, wanted = count + 1; found.length <= count; wanted = linesPerPage) {
    const stored = await store.details.logsBefore(record.key, query, cursor, wanted);
    found = [...(await presentLines(store, record, graph, filter, stored)), ...found];
    if (stored.length < wanted) break;
    cursor = stored[0]!.id;
  }
  const lines = found.slice(-count);
  return { lines, next: found.length > count ? lines[0]!.id : undefined };
}
