// Reads a SQLite store's format (the version of its tables) and applies the migrations that it lacks. `Database` calls
// it inside its transactions, and `flyball migrate` calls it for the same statements as a script.
import { existsSync, realpathSync } from "node:fs";
import { InputError, messageOf, UnusableStoreError } from "../../values/errors.ts";
import { checkFormat, formatVersion } from "../driver.ts";
import { checkIsPath } from "../location.ts";
import { nodeAliveMessage, selectLeases, deadAfterMs } from "../migrations/lease-check.ts";
import type { LeaseRow, LeaseCheck } from "../migrations/lease-check.ts";
import { breaksNodesOf, pendingStatements, staleScriptMessage, type MigrationPlan } from "../migrations/list.ts";
import { SqliteConnection } from "./connection.ts";
import { claimForHost } from "./host-lock.ts";

/** "FlyB" in the file's header. */
const applicationId = 0x466c7942;

/** Returns 0 for an empty database. It throws if the file is not a store, or is one that needs a newer release. */
export function readFormat(db: SqliteConnection): number {
  const id = db.pragma("application_id");
  if (id === 0 && !db.prepare("SELECT 1 FROM sqlite_schema").get()) return 0;
  if (id !== applicationId) throw new UnusableStoreError(`${db.path} is a SQLite database, but not a Flyball store`);
  // This is the oldest format that the store is compatible with. The store's own format is in the table `migrations`,
  // which format 1 does not have.
  const oldest = db.pragma("user_version") as number;
  checkFormat(oldest, db.path);
  return oldest === 1 ? 1 : (db.prepare("SELECT max(number) FROM migrations").pluck().get() as number);
}

/**
 * Returns whether the store may be migrated from this format now. If older releases cannot use the store afterwards
 * (`breaksNodesOf`), all their nodes must be dead, and it throws if one is alive.
 */
export function mayMigrate(db: SqliteConnection, format: number, leases: LeaseCheck, now: number): boolean {
  return !breaksNodesOf(format) || leases.areAllDead(db.prepare<LeaseRow>(withoutSchema(selectLeases)).all(), now);
}

/**
 * Returns the format that it found, or undefined if it changed nothing because older nodes may be alive. The caller
 * holds the write lock, so no node can join or renew its lease meanwhile.
 */
export function migrate(db: SqliteConnection, leases: LeaseCheck, now: number): number | undefined {
  const format = readFormat(db);
  if (!mayMigrate(db, format, leases, now)) return undefined;
  for (const sql of statementsFrom(format)) db.exec(sql);
  return format;
}

/** Reads which migrations the store lacks, and changes nothing. */
export function planSqlite(path: string): MigrationPlan {
  checkIsPath(path);
  const format = existsSync(path) ? readFormatAt(realpathSync(path)) : 0;
  return { format, script: format < formatVersion ? scriptFrom(format) : [] };
}

function readFormatAt(path: string): number {
  // This throws if another machine is using the store through a network file system.
  claimForHost(path);
  const db = new SqliteConnection(path, 5000);
  try {
    db.open();
    db.exec("BEGIN");
    return readFormat(db);
  } catch (error) {
    throw error instanceof InputError
      ? error
      : new UnusableStoreError(`cannot read the store ${path}: ${messageOf(error)}`);
  } finally {
    db.close();
  }
}

/**
 * The sqlite3 shell goes on after an error unless it is given `-bail`. So the checks are recorded first and enforced
 * last, where a failure rolls the whole transaction back.
 */
function scriptFrom(format: number): string[] {
  const sameFormat =
    format > 1 ? `(SELECT max(number) FROM migrations) = ${format}` : `(SELECT * FROM pragma_user_version) = ${format}`;
  const allDead = `NOT EXISTS (SELECT 1 FROM nodes WHERE seen_at > 1000 * strftime('%s') - ${deadAfterMs})`;
  return [
    "PRAGMA busy_timeout = 60000",
    "BEGIN IMMEDIATE",
    `CREATE TEMP TABLE found AS SELECT ${sameFormat} AS same_format, ${breaksNodesOf(format) ? allDead : 1} AS all_dead`,
    ...statementsFrom(format),
    `CREATE TEMP TABLE checked (same_format CONSTRAINT "${staleScriptMessage}" CHECK (same_format),
      all_dead CONSTRAINT "${nodeAliveMessage}" CHECK (all_dead))`,
    "INSERT OR ROLLBACK INTO checked (same_format, all_dead) SELECT same_format, all_dead FROM found",
    "COMMIT",
  ];
}

function statementsFrom(format: number): string[] {
  const mark = format === 0 ? [`PRAGMA application_id = ${applicationId}`] : [];
  return [...mark, ...pendingStatements(format, "sqlite").map(withoutSchema)];
}

function withoutSchema(sql: string): string {
  return sql.replaceAll("flyball.", "");
}
