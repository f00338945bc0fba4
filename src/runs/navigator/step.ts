// The navigator's pure core: a run and its events go in, and the changes to store come out. The name `step` means one
// step of a state machine, and has nothing to do with a workflow's steps. navigator.ts calls it on a node, and
// testing/memory-engine.ts calls it for `testRun`.
import { isFinished, type RunEvent } from "../../store/records.ts";
import { withKind } from "../../workflow/address.ts";
import { decodeOutcomeBody, decodeJobBody, emptyResult } from "../../workflow/attempt.ts";
import { advance } from "./advance.ts";
import { onChildDoubt, onChildEnd, notifyParent } from "./children.ts";
import type { FinishedAttempt, RefusalEvent } from "./inbox.ts";
import { cancelRun, failRun, setRunState } from "./run-state.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { queueAgain, onAttemptEnd } from "./outcomes.ts";
import { applyRetry } from "./retry.ts";
import type { RunContext } from "./cached-run.ts";
import { reopenUndos } from "./undo.ts";
import { onSignal, onTimer } from "./waits.ts";

const lostWithNode = emptyResult({ kind: "lost", reason: "its node was lost" });

/** A stored event, an attempt that ended on this node and has not been through the store, or a refusal by the store. */
export type NavigatorEvent = Omit<RunEvent, "run"> | FinishedAttempt | RefusalEvent;

/**
 * Applies the events and adds what follows to `ctx.changes`. If `ctx.missing` is not empty afterwards, the caller
 * supplies those values and calls `step` again, before the commit, with the events that it returned.
 */
export function step(ctx: RunContext, events: readonly NavigatorEvent[]): NavigatorEvent[] {
  for (const [index, event] of events.entries()) if (!applyEvent(ctx, event)) return events.slice(index);
  advance(ctx);
  return [];
}

/** Returns false if the event must wait for a value in `ctx.missing`. */
function applyEvent(ctx: RunContext, event: NavigatorEvent): boolean {
  if ("result" in event) return onAttemptEnd(ctx, ctx.run.addressOf(event.job), event, event.result);
  if ("action" in event) {
    // navigator.ts quarantines a run for which `step` throws.
    if (event.action === "quarantine") throw new Error(event.message);
    failRun(ctx, { task: "(engine)", attempt: 0, name: "StoreError", message: event.message });
    return true;
  }
  const { type, body } = event;
  const address = ctx.run.addressOf(event);
  switch (type) {
    // These two events only make `step` run, so that `advance` starts whatever is ready.
    case "start":
    case "fault":
      break;
    case "wake":
      ctx.run.dirtySteps.add(address.step);
      break;
    case "outcome": {
      const { jobBody, result } = decodeOutcomeBody(body);
      return onAttemptEnd(ctx, address, decodeJobBody(jobBody), result);
    }
    case "lost":
      return onAttemptEnd(ctx, address, decodeJobBody(body), lostWithNode);
    case "withdrawn":
      return onAttemptEnd(ctx, address, decodeJobBody(body), emptyResult({ kind: "returned" }));
    case "requeue":
      queueAgain(ctx, address, decodeJobBody(body));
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

/** The parent is being undone, so this run is undone too, even if it has completed. */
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
