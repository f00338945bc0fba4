// Checks the engine's guarantees against the store's rows and against what the tasks did. The simulated nodes and the
// world call it at each start of a task, each commit and each step.
import assert from "node:assert/strict";
import type { Batch, BatchReply } from "../../src/store/batch.ts";
import type { Job } from "../../src/store/records.ts";
import { decodeAddress, encodeAddress, taskSql, type TaskKey } from "../../src/store/row-codec.ts";
import type { Database } from "../../src/store/sqlite/database.ts";
import type { Encoded } from "../../src/values/codec.ts";
import { taskAddress, workOf, type TaskAddress } from "../../src/workflow/address.ts";
import type { StepEdges } from "../../src/workflow/readiness.ts";
import type { AttemptResult, AttemptSpec } from "../../src/workflow/attempt.ts";
import { limitConcurrency, type RecipeStep } from "./recipe.ts";
import type { World } from "./world.ts";

const valueStates = ["done", "skipped", "fallback"];

const name = ({ run, step, part }: TaskKey, round = 0): string => `${run}/${step}/${part}/${round}`;

function ancestorsOf(edges: StepEdges, step: number): number[] {
  return edges.predecessors[step]!.flatMap((before) => [before, ...ancestorsOf(edges, before)]);
}

export class InvariantChecker {
  /** Nodes that were ever frozen or killed. */
  readonly faultedLeases = new Set<number>();
  readonly #db: Database;
  readonly #world: World;
  /** The idempotency keys of the at-most-once tasks and undos that have begun. */
  readonly #effects = new Set<string>();
  /**
   * By task and round (how often it was undone before): what its function last returned, even if the engine never
   * heard.
   */
  readonly #returned = new Map<string, Encoded>();
  #violation: unknown;
  readonly #stored = new Map<string, string>();

  constructor(db: Database, world: World) {
    this.#db = db;
    this.#world = world;
  }

