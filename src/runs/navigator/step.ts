import { isFinished, type RunEvent } from "../../store/records.ts";
import { decodeReport, decodeWork, outcomeOf, type Outcome } from "../../workflow/ticket.ts";
import { advance } from "./advance.ts";
import { childDoubtChanged, childEnded, tellParent } from "./children.ts";
import { cancel, setState } from "./halt.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { resume, settle, type Report } from "./outcomes.ts";
import { retry } from "./retry.ts";
import type { Turn } from "./run.ts";
import { reopenUndos } from "./undo.ts";
import { signalArrived, timerFired } from "./waits.ts";
import { refuse, type Refusal } from "./refusal.ts";

/** A stored event, or an attempt that ended on this very node and has not been through the store. */
export type Happening = Omit<RunEvent, "run"> | Report | Refusal;

/**
 * The navigator's one decision: what happened to a run goes in, and what to store comes out in `turn.changes`. It
 * reads no clock and does no I/O.
 *
 * If it leaves anything in `turn.wants`, the caller supplies those values and calls it again, before the commit, with
 * the happenings that it gives back.
 */
export function step(turn: Turn, happenings: readonly Happening[]): Happening[] {
  for (const [index, happening] of happenings.entries()) {
    if ("action" in happening) refuse(turn, happening);
    else if (!("outcome" in happening ? settle(turn, happening) : apply(turn, happening)))
      return happenings.slice(index);
  }
  advance(turn);
  return [];
}

/** False if it must wait for a value that had to be asked for. */
function apply(turn: Turn, { type, step, part, body }: Omit<RunEvent, "run">): boolean {
  const report = (work: Buffer, outcome: Outcome): boolean =>
    settle(turn, { step, part, ...decodeWork(work), outcome });
  switch (type) {
    case "start":
    case "fault":
      break;
    case "wake":
      turn.run.stirred.add(step);
      break;
    case "outcome": {
      const { work, outcome } = decodeReport(body);
      return report(work, outcome);
    }
    case "lost":
      return report(body, outcomeOf({ kind: "lost", reason: "its node was lost" }));
    case "withdrawn":
      return report(body, outcomeOf({ kind: "returned" }));
    case "requeue":
      resume(turn, step, part, body);
      break;
    case "timer":
      timerFired(turn, step);
      break;
    case "signal":
      signalArrived(turn, step, body);
      break;
    case "child":
      return childEnded(turn, step, part, body);
    case "child-doubt":
      childDoubtChanged(turn, step, part, body);
      break;
    case "cancel":
    case "stop":
      cancel(turn, type === "cancel");
      break;
    case "undo":
      undoRun(turn);
      break;
    case "retry":
      return retry(turn, step, part, body);
    default:
      throw new NeedsNewerVersion(`the event "${type as string}"`);
  }
  return true;
}

/** The parent is being undone, and with it this run, although it completed. */
function undoRun(turn: Turn): void {
  const { run } = turn;
  if (run.state === "completed") {
    run.trouble = { cancelled: true };
    setState(turn, "cancelling");
  } else if (isFinished(run.state)) {
    if (run.trouble.undoError) reopenUndos(turn);
    else tellParent(turn);
  } else {
    cancel(turn, false);
  }
}
