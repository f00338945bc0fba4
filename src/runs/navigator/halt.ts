import { childRunId, WHOLE, type RunState, type TaskFailure } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { Failure } from "../../values/failure.ts";
import { taskLabel } from "../../workflow/graph.ts";
import { encodeMessage } from "./messages.ts";
import { awaitsChild, cellOf, cellsOf, move, stepOf, type Run, type Turn } from "./run.ts";

export function isForward({ state }: Run): boolean {
  return state === "running" || state === "in-doubt";
}

/** Whether the run needs a person. A run that goes forward or has completed owes no undo. */
function flagsOf(run: Run): { inDoubt: boolean; owesUndo: boolean } {
  const undoing = !isForward(run) && run.state !== "completed";
  return { inDoubt: run.doubts > 0, owesUndo: !!run.trouble.undoError || (undoing && run.owed > 0) };
}

export function setState({ run, changes }: Turn, state: RunState, output?: Encoded): void {
  if (run.parent && (run.state === "in-doubt") !== (state === "in-doubt")) {
    const { id: runId, step, part } = run.parent;
    const body = encodeMessage("child-doubt", { id: run.id, inDoubt: state === "in-doubt" });
    changes.posts.push({ runId, type: "child-doubt", step, part, body });
  }
  run.state = state;
  const { inDoubt, owesUndo } = Object.assign(run, flagsOf(run));
  // Updates of one run are made in a row, and only the last counts.
  if (changes.runs.at(-1)?.key === run.key) changes.runs.pop();
  changes.runs.push({ key: run.key, id: run.id, state, trouble: run.trouble, output, inDoubt, owesUndo });
}

/** Stores the run's flags if they have changed without a change of state, as when one task of many comes into doubt. */
export function storeFlags(turn: Turn): void {
  const { run } = turn;
  if (run.doubts + run.owed === 0 && !run.inDoubt && !run.owesUndo) return;
  const { inDoubt, owesUndo } = flagsOf(run);
  if (inDoubt !== run.inDoubt || owesUndo !== run.owesUndo) setState(turn, run.state);
}

/** Whether a task whose outcome is unknown may run again while the run is ending. A person's cancel starts no work. */
export function repeatsUnknown({ trouble }: Run): boolean {
  return !trouble.cancelled || !!trouble.repeats;
}

export function childId(run: Run, step: number, part: number): string {
  return childRunId(run.id, stepOf(run, step).name, part, cellOf(run, Math.abs(step), part)?.round);
}

export function blame(run: Run, step: number, part: number, error: Failure): TaskFailure {
  const task = taskLabel(stepOf(run, step), part);
  return { task, attempt: cellOf(run, step, part)?.attempt ?? 0, ...error };
}

/** The task has failed for good. */
export function fail(
  turn: Turn,
  step: number,
  part: number,
  error: Failure,
  details: { attempt?: number; ms?: number; node?: number } = {},
): void {
  const { run } = turn;
  move(turn, step, part, "failed", { ...details, error });
  const failure = blame(run, step, part, error);
  if (step >= 0) failRun(turn, failure);
  else failUndo(turn, failure);
}

/** The first undo that fails, or comes into doubt, is the run's `undoError`. */
export function failUndo(turn: Turn, undoError: TaskFailure): void {
  turn.run.trouble = { ...turn.run.trouble, undoError: turn.run.trouble.undoError ?? undoError };
  setState(turn, turn.run.state);
}

/**
 * Takes a run that has failed or was cancelled back to its undos. With `clearError` its `undoError` is forgotten, and
 * comes back at the end if an undo is still unfinished.
 */
export function continueUndoing(turn: Turn, clearError: boolean): void {
  const { run } = turn;
  if (clearError) run.trouble = { ...run.trouble, undoError: undefined };
  for (const [step, track] of run.tracks) if (step < 0) [track.next, track.count] = [0, undefined];
  setState(turn, run.trouble.cancelled ? "cancelling" : "failing");
}

/** The first failure is the run's. */
export function failRun(turn: Turn, error: TaskFailure): void {
  if (!isForward(turn.run)) return;
  turn.run.trouble = { error };
  setState(turn, "failing");
  halt(turn, false);
}

/** Without `abort`, as when its parent fails, its running tasks finish and are stored. */
export function cancel(turn: Turn, abort: boolean): void {
  const { run } = turn;
  const halting = run.state === "failing" || run.state === "cancelling";
  if (!isForward(run) && !(halting && abort)) return;
  run.trouble = { ...run.trouble, cancelled: true, repeats: abort ? undefined : true };
  setState(turn, "cancelling");
  halt(turn, abort);
}

/** Nothing new starts: waits end, children are cancelled and the queue gives back what nobody has claimed. */
function halt(turn: Turn, abort: boolean): void {
  const { run, changes } = turn;
  if (run.open > 0) {
    if (changes.halts.at(-1)?.run === run.key) changes.halts.pop();
    changes.halts.push({ run: run.key, abort });
  }
  run.chart.graph.steps.forEach(({ verb }, step) => {
    if (verb === "sleep" || verb === "signal") {
      if (cellOf(run, step, WHOLE)?.state !== "waiting") return;
      move(turn, step, WHOLE, "stopped");
      changes.disarm.push({ run: run.key, step });
    } else if (verb === "call") {
      for (const [part, cell] of cellsOf(run, step)) {
        if (!awaitsChild(run, step, part, cell)) continue;
        changes.posts.push({
          runId: childId(run, step, part),
          type: abort ? "cancel" : "stop",
          step: 0,
          part: WHOLE,
          body: UNDEFINED,
        });
      }
    }
  });
}
