import { randomUUID } from "node:crypto";
import { FlyballError, InputError } from "../../values/errors.ts";
import type { Batch, BatchReply } from "../batch.ts";
import type { Driver, DriverOptions, Sql, SqlStatement, TransactOptions } from "../driver.ts";
import type { ChangeHint } from "../change-hint.ts";
import { describeStore, readPostgresUrl } from "../location.ts";
import type { MigrationPlan } from "../migrations/list.ts";
import { shardOf, type EventType, type NewRun } from "../records.ts";
import { startEvent } from "../start-event.ts";
import { Connections, liftTimeouts, Outage } from "./connections.ts";
import { batchParameters, encodeBatch, encodeRuns } from "./encode.ts";
import { describe } from "./errors.ts";
import { Hints, notification } from "./hints.ts";
import { isUpToDate, readState } from "./inspect.ts";
import { scriptFrom } from "./migration-sql.ts";
import { inSchema, withVersionedNames } from "./names.ts";
import { setUp } from "./setup.ts";

const commitBatch = `SELECT * FROM flyball.commit_batch(${batchParameters.map((_, at) => `$${at + 1}`).join(", ")})`;
/** Claims must step over the rows deleted since the last vacuum, and autovacuum looks only once a minute. */
const vacuumAfterRows = 25_000;

export async function openPostgres(store: string, options: DriverOptions): Promise<Driver> {
  const location = describeStore(store);
  const { url, schema } = readPostgresUrl(store);
  const driver = new PostgresDriver(url, schema, new Outage(location, options.notice));
  try {
    await driver.setUp(options);
    return driver;
  } catch (error) {
    await driver.close();
    throw unusable(location, error);
  }
}

/** Reads what the store lacks, and changes nothing. */
export async function planPostgres(store: string): Promise<MigrationPlan> {
  const location = describeStore(store);
  const { url, schema } = readPostgresUrl(store);
  const connections = new Connections(url, 1, new Outage(location, () => {}));
  try {
    const state = await readState(connections, schema, location);
    return { format: state.format, script: isUpToDate(state) ? [] : scriptFrom(state, schema) };
  } catch (error) {
    throw unusable(location, error);
  } finally {
    await connections.close();
  }
}

function unusable(location: string, error: unknown): FlyballError {
  return error instanceof FlyballError
    ? error
    : new InputError(`cannot use the database ${location}: ${describe(error)}${adviceOn(error)}`);
}

function adviceOn(error: unknown): string {
  if (!/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(String((error as NodeJS.ErrnoException).code))) return "";
  return "; add sslrootcert=FILE to the URL, with the certificate of the server's authority";
}

function bytesOf(params: readonly unknown[]): number {
  return params.reduce<number>(
    (sum, one) => sum + (Buffer.isBuffer(one) || typeof one === "string" ? one.length : 0),
    0,
  );
}

const begin = `BEGIN; ${liftTimeouts};
  SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = '3s'`;

/** Shared SQL over one set of connections. */
class Session implements Sql {
  readonly connections: Connections;
  readonly #translate: (sql: string) => string;
  readonly #hints: Hints;

  constructor(connections: Connections, translate: (sql: string) => string, hints: Hints) {
    this.connections = connections;
    this.#translate = translate;
    this.#hints = hints;
  }

