// The SQL that deletes the old iterations of loops with the option `keep`, which is called trimming. A navigator asks for
// it with a row in `trim_requests`, and node/loop-trimmer.ts carries the requests out.
//
// The rows of consecutive scopes have consecutive values in their column `step` (see row-codec.ts). So all that is to be
// deleted is a list of intervals, and one statement serves any number of loops.
import type { SqlStatement } from "./driver.ts";
import { isPostgres } from "./location.ts";
import { rowsPerBlob, rowsPerEvent } from "./pruner.ts";
import { Queries } from "./queries.ts";
import type { OpenScope, ScopeRange, TrimRequest } from "./records.ts";
import { stepBounds } from "./row-codec.ts";
import { rangeColumns } from "./scopes.ts";

/** Consecutive numbers in one run, with both ends. They are scope numbers, unless a comment says otherwise. */
export type RunInterval = [run: number, low: number, high: number];

/** `trimmedCount` says how many scopes at the start of the range have been trimmed. */
export type TrimmedRange = ScopeRange & { trimmedCount: number };

export interface StoredTrimRequest extends TrimRequest {
  /** The id and the graph of the run. Both are null if it has been pruned. */
  id: string | null;
  graph: string | null;
}

/**
 * A run's highest range says which scope number comes next, so it is never deleted. It gets this in place of its block,
 * and goes once the run has a higher range.
 */
const NO_BLOCK = -1;

/** The columns that identify a row on SQLite. PostgreSQL uses `ctid`, a row's physical address. */
const keyColumns = {
  tasks: "run, step, part",
  blobs: "run, step, part",
  cache_notes: "run, step, part",
  task_usage: "run, step, part",
  temporary_files: "run, step, part, file_set",
  logs: "id",
  emitted_events: "run, id",
  messages: "id",
  scope_ranges: "run, block, first_scope",
};
type Table = keyof typeof keyColumns;

export class LoopTrimQueries extends Queries {
  readonly #isPostgres = isPostgres(this.sql.location);

  /** The pool's oldest requests, of those that are at least `ageMs` old. */
  requests(pool: number, ageMs: number, count: number): Promise<StoredTrimRequest[]> {
    const ofRun = (column: string): string => `(SELECT ${column} FROM flyball.runs WHERE key = t.run) AS ${column}`;
    // The read is durable, since a failover must not bring back an iteration whose folders are gone.
    return this.sql.queryDurable(
      `SELECT run, block, finished_count AS "finishedCount", ${ofRun("id")}, ${ofRun("graph")} FROM flyball.trim_requests t
       WHERE pool = $1 AND abs(flyball.now_ms() - at) >= $2 ORDER BY at LIMIT $3`,
      ...[pool, ageMs, count],
    );
  }

  /** The ranges of the loops themselves. */
  rangesOf(loops: readonly TrimRequest[]): Promise<TrimmedRange[]> {
    const select = this.#selectIn("scope_ranges", "block", `${rangeColumns}, trimmed_count AS "trimmedCount"`);
    return this.sql.query(select, JSON.stringify(loops.map(({ run, block }) => [run, block, block])), 2 ** 30);
  }

  openScopesIn(scopes: readonly RunInterval[]): Promise<Omit<OpenScope, "error">[]> {
    return this.sql.query(this.#selectIn("open_scopes", "scope", "run, scope, state"), JSON.stringify(scopes), 2 ** 30);
  }

  /** The first `count` ranges of the blocks whose column `step` is in one of the intervals. */
  rangesOfBlocksIn(steps: readonly RunInterval[], count: number): Promise<ScopeRange[]> {
    const select = this.#selectIn("scope_ranges", "block", rangeColumns, "ORDER BY run, block");
    return this.sql.query(select, JSON.stringify(steps), count);
  }

  /** The run's children whose ids begin with `idPrefix`, each with the column `step` of its call. */
  children(parentId: string, idPrefix: string): Promise<{ key: number; step: number }[]> {
    // \x7f is higher than any character that follows the prefix in an id.
    return this.sql.query(
      "SELECT key, parent_step AS step FROM flyball.runs WHERE id > $2 AND id < $3 AND parent = $1",
      ...[parentId, idPrefix, `${idPrefix}\x7f`],
    );
  }

  /**
   * Deletes up to `count` rows of the scopes from each table, and says whether that was the last of them. Without
   * `withResults`, the tasks and their values stay.
   */
  async deleteRows(scopes: readonly RunInterval[], withResults: boolean, count: number): Promise<boolean> {
    // An undo has the negated step of its task.
    const steps = JSON.stringify(
      stepsIn(scopes).flatMap(([run, low, high]) => [
        [run, low, high],
        [run, -high, -low],
      ]),
    );
    const shares: [Table, number][] = [
      ["logs", 1],
      ["temporary_files", 1],
      ["cache_notes", 1],
      ["task_usage", 1],
      ["emitted_events", rowsPerEvent],
      ["messages", 1],
    ];
    if (withResults) shares.push(["blobs", rowsPerBlob], ["tasks", 1]);
    const maxima = shares.map(([, share]) => Math.ceil(count / share));
    const deleted = await this.#transact(
      shares.map(([table], index) => [
        `DELETE FROM flyball.${table} WHERE ${this.#isIn(table, "step")} RETURNING run`,
        ...[steps, maxima[index]],
      ]),
    );
    return deleted.every((rows, index) => rows.length < maxima[index]!);
  }

