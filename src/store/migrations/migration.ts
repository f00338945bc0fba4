// The type of a migration, which takes a store from one format (schema version) to the next. Each file format-N.ts
// holds one migration, and list.ts runs them.

export type Backend = "sqlite" | "postgres";

/** The SQL types and clauses that differ between the two databases. */
export interface Dialect {
  /** A primary key that counts up and never gives a number twice. */
  serial: string;
  blob: string;
  /** Text that sorts by its bytes. */
  id: string;
  /** A suffix for CREATE TABLE that stores the rows in the order of the primary key, where the database can. */
  clustered: string;
}

/** A string is run on both databases, and a list under a database's name only on that one. */
export type MigrationStatement = string | Partial<Record<Backend, string[]>>;

export interface Migration {
  /**
   * Whether earlier releases can no longer use the store afterwards. A breaking migration is refused while a node is
   * alive. Any other migration may run while older nodes work, which allows a rolling upgrade.
   */
  breaking: boolean;
  /** The statements must also work in psql and sqlite3, so they cannot call functions such as `flyball.now_ms()`. */
  statements: (dialect: Dialect) => MigrationStatement[];
}