  query<Row>(...[sql, ...params]: SqlStatement): Promise<Row[]> {
    return this.connections.withRetries(async (client, timedOut) => {
      // A statement cannot lift its own time limit. A transaction can, at the cost of two more round trips.
      if (timedOut) await client.query(begin);
      const { rows } = await client.query(this.#translate(sql), params);
      if (timedOut) await client.query("COMMIT");
      return rows as Row[];
    }, bytesOf(params));
  }

  async transact(statements: SqlStatement[], { wake, locksLimits }: TransactOptions = {}): Promise<unknown[][]> {
    const opening = `${begin}; SELECT flyball.be_durable()${locksLimits ? ", flyball.lock_gates()" : ""}`;
    const notify = wake ? `, pg_notify('flyball.', '${this.#hints.sender}')` : "";
    const closing = `SELECT flyball.await_standby('${randomUUID()}')${notify}; COMMIT`;
    const results = await this.connections.withRetries(async (client) => {
      await client.query(this.#translate(opening));
      const rows: unknown[][] = [];
      for (const [sql, ...params] of statements) rows.push((await client.query(this.#translate(sql), params)).rows);
      await client.query(this.#translate(closing));
      return rows;
    }, bytesOf(statements.flat()));
    if (wake) this.#hints.wake();
    return results;
  }
}

interface Answer {
  kind: EventType | "job" | "head" | "gated-head" | "halt" | "shard" | "wake-at" | "now" | "unseen";
  id: number;
  run: number;
  step: number;
  part: number;
  shard: number;
  body: Buffer | null;
}

class PostgresDriver implements Driver {
  readonly location: string;
  readonly control: Session;
  readonly #work: Session;
  readonly #schema: string;
  readonly #hints: Hints;
  readonly #commits = { sent: 0, answered: 0 };
  #deletedRows = 0;

  constructor(url: string, schema: string, outage: Outage) {
    this.location = outage.location;
    this.#schema = schema;
    // The channel is named by the prefix, which makes it the schema's own.
    this.#hints = new Hints(url, `${schema}.`, this);
    const session = (size: number): Session =>
      new Session(new Connections(url, size, outage), this.#translate, this.#hints);
    this.#work = session(3);
    this.control = session(2);
  }

  readonly #translate = (sql: string): string => inSchema(withVersionedNames(sql), this.#schema);

  setUp(options: DriverOptions): Promise<void> {
    return setUp(this.#work.connections, this.#schema, this.location, options);
  }

  query<Row>(...statement: SqlStatement): Promise<Row[]> {
    return this.#work.query(...statement);
  }

  /** The read and the wait are one statement, so no failover can come between them. */
  queryDurable<Row>(...[sql, ...params]: SqlStatement): Promise<Row[]> {
    const wait = `SELECT flyball.await_standby($${params.length + 1}) WHERE EXISTS (SELECT FROM found)`;
    return this.query(`WITH found AS (${sql}) SELECT * FROM found WHERE (${wait})`, ...params, randomUUID());
  }

  transact(statements: SqlStatement[], options?: TransactOptions): Promise<unknown[][]> {
    return this.#work.transact(statements, options);
  }

  async start(runs: NewRun[]): Promise<string[]> {
    const hint: ChangeHint = { shards: [...new Set(runs.map(({ pool, id }) => shardOf(pool, id)))] };
    const told = notification(this.#hints.sender, hint);
    const answered = this.#commits.answered;
    const rows = await this.query<{ id: string; run: number | null; event: number }>(
      "SELECT run_id AS id, run_key AS run, event_id AS event FROM flyball.start($1, $2)",
      encodeRuns(runs),
      told,
    );
    const { run = null, event: id = 0 } = rows[0] ?? {};
    // Unless a commit overlapped with it, no answer can have carried its event.
    if (run !== null && this.#commits.sent === answered) {
      hint.start = { pool: runs[0]!.pool, event: startEvent(id, run, runs[0]!) };
    }
    this.#hints.wake(hint);
    return rows.flatMap((row) => (row.run === null ? row.id : []));
  }

  async commit(batch: Batch): Promise<BatchReply | null> {
    this.#commits.sent++;
    const answers = await this.query<Answer>(commitBatch, ...encodeBatch(batch, this.#hints.sender));
    this.#commits.answered++;
    if ((this.#deletedRows += batch.finished.length + batch.consumed.length) > vacuumAfterRows) this.#vacuum();
    return answers.length > 0 ? toReply(answers, batch) : null;
  }

  /** A plain VACUUM returns the empty pages at the end of each table. VACUUM FULL would stop every node, so it is not used. */
  async shrink({ background }: { background: boolean }): Promise<void> {
    if (background) return;
    const tables = ["runs", "tasks", "blobs", "logs", "stream_chunks"].map((table) => `flyball.${table}`);
    const sql = this.#translate(`VACUUM (SKIP_LOCKED) ${tables.join(", ")}`);
    // The rows are deleted already, and autovacuum does later whatever fails here.
    await this.#work.connections.once((client) => client.query(sql), 600_000).catch(() => {});
  }

  watch(listener: (hint?: ChangeHint) => void): () => void {
    return this.#hints.watch(listener);
  }

  async close(): Promise<void> {
    this.#hints.close();
    await Promise.all([this.#work.connections.close(), this.control.connections.close()]);
  }

  #vacuum(): void {
    this.#deletedRows = -Infinity;
    const sql = this.#translate("VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) flyball.queue, flyball.events");
    // It only saves time, so a failure is left to autovacuum.
    void this.#work.connections
      .once((client) => client.query(sql), 60_000)
      .catch(() => {})
      .finally(() => (this.#deletedRows = 0));
  }
}

function toReply(answers: Answer[], batch: Batch): BatchReply {
  const reply: BatchReply = {
    now: 0,
    version: 0,
    shards: batch.shards && [],
    claimed: [],
    events: [],
    queueHeads: [],
    stopRequests: [],
    wakeAt: null,
  };
  for (const { kind, id, run, step, part, shard, body } of answers) {
    if (kind === "job") reply.claimed.push({ run, step, part, shard, queueId: id, body: body! });
    else if (kind === "head" || kind === "gated-head")
      reply.queueHeads.push({ queueId: id, rank: run, isLimited: kind === "gated-head" });
    else if (kind === "halt") reply.stopRequests.push({ run, abort: id > 0 });
    else if (kind === "shard") reply.shards!.push(id);
    else if (kind === "wake-at") reply.wakeAt = id;
    else if (kind === "unseen") [reply.now, reply.pollSkipped] = [id, true];
    else if (kind === "now") [reply.now, reply.version] = [id, run];
    else reply.events.push({ id, type: kind, run, shard, step, part, body: body ?? Buffer.alloc(0) });
  }
  return reply;
}
