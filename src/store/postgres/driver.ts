// The driver for a store in PostgreSQL, which `openStore` loads. A batch or a start is one call of a function in
// functions/, and all other SQL is shared with SQLite.
//
// A hint is a `ChangeHint`: a short note on what a commit changed, which goes to other processes through NOTIFY.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { FlyballError, UnusableStoreError } from "../../values/errors.ts";
import { emptyReply, type Batch, type BatchReply } from "../batch.ts";
import type {
  Driver,
  DriverOptions,
  Sql,
  SqlStatement,
  StartCallOptions,
  StartOutcomes,
  TransactOptions,
} from "../driver.ts";
import type { ChangeHint } from "../change-hint.ts";
import { describeStore, readPostgresUrl } from "../location.ts";
import type { MigrationPlan } from "../migrations/list.ts";
import { runShard, type EventType, type NewRun } from "../records.ts";
import { startKeysOf } from "../start-keys.ts";
import { CallerTransactions } from "./caller-transaction.ts";
import { ConnectionPool, liftTimeouts, OutageReporter } from "./connections.ts";
import { batchParameters, encodeBatch, encodeRuns } from "./encode.ts";
import { describeError } from "./errors.ts";
import type { ReplyKind } from "./functions/fragments.ts";
import { PostgresNotifier, encodeNotification } from "./notifier.ts";
import { isUpToDate, readSchemaState } from "./inspect.ts";
import { scriptFrom } from "./migration-sql.ts";
import { inSchema, withVersionedNames } from "./names.ts";
import { setUp } from "./setup.ts";
import { lockKeys, startPlain, storeRuns } from "./starts.ts";

const commitBatch = `SELECT * FROM flyball.commit_batch(${batchParameters.map((_, index) => `$${index + 1}`).join(", ")})`;
/** Deleted rows slow claims down until a vacuum, and autovacuum runs only once a minute, so the driver vacuums too. */
const vacuumAfterRows = 25_000;
/** The same for streams' chunks. The pause between two vacuums is at least `minMs`, and many times their duration. */
const chunkVacuumPause = { minMs: 3000, perVacuumMs: 30 };
/** How long a call occupies a connection while another transaction holds its key. */
const keyWaitMs = 20;

export async function openPostgres(store: string, options: DriverOptions): Promise<Driver> {
  const location = describeStore(store);
  const { url, schema } = readPostgresUrl(store);
  const driver = new PostgresDriver(url, schema, new OutageReporter(location, options.notice));
  try {
    await setUp(driver.connections, schema, location, options);
    return driver;
  } catch (error) {
    await driver.close();
    throw toOpenError(location, error);
  }
}

/** Reads which migrations and functions the store lacks, and changes nothing. */
export async function planPostgres(store: string): Promise<MigrationPlan> {
  const location = describeStore(store);
  const { url, schema } = readPostgresUrl(store);
  const connections = new ConnectionPool(url, 1, new OutageReporter(location, () => {}));
  try {
    const state = await readSchemaState(connections, schema, location);
    return { format: state.format, script: isUpToDate(state) ? [] : scriptFrom(state, schema) };
  } catch (error) {
    throw toOpenError(location, error);
  } finally {
    await connections.close();
  }
}

function toOpenError(location: string, error: unknown): FlyballError {
  return error instanceof FlyballError
    ? error
    : new UnusableStoreError(`cannot use the database ${location}: ${describeError(error)}${adviceFor(error)}`);
}

function adviceFor(error: unknown): string {
  if (!/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(String((error as NodeJS.ErrnoException).code))) return "";
  return "; add sslrootcert=FILE to the URL, with the certificate of the server's authority";
}

function bytesOf(params: readonly unknown[]): number {
  const large = params.filter((param) => Buffer.isBuffer(param) || typeof param === "string");
  return large.reduce((sum, param) => sum + param.length, 0);
}

/** `liftTimeouts` turns off the server's own limits on the time of a statement or a transaction. */
const begin = `BEGIN; ${liftTimeouts};
  SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = '3s'`;

