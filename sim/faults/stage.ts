import type { Split } from "../../src/controller/strategies.ts";
import type { Batch } from "../../src/store/batch.ts";
import type { Hint } from "../../src/store/hint.ts";
import { SHARED_POOL, type StoredEvent } from "../../src/store/records.ts";
import { Store } from "../../src/store/store.ts";
import type { Database } from "../../src/store/sqlite/database.ts";
import { SqliteDriver } from "../../src/store/sqlite/driver.ts";
import type { Code, Definition } from "../../src/workflow/definition.ts";
import { compileGraph } from "../../src/runs/navigator/run.ts";
import type { Graph, Step } from "../../src/workflow/graph.ts";
import { link, type Links } from "../../src/workflow/readiness.ts";
import { Dice } from "../random.ts";
import { Judge } from "./judge.ts";
import { SimulatedNode } from "./node.ts";

/** The world of one seed: a real store in memory, a virtual clock, and the nodes. */
export class Stage {
  now = 1_000_000;
  readonly dice: Dice;
  readonly store: Store;
  readonly judge: Judge;
  readonly lanes = new Map<number, { step: Step; code: Code; graph: Graph; links: Links }>();
  nodes: SimulatedNode[] = [];
  split: Split | undefined;
  /** Batches whose first sending is still on its way. */
  readonly strays: Batch[] = [];
  stormy = true;
  readonly mishaps = new Map<string, number>();
  readonly #db: Database;
  #leases = 0;

  constructor(db: Database, seed: number) {
    this.#db = db;
    this.dice = new Dice(seed);
    this.store = new Store(new SqliteDriver(db, ":memory:", () => {}));
    this.judge = new Judge(db, this);
  }

  async deploy(definitions: Definition[]): Promise<void> {
    await this.store.runs.saveGraphs(definitions);
    for (const { graph, code } of definitions) {
      const links = link(graph);
      compileGraph(graph, SHARED_POOL).queueIds.forEach(({ task, undo }, index) => {
        for (const queueId of [task, undo])
          this.lanes.set(queueId, { step: graph.steps[index]!, code: code[index]!, graph, links });
      });
    }
  }

  mishap(kind: string, probability: number): boolean {
    if (!this.stormy || !this.dice.chance(probability)) return false;
    this.count(kind);
    return true;
  }

  /** Notes that something has happened, so that a test can tell that the seeds cover it. */
  count(kind: string): void {
    this.mishaps.set(kind, (this.mishaps.get(kind) ?? 0) + 1);
  }

  /** Hints are lost like anything else. */
  hint(sender?: SimulatedNode, hint?: Hint): void {
    for (const node of this.nodes) if (node !== sender && !this.mishap("lost hint", 0.1)) node.hear(hint);
  }

  /** The newest run was started by a client of its own, or in a node's process, which hands that node its event. */
  started(): void {
    const event = this.#db.sql<StoredEvent>("SELECT * FROM events ORDER BY id DESC LIMIT 1").get()!;
    const local = this.mishap("local start", 0.6) ? this.dice.pick(this.nodes) : undefined;
    local?.hear({ shards: [event.shard], start: { pool: SHARED_POOL, event } });
    this.hint(local, { shards: [event.shard] });
  }

  async addNode(): Promise<void> {
    const node = new SimulatedNode(this, ++this.#leases);
    await node.join();
    this.nodes.push(node);
    this.hint();
  }

  /** Lets one node take one step, after moving the clock to it if need be. */
  async step(): Promise<void> {
    this.now = Math.max(this.now + this.dice.between(0, 3), Math.min(...this.nodes.map((node) => node.dueAt)));
    const node = this.dice.pick(this.nodes.filter(({ dueAt }) => dueAt <= this.now));
    await node.step();
    if (node.revoked) await this.#replace(node);
    await this.#strike(this.dice.pick(this.nodes));
    this.judge.check();
  }

  async #replace(node: SimulatedNode): Promise<void> {
    this.nodes = this.nodes.filter((other) => other !== node);
    await this.addNode();
  }

  async #strike(node: SimulatedNode): Promise<void> {
    const { dice } = this;
    if (this.mishap("crash", 0.011)) {
      this.judge.harmed.add(node.lease);
      await this.#replace(node);
    } else if (this.mishap("freeze", 0.018)) {
      this.judge.harmed.add(node.lease);
      node.frozenUntil = this.now + dice.pick([500, 4000, 7000, 12_000]);
    } else if (this.mishap("outage", 0.007)) {
      this.now += dice.pick([300, 2000, 60_000]);
    } else if (this.mishap("new split", 0.015)) {
      this.split = { navigators: dice.between(1, 3), dispatchers: dice.between(1, 4) };
    } else if (this.strays.length > 0 && dice.chance(0.1)) {
      const batch = this.strays.shift()!;
      this.judge.committed(batch, await this.store.commit(batch));
    }
  }
}
