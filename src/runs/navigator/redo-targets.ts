// Says which tasks a redo has named, and marks the undos that it needs, for reset.ts. redo.ts explains the phases.
import type { RedoTarget } from "../../store/records.ts";
import { undoOf, type TaskAddress } from "../../workflow/address.ts";
import { enclosingBlocks } from "../../workflow/nesting.ts";
import { moveTask, type CachedRun, type RunContext } from "./cached-run.ts";
import type { Scope } from "./scope.ts";

/** The targets whose elements and iterations do not rule the scope out. */
function targetsFor({ stopReason }: CachedRun, { blocks }: Scope): RedoTarget[] {
  const fits = ({ within }: RedoTarget): boolean =>
    blocks.every(({ index }, depth) => index === (within[depth] ?? index));
  return stopReason.redo?.filter(fits) ?? [];
}

/** The step's tasks in this scope that the redo has named, and that have begun. */
export function namedTasks(run: CachedRun, scope: Scope, step: number): TaskAddress[] {
  const parts = targetsFor(run, scope).flatMap((target) =>
    target.step === step && !target.isKept ? [target.part] : [],
  );
  if (parts.includes(undefined)) return scope.tasksOf(step);
  return parts.map((part) => scope.address(step, part)).filter((address) => scope.taskOf(address));
}

/** Whether a task of the step in this scope has a new result already, from which its dependents were not computed. */
export function hasKeptTarget(run: CachedRun, scope: Scope, step: number): boolean {
  return targetsFor(run, scope).some((target) => target.step === step && target.isKept);
}

/** Whether the redo may have named a task inside the block. `scope` holds the block, or is one of the block's own. */
export function hasNamedTasks(run: CachedRun, scope: Scope, block: number): boolean {
  return targetsFor(run, scope).some(({ step }) => enclosingBlocks(run.compiled.graph.steps, step).includes(block));
}

/** Marks the undo of a task or a block as one that the redo must run, unless it has run before. */
export function markUndo(ctx: RunContext, address: TaskAddress): void {
  if ((ctx.run.taskOf(undoOf(address))?.state ?? "undone") === "undone") moveTask(ctx, undoOf(address), "stopped");
}

/** Those of the tasks that have a result to undo. A map's list of results has no undo of its own. */
export function withEffects(run: CachedRun, tasks: readonly TaskAddress[]): TaskAddress[] {
  return tasks.filter(
    (task) =>
      run.compiled.undoes[task.step] &&
      run.taskOf(task)?.state === "done" &&
      (task.part !== undefined || !run.stepOf(task.step).list),
  );
}