  /** Deletes ranges whose scopes have no rows left. */
  async deleteRanges(ranges: readonly ScopeRange[]): Promise<void> {
    if (ranges.length === 0) return;
    const firstScopes = JSON.stringify(ranges.map(({ run, firstScope }) => [run, firstScope, firstScope]));
    const unused = [...new Set(ranges.map(({ run }) => run))].map((run) => [run, NO_BLOCK, NO_BLOCK]);
    await this.#transact([
      [
        `UPDATE flyball.scope_ranges SET block = ${NO_BLOCK} WHERE ${this.#isIn("scope_ranges", "first_scope")}`,
        ...[firstScopes, ranges.length],
      ],
      [
        `DELETE FROM flyball.scope_ranges WHERE ${this.#isIn("scope_ranges", "block")}
         AND first_scope < (SELECT max(first_scope) FROM flyball.scope_ranges other WHERE other.run = scope_ranges.run)`,
        ...[JSON.stringify(unused), 2 ** 30],
      ],
    ]);
  }

  /** Stores how far the ranges are trimmed, and replaces the requests that are `done` with the `next` requests. */
  async finish(
    pool: number,
    ranges: readonly TrimmedRange[],
    done: readonly TrimRequest[],
    next: readonly TrimRequest[],
  ): Promise<void> {
    const counts = ranges.map(({ run, firstScope, trimmedCount }) => [run, firstScope, trimmedCount]);
    const toItems = (requests: readonly TrimRequest[]): string =>
      JSON.stringify(requests.map(({ run, block, finishedCount }) => [run, block, finishedCount]));
    const { items, first, second, third } = this.#items;
    const isDone = this.#isPostgres
      ? `ctid = ANY(ARRAY(SELECT (SELECT ctid FROM flyball.trim_requests
           WHERE (run, block, finished_count) = (${first}, ${second}, ${third})) FROM ${items}))`
      : `(run, block, finished_count) IN (SELECT ${first}, ${second}, ${third} FROM ${items})`;
    await this.#transact([
      [
        `UPDATE flyball.scope_ranges SET trimmed_count = ${third} FROM ${items} WHERE run = ${first} AND first_scope = ${second}`,
        JSON.stringify(counts),
      ],
      [`DELETE FROM flyball.trim_requests WHERE ${isDone}`, toItems(done)],
      [
        `INSERT INTO flyball.trim_requests (run, block, finished_count, pool, at)
         SELECT ${first}, ${second}, ${third}, $2, flyball.now_ms() FROM ${items} WHERE true ON CONFLICT DO NOTHING`,
        ...[toItems(next), pool],
      ],
    ]);
  }

  /** SQL for the items of `$1`, which is a JSON list of lists of three numbers, and for those numbers. */
  get #items(): { items: string; first: string; second: string; third: string } {
    const numberAt = (index: number): string => `CAST(item.value ->> ${index} AS bigint)`;
    const items = this.#isPostgres ? "json_array_elements($1) item" : "json_each($1) item";
    return { items, first: numberAt(0), second: numberAt(1), third: numberAt(2) };
  }

  /**
   * SQL for up to `$2` rows whose `column` is in one of the intervals in `$1`. Each database needs its own way to look up
   * every interval in the index.
   */
  #selectIn(table: Table | "open_scopes", column: string, columns: string, order = ""): string {
    const { items, first, second, third } = this.#items;
    const condition = `run = ${first} AND ${column} BETWEEN ${second} AND ${third}`;
    return this.#isPostgres
      ? `SELECT found.* FROM ${items}, LATERAL (
           SELECT ${columns} FROM flyball.${table} WHERE ${condition} ORDER BY run, ${column} LIMIT $2) found ${order} LIMIT $2`
      : `SELECT ${columns.replace(/\bid\b/, `${table}.id`)} FROM ${items} CROSS JOIN ${table} ON ${condition} ${order} LIMIT $2`;
  }

  /** SQL for whether a row is one of those that `#selectIn` finds. */
  #isIn(table: Table, column: string): string {
    return this.#isPostgres
      ? `ctid = ANY(ARRAY(${this.#selectIn(table, column, "ctid")}))`
      : `(${keyColumns[table]}) IN (${this.#selectIn(table, column, keyColumns[table])})`;
  }

  #transact(statements: SqlStatement[]): Promise<unknown[][]> {
    // Like a prune, this may use the disk space that a SQLite store sets aside.
    return this.sql.transact(statements, { usesReserve: true });
  }
}

/** The values of the column `step` that the tasks of the scopes have. */
export function stepsIn(scopes: readonly RunInterval[]): RunInterval[] {
  return scopes.map(([run, low, high]) => [run, ...stepBounds(low, high)]);
}