/** Runs the SQL that both databases share, over one pool of connections. */
class SqlSession implements Sql {
  readonly connections: ConnectionPool;
  protected readonly schema: string;
  protected readonly notifier: PostgresNotifier;

  constructor(url: string, schema: string, connections: ConnectionPool, notifier?: PostgresNotifier) {
    this.connections = connections;
    this.schema = schema;
    // Each schema has its own notification channel, whose name is the schema's with a dot. See `inSchema`.
    this.notifier = notifier ?? new PostgresNotifier(url, `${schema}.`, this);
  }

  /**
   * Replaces the prefix `flyball.` with the store's schema, and gives functions the names of this release's versions.
   */
  protected translate(sql: string): string {
    return inSchema(withVersionedNames(sql), this.schema);
  }

  query<Row>(...[sql, ...params]: SqlStatement): Promise<Row[]> {
    return this.withStatement((query) => query(sql, ...params), bytesOf(params));
  }

  async transact(statements: SqlStatement[], options: TransactOptions = {}): Promise<unknown[][]> {
    const run = async (query: Sql["query"]): Promise<unknown[][] | undefined> => {
      if ((await lockKeys({ query }, options.locksKeys ?? [], keyWaitMs)).size > 0) return undefined;
      const rows: unknown[][] = [];
      for (const statement of statements) rows.push(await query(...statement));
      const runs = options.starts?.(rows) ?? [];
      if (runs.length > 0) await query("SELECT FROM flyball.start($1, NULL)", encodeRuns(runs));
      return rows;
    };
    if (options.endsStalled) await this.connections.endStalledTransactions();
    // A caller's transaction may keep a key for long, so most of the wait is spent without a connection.
    for (let tries = 1; ; tries++) {
      const rows = await this.withTransaction(run, bytesOf(statements.flat()), options);
      if (rows) return rows;
      await sleep(Math.min(tries * keyWaitMs, 10 * keyWaitMs));
    }
  }

  /** `call` sends one statement, and is repeated until there is an answer. `bytes` is the size of what it sends. */
  protected withStatement<T>(call: (query: Sql["query"]) => Promise<T>, bytes: number): Promise<T> {
    return this.connections.withRetries(async (client, timedOut) => {
      // A statement cannot lift its own time limit. A transaction can, at the cost of two more round trips.
      if (timedOut) await client.query(begin);
      const result = await call(this.#queryOn(client));
      if (timedOut) await client.query("COMMIT");
      return result;
    }, bytes);
  }

  /** The same for several statements, which form one transaction. It is rolled back if `call` gives undefined. */
  protected async withTransaction<T>(
    call: (query: Sql["query"]) => Promise<T>,
    bytes: number,
    { wake, locksLimits }: TransactOptions = {},
  ): Promise<T> {
    // `be_durable` turns synchronous commit on, `lock_limits` lets one transaction at a time change users' limits, and
    // `await_standby` makes the commit wait for a synchronous standby even if it wrote nothing.
    const beginSql = `${begin}; SELECT flyball.be_durable()${locksLimits ? ", flyball.lock_limits()" : ""}`;
    const notify = wake ? `, pg_notify('flyball.', '${this.notifier.sender}')` : "";
    const commitSql = `SELECT flyball.await_standby('${randomUUID()}')${notify}; COMMIT`;
    const result = await this.connections.withRetries(async (client) => {
      await client.query(this.translate(beginSql));
      const result = await call(this.#queryOn(client));
      await client.query(result === undefined ? "ROLLBACK" : this.translate(commitSql));
      return result;
    }, bytes);
    if (wake && result !== undefined) this.notifier.wake();
    return result;
  }

  #queryOn(client: pg.ClientBase): Sql["query"] {
    return async <Row>(...[sql, ...params]: SqlStatement) =>
      (await client.query(this.translate(sql), params)).rows as Row[];
  }
}

/** A row that `commit_batch` returns. The meaning of `id` and `run` depends on `kind`, as `toReply` shows. */
interface ReplyRow {
  kind: EventType | ReplyKind;
  id: number;
  run: number;
  step: number;
  part: number;
  shard: number;
  body: Buffer | null;
  share_group: number | null;
  limit_id: number | null;
}

class PostgresDriver extends SqlSession implements Driver {
  readonly location: string;
  /** Separate connections for lease calls, which must not queue behind other calls. */
  readonly control: SqlSession;
  readonly #commits = { sent: 0, answered: 0 };
  readonly #callers: CallerTransactions;
  #deletedRows = 0;
  #nextChunkVacuumAt = performance.now() + chunkVacuumPause.minMs;

