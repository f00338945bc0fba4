import { Database } from "../../src/store/sqlite/database.ts";
import { World } from "./world.ts";
import { SimulatedUser } from "./user.ts";

/** Runs seeds one after another on one store in memory, which saves preparing its statements each time. */
export class Simulator {
  readonly counts = new Map<string, number>();
  steps = 0;
  readonly #db: Database;
  #world: World | undefined;

  /** `tamper` may rewrite the store's SQL, to show that a missing check is caught. */
  constructor(tamper: (sql: string) => string = (sql) => sql) {
    this.#db = new (class extends Database {
      override sql<Row>(text: string): ReturnType<typeof Database.prototype.sql<Row>> {
        return super.sql<Row>(tamper(text));
      }
    })(":memory:", () => this.#world?.now ?? 0);
    this.#db.setUp();
  }

  /** Throws if a promise is broken. One seed always plays out alike. */
  async runSeed(seed: number): Promise<void> {
    const db = this.#db;
    for (const table of db.sql<string>("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all())
      db.sql(`DELETE FROM ${table}`).run();
    const world = (this.#world = new World(db, seed));
    try {
      this.steps += await new SimulatedUser(world).run();
    } catch (error) {
      throw new Error(`seed ${seed}: ${(error as Error).message}`, { cause: error });
    }
    for (const [kind, count] of world.counts) this.counts.set(kind, (this.counts.get(kind) ?? 0) + count);
  }
}
