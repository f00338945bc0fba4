// The rules for which tasks are undone, and in which order. invariants.ts checks them against the store's rows.
import assert from "node:assert/strict";
import {
  addressLabel,
  taskAddress,
  undoOf,
  withStep,
  type BlockIndex,
  type TaskAddress,
} from "../../src/workflow/address.ts";
import type { StepEdges } from "../../src/workflow/readiness.ts";
import type { StoredRun } from "./stored-run.ts";

/** Whether the task is in a finished iteration of a loop that has `undo: "iteration"`. */
function isFinal(run: StoredRun, { blocks }: TaskAddress): boolean {
  const { steps } = run.graph;
  return blocks.some((block, depth) => {
    const { loop, bodies } = steps[block.step]!;
    if (loop?.undo !== "iteration") return false;
    // The loop has seen an iteration complete if it has begun the steps `until` or `pause`, or has gone on.
    const inIteration = taskAddress(run.key, bodies![0]!, undefined, "work", blocks.slice(0, depth + 1));
    const hasBegun = (step: number): boolean =>
      (run.rowOf(withStep(inIteration, step))?.state ?? "undone") !== "undone";
    const loopRow = run.rowOf(run.stepSeenFrom(inIteration, block.step))!;
    const isLeft = run.stateOf(block)
      ? run.stateOf(block) === "ended"
      : loopRow.state !== "undone" || loopRow.count! > block.index;
    return isLeft || steps.some(({ body, role }, step) => body === bodies![0] && role && hasBegun(step));
  });
}

/** Whether one of the scopes has lost its race, or is an element that is to get its fallback. */
export function isStopping(run: StoredRun, blocks: readonly BlockIndex[]): boolean {
  return blocks.some((block) => run.stateOf(block) === "stopping");
}

/** Called when an undo begins. A task that `wasOwed` may get its result late, and is then undone out of its turn. */
export function checkUndoOrder(
  run: StoredRun,
  edges: StepEdges,
  undo: TaskAddress,
  wasOwed: (task: TaskAddress) => boolean,
): void {
  const { graph } = run;
  const label = addressLabel(graph, undo);
  assert(!isFinal(run, undo), `${label} was undone although its iteration is final`);
  if (wasOwed(undo)) return;
  const hasStuckUndo = run.tasksIn("failed", "doubt", "stopped").some(({ kind }) => kind === "undo");
  // A redo undoes only the tasks that it has marked. A run that fails meanwhile lets the undos under way finish.
  const isMarked = (task: TaskAddress): boolean => (run.rowOf(undoOf(task))?.state ?? "undone") !== "undone";
  const isDue = (task: TaskAddress): boolean =>
    !isFinal(run, task) && !wasOwed(task) && (!run.hasRedo || isMarked(task));
  for (const task of run.tasksToUndo().filter(isDue)) {
    const message = `${label} was undone before ${addressLabel(graph, task)}`;
    const depth = undo.blocks.findIndex((block, at) => block.scope !== task.blocks[at]?.scope);
    const [own, other] = [undo.blocks[depth], task.blocks[depth]];
    if (own && other && own.step === other.step) {
      const { verb } = graph.steps[own.step]!;
      // An element that gets its fallback is undone alone, and a failed undo does not hold up the other elements.
      const isOrdered = verb === "loop" || (verb === "each" && !hasStuckUndo);
      assert(!isOrdered || other.index < own.index || isStopping(run, undo.blocks.slice(depth)), message);
    } else {
      const shared = depth < 0 ? undo.blocks.length : depth;
      const [from, to] = [undo, task].map(({ blocks, step }) => blocks[shared]?.step ?? step) as [number, number];
      const dependsOnIt = [to, task.step].some((step) => edges.predecessors[step]!.includes(from));
      // A block that a redo runs again may stop a scope, while a step that only waited for the block keeps its result.
      assert(!dependsOnIt || isStopping(run, undo.blocks.slice(shared)), message);
    }
  }
}

/** Called when a run has failed or was cancelled, and none of its undos has failed. */
export function checkAllUndone(run: StoredRun): void {
  const left = run.tasksToUndo().filter((task) => !isFinal(run, task));
  assert.deepEqual(
    left.map((task) => addressLabel(run.graph, task)),
    [],
    "finished tasks are not undone",
  );
}
