// An undo needs its task's result. When a task may have had its effect but has no result, as after a timeout, its undo is
// marked "owed". The mark is stored at once, and counts from the moment that the run fails or is cancelled.
import { inlineValue } from "../../store/records.ts";
import { decode, encode } from "../../values/codec.ts";
import type { PrecheckResult, AttemptSpec } from "../../workflow/attempt.ts";
import { taskOf, moveTask, type CachedRun, type RunContext } from "./cached-run.ts";

export function isUndoOwed(run: CachedRun, step: number, part: number): boolean {
  return run.owedUndos > 0 && step > 0 && taskOf(run, -step, part)?.state === "owed";
}

/** Called when a task leaves the queue without a result of its own. The mark keeps what `when` had answered. */
export function markUndoOwed(
  ctx: RunContext,
  step: number,
  part: number,
  { unsure, gate: precheck }: AttemptSpec,
): void {
  if (unsure && !isUndoOwed(ctx.run, step, part))
    moveTask(ctx, -step, part, "owed", { value: inlineValue(encode(precheck)) });
}

/** The task's outcome is known now, so its undo runs in the usual way if the run needs it. */
export function clearOwedUndo(ctx: RunContext, step: number, part: number): void {
  if (isUndoOwed(ctx.run, step, part)) moveTask(ctx, -step, part, "undone");
}

/** The fields of the ticket with which a marked task starts again. */
export function owedSpecFields(run: CachedRun, step: number, part: number): Partial<AttemptSpec> | undefined {
  if (!isUndoOwed(run, step, part)) return undefined;
  const { value } = taskOf(run, -step, part)!;
  const precheck = value && (decode(value) as PrecheckResult | undefined);
  const forUndo = run.state === "failing" || run.state === "cancelling" || undefined;
  return { unsure: true, forUndo, ...(precheck && { gate: precheck, mode: undefined }) };
}
