// The numbered migrations, and the SQL that applies those that a store lacks. A new store runs all of them. Each driver
// wraps that SQL in one transaction, and `flyball migrate --sql` prints it.
//
// A format is a version of the store's schema. After a `breaking` migration, earlier releases cannot use the store.
import { format1 } from "./format-1.ts";
import { format2 } from "./format-2.ts";
import type { Backend, Dialect, Migration } from "./migration.ts";

/** The migration at index N takes a store from format N to N + 1. An empty database has format 0. */
export const migrations: readonly Migration[] = [format1, format2];

const dialects: Record<Backend, Dialect> = {
  sqlite: { serial: "INTEGER PRIMARY KEY AUTOINCREMENT", blob: "blob", id: "text", clustered: "WITHOUT ROWID" },
  postgres: {
    serial: "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    blob: "bytea",
    id: 'text COLLATE "C"',
    clustered: "",
  },
};

/** Whether the nodes that use a store of this format must stop before it is migrated. */
export function breaksNodesOf(format: number): boolean {
  return format > 0 && migrations.slice(format).some(({ breaking }) => breaking);
}

/**
 * Returns the statements that bring a store from `format` up to date. They record two numbers: the table `migrations`
 * has the store's own format, and `format.version` has the oldest format whose release may still use the store.
 * SQLite keeps the second number in the file's header, and its driver makes that readable as `flyball.format`.
 */
export function pendingStatements(format: number, backend: Backend): string[] {
  return migrations.slice(format).flatMap(({ breaking, statements }, index) => {
    const number = format + index + 1;
    const all = statements(dialects[backend]).flatMap((statement) =>
      typeof statement === "string" ? statement : (statement[backend] ?? []),
    );
    // Format 1 has no table `migrations`.
    if (number > 1) all.push(`INSERT INTO flyball.migrations (number) VALUES (${number})`);
    if (!breaking) return all;
    return [
      ...all,
      // A batch needs its lease's row in this table, so an old node that was frozen can commit nothing when it wakes
      // up. The new nodes recover its work.
      "DELETE FROM flyball.batches",
      backend === "sqlite" ? `PRAGMA user_version = ${number}` : `UPDATE flyball.format SET version = ${number}`,
    ];
  });
}

/** A store's present format and the SQL that would upgrade it, as `flyball migrate` shows them. */
export interface MigrationPlan {
  format: number;
  /** One transaction for the database's own shell. The list is empty if the store is up to date. */
  script: string[];
}

export const staleScriptMessage = "the store no longer has the format for which this script was printed";
