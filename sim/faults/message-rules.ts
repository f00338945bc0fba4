// Checks that messages are taken exactly once and in order, and that a body which loses its race takes none.
// invariants.ts calls it after each commit.
import assert from "node:assert/strict";
import type { Batch } from "../../src/store/batch.ts";
import { encodeAddress } from "../../src/store/row-codec.ts";
import type { Database } from "../../src/store/sqlite/database.ts";
import { decode } from "../../src/values/codec.ts";
import { addressLabel, withPart } from "../../src/workflow/address.ts";
import { isBadMessage, type MessageValue } from "./recipe.ts";
import type { World } from "./world.ts";

interface MessageRow {
  run: number;
  name: string;
  key: string | null;
  serial: number;
}

export class MessageChecker {
  readonly #db: Database;
  readonly #world: World;
  /** By message: the batch that took it. A batch may be committed twice. */
  readonly #takenBy = new Map<number, Batch>();
  /** By run: the serial numbers of the messages that became results. */
  readonly #results = new Map<number, number[]>();

  constructor(db: Database, world: World) {
    this.#db = db;
    this.#world = world;
  }

  checkCommit(batch: Batch): void {
    for (const { id, step } of batch.takenMessages) {
      assert.equal(this.#takenBy.get(id) ?? batch, batch, `message ${id} was taken twice`);
      if (!this.#takenBy.has(id)) this.#checkTaken(batch, id, step);
      this.#takenBy.set(id, batch);
    }
    for (const task of batch.tasks) {
      if (task.state === "skipped") this.#checkLosers(task.run);
      const { serial } = (task.state === "done" && task.value?.length ? decode(task.value) : {}) as { serial?: number };
      const isTaken = serial === undefined || !!this.#results.get(task.run)?.includes(serial);
      assert(isTaken || !this.#isReceive(task), `message ${serial} is a result, but is still in the mailbox`);
    }
  }

  /** The part of a race that stands for a loser is "skipped". */
  #checkLosers(key: number): void {
    if (!this.#results.has(key)) return;
    const run = this.#world.storedRun(key);
    const { steps } = run.graph;
    for (const task of run.tasksIn("done")) {
      const block = task.blocks.at(-1);
      if (steps[task.step]!.verb !== "receive" || !block || steps[block.step]!.verb !== "race") continue;
      const { state } = run.rowOf(withPart(run.stepSeenFrom(task, block.step), block.index)) ?? {};
      assert.notEqual(state, "skipped", `${addressLabel(run.graph, task)} has taken a message and lost its race`);
    }
  }

  #isReceive(row: { run: number; step: number; part: number }): boolean {
    const run = this.#world.storedRun(row.run);
    return run.graph.steps[run.addressOf(row).step]!.verb === "receive";
  }

  #checkTaken(batch: Batch, id: number, step: number): void {
    const select = "SELECT run, name, key, CAST(substr(sender_id, 2) AS integer) AS serial FROM messages WHERE id = ?";
    const message = this.#db.sql<MessageRow>(select).get(id)!;
    const run = this.#world.storedRun(message.run);
    const receive = run.addressOf({ step, part: -1 });
    const label = addressLabel(run.graph, receive);
    const { argument, schema } = run.graph.steps[receive.step]!;

    const earlier = "SELECT key FROM messages WHERE run = ? AND name = ? AND id < ? AND step IS NULL";
    const keys = this.#db.sql<string | null>(earlier).pluck().all(message.run, message.name, id);
    assert(!keys.some((key) => !argument || key === message.key), `${label} took message ${id} before an earlier one`);

    const { part } = encodeAddress(receive);
    const rows = batch.tasks.filter((row) => row.run === run.key && row.step === step && row.part === part);
    const values = rows.flatMap(({ state, value }) => (state === "done" ? (decode(value!) as MessageValue) : []));
    if (!values.some(({ serial }) => serial === message.serial)) {
      assert(schema && isBadMessage(message.serial), `message ${id} left the mailbox, but is no result`);
      return this.#world.count("dropped message");
    }
    this.#world.count("message");
    this.#results.set(run.key, [...(this.#results.get(run.key) ?? []), message.serial]);
  }

  /** Called for a completed run in which no result was dropped. `used` are the messages that its output was made from. */
  checkAllUsed(run: number, used: readonly number[]): void {
    const lost = this.#results.get(run)?.filter((serial) => !used.includes(serial));
    assert.deepEqual(lost ?? [], [], "messages were taken and then lost");
  }
}
