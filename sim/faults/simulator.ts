// The fault simulator for runs. Each seed gives a random workflow, nodes and faults on a virtual clock. A test runs a
// few seeds, and a soak runs many.
import type { Database } from "../../src/store/sqlite/database.ts";
import { clearDatabase, createDatabase } from "../database.ts";
import { SimulatedCallers } from "./callers.ts";
import { World } from "./world.ts";
import { SimulatedUser } from "./user.ts";

/** Runs seeds one after another on one store in memory, which saves preparing its statements each time. */
export class Simulator {
  readonly counts = new Map<string, number>();
  steps = 0;
  readonly #db: Database;
  #world: World | undefined;

  /** A test may pass `tamper` to rewrite the store's SQL, to show that the simulator notices a missing check. */
  constructor(tamper?: (sql: string) => string) {
    this.#db = createDatabase(() => this.#world?.now ?? 0, tamper);
  }

  /** Throws if an invariant is violated. The same arguments always give the same events. */
  runSeed(seed: number, hasBlocks = false): Promise<void> {
    return this.#simulate(seed, hasBlocks ? " with blocks" : "", (world) => new SimulatedUser(world, hasBlocks).run());
  }

  /** The same with callers that race for the keys of the start options. */
  runSeedWithKeys(seed: number): Promise<void> {
    return this.#simulate(seed, " with keys", (world) => new SimulatedCallers(world).run());
  }

  async #simulate(seed: number, kind: string, run: (world: World) => Promise<number>): Promise<void> {
    const db = this.#db;
    clearDatabase(db);
    const world = (this.#world = new World(db, seed));
    try {
      this.steps += await run(world);
    } catch (error) {
      throw new Error(`seed ${seed}${kind}: ${(error as Error).message}`, { cause: error });
    }
    for (const [kind, count] of world.counts) this.counts.set(kind, (this.counts.get(kind) ?? 0) + count);
  }
}
