// A run's tasks as the store has them, with the blocks that each is in. The simulator's checks read it. It works from the
// tables alone, so that a mistake in the navigator's own bookkeeping cannot hide from the checks.
import type { ScopeState, TaskState } from "../../src/store/records.ts";
import { decodeAddress, encodeAddress, scopeOfRow, stepOfRow, type TaskColumns } from "../../src/store/row-codec.ts";
import type { Database } from "../../src/store/sqlite/database.ts";
import { taskAddress, undoOf, type BlockIndex, type TaskAddress } from "../../src/workflow/address.ts";
import type { WorkflowGraph } from "../../src/workflow/graph.ts";

interface TaskRow extends TaskColumns {
  state: TaskState;
  round: number;
  count: number | null;
}

export class StoredRun {
  readonly key: number;
  readonly graph: WorkflowGraph;
  readonly #db: Database;

  constructor(db: Database, key: number, graph: WorkflowGraph) {
    this.#db = db;
    this.key = key;
    this.graph = graph;
  }

  #blocksOf(scope: number): BlockIndex[] {
    if (scope === 0) return [];
    const select = `SELECT block AS step, first_index + $scope - first_scope AS "index" FROM scope_ranges
      WHERE run = $run AND $scope >= first_scope AND $scope < first_scope + count`;
    const block = this.#db.sql<{ step: number; index: number }>(select).get({ run: this.key, scope })!;
    return [...this.#blocksOf(scopeOfRow(block)), { step: stepOfRow(block), index: block.index, scope }];
  }

  addressOf(row: TaskColumns): TaskAddress {
    return decodeAddress(this.key, row, this.graph, this.#blocksOf(scopeOfRow(row)));
  }

  /** The address of a step that is in the same scope as the task, or in a scope around it. */
  stepSeenFrom({ blocks }: TaskAddress, step: number): TaskAddress {
    const { body } = this.graph.steps[step]!;
    const depth = blocks.findIndex((block) => body !== undefined && block.step === this.graph.steps[body]!.block) + 1;
    return taskAddress(this.key, step, undefined, "work", blocks.slice(0, depth));
  }

  rowOf(address: TaskAddress): TaskRow | undefined {
    const { step, part } = encodeAddress(address);
    const select = "SELECT step, part, state, round, count FROM tasks WHERE run = ? AND step = ? AND part = ?";
    return this.#db.sql<TaskRow>(select).get(this.key, step, part);
  }

  hasValue(address: TaskAddress): boolean {
    return ["done", "skipped", "fallback"].includes(this.rowOf(address)?.state ?? "");
  }

  /** The tasks and undos that are in one of the states. */
  tasksIn(...states: TaskState[]): TaskAddress[] {
    const rows = this.#db.sql<TaskRow>("SELECT step, part, state FROM tasks WHERE run = ?").all(this.key);
    return rows.filter(({ state }) => states.includes(state)).map((row) => this.addressOf(row));
  }

  /** Undefined for a scope that is closed. */
  stateOf({ scope }: BlockIndex): ScopeState | undefined {
    const select = "SELECT state FROM open_scopes WHERE run = ? AND scope = ?";
    return this.#db.sql<ScopeState>(select).pluck().get(this.key, scope);
  }

  /** Whether the run has a redo whose results it has not dropped yet. */
  get hasRedo(): boolean {
    const select = "SELECT 1 FROM runs WHERE key = ? AND trouble ->> 'redo' IS NOT NULL";
    return !!this.#db.sql(select).get(this.key);
  }

  /** The finished tasks that have an undo, and that are not undone. */
  tasksToUndo(): TaskAddress[] {
    return this.tasksIn("done").filter((task) => {
      const { undo, child, list } = this.graph.steps[task.step]!;
      const hasUndo = task.kind === "work" && !!(undo ?? child?.undoes) && (!list || task.part !== undefined);
      return hasUndo && this.rowOf(undoOf(task))?.state !== "done";
    });
  }
}
