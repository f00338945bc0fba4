import { closeSync, existsSync, fsyncSync, openSync, statSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { InputError, messageOf } from "../../values/errors.ts";
import { checkFormat, formatVersion, StoreError, type Statement } from "../driver.ts";
import { makePrivateFolder } from "../folder.ts";
import { sqliteFenceFunction } from "../migrations/format-2.ts";
import { LeaseCheck } from "../migrations/lease-check.ts";
import { Connection, type Prepared } from "./connection.ts";
import { mayMigrate, migrate, readFormat } from "./migrate.ts";

const walBytesMax = 32 * 2 ** 20;
const trimWaitMs = { least: 100, most: 400 };
const trimPauseMsMax = 10_000;
/** Each size is a statement to prepare and keep, and calls with more rows than the first were no faster. */
const rowsPerCall = [32, 6, 1];

/** One connection with its prepared statements. Every call returns at once or throws SQLITE_BUSY. */
export class Database {
  readonly #clock: () => number;
  #began: number | undefined;
  #logInode: number | undefined;
  #trimAt = 0;
  #trimFailures = 0;
  readonly #db: Connection;
  readonly #prepared = new Map<string, Prepared<unknown>>();
  /** By text, and then by the number of rows that the statement takes. */
  readonly #preparedForRows = new Map<string, Prepared<unknown>[]>();

  constructor(path: string, now: () => number) {
    this.#clock = now;
    this.#db = new Connection(path);
    this.#db.declareFunction(sqliteFenceFunction);
  }

  get inMemory(): boolean {
    return this.#db.path === ":memory:";
  }

  /** It stands still during a transaction. */
  now(): number {
    return this.#began ?? this.#clock();
  }

  /**
   * Checks that the file is a store of ours before it changes anything, and applies the migrations that it lacks.
   * Returns the format that it found, or undefined if it is too early to tell whether older nodes are alive.
   */
  setUp(leases = new LeaseCheck(this.#db.path)): number | undefined {
    this.#db.open();
    const format = this.read(() => readFormat(this.#db));
    if (this.#db.pragma("journal_mode = WAL") !== "wal" && !this.inMemory) {
      throw new InputError(`${this.#db.path} is on a file system where SQLite cannot keep a write-ahead log`);
    }
    const settings = [
      "synchronous = FULL",
      "fullfsync = ON",
      "cache_size = -16000",
      "wal_autocheckpoint = 4000",
      `journal_size_limit = ${walBytesMax}`,
    ];
    for (const setting of settings) this.#db.pragma(setting);
    // The log is made by the first read after that.
    this.#db.pragma("user_version");
    this.#logInode = this.#statLog()?.ino;
    if (format >= formatVersion) return format;
    // The leases are first checked without the write lock, because an older node may be frozen while it holds that lock.
    if (!this.read(() => mayMigrate(this.#db, readFormat(this.#db), leases, this.now()))) return undefined;
    return this.write(() => migrate(this.#db, leases, this.now()));
  }

  /** The statement for SQL in SQLite's own words. */
  sql<Row = unknown>(text: string): Prepared<Row> {
    let statement = this.#prepared.get(text);
    if (!statement) this.#prepared.set(text, (statement = this.#db.prepare(translate(text))));
    return statement as Prepared<Row>;
  }

  /**
   * Runs a statement for each of the rows, and returns the number of changes. The statement has one `VALUES (…)`, which
   * is repeated so that several rows share a call, because a call into the library costs about as much as a small row.
   */
  runForRows(text: string, rows: readonly unknown[][]): number {
    let statements = this.#preparedForRows.get(text);
    if (!statements) this.#preparedForRows.set(text, (statements = []));
    let changes = 0;
    let done = 0;
    for (const count of rowsPerCall) {
      for (; done + count <= rows.length; done += count) {
        const statement = (statements[count] ??= this.#db.prepare(repeatValues(text, count)));
        changes += statement.run(...([] as unknown[]).concat(...rows.slice(done, done + count))).changes;
      }
    }
    return changes;
  }

  /** Runs SQL that is shared with PostgreSQL. */
  shared([text, ...params]: Statement): unknown[] {
    const statement = this.sql(text);
    const named: Record<string, unknown> = { now: this.now() };
    if (text.includes("flyball.format")) named.format = this.sql("PRAGMA user_version").pluck().get();
    for (const [index, value] of params.entries()) named[index + 1] = toParameter(value);
    if (!statement.readonly && !this.#db.inTransaction) this.#checkFormat();
    if (statement.reader) return statement.all(named);
    statement.run(named);
    return [];
  }

  read<T>(body: () => T): T {
    return this.#within("BEGIN", body);
  }

  /** Takes the write lock first: a transaction that asks for it halfway can fail with no way to wait. */
  write<T>(body: () => T): T {
    return this.#within("BEGIN IMMEDIATE", body);
  }

  /** Others see it at once, but it is on disk only after `flush`, or after any later `write` that changes a row. */
  writeUnflushed<T>(body: () => T): T {
    // This pragma acts when it is prepared, so its statement cannot be kept.
    this.#db.exec("PRAGMA synchronous = NORMAL");
    try {
      return this.#within("BEGIN IMMEDIATE", body);
    } finally {
      this.#db.exec("PRAGMA synchronous = FULL");
    }
  }

  /** Closing a descriptor drops the process's locks on that file, but SQLite takes none on its log. */
  flush(): void {
    const log = openSync(`${this.#db.path}-wal`, "r+");
    try {
      fsyncSync(log);
    } finally {
      closeSync(log);
    }
  }

  /** A newer release may have migrated the store since this connection was opened, so every write checks again. */
  #checkFormat(): void {
    checkFormat(this.sql<number>("PRAGMA user_version").pluck().get()!, this.#db.path);
  }

  #within<T>(begin: string, body: () => T): T {
    this.sql(begin).run();
    this.#began = this.#clock();
    try {
      if (begin !== "BEGIN") this.#checkFormat();
      const result = body();
      this.sql("COMMIT").run();
      if (begin !== "BEGIN") this.#checkLog();
      return result;
    } finally {
      this.#began = undefined;
      if (this.#db.inTransaction) this.sql("ROLLBACK").run();
    }
  }

  /**
   * SQLite restarts its log only at a moment when nobody reads it, which under load may never come by itself. The wait
   * for that moment stops the event loop, so it is short unless the log has outgrown earlier tries.
   */
  trimLog(): void {
    const excess = this.#checkLog() / walBytesMax;
    if (performance.now() < this.#trimAt) return;
    if (excess <= 1) return void (this.#trimFailures = 0);
    const waitMs = Math.round(Math.min(trimWaitMs.most, trimWaitMs.least * excess ** 2));
    this.#db.pragma(`busy_timeout = ${waitMs}`);
    try {
      const { busy, log } = this.sql<{ busy: number; log: number }>("PRAGMA wal_checkpoint(TRUNCATE)").get()!;
      // Another process is at it, and would wait in vain for the write lock if this one went on writing.
      if (busy && log < 0) throw Object.assign(new Error("the log is being trimmed"), { code: "SQLITE_BUSY" });
      // Another program may read for hours, and most of that time must go to work.
      this.#trimFailures = busy ? this.#trimFailures + 1 : 0;
      if (busy) this.#trimAt = performance.now() + Math.min(trimPauseMsMax, 50 * 2 ** this.#trimFailures);
    } finally {
      this.#db.pragma("busy_timeout = 0");
    }
  }

  /**
   * Gives the log's size, and throws if it has been deleted, since nothing that is written to it then would last. A
   * process that opens and closes the store's files loses its locks on them, and the next to leave clears the log away.
   */
  #checkLog(): number {
    const log = this.#statLog();
    if (log?.ino === this.#logInode) return log?.size ?? 0;
    throw new StoreError(
      `the log of the store ${this.#db.path} was deleted while in use. Its folder was removed, or this process has read its files, as a copy does, which drops SQLite's locks`,
    );
  }

  #statLog(): Stats | undefined {
    return this.inMemory ? undefined : statSync(`${this.#db.path}-wal`, { throwIfNoEntry: false });
  }

  close(): void {
    this.#db.close();
  }
}

function repeatValues(sql: string, count: number): string {
  return sql.replace(/(?<=VALUES )\([^)]*\)/, (row) => Array<string>(count).fill(row).join(", "));
}

function toParameter(value: unknown): unknown {
  // The library would cut the text short at the NUL, and might then find another row. PostgreSQL refuses it too.
  if (typeof value === "string" && value.includes("\0"))
    throw new InputError("the store takes no text with a NUL in it");
  return Array.isArray(value) ? JSON.stringify(value) : (value ?? null);
}

function translate(sql: string): string {
  // SQLite would prepare a statement anew for each value that is bound to a bare LIMIT.
  return sql
    .replaceAll("flyball.now_ms()", "$now")
    .replaceAll("flyball.format", "(SELECT $format AS version)")
    .replaceAll("flyball.", "")
    .replace(/LIMIT (?=[?$])/g, "LIMIT +")
    .replace(/= ANY\((\$\d+)\)/g, "IN (SELECT value FROM json_each($1))");
}

export function prepareFile(path: string, create: boolean): void {
  if (existsSync(path)) {
    const stats = statSync(path);
    if (!stats.isFile()) throw new InputError(`${path} is not a file; a store is a file such as ${path}/store.db`);
    // SQLite takes a file of one byte for an empty database, and would write over it.
    if (stats.size === 1) throw new InputError(`${path} is not a Flyball store`);
    return;
  }
  if (!create) throw new InputError(`there is no store at ${path}`);
  try {
    makePrivateFolder(dirname(path));
    // SQLite gives its log the mode of this file.
    closeSync(openSync(path, "a", 0o600));
  } catch (error) {
    throw new InputError(`cannot make a store at ${path}: ${messageOf(error)}`);
  }
}
