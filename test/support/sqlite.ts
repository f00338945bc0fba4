// Reads and changes SQLite files directly, without the engine, for tests and benchmarks.
import { DatabaseSync } from "@photostructure/sqlite";
import { sqliteFenceFunction } from "../../src/store/migrations/format-2.ts";
import { SqliteConnection } from "../../src/store/sqlite/connection.ts";

/** The caller closes the connection. */
export function connectSqlite(path: string): SqliteConnection {
  const db = new SqliteConnection(path, 5000);
  db.open();
  return db;
}

/** Runs any number of statements that return no rows. */
export function execSqlite(path: string, script: string): void {
  const db = new DatabaseSync(path, { timeout: 5000 });
  try {
    db.function(sqliteFenceFunction, () => null);
    db.exec(script);
  } finally {
    db.close();
  }
}

export function querySqlite<Row = Record<string, unknown>>(path: string, sql: string): Row[] {
  const db = connectSqlite(path);
  try {
    return db.prepare<Row>(sql).all();
  } finally {
    db.close();
  }
}
