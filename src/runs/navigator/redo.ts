// Carries out the option `redo` of a retry, which runs finished tasks again with all that was computed from them. The
// tasks that the person named are the redo's targets, and are stored as `stopReason.redo` until their results are dropped.
//
// A run that has failed or was cancelled has run all its undos, so its results are dropped at once. A completed run has
// run none, and dropping a result would forget its effect. So a redo of a completed run has three phases:
//   1. reset.ts visits the tasks that it would drop, and only marks their undos, by giving them the state "stopped".
//   2. undo.ts runs the marked undos, in the usual order.
//   3. reset.ts drops the results.
// If the run fails or is cancelled in between, it is undone as a whole, and its next retry does the third phase.
import { INPUT } from "../../workflow/graph.ts";
import type { RunContext } from "./cached-run.ts";
import { scheduleEvent } from "./jobs.ts";
import { beginReset, continueReset } from "./reset.ts";
import { undoScope } from "./undo.ts";

/** Does the second and the third phase, for advance.ts. Returns whether the run may go on with its work. */
export function continueRedo(ctx: RunContext): boolean {
  const { root } = ctx.run;
  if (ctx.run.stopReason.awaitsTasks) {
    if (root.inFlight > 0) return false;
    ctx.run.stopReason = { ...ctx.run.stopReason, awaitsTasks: undefined };
    beginReset(ctx, undefined, true);
    if (!continueReset(ctx)) return wakeLater(ctx);
  }
  const isUndone = undoScope(ctx, root);
  if (isUndone) beginReset(ctx);
  if (isUndone && continueReset(ctx)) return true;
  return wakeLater(ctx);
}

function wakeLater(ctx: RunContext): false {
  if (ctx.bytesLeft < 0 && ctx.missing.length === 0) scheduleEvent(ctx, "wake", ctx.run.root.address(INPUT), 0);
  return false;
}
