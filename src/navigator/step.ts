import { isFinished, type RunEvent } from "../space/records.ts";
import { decodeReport, decodeWork, outcomeOf, type Outcome } from "../workflow/ticket.ts";
import { advance } from "./advance.ts";
import { childEnded, tellParent } from "./children.ts";
import { cancel, isForward, setState } from "./halt.ts";
import { decodeMessage } from "./messages.ts";
import { resume, settle, type Report } from "./outcomes.ts";
import { cellOf, cellsOf, move, stirAll, type Turn } from "./run.ts";
import { forgetUndone, reopenUndos } from "./undo.ts";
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
  const over = isFinished(turn.run.state);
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
      if (!over) signalArrived(turn, step, body);
      break;
    case "child":
      return childEnded(turn, step, part, body);
    case "cancel":
    case "stop":
      if (turn.run.state === "retrying") retry(turn, step, part, Buffer.alloc(0));
      cancel(turn, type === "cancel");
      break;
    case "undo":
      undoRun(turn);
      break;
    case "retry":
      retry(turn, step, part, body);
      break;
  }
  return true;
}

/** Finishes the undos if one failed. Otherwise goes forward again, keeping what is finished. */
function retry(turn: Turn, step: number, part: number, body: Buffer): void {
  const { run } = turn;
  if (run.state === "failing" || run.state === "cancelling") return;
  if (run.trouble.undoError) return resumeUndos(turn);

  const { assume, rerun, value } = decodeMessage("retry", body);
  if (assume && cellOf(run, step, part)?.state === "doubt") move(turn, step, part, "done", { value });
  if (!isForward(run)) forgetUndone(turn);
  for (const doubted of rerun ? run.tracks.keys() : []) {
    for (const [at, cell] of cellsOf(run, doubted)) if (cell.state === "doubt") move(turn, doubted, at, "stopped");
  }
  run.trouble = {};
  // A completed child that its parent retries comes through here too: it completes again, and so reports again.
  setState(turn, "running");
  stirAll(run);
}

function resumeUndos(turn: Turn): void {
  const { undoError: _, ...trouble } = turn.run.trouble;
  turn.run.trouble = trouble;
  reopenUndos(turn);
  setState(turn, trouble.cancelled ? "cancelling" : "failing");
}

/** The parent is being undone, and with it this run, although it completed. */
function undoRun(turn: Turn): void {
  const { run } = turn;
  if (run.state === "completed") {
    run.trouble = { cancelled: true };
    setState(turn, "cancelling");
  } else if (isFinished(run.state)) {
    if (run.trouble.undoError) resumeUndos(turn);
    else tellParent(turn);
  } else {
    cancel(turn, false);
  }
}