  #stateOf({ run, step, part }: TaskKey): string | undefined {
    return this.#db
      .sql<string>("SELECT state FROM tasks WHERE run = ? AND step = ? AND part = ?")
      .pluck()
      .get(run, step, part);
  }

  #hasValue(key: TaskKey): boolean {
    return valueStates.includes(this.#stateOf(key) ?? "");
  }

  checkStart(job: Job, spec: AttemptSpec): void {
    assert(!this.#hasValue(job), `${name(job)} began although its result is stored`);
    const { edges, graph } = this.#world.queues.get(job.queueId)!;
    const address = decodeAddress(job.run, job, graph);
    if (address.kind === "work" && spec.mode !== "check") {
      for (const step of ancestorsOf(edges, address.step))
        assert(
          this.#hasValue(encodeAddress(taskAddress(job.run, step))),
          `${name(job)} began before step ${step} was stored`,
        );
    } else if (address.kind === "undo") {
      for (const step of edges.successors[address.step]!.filter((dependent) => graph.steps[dependent]!.undo)) {
        const left = this.#hasUndoLeft(job.run, step, !!graph.steps[step]!.list);
        assert(!left, `${name(job, spec.round)} was undone before its dependent, step ${step}`);
      }
    }
  }

  /** `key` is the idempotency key. */
  checkEffect(job: Job, key: string, step: RecipeStep): void {
    if (step.effect !== "at-most-once" || step.child) return;
    this.checkInTask(() => assert(!this.#effects.has(key), `the at-most-once task ${name(job)} ran twice`));
    this.#effects.add(key);
  }

  /** Runs a check from inside a task. The engine would take its error for the task's own, so `check` throws it instead. */
  checkInTask(check: () => void): void {
    try {
      check();
    } catch (error) {
      this.#violation ??= error;
    }
  }

  recordResult(job: Job, { round }: AttemptSpec, { outcome, value }: AttemptResult): void {
    if (outcome.kind === "done") this.#returned.set(name(job, round), value);
  }

  /** What a person would find out by asking the service: the result of the task or undo, if it has had its effect. */
  resultOf(address: TaskAddress): Encoded | undefined {
    const { run, step, part } = encodeAddress(workOf(address));
    const round = this.#db
      .sql<number>("SELECT round FROM tasks WHERE run = ? AND step = ? AND part = ?")
      .pluck()
      .get(run, step, part);
    return this.#returned.get(name(encodeAddress(address), round));
  }

  checkCommit(batch: Batch, reply: BatchReply | null): void {
    if (!reply) return;
    assert(
      this.#db.sql("SELECT 1 FROM nodes WHERE id = ?").get(batch.lease),
      `a batch of the revoked lease ${batch.lease} was taken`,
    );
    const fault = batch.events.find(({ type }) => type === "fault");
    assert(!fault, String(fault?.body));
    for (const task of batch.tasks.filter(({ state }) => valueStates.includes(state))) {
      const [key, by] = [name(task, task.round), `${batch.lease}:${batch.seq}`];
      assert.equal(this.#stored.get(key) ?? by, by, `${key} got a second result`);
      this.#stored.set(key, by);
    }
    const permits = this.#db
      .sql<number>("SELECT count(*) FROM queue WHERE limit_id IS NOT NULL AND holder IS NOT NULL")
      .pluck()
      .get()!;
    const strays = `SELECT 1 FROM permits p FULL JOIN (SELECT * FROM queue WHERE limit_id IS NOT NULL) q USING (run, step, part)
      WHERE p.holder IS NOT q.holder OR p.limit_id IS NOT q.limit_id`;
    assert(!this.#db.sql(strays).get(), "a permit and its job disagree");
    assert(permits <= limitConcurrency, `${permits} tasks hold a limit of ${limitConcurrency}`);
  }

  /** Called for each node that another node takes for dead. */
  checkSuspect(lease: number): void {
    assert(this.faultedLeases.has(lease), `the healthy node ${lease} was taken for dead`);
  }

  /** Called after every step. */
  check(): void {
    if (this.#violation) throw this.#violation;
    const leases = this.#db.sql<number>("SELECT id FROM nodes").pluck().all();
    const held = new Set<number>();
    for (const node of this.#world.nodes.filter(({ lease }) => leases.includes(lease))) {
      // A node with a batch under way may have released a shard without knowing it yet.
      for (const shard of node.isIdle ? node.navigator.shards : []) {
        assert(!held.has(shard), `two navigators hold shard ${shard}`);
        held.add(shard);
      }
    }
  }

  /** Called when all runs have finished. */
  checkLeftovers(): void {
    for (const table of ["queue", "stop_requests", "permits", "limit_queues"])
      assert.deepEqual(this.#db.sql(`SELECT * FROM ${table}`).all(), [], `rows are left in ${table}`);
    assert.deepEqual(
      this.#db.sql("SELECT id, state FROM runs WHERE ended_at IS NULL").all(),
      [],
      "child runs are left unfinished",
    );
  }

  /** Called when a run has failed or was cancelled. Every finished task that has an undo must be undone. */
  checkUndone(run: number, undoable: { step: number; list: boolean }[]): void {
    for (const { step, list } of undoable) {
      assert(!this.#hasUndoLeft(run, step, list), `step ${step} of run ${run} is not wholly undone`);
    }
  }

  #hasUndoLeft(run: number, step: number, list: boolean): boolean {
    const select = `SELECT 1 FROM tasks t WHERE run = ? AND step = ? AND state = 'done' AND (${taskSql.isPart()}) = ? AND NOT EXISTS
      (SELECT 1 FROM tasks u WHERE u.run = t.run AND u.step = ${taskSql.pairedStep("t.")} AND u.part = t.part AND u.state = 'done')`;
    return !!this.#db.sql(select).get(run, step, Number(list));
  }
}
