// The only file that calls the SQLite library. `Database` uses it, and gets plain rows, Buffers and named errors.
// Version 1 of the library is the last for Node 20, and the comments below name the faults in it that this file avoids.
import type { DatabaseSync, DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { requireAddon } from "../bundling.ts";

const sqlite = requireAddon("@photostructure/sqlite") as { DatabaseSync: typeof DatabaseSync };

/**
 * Matches where a statement needs the prefix `store.`. Other statements find the attached database's tables without it.
 */
const needsSchema =
  /^\s*(?:PRAGMA |CREATE (?:UNIQUE )?(?:TABLE|INDEX|TRIGGER|VIEW) (?:IF NOT EXISTS )?)|\b(?=sqlite_schema\b)/g;

/**
 * The library leaves a connection's files open and locked until all its statements are garbage collected. The store is
 * therefore attached to an empty database in memory, because detaching it closes its files at once.
 */
export class SqliteConnection {
  readonly path: string;
  readonly #db: DatabaseSyncInstance;
  #isAttached = false;

  /** Waiting for a lock stops the event loop, so by default a statement fails with SQLITE_BUSY at once. */
  constructor(path: string, lockWaitMs = 0) {
    this.path = path;
    this.#db = new sqlite.DatabaseSync(":memory:", {
      timeout: lockWaitMs,
      returnArrays: true,
      allowUnknownNamedParameters: true,
    });
    // A table that is created in the empty database by mistake would be lost, so that database has no room for one.
    this.#db.exec("PRAGMA main.max_page_count = 1");
  }

  get inTransaction(): boolean {
    return this.#db.isTransaction;
  }

  /** Opens the file, unless it is open. This reads the file, so it can fail as any statement can. */
  open(): void {
    if (!this.#isAttached) this.#db.prepare("ATTACH ? AS store").run(this.path);
    this.#isAttached = true;
  }

  /** Defines an SQL function that does nothing. */
  declareFunction(name: string): void {
    this.#db.function(name, doNothing);
  }

  prepare<Row = unknown>(sql: string): PreparedStatement<Row> {
    return new PreparedStatement(this.#db.prepare(qualify(sql)));
  }

  /** Runs one statement that has no parameters. */
  exec(sql: string): void {
    this.#db.exec(qualify(sql));
  }

  /** Runs a pragma and returns the first column of its first row. */
  pragma(text: string): unknown {
    return this.prepare(`PRAGMA ${text}`).pluck().get();
  }

  close(): void {
    if (!this.#db.isOpen) return;
    if (this.inTransaction) this.#db.exec("ROLLBACK");
    if (this.#isAttached) this.#db.exec("DETACH store");
    this.#db.close();
  }
}

/** This is at the top level, because a closure would keep the connection from being garbage collected. */
function doNothing(): null {
  return null;
}

function qualify(sql: string): string {
  return sql.replace(needsSchema, "$&store.");
}

/** A prepared statement. A parameter that is `undefined` is bound as NULL. */
export class PreparedStatement<Row> {
  readonly #statement: StatementSyncInstance;
  #columns: string[] | undefined;
  #isPlucked = false;

  constructor(statement: StatementSyncInstance) {
    this.#statement = statement;
  }

  get returnsRows(): boolean {
    return this.#names.length > 0;
  }

  /** Makes each row the value of its first column, from now on. */
  pluck(): this {
    this.#isPlucked = true;
    return this;
  }

  run(...params: unknown[]): { changes: number; lastInsertRowid: number | bigint } {
    return this.#statement.run(...withNulls(params));
  }

  get(...params: unknown[]): Row | undefined {
    const values = this.#statement.get(...withNulls(params)) as unknown[] | undefined;
    return values && this.#toRow(values);
  }

  all(...params: unknown[]): Row[] {
    return (this.#statement.all(...withNulls(params)) as unknown[][]).map((values) => this.#toRow(values));
  }

  *iterate(...params: unknown[]): Generator<Row> {
    for (const values of this.#statement.iterate(...withNulls(params))) yield this.#toRow(values as unknown[]);
  }

  get #names(): string[] {
    return (this.#columns ??= this.#statement.columns().map(({ name }) => name));
  }

  #toRow(values: unknown[]): Row {
    if (this.#isPlucked) return withBuffer(values[0]) as Row;
    const names = this.#names;
    const row: Record<string, unknown> = {};
    for (let index = 0; index < names.length; index++) row[names[index]!] = withBuffer(values[index]);
    return row as Row;
  }
}

function withNulls(params: unknown[]): unknown[] {
  for (let index = 0; index < params.length; index++) params[index] ??= null;
  return params;
}

function withBuffer(value: unknown): unknown {
  return value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length) : value;
}

/** SQLite's fixed message for each result code that callers act on. */
const codesByMessage = new Map([
  ["database is locked", "SQLITE_BUSY"],
  ["locking protocol", "SQLITE_PROTOCOL"],
  ["database or disk is full", "SQLITE_FULL"],
  ["disk I/O error", "SQLITE_IOERR"],
  ["unable to open database file", "SQLITE_CANTOPEN"],
  ["file is not a database", "SQLITE_NOTADB"],
  ["database disk image is malformed", "SQLITE_CORRUPT"],
]);

/**
 * The name of SQLite's primary result code, such as "SQLITE_BUSY", or the `code` of any other error. When a statement
 * that returns rows fails, the library reports only the message.
 */
export function codeOf(error: unknown): string {
  const { code, sqliteCodeName, message = "" } = error as { code?: unknown; sqliteCodeName?: string; message?: string };
  if (code !== "ERR_SQLITE_ERROR") return String(code);
  return sqliteCodeName ?? codesByMessage.get(message) ?? "SQLITE_ERROR";
}
