// Reads the cache. cache-writes.ts describes its tables, which only batches write.
import type { Encoded } from "../values/codec.ts";
import type { EntryDetails, TaskFacts } from "../workflow/cache.ts";
import { Queries } from "./queries.ts";
import { taskSql, type TaskColumns, type TaskKey } from "./row-codec.ts";

/** A larger value is read by itself, so that a thousand look-ups at once take little memory. */
const inlineBytesMax = 16 * 1024;

export interface StoredEntry {
  key: string;
  createdAt: number;
  /** `EntryDetails` as JSON. */
  details: string;
  /** Null if the value is large. */
  value: Encoded | null;
}

export interface StoredClaim {
  key: string;
  owner: string;
  lease: number;
  label: string;
}

export interface StoredNote extends TaskColumns {
  isReused: number;
  reason: string | null;
}

/** `step` is an index in the graph, and `reason` is that of one of its misses. */
export interface NoteCount {
  step: number;
  reused: number;
  missed: number;
  reason: string | null;
}

const selectNotes = `SELECT step, part, is_reused AS "isReused", reason FROM flyball.cache_notes WHERE run = $1`;

export class CacheQueries extends Queries {
  async entries(keys: readonly string[]): Promise<Map<string, StoredEntry>> {
    const rows = await this.sql.query<StoredEntry>(
      `SELECT key, created_at AS "createdAt", details, CASE WHEN length(value) <= ${inlineBytesMax} THEN value END AS value
       FROM flyball.cache_entries WHERE key = ANY($1)`,
      keys,
    );
    return new Map(rows.map((row) => [row.key, row]));
  }

  /** Returns undefined if the entry has been deleted or replaced. */
  async value({ key, createdAt }: StoredEntry): Promise<Encoded | undefined> {
    const select = "SELECT value FROM flyball.cache_entries WHERE key = $1 AND created_at = $2";
    return (await this.firstRow<{ value: Encoded }>(select, key, createdAt))?.value;
  }

  /** The claims whose leases still exist. */
  async claims(keys: readonly string[]): Promise<Map<string, StoredClaim>> {
    const rows = await this.sql.query<StoredClaim>(
      `SELECT key, owner, lease, label FROM flyball.cache_claims
       WHERE key = ANY($1) AND (SELECT 1 FROM flyball.nodes WHERE id = lease) = 1`,
      keys,
    );
    return new Map(rows.map((row) => [row.key, row]));
  }

  /** By id: the entry that the task with this id used last. */
  async recent(ids: readonly string[]): Promise<Map<string, EntryDetails>> {
    const rows = await this.sql.query<{ id: string; details: string | null }>(
      `SELECT id, (SELECT details FROM flyball.cache_entries e WHERE e.key = r.key) AS details
       FROM flyball.cache_recent r WHERE id = ANY($1)`,
      ids,
    );
    return new Map(rows.flatMap(({ id, details }) => (details ? [[id, JSON.parse(details) as EntryDetails]] : [])));
  }

  /** Counts the hits and misses of each step, in one scope or in the whole run. */
  noteCounts(run: number, scope?: number): Promise<NoteCount[]> {
    return this.sql.query(
      `SELECT ${taskSql.stepIndex()} AS step, sum(is_reused) AS reused, count(reason) AS missed, min(reason) AS reason
       FROM flyball.cache_notes WHERE run = $1 ${scope === undefined ? "" : `AND ${taskSql.isInScope("CAST($2 AS bigint)")}`} GROUP BY 1`,
      ...(scope === undefined ? [run] : [run, scope]),
    );
  }

  notes(run: number, step: number, parts: readonly number[]): Promise<StoredNote[]> {
    return this.sql.query(`${selectNotes} AND step = $2 AND part = ANY($3)`, run, step, parts);
  }

  misses(run: number, count: number): Promise<StoredNote[]> {
    return this.sql.query(`${selectNotes} AND reason IS NOT NULL ORDER BY step, part LIMIT $2`, run, count);
  }

  async facts({ run, step, part }: TaskKey): Promise<TaskFacts | undefined> {
    const select = "SELECT facts FROM flyball.cache_notes WHERE run = $1 AND step = $2 AND part = $3";
    const facts = (await this.firstRow<{ facts: string | null }>(select, run, step, part))?.facts;
    return facts ? (JSON.parse(facts) as TaskFacts) : undefined;
  }
}
