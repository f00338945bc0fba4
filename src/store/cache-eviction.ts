// The SQL with which a prune bounds the cache. cache-writes.ts describes the tables.
import type { SqlStatement } from "./driver.ts";
import { isPostgres } from "./location.ts";
import { Queries } from "./queries.ts";

export interface CacheBounds {
  /** An entry goes if it has not been used for this long. */
  ageMs?: number;
  /** The entries that were used longest ago go until the rest, with their files, have at most this size. */
  bytes?: number;
}

export interface EvictedEntry {
  key: string;
  usedAt: number;
}

/** Batches take this lock before they write entries (postgres/functions/cache.ts). */
const lockEntries: SqlStatement = [
  "SELECT 1 FROM pg_advisory_xact_lock(CAST(CAST(CAST('flyball.cache_entries' AS regclass) AS oid) AS integer), 0)",
];

export class CacheEviction extends Queries {
  /** The entries that are beyond the bounds, least recently used first. */
  beyond({ ageMs, bytes }: CacheBounds): Promise<EvictedEntry[]> {
    return this.sql.query(
      `SELECT key, used_at AS "usedAt" FROM (
         SELECT key, used_at, sum(size) OVER (ORDER BY used_at DESC, key) AS total FROM flyball.cache_entries) entries
       WHERE used_at <= flyball.now_ms() - CAST($1 AS bigint) OR total > CAST($2 AS bigint) ORDER BY used_at, key`,
      ...[ageMs, bytes].map((bound) => (bound === undefined ? null : Math.floor(bound))),
    );
  }

  /** Deletes those of the entries that nothing has used meanwhile, and returns how many. */
  async delete(entries: readonly EvictedEntry[]): Promise<number> {
    const remove: SqlStatement = [
      "DELETE FROM flyball.cache_entries WHERE key = ANY($1) AND used_at <= $2 RETURNING key",
      ...[entries.map(({ key }) => key), Math.max(...entries.map(({ usedAt }) => usedAt))],
    ];
    return (await this.#transact(remove)).length;
  }

  /** Deletes the notes on which entry a task used last, where that entry is gone. */
  async deleteUnusedNotes(): Promise<void> {
    await this.#transact([
      "DELETE FROM flyball.cache_recent WHERE NOT EXISTS (SELECT 1 FROM flyball.cache_entries e WHERE e.key = cache_recent.key)",
    ]);
  }

  async #transact(statement: SqlStatement): Promise<unknown[]> {
    const statements = isPostgres(this.sql.location) ? [lockEntries, statement] : [statement];
    return (await this.sql.transact(statements, { usesReserve: true })).at(-1)!;
  }
}
