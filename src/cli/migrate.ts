// `flyball migrate`: brings a store up to date ahead of a deploy, or prints the SQL that would do so.
import { migrateStore, migrationSql } from "../client/migrate.ts";
import type { CommonOptions } from "./options.ts";
import { notice, print, printJson, printReport } from "./terminal.ts";

export async function migrate(options: CommonOptions & { sql?: boolean }): Promise<void> {
  if (options.sql) {
    const script = await migrationSql(options.store);
    return options.json ? printJson(script) : print(script.sql);
  }
  // `from` and `to` are formats: version numbers of the store's tables. Format 0 means that there were no tables.
  const { store, from, to } = await migrateStore(options.store, notice);
  const outcome = from === 0 ? "was created with" : "is up to date, with";
  return printReport(options, { from, to }, `${store} ${outcome} format ${to}`);
}
