// Reads a SQLite store's format and applies the migrations that it lacks. `Database` calls it inside its transactions.
import type Sqlite from "better-sqlite3";
import { InputError } from "../../values/errors.ts";
import { checkFormat } from "../driver.ts";
import { selectLeases, type Lease, type LeaseCheck } from "../migrations/lease-check.ts";
import { breaksNodesOf, pendingStatements } from "../migrations/list.ts";

/** "FlyB" in the file's header. */
const applicationId = 0x466c7942;

/** Returns 0 for an empty database. It throws if the file is not a store, or is one that needs a newer release. */
export function readFormat(db: Sqlite.Database): number {
  const id = db.pragma("application_id", { simple: true });
  if (id === 0 && !db.prepare("SELECT 1 FROM sqlite_schema").get()) return 0;
  if (id !== applicationId) throw new InputError(`${db.name} is a SQLite database, but not a Flyball store`);
  const oldest = db.pragma("user_version", { simple: true }) as number;
  checkFormat(oldest, db.name);
  return oldest === 1 ? 1 : (db.prepare("SELECT max(number) FROM migrations").pluck().get() as number);
}

/**
 * Returns the format that it found, or undefined if it changed nothing because older nodes may be alive. The caller
 * holds the write lock, so no node can join or renew its lease meanwhile.
 */
export function migrate(db: Sqlite.Database, leases: LeaseCheck, now: number): number | undefined {
  const format = readFormat(db);
  const readLeases = (): Lease[] => db.prepare<[], Lease>(withoutSchema(selectLeases)).all();
  if (breaksNodesOf(format) && !leases.allDead(readLeases(), now)) return undefined;
  for (const sql of statementsFrom(format)) db.exec(sql);
  return format;
}

function statementsFrom(format: number): string[] {
  const mark = format === 0 ? [`PRAGMA application_id = ${applicationId}`] : [];
  return [...mark, ...pendingStatements(format, "sqlite").map(withoutSchema)];
}

function withoutSchema(sql: string): string {
  return sql.replaceAll("flyball.", "");
}
