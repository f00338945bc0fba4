// The part of a batch that changes the cache, and the SQL for it that both drivers share.
//
// - `cache_entries` has one result for each key. `size` counts the value and its files, and `used_at` is when a task
//   last stored or reused it. Deleting a row is always safe, and makes the next look-up a miss.
// - `cache_recent` says which key a task used last, so that a miss can be compared with it. A row whose entry is gone
//   has no effect.
// - `cache_claims` says who is computing a key. A claim counts only while its lease exists.
// - `cache_notes` says what the cache did for each task of a run.
import type { Encoded } from "../values/codec.ts";
import type { TaskKey } from "./row-codec.ts";

export interface NewCacheEntry {
  key: string;
  workflow: string;
  task: string;
  value: Encoded;
  size: number;
  /** `EntryDetails` as JSON. */
  details: string;
}

/** A task has stored or reused the key. `id` is one of the names by which the task is recognized in later runs. */
export interface CacheUse {
  id: string;
  key: string;
}

/** With a `lease`, the owner takes the claim if it is free, or moves it to that lease. Without one, it gives it up. */
export interface ClaimChange {
  key: string;
  owner: string;
  lease?: number;
  /** Names the owner for `why`. */
  label?: string;
}

export interface CacheNote extends TaskKey {
  isReused: boolean;
  /** Why the task had to run. */
  reason?: string;
  /** For a task without `cache`: a hash of its code and input, by which a dry run finds its last result. */
  prediction?: string;
  /** `TaskFacts` as JSON. */
  facts?: string;
}

/** See temporary-files.ts. */
export interface FileHold extends TaskKey {
  set: string;
  isKept: boolean;
  /** The task as a `RedoTarget` in JSON, if it is the one that makes the files. */
  producer?: string;
}

/** Releases the holds of the run whose `step` is within these bounds. */
export interface FileRelease {
  run: number;
  low: number;
  high: number;
}

export interface CacheWrites {
  cacheEntries: NewCacheEntry[];
  cacheUses: CacheUse[];
  cacheClaims: ClaimChange[];
  cacheNotes: CacheNote[];
  /** The holds are stored before the releases. */
  fileHolds: FileHold[];
  fileReleases: FileRelease[];
}

/** PostgreSQL cannot write a row twice in one statement. The first claim of a key wins, and otherwise the last write. */
export function withoutRepeats(writes: CacheWrites): CacheWrites {
  const { cacheEntries, cacheUses, cacheClaims, cacheNotes, fileHolds, fileReleases } = writes;
  const lastOfEach = <T>(rows: T[], keyOf: (row: T) => string): T[] =>
    rows.length < 2 ? rows : [...new Map(rows.map((row) => [keyOf(row), row])).values()];
  return {
    cacheEntries: lastOfEach(cacheEntries, ({ key }) => key),
    fileHolds: mergeHolds(fileHolds),
    fileReleases,
    cacheUses: lastOfEach(cacheUses, ({ id, key }) => id + key),
    cacheClaims: lastOfEach(cacheClaims.toReversed(), ({ key, owner, lease }) => (lease ? key : key + owner)),
    cacheNotes: lastOfEach(cacheNotes, ({ run, step, part }) => `${run}/${step}/${part}`),
  };
}

/** Each function gets the rows to insert, as a `VALUES` or a `SELECT`. */
export const cacheSql = {
  putEntries: (rows: string): string => `INSERT INTO flyball.cache_entries
    (key, workflow, task, size, details, value, created_at, used_at) ${rows} ON CONFLICT (key) DO UPDATE SET
    workflow = excluded.workflow, task = excluded.task, size = excluded.size, details = excluded.details,
    value = excluded.value, created_at = excluded.created_at, used_at = excluded.used_at`,
  putRecent: (rows: string): string => `INSERT INTO flyball.cache_recent (id, key) ${rows}
    ON CONFLICT (id) DO UPDATE SET key = excluded.key WHERE cache_recent.key <> excluded.key`,
  takeClaims: (rows: string): string => `INSERT INTO flyball.cache_claims (key, owner, lease, label) ${rows}
    ON CONFLICT (key) DO UPDATE SET owner = excluded.owner, lease = excluded.lease, label = excluded.label
    WHERE cache_claims.owner = excluded.owner OR NOT EXISTS (SELECT 1 FROM flyball.nodes WHERE id = cache_claims.lease)`,
  /** A note keeps its facts until it gets new ones, and a task that has run keeps the reason of its miss. */
  putNotes: (rows: string): string => `INSERT INTO flyball.cache_notes
    (run, step, part, is_reused, reason, prediction, facts) ${rows} ON CONFLICT (run, step, part) DO UPDATE SET
    is_reused = excluded.is_reused, prediction = excluded.prediction, facts = coalesce(excluded.facts, cache_notes.facts),
    reason = CASE WHEN excluded.is_reused = 0 THEN coalesce(excluded.reason, cache_notes.reason) END`,
};

export function putHoldsSql(rows: string): string {
  return `INSERT INTO flyball.temporary_files (run, step, part, file_set, state, producer) ${rows}
    ON CONFLICT (run, step, part, file_set) DO UPDATE SET producer = coalesce(excluded.producer, temporary_files.producer),
    state = CASE WHEN temporary_files.state = 'kept' THEN 'kept' ELSE excluded.state END`;
}

export function releaseSql(run: string, low: string, high: string): string {
  return `UPDATE flyball.temporary_files SET state = 'released' WHERE run = ${run} AND step BETWEEN ${low} AND ${high} AND state = 'held'`;
}

/** Joins the holds of one task on one set, because PostgreSQL cannot write a row twice in one statement. */
function mergeHolds(holds: FileHold[]): FileHold[] {
  if (holds.length < 2) return holds;
  const merged = new Map<string, FileHold>();
  for (const hold of holds) {
    const key = `${hold.run}/${hold.step}/${hold.part}/${hold.set}`;
    const { isKept = false, producer } = merged.get(key) ?? {};
    merged.set(key, { ...hold, isKept: isKept || hold.isKept, producer: hold.producer ?? producer });
  }
  return [...merged.values()];
}
