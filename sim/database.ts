// The real SQLite store's database, in memory and on a virtual clock. The fault simulators for runs and for streams each
// keep one for all their seeds, which saves preparing its statements again.
import { Database } from "../src/store/sqlite/database.ts";

/** A test may pass `tamper` to rewrite the store's SQL, to show that the simulator notices a missing check. */
export function createDatabase(now: () => number, tamper = (sql: string): string => sql): Database {
  const db = new (class extends Database {
    override sql<Row>(text: string): ReturnType<typeof Database.prototype.sql<Row>> {
      return super.sql<Row>(tamper(text));
    }
  })(":memory:", now);
  db.setUp();
  return db;
}

export function clearDatabase(db: Database): void {
  for (const table of db.sql<string>("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all())
    db.sql(`DELETE FROM ${table}`).run();
}
