// Adds what the cache did for a run's tasks to their statuses, for `flyball show` and the API.
import type { RunRecord } from "../store/records.ts";
import { decodePart, stepInScope } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { addressLabel, ROOT_SCOPE } from "../workflow/address.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { withInnerSteps } from "../workflow/outline.ts";
import { scopeNumber, type RunScope } from "./locate.ts";

export interface CacheStatus {
  /** The result came from the cache. For a map or a block: all results of its cached tasks did. */
  reused?: boolean;
  /** For a map or a block: how many results came from the cache. */
  reusedCount?: number;
  /** Why a task with `cache` had to run. A map gives the reason of one of its elements. */
  missReason?: string;
}

export interface CacheSummary {
  /** How many results came from the cache, and how many tasks with `cache` had to run. */
  reused: number;
  missed: number;
  /** The first of those that had to run. */
  misses: { task: string; reason: string }[];
}

const missesListedMax = 200;

function usesCache({ steps }: WorkflowGraph): boolean {
  return steps.some(({ cache }) => cache);
}

/** `statuses` are those of the scope's `steps`. A block counts the tasks inside it only in the root scope. */
export async function withCacheStatus<T extends object>(
  store: Store,
  scope: RunScope & { steps: number[] },
  statuses: T[],
): Promise<(T & CacheStatus)[]> {
  const { record, graph, steps } = scope;
  if (!usesCache(graph)) return statuses;
  const counts = await store.cache.noteCounts(
    record.key,
    scopeNumber(scope) === ROOT_SCOPE ? undefined : scopeNumber(scope),
  );
  return statuses.map((status, place) => {
    const { list, bodies } = graph.steps[steps[place]!]!;
    const inner = withInnerSteps(graph, [steps[place]!]);
    const own = counts.filter(({ step }) => inner.includes(step));
    const reusedCount = own.reduce((sum, { reused }) => sum + reused, 0);
    const missed = own.find(({ reason }) => reason !== null);
    if (reusedCount === 0 && !missed) return status;
    const missReason = bodies ? undefined : (missed?.reason ?? undefined);
    return { ...status, reused: !missed, reusedCount: (list ?? bodies) ? reusedCount : undefined, missReason };
  });
}

/** By part: what the cache did for these tasks of one step. */
export async function readPartNotes(
  store: Store,
  scope: RunScope,
  step: number,
  parts: number[],
): Promise<Map<number | undefined, CacheStatus>> {
  if (!scope.graph.steps[step]!.cache) return new Map();
  const notes = await store.cache.notes(scope.record.key, stepInScope(scopeNumber(scope), step), parts);
  return new Map(
    notes.map(({ part, isReused, reason }) => [
      decodePart(part),
      { reused: isReused > 0, missReason: reason ?? undefined },
    ]),
  );
}

/** Returns undefined if the run's workflow has no task with `cache`. */
export async function readCacheSummary(
  store: Store,
  record: RunRecord,
  graph: WorkflowGraph,
): Promise<CacheSummary | undefined> {
  if (!usesCache(graph)) return undefined;
  const counts = await store.cache.noteCounts(record.key);
  const rows = await store.cache.misses(record.key, missesListedMax);
  const addressOf = await store.runs.scopes.addresses(record.key, graph, rows);
  return {
    reused: counts.reduce((sum, { reused }) => sum + reused, 0),
    missed: counts.reduce((sum, { missed }) => sum + missed, 0),
    misses: rows.map((row) => ({ task: addressLabel(graph, addressOf(row)), reason: row.reason! })),
  };
}
