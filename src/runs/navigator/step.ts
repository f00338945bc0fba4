import { isFinished, type RunEvent } from "../../store/records.ts";
import { withKind } from "../../workflow/address.ts";
import { decodeOutcomeBody, decodeJobBody, emptyResult, type AttemptResult } from "../../workflow/attempt.ts";
import { advance } from "./advance.ts";
import { onChildDoubt, onChildEnd, notifyParent } from "./children.ts";
import type { FinishedAttempt } from "./inbox.ts";
import { cancelRun, setRunState } from "./run-state.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { requeue, onAttemptEnd } from "./outcomes.ts";
import { applyRetry } from "./retry.ts";
import { addressIn, type RunContext } from "./cached-run.ts";
import { reopenUndos } from "./undo.ts";
import { onSignal, onTimer } from "./waits.ts";
import { applyRefusal, type RefusalEvent } from "./refusal.ts";

/** A stored event, or an attempt that ended on this very node and has not been through the store. */
export type NavigatorEvent = Omit<RunEvent, "run"> | FinishedAttempt | RefusalEvent;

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
    else if (!("result" in event ? applyAttempt(ctx, event) : applyEvent(ctx, event))) return events.slice(index);
  }
  advance(ctx);
  return [];
}

function applyAttempt(ctx: RunContext, { job, spec, args, result }: FinishedAttempt): boolean {
  return onAttemptEnd(ctx, { address: addressIn(ctx.run, job), spec, args, result });
}

/** False if it must wait for a value that had to be asked for. */
function applyEvent(ctx: RunContext, event: Omit<RunEvent, "run">): boolean {
  const { type, body } = event;
  const address = addressIn(ctx.run, event);
  const endAttempt = (jobBody: Buffer, result: AttemptResult): boolean =>
    onAttemptEnd(ctx, { address, ...decodeJobBody(jobBody), result });
  switch (type) {
    case "start":
    case "fault":
      break;
    case "wake":
      ctx.run.dirtySteps.add(address.step);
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
      requeue(ctx, address, body);
      break;
    case "timer":
      onTimer(ctx, address);
      break;
    case "signal":
      onSignal(ctx, withKind(address, "given"), body);
      break;
    case "child":
      return onChildEnd(ctx, address, body);
    case "child-doubt":
      onChildDoubt(ctx, address, body);
      break;
    case "cancel":
    case "stop":
      cancelRun(ctx, type === "cancel");
      break;
    case "undo":
      undoRun(ctx);
      break;
    case "retry":
      return applyRetry(ctx, address, body);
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
