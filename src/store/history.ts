// Reads lists and counts of runs, and the tasks, jobs, events and logs of one run. The client builds `status`, `show`
// and `why` from these queries, and the controller and telemetry use the counts.
//
// `run` is a run's numeric key. The columns `step` and `part` encode a task's address: `taskSql.isWhole` matches the
// row of a step itself, and `taskSql.isPart` the rows of a map's parts.
import type { Failure } from "../values/failure.ts";
import { ROOT_SCOPE } from "../workflow/address.ts";
import { progressColumns } from "./attempt-reports.ts";
import type { DecisionRecord } from "./cluster.ts";
import type { Sql, SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";
import { parkedMs, type EventType, type LogLine, type RunRecord, type RunState, type TaskState } from "./records.ts";
import { stepBounds, taskSql } from "./row-codec.ts";
import { createBinder } from "./run-query.ts";
import { selectRuns } from "./runs.ts";

/** How the engine looks up its own runs. Users' filters go through search.ts. */
export interface RunLookup {
  states?: readonly RunState[];
  workflow?: string;
  idPrefix?: string;
  /** Only the runs that were started together, one for each of a list of inputs, under this id. */
  group?: string;
  pool?: number;
  parent?: string;
  unfinished?: boolean;
  /** Only runs that no other run called. */
  roots?: boolean;
  /** For paging: only runs older than the one with this key. */
  before?: number;
}

export interface TaskRow {
  step: number;
  part: number;
  state: TaskState;
  attempt: number;
  /** Goes up each time that the task is undone, so that a retry of the run can give it a new result. */
  round: number;
  /** The size of the result in bytes. */
  size: number;
  /** In the row of a map step itself: how many parts the map has. */
  count: number | null;
  error?: Failure;
  /** How long the attempt took. */
  ms: number | null;
  node: number | null;
  /** When the task came into this state. */
  at: number;
}

export interface QueueRow {
  step: number;
  part: number;
  /** The lease that has claimed the job, or null while the job waits. */
  holder: number | null;
  limitId: number | null;
  body: Buffer;
  /** What the running attempt last gave to `ctx.progress`. */
  fraction: number | null;
  note: string | null;
}

export interface PendingEvent {
  type: EventType;
  step: number;
  part: number;
  due: number;
}

/** How many parts of a step are in a state. */
export interface PartCount {
  step: number;
  state: TaskState | "queued" | "running";
  count: number;
}

export interface StoredLogLine extends LogLine {
  id: number;
  at: number;
}

/** Which lines of a run's log to read. */
export interface LogQuery {
  /** Only lines of the steps with these indexes in the graph, and of their undos. */
  steps?: readonly number[];
  part?: number;
  /** Only lines of this scope, and of the scopes whose numbers are from the first to the last of `innerScopes`. */
  scope?: number;
  innerScopes?: readonly [first: number, last: number];
  source?: StoredLogLine["source"];
}

/** How many events and tasks a pool has. Counts stop at `countMax`, so that taking them is cheap. */
export interface PoolCounts {
  events: number;
  timers: number;
  waiting: number;
  /** Tasks that wait for a permit. `waiting` counts the unclaimed jobs that need none. */
  limited: number;
  running: number;
}

export const countMax = 100_000;
/** The most scopes inside an element for which its log lines are found by the index of steps. */
const fewScopes = 1000;
export const taskColumns = "step, part, state, attempt, round, size, count, error, ms, node, at";
export const logColumns = "id, run, step, part, attempt, source, text, at";

/** Runs a query whose column `error` holds a failure as JSON. */
export async function selectWithErrors<Row>(sql: Sql, ...statement: SqlStatement): Promise<Row[]> {
  const rows = await sql.query<{ error: string | null }>(...statement);
  return rows.map((row) => ({ ...row, error: row.error ? (JSON.parse(row.error) as Failure) : undefined }) as Row);
}

/**
 * SQL for the rows without a result in the run `$1`, in the order of their steps and parts. `condition` must name their
 * states. SQLite chooses the index of these rows only if the index has all that is selected, so a subquery finds them.
 */
export function selectWithoutResult(condition: string, orderAndLimit: string): string {
  return `SELECT run, ${taskColumns} FROM flyball.tasks WHERE run = $1 AND (step, part) IN (
    SELECT step, part FROM flyball.tasks WHERE run = $1 AND ${taskSql.lacksResult()} AND ${condition} ${orderAndLimit})
    ORDER BY step, part`;
}

/** `clauses` follows the conditions. The first of the `params` is the run. */
export function selectLogs(sql: Sql, query: LogQuery, clauses: string, ...params: unknown[]): Promise<StoredLogLine[]> {
  const { steps, part, scope, innerScopes, source } = query;
  const bind = createBinder(params);
  const intervals =
    scope === undefined ? [] : [stepBounds(scope), ...(innerScopes ? [stepBounds(...innerScopes)] : [])];
  // An undo has the negated `step` of its task.
  const inScopes = intervals
    .flatMap(([low, high]) => [
      [low, high],
      [-high, -low],
    ])
    .map((bounds) => `(run = $1 AND step BETWEEN ${bounds.map(bind).join(" AND ")})`);
  // The lines of a few scopes are found by the index of steps, and `+ 0` keeps the database from reading the whole log
  // in the order of its ids. For many scopes that order is better, since each page would otherwise sort all their lines.
  const isFew =
    scope !== undefined && scope !== ROOT_SCOPE && (!innerScopes || innerScopes[1] - innerScopes[0] < fewScopes);
  const conditions = [
    !isFew && "run = $1",
    steps && `${taskSql.stepIndex()} = ANY(${bind(steps)})`,
    part !== undefined && `part = ${bind(part)}`,
    scope !== undefined && `(${inScopes.join(" OR ")})`,
    source && `source = ${bind(source)}`,
    isFew ? clauses.replace(/\bid\b/g, "id + 0") : clauses,
  ];
  return sql.query(
    `SELECT ${logColumns} FROM flyball.logs WHERE ${conditions.filter(Boolean).join(" AND ")}`,
    ...params,
  );
}

export class HistoryQueries extends Queries {
  /** Newest first. */
  runs(filter: RunLookup, count: number): Promise<RunRecord[]> {
    const [where, params] = whereClause(filter);
    return selectRuns(this.sql, `WHERE ${where} ORDER BY key DESC LIMIT $${params.length + 1}`, ...params, count);
  }

  async runCounts(filter: RunLookup): Promise<Partial<Record<RunState, number>>> {
    const [where, params] = whereClause(filter);
    const rows = await this.sql.query<{ state: RunState; count: number }>(
      `SELECT state, count(*) AS count FROM flyball.runs WHERE ${where} GROUP BY state`,
      ...params,
    );
    return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
  }

  /**
   * The own rows of the steps, and up to `partsMax` of their parts that failed or are in doubt. Here and below, `steps`
   * are values of the column `step`.
   */
  tasks(run: number, steps: readonly number[], partsMax: number): Promise<TaskRow[]> {
    const select = `SELECT run, ${taskColumns} FROM flyball.tasks WHERE run = $1 AND step = ANY($2)`;
    const troubled = `step = ANY($2) AND ${taskSql.isPart()} AND state IN ('failed', 'doubt')`;
    const parts = selectWithoutResult(troubled, "ORDER BY step + 0, part LIMIT $3");
    return selectWithErrors(
      this.sql,
      `${select} AND ${taskSql.isWhole()} UNION ALL SELECT * FROM (${parts}) parts`,
      run,
      steps,
      partsMax,
    );
  }

  /** Counts the parts of maps. A part with a job counts as that job, and not by the row of an earlier attempt. */
  partCounts(run: number, steps: readonly number[]): Promise<PartCount[]> {
    const ofSteps = `run = $1 AND step = ANY($2) AND ${taskSql.isPart()}`;
    return this.sql.query<PartCount>(
      `SELECT step, state, count(*) AS count FROM flyball.tasks t WHERE ${ofSteps}
         AND (state = 'done' OR NOT EXISTS (SELECT 1 FROM flyball.queue q WHERE q.run = $1 AND q.step = t.step AND q.part = t.part))
         GROUP BY step, state
       UNION ALL SELECT step, CASE WHEN holder IS NULL THEN 'queued' ELSE 'running' END, count(*) FROM flyball.queue
         WHERE ${ofSteps} GROUP BY 1, 2`,
      ...[run, steps],
    );
  }

  /** Returns the first claimed job and the first waiting job of each of the steps. */
  jobs(run: number, steps: readonly number[]): Promise<QueueRow[]> {
    return this.sql.query<QueueRow>(
      `SELECT q.step, q.part, holder, limit_id AS "limitId", body, ${progressColumns("q")} FROM flyball.queue q
       JOIN (SELECT step, min(part) AS part FROM flyball.queue WHERE run = $1 AND step = ANY($2) GROUP BY step, holder IS NULL) firsts
         ON q.run = $1 AND q.step = firsts.step AND q.part = firsts.part ORDER BY q.step, holder IS NULL`,
      ...[run, steps],
    );
  }

  /** For each step and type, the event that is due first. `only` limits them to some types and steps. */
  events(run: number, only?: { types: readonly EventType[]; steps: readonly number[] }): Promise<PendingEvent[]> {
    return this.sql.query<PendingEvent>(
      `SELECT type, step, min(part) AS part, min(due) AS due FROM flyball.events
       WHERE run = $1 ${only ? "AND type = ANY($2) AND step + 0 = ANY($3)" : ""} GROUP BY type, step`,
      ...(only ? [run, only.types, only.steps] : [run]),
    );
  }

  /** If the navigator threw on this run and set it aside (quarantine), returns the reason from its `fault` event. */
  async quarantineReason(run: number): Promise<string | undefined> {
    const select = "SELECT body FROM flyball.events WHERE run = $1 AND type = 'fault' LIMIT 1";
    return (await this.firstRow<{ body: Buffer }>(select, run))?.body.toString();
  }

  /** Counts one pool, or all of them. The tasks of streams count only while they wait for a permit or hold one. */
  async poolCounts(pool?: number): Promise<PoolCounts> {
    const ofPool = pool === undefined ? "pool >= $1" : "pool = $1";
    const rows = (table: string, where: string): string =>
      `SELECT 1 FROM flyball.${table} WHERE ${ofPool} AND ${where}`;
    const count = (select: string): string => `(SELECT count(*) FROM (${select} LIMIT ${countMax}) capped)`;
    // The default share group's events and the others have separate indexes.
    const events = (where: string): string =>
      ["=", "<>"].map((operator) => rows("events", `share_group ${operator} 0 AND ${where}`)).join(" UNION ALL ");
    // Only the permits of streams have a `lease`.
    const ofStreams = rows("permits", "holder IS NOT NULL AND lease IS NOT NULL");
    // The events of a quarantined run are delayed by `parkedMs`, which is centuries, and do not count as timers.
    const [counts] = await this.sql.query<PoolCounts>(
      `SELECT ${count(events("due <= (SELECT flyball.now_ms())"))} AS events,
        ${count(events(`due > (SELECT flyball.now_ms()) AND due < ${parkedMs}`))} AS timers,
        ${count(rows("queue", "holder IS NULL AND limit_id IS NULL"))} AS waiting,
        ${count(rows("permits", "holder IS NULL"))} AS limited,
        ${count(`${ofStreams} UNION ALL ${rows("queue", "holder IS NOT NULL")}`)} AS running`,
      pool ?? 0,
    );
    return counts!;
  }

  async shardHolders(pool: number): Promise<Map<number, number>> {
    const select = "SELECT shard, holder FROM flyball.shards WHERE pool = $1";
    const rows = await this.sql.query<{ shard: number; holder: number }>(select, pool);
    return new Map(rows.map(({ shard, holder }) => [shard, holder]));
  }

  /** Returns the controllers' latest decisions, oldest first. */
  async decisions(count: number): Promise<(DecisionRecord & { pool: number; at: number })[]> {
    const select = "SELECT pool, at, decision FROM flyball.decisions ORDER BY id DESC LIMIT $1";
    const rows = await this.sql.query<{ pool: number; at: number; decision: string }>(select, count);
    return rows.reverse().map(({ pool, at, decision }) => ({ pool, at, ...(JSON.parse(decision) as DecisionRecord) }));
  }

  /** Returns the first lines that match and are newer than the line with the id `afterId`. */
  logs(run: number, afterId: number, count: number, query: LogQuery = {}): Promise<StoredLogLine[]> {
    return selectLogs(this.sql, query, "id > $2 ORDER BY id LIMIT $3", run, afterId, count);
  }
}

function whereClause(filter: RunLookup): [string, unknown[]] {
  const { states, workflow, idPrefix, group, pool, parent, unfinished, roots, before } = filter;
  const params: unknown[] = [];
  const bind = createBinder(params);
  // The runs of a group have the ids GROUP/NUMBER, and ":" is the character after "9".
  const conditions = [
    states && `state IN (${states.map(bind).join(", ")})`,
    workflow !== undefined && `workflow = ${bind(workflow)}`,
    idPrefix && `id >= ${bind(idPrefix)} AND id < ${bind(`${idPrefix}\u{10ffff}`)}`,
    group !== undefined &&
      `id > ${bind(`${group}/`)} AND id < ${bind(`${group}/:`)} AND rtrim(id, '0123456789') = ${bind(`${group}/`)}`,
    pool !== undefined && `pool = ${bind(pool)}`,
    parent !== undefined && `parent = ${bind(parent)}`,
    unfinished && "ended_at IS NULL",
    roots && "parent IS NULL",
    before !== undefined && `key < ${bind(before)}`,
  ];
  return [conditions.filter(Boolean).join(" AND ") || "true", params];
}
