import { isFinished, type RunEvent } from "../../store/records.ts";
import { decodeOutcomeBody, decodeJobBody, emptyResult, type AttemptResult } from "../../workflow/attempt.ts";
import { advance } from "./advance.ts";
import { onChildDoubt, onChildEnd, notifyParent } from "./children.ts";
import { cancelRun, setRunState } from "./run-state.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { requeue, onAttemptEnd, type AttemptEvent } from "./outcomes.ts";
import { applyRetry } from "./retry.ts";
import type { RunContext } from "./cached-run.ts";
import { reopenUndos } from "./undo.ts";
import { onSignal, onTimer } from "./waits.ts";
import { applyRefusal, type RefusalEvent } from "./refusal.ts";

/** A stored event, or an attempt that ended on this very node and has not been through the store. */
export type NavigatorEvent = Omit<RunEvent, "run"> | AttemptEvent | RefusalEvent;

/**
 * The navigator's one decision: what happened to a run goes in, and what to store comes out in `turn.changes`. It
 * reads no clock and does no I/O.
 *
 * If it leaves anything in `turn.wants`, the caller supplies those values and calls it again, before the commit, with
 * the happenings that it gives back.
 */
export function step(ctx: RunContext, events: readonly NavigatorEvent[]): NavigatorEvent[] {
  for (const [index, event] of events.entries()) {
    if ("action" in event) applyRefusal(ctx, event);
    else if (!("result" in event ? onAttemptEnd(ctx, event) : applyEvent(ctx, event))) return events.slice(index);
  }
  advance(ctx);
  return [];
}

/** False if it must wait for a value that had to be asked for. */
function applyEvent(ctx: RunContext, { type, step, part, body }: Omit<RunEvent, "run">): boolean {
  const endAttempt = (jobBody: Buffer, result: AttemptResult): boolean =>
    onAttemptEnd(ctx, { step, part, ...decodeJobBody(jobBody), result });
  switch (type) {
    case "start":
    case "fault":
      break;
    case "wake":
      ctx.run.dirtySteps.add(step);
      break;
    case "outcome": {
      const { jobBody, result } = decodeOutcomeBody(body);
      return endAttempt(jobBody, result);
    }
    case "lost":
      return endAttempt(body, emptyResult({ kind: "lost", reason: "its node was lost" }));
    case "withdrawn":
      return endAttempt(body, emptyResult({ kind: "returned" }));
    case "requeue":
      requeue(ctx, step, part, body);
      break;
    case "timer":
      onTimer(ctx, step);
      break;
    case "signal":
      onSignal(ctx, step, body);
      break;
    case "child":
      return onChildEnd(ctx, step, part, body);
    case "child-doubt":
      onChildDoubt(ctx, step, part, body);
      break;
    case "cancel":
    case "stop":
      cancelRun(ctx, type === "cancel");
      break;
    case "undo":
      undoRun(ctx);
      break;
    case "retry":
      return applyRetry(ctx, step, part, body);
    default:
      throw new NeedsNewerVersion(`the event "${type as string}"`);
  }
  return true;
}

/** The parent is being undone, and with it this run, although it completed. */
function undoRun(ctx: RunContext): void {
  const { run } = ctx;
  if (run.state === "completed") {
    run.stopReason = { cancelled: true };
    setRunState(ctx, "cancelling");
  } else if (isFinished(run.state)) {
    if (run.stopReason.undoError) reopenUndos(ctx);
    else notifyParent(ctx);
  } else {
    cancelRun(ctx, false);
  }
}
