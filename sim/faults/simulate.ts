import { Database } from "../../src/store/sqlite/database.ts";
import { Stage } from "./stage.ts";
import { Story } from "./story.ts";

/** Runs seeds one after another on one store in memory, which saves preparing its statements each time. */
export class Simulator {
  readonly mishaps = new Map<string, number>();
  steps = 0;
  readonly #db: Database;
  #stage: Stage | undefined;

  /** `tamper` may rewrite the store's SQL, to show that a missing check is caught. */
  constructor(tamper: (sql: string) => string = (sql) => sql) {
    this.#db = new (class extends Database {
      override sql<Row>(text: string): ReturnType<typeof Database.prototype.sql<Row>> {
        return super.sql<Row>(tamper(text));
      }
    })(":memory:", () => this.#stage?.now ?? 0);
    this.#db.setUp();
  }

  /** Throws if a promise is broken. One seed always plays out alike. */
  async play(seed: number): Promise<void> {
    const db = this.#db;
    for (const table of db.sql<string>("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all())
      db.sql(`DELETE FROM ${table}`).run();
    const stage = (this.#stage = new Stage(db, seed));
    try {
      this.steps += await new Story(stage).tell();
    } catch (error) {
      throw new Error(`seed ${seed}: ${(error as Error).message}`, { cause: error });
    }
    for (const [kind, count] of stage.mishaps) this.mishaps.set(kind, (this.mishaps.get(kind) ?? 0) + count);
  }
}