  constructor(url: string, schema: string, outage: OutageReporter) {
    super(url, schema, new ConnectionPool(url, 3, outage));
    this.location = outage.location;
    this.control = new SqlSession(url, schema, new ConnectionPool(url, 2, outage), this.notifier);
    this.#callers = new CallerTransactions({
      location: this.location,
      query: (...statement) => this.query(...statement),
      translate: (sql) => this.translate(sql),
    });
  }

  /** Reads rows, and waits until the standby has them too. That is one statement, so no failover can come between. */
  queryDurable<Row>(...[sql, ...params]: SqlStatement): Promise<Row[]> {
    const wait = `SELECT flyball.await_standby($${params.length + 1}) WHERE EXISTS (SELECT FROM found)`;
    return this.query(`WITH found AS (${sql}) SELECT * FROM found WHERE (${wait})`, ...params, randomUUID());
  }

  async start(given: NewRun[], { lockWaitMs = keyWaitMs, isWanted }: StartCallOptions = {}): Promise<StartOutcomes> {
    const wanted = (): NewRun[] => (isWanted ? given.filter(isWanted) : given);
    const bytes = given.reduce((sum, run) => sum + (run.input?.length ?? 0) + (run.given?.length ?? 0), 0);
    const hint: ChangeHint = { shards: [...new Set(given.map(runShard))] };
    const { sender } = this.notifier;
    const storeWithRules = (query: Sql["query"]): Promise<StartOutcomes> =>
      storeRuns({ query, sender, read: (select, ...params) => query(select("true"), ...params) }, wanted(), lockWaitMs);
    let outcomes: StartOutcomes | undefined;
    const answered = this.#commits.answered;
    if (!given.some(({ rules }) => rules)) {
      const plain = await this.withStatement(
        (query) => startPlain(query, wanted(), encodeNotification(sender, hint), lockWaitMs),
        bytes,
      );
      outcomes = plain?.outcomes;
      // The hint may carry the event only if no commit overlapped with the start, because that commit's reply may
      // already have delivered the event.
      if (this.#commits.sent === answered) hint.start = plain?.start;
    }
    // Keys stay locked from one statement to the next, which needs a transaction.
    outcomes ??= await (startKeysOf(given).length > 0
      ? this.withTransaction(storeWithRules, bytes)
      : this.withStatement(storeWithRules, bytes));
    this.notifier.wake(hint);
    if (lockWaitMs > keyWaitMs && [...outcomes.values()].some(({ kind }) => kind === "blocked"))
      await this.connections.endStalledTransactions();
    return outcomes;
  }

  readonly inTransactionOf: Driver["inTransactionOf"] = (...args) => this.#callers.run(...args);

  async commit(batch: Batch): Promise<BatchReply | null> {
    this.#commits.sent++;
    const rows = await this.query<ReplyRow>(commitBatch, ...encodeBatch(batch, this.notifier.sender));
    this.#commits.answered++;
    this.#deletedRows += batch.finished.length + batch.consumed.length + (batch.releasedSerials?.length ?? 0);
    if (this.#deletedRows > vacuumAfterRows) this.#vacuum();
    return rows.length > 0 ? toReply(rows, batch) : null;
  }

  /**
   * A plain VACUUM returns the empty pages at the end of each table. VACUUM FULL would stop every node, so it is not
   * used.
   */
  async shrink({ background }: { background: boolean }): Promise<void> {
    if (background) return;
    const tables = ["runs", "tasks", "blobs", "logs", "emitted_events", "stream_chunks"].map(
      (table) => `flyball.${table}`,
    );
    const sql = this.translate(`VACUUM (SKIP_LOCKED) ${tables.join(", ")}`);
    // The rows are deleted already, and autovacuum does later whatever fails here.
    await this.connections.tryOnce((client) => client.query(sql), 600_000).catch(() => {});
  }

  override async transact(statements: SqlStatement[], options: TransactOptions = {}): Promise<unknown[][]> {
    const rows = await super.transact(statements, options);
    if (options.deletesChunks && performance.now() > this.#nextChunkVacuumAt) void this.#vacuumChunks();
    return rows;
  }

  watch(listener: (hint?: ChangeHint) => void): () => void {
    return this.notifier.watch(listener);
  }

  async close(): Promise<void> {
    this.notifier.close();
    await Promise.all([this.connections.close(), this.control.connections.close()]);
  }

  async #vacuumChunks(): Promise<void> {
    const startedAt = performance.now();
    this.#nextChunkVacuumAt = Infinity;
    // Shortening the table's file would take a lock that stops every commit.
    const sql = this.translate(
      "VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE false) flyball.stream_chunks, flyball.streams",
    );
    await this.connections.tryOnce((client) => client.query(sql), 60_000).catch(() => {});
    const now = performance.now();
    this.#nextChunkVacuumAt = now + Math.max(chunkVacuumPause.minMs, chunkVacuumPause.perVacuumMs * (now - startedAt));
  }

  #vacuum(): void {
    // This keeps a second vacuum from starting until the first has ended.
    this.#deletedRows = -Infinity;
    const sql = this.translate(
      "VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) flyball.queue, flyball.events, flyball.permits, flyball.open_scopes, flyball.serial_queue",
    );
    // This vacuum only saves time, so a failure is left to autovacuum.
    const vacuum = this.connections.tryOnce((client) => client.query(sql), 60_000);
    void vacuum.catch(() => {}).finally(() => (this.#deletedRows = 0));
  }
}

function toReply(rows: ReplyRow[], batch: Batch): BatchReply {
  const reply: BatchReply = { ...emptyReply(0), shards: batch.shards && [] };
  for (const row of rows) {
    const { kind, id, run, step, part, shard, body } = row;
    const group = row.share_group ?? undefined;
    const limitId = row.limit_id ?? undefined;
    if (kind === "job") reply.claimed.push({ run, step, part, shard, queueId: id, body: body!, group, limitId });
    else if (kind === "permit") reply.grantedSerials.push(id);
    // A head is the first waiting task of a task queue. It is "limited" if it needs a permit.
    else if (kind === "head" || kind === "limited-head")
      reply.queueHeads.push({
        queueId: id,
        rank: run ?? 0,
        isLimited: kind !== "head",
        group,
        limitId,
        count: step ?? undefined,
      });
    else if (kind === "scan" || kind === "limited-scan")
      (reply.partialScans ??= []).push({ queueId: id, isLimited: kind !== "scan", after: run ?? undefined });
    else if (kind === "starts-cursor") (reply.eventCursors ??= {}).starts = id;
    else if (kind === "others-cursor") (reply.eventCursors ??= {}).others = id;
    else if (kind === "stop-request") reply.stopRequests.push({ run, scope: step, abort: id > 0 });
    else if (kind === "refused") (reply.refusedReports ??= []).push({ run, step, part });
    else if (kind === "shard") reply.shards!.push(id);
    else if (kind === "wake-at") reply.wakeAt = id;
    else if (kind === "poll-skipped") [reply.now, reply.pollSkipped] = [id, true];
    else if (kind === "now") [reply.now, reply.version] = [id, run];
    else reply.events.push({ id, type: kind, run, shard, step, part, body: body ?? Buffer.alloc(0), group });
  }
  return reply;
}
