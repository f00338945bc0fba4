// Brings a store up to date, or writes the SQL that would do so, for `flyball migrate`. Opening a store migrates it, so
// these functions take the store's location (a path or a URL) and not an open client.
import { formatVersion } from "../store/driver.ts";
import { describeStore, isPostgres, storeLocation } from "../store/location.ts";
import { openStore, planMigration } from "../store/store.ts";

/** The format is the version of the store's tables. `from` is 0 for a store that does not exist yet. */
interface FormatChange {
  from: number;
  to: number;
}

/** `given` is the value of `--store`. The result's `store` is the location without any password. */
export async function migrateStore(
  given: string | undefined,
  notice: (message: string) => void,
): Promise<FormatChange & { store: string }> {
  const location = storeLocation(given);
  const { format } = await planMigration(location);
  await (await openStore(location, { notice })).close();
  return { store: describeStore(location), from: format, to: Math.max(format, formatVersion) };
}

/** Changes nothing, and returns a script for `psql` or `sqlite3`. */
export async function migrationSql(given: string | undefined): Promise<FormatChange & { sql: string }> {
  const location = storeLocation(given);
  const { format, script } = await planMigration(location);
  const change = { from: format, to: Math.max(format, formatVersion) };
  if (script.length === 0) return { ...change, sql: `-- This Flyball store is up to date, with format ${change.to}.` };
  const shell = isPostgres(location) ? "psql -v ON_ERROR_STOP=1 -f FILE DATABASE" : "sqlite3 -bail STORE < FILE";
  const heading = `-- ${describePurpose(change)}, in one transaction.\n-- Run it with: ${shell}`;
  return { ...change, sql: [heading, ...script.map((sql) => `${sql.trim().replace(/;$/, "")};`)].join("\n") };
}

/** On PostgreSQL, a new release of Flyball may need new SQL functions although the format stays the same. */
function describePurpose({ from, to }: FormatChange): string {
  if (from === 0) return `Creates a Flyball store of format ${to}`;
  if (from < to) return `Migrates a Flyball store from format ${from} to ${to}`;
  return "Installs the functions of this release of Flyball";
}
