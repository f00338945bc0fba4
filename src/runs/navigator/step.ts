// The navigator's pure core: a run and its events go in, and the changes to store come out. The name `step` means one
// step of a state machine, and has nothing to do with a workflow's steps. navigator.ts calls it on a node, and
// testing/memory-engine.ts calls it for `testRun`.
import { isFinished, jobEventTypes, type RunEvent } from "../../store/records.ts";
import { withKind } from "../../workflow/address.ts";
import { decodeOutcomeBody, decodeJobBody, emptyResult } from "../../workflow/attempt.ts";
import { advance } from "./advance.ts";
import { onChildDoubt, onChildEnd, notifyParent } from "./children.ts";
import { endWaitForTurn, onStartDue } from "./holds.ts";
import type { FinishedAttempt, RefusalEvent } from "./inbox.ts";
import { cancelRun, failRun, setRunState } from "./run-state.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { queueAgain, onAttemptEnd } from "./outcomes.ts";
import { applyRetry } from "./retry.ts";
import type { RunContext } from "./cached-run.ts";
import { reopenUndos } from "./undo.ts";
import { onSignal, onTimer } from "./waits.ts";

const lostWithNode = emptyResult({ kind: "lost", reason: "its node was lost" });

/**
 * A stored event, an attempt that ended on this node and has not been through the store, or the news that the store has
 * refused the run's changes.
 */
export type NavigatorEvent = Omit<RunEvent, "run"> | FinishedAttempt | RefusalEvent;

/**
 * Applies the events and adds what follows to `ctx.changes`. If large values or scopes are needed that are not in memory,
 * `ctx.missing` lists them afterwards. The caller then reads them and, before the commit, calls `step` again with the
 * events that `step` returned.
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
    // If `step` throws, navigator.ts quarantines the run: it puts the run's events aside and tries them again later.
    if (event.action === "quarantine") throw new Error(event.message);
    failRun(ctx, { task: "(engine)", attempt: 0, name: "StoreError", message: event.message });
    return true;
  }
  const { type, body } = event;
  // The event's scope has ended since, as when a timer fires after its race is over.
  if (!ctx.run.scopeOfRow(event)?.isOpen && !isJobEvent(type)) return true;
  const address = ctx.run.addressOf(event);
  switch (type) {
    // These events only make `step` run, so that `advance` starts whatever is ready. "fault" is the next try of a
    // quarantined run. For a "message", the caller has put the new messages into the run's mailbox.
    case "start":
    case "message":
    case "fault":
      break;
    case "start-due":
      onStartDue(ctx);
      break;
    case "serial-turn":
      endWaitForTurn(ctx);
      break;
    // The run has left work for a later batch, so `advance` must look at that step again.
    case "wake":
      ctx.run.markDirty(ctx.run.scopeOf(address), address.step);
      break;
    case "outcome": {
      const { jobBody, result } = decodeOutcomeBody(body);
      return onAttemptEnd(ctx, address, decodeJobBody(jobBody), result);
    }
    case "lost":
      return onAttemptEnd(ctx, address, decodeJobBody(body), lostWithNode);
    // The store took the job out of its queue because the run is stopping. "returned" means that the attempt never
    // began.
    case "withdrawn":
      return onAttemptEnd(ctx, address, decodeJobBody(body), emptyResult({ kind: "returned" }));
    // The pause before a task's next attempt is over.
    case "requeue":
      queueAgain(ctx, address, decodeJobBody(body));
      break;
    case "timer":
      onTimer(ctx, address, body);
      break;
    case "signal":
      // The "given" address holds the signal's value as it was sent.
      onSignal(ctx, withKind(address, "given"), body);
      break;
    case "child":
      return onChildEnd(ctx, address, body);
    case "child-doubt":
      onChildDoubt(ctx, address, body);
      break;
    // "cancel" also aborts the running tasks. "stop" comes from a parent that has failed, and lets them finish.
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

function isJobEvent(type: string): boolean {
  return (jobEventTypes as readonly string[]).includes(type);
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
