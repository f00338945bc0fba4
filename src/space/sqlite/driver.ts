import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate as yieldToIo, setTimeout as sleep } from "node:timers/promises";
import { FlyballError, InputError, messageOf } from "../../values/errors.ts";
import { writes, type Batch, type Reply } from "../batch.ts";
import { StoreError, type Driver, type DriverOptions, type Sql, type Statement } from "../driver.ts";
import { checkIsPath } from "../location.ts";
import type { Hint } from "../hint.ts";
import { migrateWhenSafe } from "../migrations/lease-check.ts";
import type { NewRun, StoredEvent } from "../records.ts";
import { commit } from "./commit.ts";
import { codeOf } from "./connection.ts";
import { Database, prepareFile } from "./database.ts";
import { claimForHost } from "./host.ts";
import { insertRun } from "./writes.ts";

const lockNoticeMs = 5000;
const pollMs = { least: 2, most: 80 };

export async function openSqlite(store: string, options: DriverOptions): Promise<Driver> {
  checkIsPath(store);
  const path = resolve(store);
  prepareFile(path, options.create);
  let db: Database;
  try {
    // SQLite names its log after the real path.
    const real = realpathSync(path);
    claimForHost(real);
    db = new Database(real, Date.now);
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot open the store ${path}: ${messageOf(error)}`);
  }
  const driver = new SqliteDriver(db, path, options.notice);
  await driver.setUp();
  return driver;
}

export class SqliteDriver implements Driver {
  readonly location: string;
  readonly control: Sql = this;
  readonly #db: Database;
  readonly #notice: DriverOptions["notice"];
  readonly #listeners = new Set<(hint?: Hint) => void>();
  #poller: NodeJS.Timeout | undefined;
  #dataVersion: unknown;
  /** The batches that it has stored. */
  #flushes = 0;
  #lockNoticed = false;
  #closed = false;

  constructor(db: Database, path: string, notice: DriverOptions["notice"]) {
    this.#db = db;
    this.location = path;
    this.#notice = notice;
  }

  async setUp(): Promise<void> {
    try {
      await migrateWhenSafe(this.location, this.#notice, (leases) => this.#patiently(() => this.#db.setUp(leases)));
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  query<Row>(...statement: Statement): Promise<Row[]> {
    return this.#patiently(() => this.#db.shared(statement) as Row[]);
  }

  queryDurable<Row>(...statement: Statement): Promise<Row[]> {
    return this.query(...statement);
  }

  async transact(statements: Statement[], { wake = false } = {}): Promise<unknown[][]> {
    const rows = await this.#write(() => statements.map((statement) => this.#db.shared(statement)));
    if (wake) this.#wake();
    return rows;
  }

  /** If this process's navigator takes the runs' first step at once, that commit's flush serves both. */
  async start(runs: NewRun[]): Promise<string[]> {
    const { taken, flushes } = await this.#patiently(() => {
      const insert = (): (StoredEvent | undefined)[] => runs.map((run) => insertRun(this.#db, run, this.#db.now()));
      this.#db.trimLog();
      const events = this.#db.writeUnflushed(insert);
      const event = runs.length === 1 && events[0];
      // At once, before any answer to a batch can tell of its event.
      this.#wake(event ? { shards: [event.shard], start: { pool: runs[0]!.pool, event } } : undefined);
      return { taken: runs.flatMap((run, at) => (events[at] ? [] : run.id)), flushes: this.#flushes };
    });
    if (this.#db.inMemory) return taken;
    await yieldToIo();
    // Also for an id that was taken, since whoever took it may be at this very point.
    if (this.#flushes === flushes) await this.#patiently(() => this.#db.flush());
    return taken;
  }

  commit(batch: Batch): Promise<Reply | null> {
    return this.#patiently(() => {
      if (!writes(batch)) return this.#db.read(() => commit(this.#db, batch, false));
      const reply = this.#writeNow(() => commit(this.#db, batch, true));
      if (reply) this.#flushes++;
      return reply;
    });
  }

  watch(listener: (hint?: Hint) => void): () => void {
    this.#listeners.add(listener);
    if (!this.#poller) this.#poll(pollMs.least);
    return () => this.#listeners.delete(listener);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#poller);
    this.#db.close();
  }

  #write<T>(body: () => T): Promise<T> {
    return this.#patiently(() => this.#writeNow(body));
  }

  #writeNow<T>(body: () => T): T {
    this.#db.trimLog();
    return this.#db.write(body);
  }

  /** Waits out other processes' locks for as long as they last. */
  async #patiently<T>(body: () => T): Promise<T> {
    for (let waitedMs = 0; ;) {
      if (this.#closed) throw new StoreError("the store is closed");
      try {
        const result = body();
        if (waitedMs > 0) this.#lockNoticed = false;
        return result;
      } catch (error) {
        if (!/^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(error))) throw this.#explain(error);
      }
      if (waitedMs > lockNoticeMs && !this.#lockNoticed) {
        this.#lockNoticed = true;
        this.#notice(`another process keeps ${this.location} locked; waiting for it`);
      }
      const pauseMs = waitedMs < 1000 ? 1 : 10;
      waitedMs += pauseMs;
      await sleep(pauseMs);
    }
  }

  #explain(error: unknown): unknown {
    const code = codeOf(error);
    if (error instanceof FlyballError || !/^(SQLITE_|E[A-Z]+$)/.test(code)) return error;
    if (code === "SQLITE_NOTADB") return new InputError(`${this.location} is not a Flyball store`);
    if (code.startsWith("SQLITE_CORRUPT"))
      return new InputError(`the store ${this.location} is damaged: ${messageOf(error)}`);
    const cause = code === "SQLITE_FULL" || code === "ENOSPC" ? "the disk is full" : `${messageOf(error)} (${code})`;
    const hint = code.startsWith("SQLITE_IOERR") ? "; is the disk full?" : "";
    return new StoreError(`cannot write to the store ${this.location}: ${cause}${hint}`, { cause: error });
  }

  #wake(hint?: Hint): void {
    for (const listener of this.#listeners) listener(hint);
  }

  /** SQLite cannot call out when another process commits, but asking is cheap. It asks less often as all stays still. */
  #poll(afterMs: number): void {
    this.#poller = setTimeout(() => {
      if (this.#listeners.size === 0) return void (this.#poller = undefined);
      const before = this.#dataVersion;
      try {
        this.#dataVersion = this.#db.sql("PRAGMA data_version").pluck().get();
      } catch {
        // Whoever next uses the store hears what is wrong with it.
      }
      const changed = this.#dataVersion !== before;
      this.#poll(changed ? Math.max(pollMs.least, afterMs / 2) : Math.min(pollMs.most, afterMs * 1.25));
      if (changed) this.#wake();
    }, afterMs).unref();
  }
}
