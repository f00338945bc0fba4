// `flyball migrate` brings a store up to date ahead of a deploy, or prints the SQL that would do so.
import { formatVersion } from "../store/driver.ts";
import { describeStore, isPostgres, storeLocation } from "../store/location.ts";
import { openStore, planMigration } from "../store/store.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, notice } from "./terminal.ts";

interface MigrateOptions extends CommonOptions {
  sql?: boolean;
}

export async function migrate(options: MigrateOptions): Promise<number> {
  const store = storeLocation(options.store);
  const { format, script } = await planMigration(store);
  const formats = { from: format, to: Math.max(format, formatVersion) };
  if (options.sql) {
    const sql = [
      heading(store, formats, script),
      ...script.map((statement) => `${statement.trim().replace(/;$/, "")};`),
    ].join("\n");
    await (options.json ? printJson({ ...formats, sql }) : print(sql));
    return 0;
  }
  await (await openStore(store, { notice })).close();
  const outcome = format === 0 ? "was created with" : "is up to date, with";
  await (options.json ? printJson(formats) : print(`${describeStore(store)} ${outcome} format ${formats.to}`));
  return 0;
}

function heading(store: string, { from, to }: { from: number; to: number }, script: readonly string[]): string {
  if (script.length === 0) return `-- This Flyball store is up to date, with format ${to}.`;
  const purpose =
    from === 0
      ? `Creates a Flyball store of format ${to}`
      : from < to
        ? `Migrates a Flyball store from format ${from} to ${to}`
        : "Installs the functions of this release of Flyball";
  const shell = isPostgres(store) ? "psql -v ON_ERROR_STOP=1 -f FILE DATABASE" : "sqlite3 -bail STORE < FILE";
  return `-- ${purpose}, in one transaction.\n-- Run it with: ${shell}`;
}
