import type { Failure } from "../values/failure.ts";
import type { DecisionRecord } from "./cluster.ts";
import type { Driver } from "./driver.ts";
import { parkedMs, type EventType, type LogLine, type RunRecord, type RunState, type TaskState } from "./records.ts";
import { taskSql } from "./row-codec.ts";
import { runColumns, toRunRecord, type RunRow } from "./runs.ts";

export interface RunFilter {
  states?: readonly RunState[];
  workflow?: string;
  idPrefix?: string;
  /** The runs that were started together under this id. */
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
  round: number;
  size: number;
  count: number | null;
  error?: Failure;
  ms: number | null;
  node: number | null;
  /** When it came into this state. */
  at: number;
}

export interface QueueRow {
  step: number;
  part: number;
  holder: number | null;
  limitId: number | null;
  body: Buffer;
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

/** The sizes of a pool's spaces. Counts stop at `countMax`, so that taking them is cheap. */
export interface PoolCounts {
  events: number;
  timers: number;
  waiting: number;
  limited: number;
  running: number;
}

export const countMax = 100_000;

/** What people and the controller ask of the store. It only reads. */
export class HistoryQueries {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Newest first. */
  async runs(filter: RunFilter, count: number): Promise<RunRecord[]> {
    const [where, params] = whereClause(filter);
    const sql = `SELECT ${runColumns} FROM flyball.runs WHERE ${where} ORDER BY key DESC LIMIT $${params.length + 1}`;
    return (await this.#driver.query<RunRow>(sql, ...params, count)).map(toRunRecord);
  }

  async runCounts(filter: RunFilter): Promise<Partial<Record<RunState, number>>> {
    const [where, params] = whereClause(filter);
    const rows = await this.#driver.query<{ state: RunState; count: number }>(
      `SELECT state, count(*) AS count FROM flyball.runs WHERE ${where} GROUP BY state`,
      ...params,
    );
    return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
  }

  /** Every step's own row, and up to `partsMax` parts that failed or are in doubt. */
  async tasks(run: number, partsMax: number): Promise<TaskRow[]> {
    const select =
      "SELECT step, part, state, attempt, round, size, count, error, ms, node, at FROM flyball.tasks WHERE run = $1";
    const rows = await this.#driver.query<Omit<TaskRow, "error"> & { error: string | null }>(
      `${select} AND ${taskSql.isWhole()}
       UNION ALL SELECT * FROM (${select} AND ${taskSql.isPart()} AND state IN ('failed', 'doubt') ORDER BY step, part LIMIT $2) parts`,
      run,
      partsMax,
    );
    return rows.map((row) => ({ ...row, error: row.error ? (JSON.parse(row.error) as Failure) : undefined }));
  }

  /** The parts of the run's maps. A job in the queue outranks the row of an earlier attempt. */
  partCounts(run: number): Promise<PartCount[]> {
    return this.#driver.query<PartCount>(
      `SELECT step, state, count(*) AS count FROM flyball.tasks t WHERE run = $1 AND ${taskSql.isPart()}
         AND (state = 'done' OR NOT EXISTS (SELECT 1 FROM flyball.queue q WHERE q.run = $1 AND q.step = t.step AND q.part = t.part))
         GROUP BY step, state
       UNION ALL SELECT step, CASE WHEN holder IS NULL THEN 'queued' ELSE 'running' END, count(*) FROM flyball.queue
         WHERE run = $1 AND ${taskSql.isPart()} GROUP BY 1, 2`,
      run,
    );
  }

  /** For each step with jobs, its first claimed one and its first waiting one. */
  jobs(run: number): Promise<QueueRow[]> {
    return this.#driver.query<QueueRow>(
      `SELECT q.step, q.part, holder, limit_id AS "limitId", body FROM flyball.queue q
       JOIN (SELECT step, min(part) AS part FROM flyball.queue WHERE run = $1 GROUP BY step, holder IS NULL) firsts
         ON q.run = $1 AND q.step = firsts.step AND q.part = firsts.part ORDER BY q.step, holder IS NULL`,
      run,
    );
  }

  /** For each step and type, the event that is due first. */
  events(run: number): Promise<PendingEvent[]> {
    return this.#driver.query<PendingEvent>(
      "SELECT type, step, min(part) AS part, min(due) AS due FROM flyball.events WHERE run = $1 GROUP BY type, step",
      run,
    );
  }

  /** Why the run's navigator has set it aside, if it has. */
  async quarantineReason(run: number): Promise<string | undefined> {
    const [row] = await this.#driver.query<{ body: Buffer }>(
      "SELECT body FROM flyball.events WHERE run = $1 AND type = 'fault' LIMIT 1",
      run,
    );
    return row?.body.toString();
  }

  /** Of one pool, or of all. */
  async poolCounts(pool?: number): Promise<PoolCounts> {
    const ofPool = pool === undefined ? "pool >= $1" : "pool = $1";
    const rows = (table: string, where: string): string =>
      `SELECT 1 FROM flyball.${table} WHERE ${ofPool} AND ${where}`;
    const count = (select: string): string => `(SELECT count(*) FROM (${select} LIMIT ${countMax}) capped)`;
    const ofStreams = rows("permits", "holder IS NOT NULL AND lease IS NOT NULL");
    const [counts] = await this.#driver.query<PoolCounts>(
      `SELECT ${count(rows("events", "due <= (SELECT flyball.now_ms())"))} AS events,
        ${count(rows("events", `due > (SELECT flyball.now_ms()) AND due < ${parkedMs}`))} AS timers,
        ${count(rows("queue", "holder IS NULL AND limit_id IS NULL"))} AS waiting,
        ${count(rows("permits", "holder IS NULL"))} AS limited,
        ${count(`${ofStreams} UNION ALL ${rows("queue", "holder IS NOT NULL")}`)} AS running`,
      pool ?? 0,
    );
    return counts!;
  }

  async shardHolders(pool: number): Promise<Map<number, number>> {
    const rows = await this.#driver.query<{ shard: number; holder: number }>(
      "SELECT shard, holder FROM flyball.shards WHERE pool = $1",
      pool,
    );
    return new Map(rows.map(({ shard, holder }) => [shard, holder]));
  }

  /** The latest, oldest first. */
  async decisions(count: number): Promise<(DecisionRecord & { pool: number; at: number })[]> {
    const rows = await this.#driver.query<{ pool: number; at: number; decision: string }>(
      "SELECT pool, at, decision FROM flyball.decisions ORDER BY id DESC LIMIT $1",
      count,
    );
    return rows.reverse().map(({ pool, at, decision }) => ({ pool, at, ...(JSON.parse(decision) as DecisionRecord) }));
  }

  logs(run: number, afterId: number, count: number): Promise<StoredLogLine[]> {
    return this.#driver.query<StoredLogLine>(
      "SELECT id, run, step, part, attempt, source, text, at FROM flyball.logs WHERE run = $1 AND id > $2 ORDER BY id LIMIT $3",
      ...[run, afterId, count],
    );
  }
}

function whereClause({
  states,
  workflow,
  idPrefix,
  group,
  pool,
  parent,
  unfinished,
  roots,
  before,
}: RunFilter): [string, unknown[]] {
  const params: unknown[] = [];
  const bind = (value: unknown): string => `$${params.push(value)}`;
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
