// An undo needs its task's result. When a task may have had its effect but has no result, as after a timeout, its undo
// is marked "owed". The mark is stored at once, but matters only once the run fails or is cancelled. outcomes.ts sets
// and clears the mark, and jobs.ts and the retry of a run read it.
import { inlineValue } from "../../store/records.ts";
import { decode, encode } from "../../values/codec.ts";
import { undoOf, type TaskAddress } from "../../workflow/address.ts";
import type { PrecheckResult, AttemptSpec } from "../../workflow/attempt.ts";
import { moveTask, type CachedRun, type RunContext } from "./cached-run.ts";

export function isUndoOwed(run: CachedRun, address: TaskAddress): boolean {
  return run.owedUndos > 0 && address.kind === "work" && run.taskOf(undoOf(address))?.state === "owed";
}

/**
 * Called when a task ends without a result of its own. It marks the undo only if an attempt may have had its effect
 * (`unsure`). The mark keeps the result of the task's precheck, so that `when` is not asked again.
 */
export function markUndoOwed(ctx: RunContext, address: TaskAddress, { unsure, precheck }: AttemptSpec): void {
  if (unsure && !isUndoOwed(ctx.run, address))
    moveTask(ctx, undoOf(address), "owed", { value: inlineValue(encode(precheck)) });
}

/** The task's outcome is known now, so its undo runs in the usual way if the run needs it. */
export function clearOwedUndo(ctx: RunContext, address: TaskAddress): void {
  if (isUndoOwed(ctx.run, address)) moveTask(ctx, undoOf(address), "undone");
}

/** The fields of the spec with which a task starts again if its undo is owed. */
export function owedSpecFields(run: CachedRun, address: TaskAddress): Partial<AttemptSpec> | undefined {
  if (!isUndoOwed(run, address)) return undefined;
  const { value } = run.taskOf(undoOf(address))!;
  const precheck = value && (decode(value) as PrecheckResult | undefined);
  const forUndo = run.state === "failing" || run.state === "cancelling" || undefined;
  return { unsure: true, forUndo, ...(precheck && { precheck, mode: undefined }) };
}
