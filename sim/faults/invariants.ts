// Checks the engine's guarantees against the store's rows and against what the tasks did. The simulated nodes and the
// world call it at each start of a task, each commit and each step.
import assert from "node:assert/strict";
import type { Batch, BatchReply } from "../../src/store/batch.ts";
import type { Job } from "../../src/store/records.ts";
import { encodeAddress, type TaskKey } from "../../src/store/row-codec.ts";
import type { Database } from "../../src/store/sqlite/database.ts";
import type { Encoded } from "../../src/values/codec.ts";
import { addressLabel, undoOf, workOf, type TaskAddress } from "../../src/workflow/address.ts";
import type { StepEdges } from "../../src/workflow/readiness.ts";
import type { AttemptResult, AttemptSpec } from "../../src/workflow/attempt.ts";
import { MessageChecker } from "./message-rules.ts";
import { limitConcurrency, type RecipeStep } from "./recipe.ts";
import { checkUndoOrder } from "./undo-rules.ts";
import type { World } from "./world.ts";

const valueStates = ["done", "skipped", "fallback"];

const name = ({ run, step, part }: TaskKey, round = 0): string => `${run}/${step}/${part}/${round}`;

function ancestorsOf(edges: StepEdges, step: number): Set<number> {
  const ancestors = new Set(edges.predecessors[step]);
  for (const ancestor of ancestors) for (const before of edges.predecessors[ancestor]!) ancestors.add(before);
  return ancestors;
}

export class InvariantChecker {
  /** Nodes that were ever frozen or killed. */
  readonly faultedLeases = new Set<number>();
  readonly messages: MessageChecker;
  readonly #db: Database;
  readonly #world: World;
  /** The idempotency keys of the at-most-once tasks and undos that have begun. */
  readonly #effects = new Set<string>();
  /**
   * By task and round (how often it was undone before): what its function last returned, even if the engine never
   * heard.
   */
  readonly #returned = new Map<string, Encoded>();
  /** The undos that have been owed at some time. */
  readonly #owed = new Set<string>();
  #violation: unknown;
  readonly #stored = new Map<string, string>();
  /** The idempotency key of each task and round, and the other way round. */
  readonly #keys = new Map<string, string>();

  constructor(db: Database, world: World) {
    this.#db = db;
    this.#world = world;
    this.messages = new MessageChecker(db, world);
  }

  checkStart(job: Job, spec: AttemptSpec, idempotencyKey: string): void {
    const { edges } = this.#world.queues.get(job.queueId)!;
    const run = this.#world.storedRun(job.run);
    const address = run.addressOf(job);
    const label = addressLabel(run.graph, address);
    assert(!run.hasValue(address), `${label} began although its result is stored`);
    if (address.kind === "undo")
      checkUndoOrder(run, edges, address, (task) => this.#owed.has(name(encodeAddress(undoOf(task)))));
    if (address.kind === "work" && spec.mode !== "check" && run.graph.steps[address.step]!.role !== "onFailure") {
      // A task inside a block also waits for all that the block waits for.
      const steps = [address.step, ...address.blocks.map(({ step }) => step)];
      for (const step of steps.flatMap((step) => [...ancestorsOf(edges, step)]))
        assert(run.hasValue(run.stepSeenFrom(address, step)), `${label} began before step ${step} was stored`);
    }
    if (spec.mode && spec.mode !== "undo") return;
    const task = name(job, run.rowOf(workOf(address))?.round);
    assert.equal(this.#keys.get(task) ?? idempotencyKey, idempotencyKey, `the idempotency key of ${label} has changed`);
    assert.equal(this.#keys.get(idempotencyKey) ?? task, task, `${label} has the idempotency key of another task`);
    this.#keys.set(task, idempotencyKey).set(idempotencyKey, task);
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
    const round = this.#world.storedRun(address.run).rowOf(workOf(address))?.round;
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
    for (const task of batch.tasks) if (task.state === "owed") this.#owed.add(name(task));
    this.messages.checkCommit(batch);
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
    for (const table of ["queue", "stop_requests", "permits", "limit_queues", "serial_queue"])
      assert.deepEqual(this.#db.sql(`SELECT * FROM ${table}`).all(), [], `rows are left in ${table}`);
    assert.deepEqual(
      this.#db.sql("SELECT id, state FROM runs WHERE ended_at IS NULL").all(),
      [],
      "child runs are left unfinished",
    );
  }

  /** Called when a run has completed. */
  checkCompleted(run: number): void {
    const select = "SELECT * FROM open_scopes WHERE run = ?";
    assert.deepEqual(this.#db.sql(select).all(run), [], "a completed run has open scopes");
    const timers = "SELECT step, part FROM events WHERE run = ? AND type IN ('timer', 'requeue')";
    assert.deepEqual(this.#db.sql(timers).all(run), [], "a completed run has timers");
  }

  /** Whether the run, or one of its descendants, has such an event. */
  hasEvent(id: string, type: string): boolean {
    const select = "SELECT 1 FROM events JOIN runs ON key = run WHERE type = ? AND runs.id || '~' LIKE ? || '~%'";
    return !!this.#db.sql(select).get(type, id);
  }

  runsWithJobs(): Set<number> {
    return new Set(this.#db.sql<number>("SELECT run FROM queue").pluck().all());
  }

  /** Whether the store has a job, or an event that is due now or later. */
  hasWork(): boolean {
    return !!this.#db.sql("SELECT 1 FROM events UNION ALL SELECT 1 FROM queue").get();
  }
}
