// An undo needs its task's result. When a task may have had its effect but has no result, as after a timeout, its undo
// is marked "owed". The mark is stored at once, but matters only once the run fails or is cancelled. outcomes.ts sets
// and clears the mark, and jobs.ts and the retry of a run read it.
import { inlineValue } from "../../store/records.ts";
import { decode, encode } from "../../values/codec.ts";
import { undoOf, type TaskAddress } from "../../workflow/address.ts";
import type { PrecheckResult, AttemptSpec } from "../../workflow/attempt.ts";
import { moveTask, type CachedRun, type RunContext } from "./cached-run.ts";

/** `address` must be that of the task itself (the kind "work"), and not that of its undo. */
export function isUndoOwed(run: CachedRun, address: TaskAddress): boolean {
  return run.scopeOf(address).owedUndos > 0 && address.kind === "work" && run.taskOf(undoOf(address))?.state === "owed";
}

/**
 * Called when a task ends without a result of its own. It marks the undo only if an attempt may have had its effect
 * (`unsure`). The mark keeps the result of the task's precheck, if that is small enough to store in the row, so that
 * the task's condition `when` is not evaluated again.
 */
export function markUndoOwed(ctx: RunContext, address: TaskAddress, { unsure, precheck }: AttemptSpec): void {
  if (unsure && !isUndoOwed(ctx.run, address))
    moveTask(ctx, undoOf(address), "owed", { value: inlineValue(encode(precheck)) });
}

/**
 * The task's outcome is known now, so its undo runs in the usual way if the run needs it. The state "undone" only
 * resets the undo, so that it may start.
 */
export function clearOwedUndo(ctx: RunContext, address: TaskAddress): void {
  if (isUndoOwed(ctx.run, address)) moveTask(ctx, undoOf(address), "undone");
}

/**
 * The fields to add to the `AttemptSpec` of a task that starts again while its undo is owed. `forUndo` says that the
 * attempt runs only to get a result to undo. With no `mode`, it skips the precheck and runs the task's function.
 */
export function owedSpecFields(run: CachedRun, address: TaskAddress): Partial<AttemptSpec> | undefined {
  if (!isUndoOwed(run, address)) return undefined;
  const { value } = run.taskOf(undoOf(address))!;
  const precheck = value && (decode(value) as PrecheckResult | undefined);
  const forUndo = run.state === "failing" || run.state === "cancelling" || !run.scopeOf(address).isRunning || undefined;
  return { unsure: true, forUndo, ...(precheck && { precheck, mode: undefined }) };
}
