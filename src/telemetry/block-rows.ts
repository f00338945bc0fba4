// Reads the rows from which the spans of a run with blocks are computed. traces.ts calls it every few seconds while the
// run goes on, so it reads a bounded number of scopes, however old a loop or however long a list is.
import type { StoredLogLine, TaskRow } from "../store/history.ts";
import type { RunRecord, ScopeRange } from "../store/records.ts";
import { encodeStep, isUndoRow, isWholeRow, stepInScope, stepOfRow, type TaskColumns } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { groupBy } from "../values/group-by.ts";
import { ROOT_SCOPE, type TaskAddress } from "../workflow/address.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { cachedNesting } from "../workflow/outline.ts";

/**
 * Only this many elements of a list get spans, and this many iterations of a loop in each export, because trace viewers
 * cannot show very many. A task that failed always gets a span.
 */
export const elementsMax = 200;
/** The most scopes that one export reads, at all depths together, and the most failed tasks outside those scopes. */
const scopesMax = 2000;

export interface BlockRows {
  rows: TaskRow[];
  failedAttempts: StoredLogLine[];
  addressOf: (row: TaskColumns) => TaskAddress;
  /** The scopes that were read and have not ended. */
  openScopes: Set<number>;
}

/** A scope's number, and the first step of its body. */
type ScopeToRead = [scope: number, first: number];

/** Blocks that ended before `sentUntil` have had their spans sent, and are not read again. */
export async function readBlockRows(
  store: Store,
  { key: run }: RunRecord,
  graph: WorkflowGraph,
  sentUntil: number,
): Promise<BlockRows> {
  const { bodyOf, undoes } = cachedNesting(graph);
  const columnsOf = ([scope, first]: ScopeToRead): number[] => {
    const { steps, until } = bodyOf[first]!;
    return [...steps, ...(until === undefined ? [] : [until])].flatMap((step) => {
      const column = stepInScope(scope, step);
      return undoes[step] ? [column, encodeStep(column, "undo")] : column;
    });
  };
  const hasUnsentScopes = (row: TaskRow): boolean =>
    isWholeRow(row) &&
    !isUndoRow(row) &&
    !!graph.steps[stepOfRow(row)]!.bodies &&
    (row.state !== "done" || row.at >= sentUntil || undoes[stepOfRow(row)]!);

  let [rows, columns, scopeCount] = [[] as TaskRow[], [] as number[], 0];
  const openScopes = new Set<number>();
  for (let level: ScopeToRead[] = [[ROOT_SCOPE, INPUT]]; level.length > 0; scopeCount += level.length) {
    // A scope that is found closed has all its rows by the time that they are read.
    const numbers = level.map(([scope]) => scope);
    for (const scope of await store.blocks.openAmong(run, numbers)) openScopes.add(scope);
    const levelColumns = level.flatMap(columnsOf);
    const found = await store.details.stepsForTrace(run, levelColumns, elementsMax);
    [rows, columns] = [rows.concat(found), columns.concat(levelColumns)];
    // The latest blocks come first, in case there is no room for all.
    const blocks = found.filter(hasUnsentScopes).sort((a, b) => b.step - a.step);
    const blockColumns = blocks.map(({ step }) => step);
    const ranges = groupBy(await store.blocks.ranges(run, blockColumns), ({ block }) => block);
    level = [];
    for (const block of blocks) {
      if (scopeCount + level.length >= scopesMax) break;
      const end = graph.steps[stepOfRow(block)]!.loop ? await countIterations(store, run, block) : elementsMax;
      level.push(...scopesBetween(ranges.get(block.step) ?? [], end - elementsMax, end));
    }
  }

  const seen = new Set(rows.filter(({ state }) => state === "failed").map(({ step, part }) => `${step}:${part}`));
  const failed = await store.details.failedSince(run, sentUntil, scopesMax);
  const others = failed.filter(({ step, part }) => !seen.has(`${step}:${part}`));
  rows = rows.concat(others);
  const failedAttempts = await store.details.engineLogs([run], elementsMax, [
    ...columns,
    ...others.map(({ step }) => step),
  ]);
  return { rows, failedAttempts, openScopes, addressOf: await store.runs.scopes.addresses(run, graph, rows) };
}

/** How many iterations the loop has begun. */
async function countIterations({ blocks }: Store, run: number, loop: TaskRow): Promise<number> {
  if (loop.state === "done") return loop.count!;
  const [open] = await blocks.open(run, loop.step, 0, 1);
  return (open?.index ?? loop.count ?? 0) + 1;
}

/** The scopes in the ranges whose indexes are from `from` up to, but not including, `to`. */
function scopesBetween(ranges: readonly ScopeRange[], from: number, to: number): ScopeToRead[] {
  return ranges.flatMap(({ firstScope, firstIndex, count, body }) => {
    const [low, high] = [Math.max(from, firstIndex), Math.min(to, firstIndex + count)];
    const lowScope = firstScope + low - firstIndex;
    return Array.from({ length: Math.max(0, high - low) }, (_, offset): ScopeToRead => [lowScope + offset, body]);
  });
}
