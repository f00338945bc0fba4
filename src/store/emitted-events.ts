// Reads the events that tasks have emitted, for client/event-feed.ts. Each query serves many runs at once, so that all
// the readers of a process share one poll. attempt-reports.ts explains the tables.
import type { Encoded } from "../values/codec.ts";
import { isPostgres } from "./location.ts";
import { Queries } from "./queries.ts";

/** A row without a name is a retraction. */
export interface EmittedRow {
  id: number;
  task: string;
  attempt: number;
  name: string | null;
  value: Encoded | null;
}

/** How far a run's events go. `count` and `bytes` may include events that were deleted. */
export interface EventTotals {
  run: number;
  endedAt: number | null;
  lastId: number;
  count: number;
  bytes: number;
}

/** Asks for up to `count` of a run's events whose ids are above `after`. */
export type EventRange = [run: number, after: number, count: number];

const columns = "id, task, attempt, name, value";

/**
 * Each database needs its own way to look up every range in the index. With a plain join, PostgreSQL may read the whole
 * table, and SQLite has no LATERAL. `$1` is a JSON list of ranges.
 */
const selectRanges = {
  postgres: `SELECT CAST(r.number - 1 AS integer) AS range, e.*
    FROM json_array_elements($1) WITH ORDINALITY r(item, number), LATERAL (
      SELECT ${columns} FROM flyball.emitted_events WHERE run = CAST(item ->> 0 AS bigint) AND id > CAST(item ->> 1 AS bigint)
      ORDER BY id LIMIT CAST(item ->> 2 AS integer)) e`,
  sqlite: `SELECT r.number AS range, ${columns} FROM (
      SELECT key AS number, value ->> 0 AS run, value ->> 2 AS count, (SELECT min(e.id) FROM emitted_events e
        WHERE e.run = j.value ->> 0 AND e.id > j.value ->> 1) AS first_id FROM json_each($1) j) r
    CROSS JOIN emitted_events e ON e.run = r.run AND e.id >= r.first_id AND e.id < r.first_id + r.count`,
};

export class EmittedEventQueries extends Queries {
  /** A run that has been pruned has no row in the result. */
  totals(runs: readonly number[]): Promise<EventTotals[]> {
    const counter = (column: string): string =>
      `coalesce((SELECT ${column} FROM flyball.emit_counters WHERE run = runs.key), 0)`;
    return this.sql.queryDurable(
      `SELECT key AS run, ended_at AS "endedAt", ${counter("last_id")} AS "lastId", ${counter("event_count")} AS count,
         ${counter("event_bytes")} AS bytes FROM flyball.runs WHERE key = ANY($1)`,
      runs,
    );
  }

  /** Returns the run's last events, oldest first. */
  async latest(run: number, count: number): Promise<EmittedRow[]> {
    const select = `SELECT ${columns} FROM flyball.emitted_events WHERE run = $1 ORDER BY id DESC LIMIT $2`;
    return (await this.sql.query<EmittedRow>(select, run, count)).reverse();
  }

  /** Returns the events of each range, in order. A list may be short although more events follow. */
  async read(ranges: readonly EventRange[]): Promise<EmittedRow[][]> {
    const select = selectRanges[isPostgres(this.sql.location) ? "postgres" : "sqlite"];
    // A failover must not give an id that a reader has seen to another event, so the read is durable.
    const rows = await this.sql.queryDurable<EmittedRow & { range: number }>(select, JSON.stringify(ranges));
    const pages = ranges.map((): EmittedRow[] => []);
    for (const row of rows.sort((a, b) => a.id - b.id)) pages[row.range]!.push(row);
    return pages;
  }
}
