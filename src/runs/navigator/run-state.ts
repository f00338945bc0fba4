// Changes the state of a whole run: it fails, is cancelled, or goes back to its undos. The other files of the navigator
// call it, and it also tells the run's parent and children.
//
// A run is advancing until it fails, is cancelled or completes. It is then "failing" or "cancelling" until its tasks
// and undos have ended, and its `stopReason` says why it stopped.
import { childRunId, type EventType, type RunState, type TaskFailure } from "../../store/records.ts";
import { inputColumns } from "../../store/row-codec.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { Failure } from "../../values/failure.ts";
import { addressLabel, taskAddress, workOf, type TaskAddress } from "../../workflow/address.ts";
import { encodeMessage } from "./messages.ts";
import { moveTask, type CachedRun, type RunContext, type TaskUpdate } from "./cached-run.ts";

/**
 * The flags that say whether the run needs a person. Owed undos count only once the run has failed or was cancelled.
 */
function flagsOf(run: CachedRun): { inDoubt: boolean; owesUndo: boolean } {
  const isUndoing = !run.isAdvancing && run.state !== "completed";
  return { inDoubt: run.inDoubtCount > 0, owesUndo: !!run.stopReason.undoError || (isUndoing && run.owedUndos > 0) };
}

/** Stores the state, the stop reason and the flags. The parent is told when the run enters or leaves "in-doubt". */
export function setRunState({ run, changes }: RunContext, state: RunState, output?: Encoded): void {
  if (run.header.parent && (run.state === "in-doubt") !== (state === "in-doubt")) {
    const { id: runId, step, part } = run.header.parent;
    const body = encodeMessage("child-doubt", { id: run.id, inDoubt: state === "in-doubt" });
    changes.postedEvents.push({ runId, type: "child-doubt", step, part, body });
  }
  run.state = state;
  const { inDoubt, owesUndo } = Object.assign(run, flagsOf(run));
  // The updates of one run are next to each other in the list, and only the last counts.
  if (changes.runs.at(-1)?.key === run.key) changes.runs.pop();
  changes.runs.push({ key: run.key, id: run.id, state, stopReason: run.stopReason, output, inDoubt, owesUndo });
}

/** Stores the run's flags if they have changed without a change of state, as when one task of many comes into doubt. */
export function storeFlags(ctx: RunContext): void {
  const { run } = ctx;
  if (run.inDoubtCount + run.owedUndos === 0 && !run.inDoubt && !run.owesUndo) return;
  const { inDoubt, owesUndo } = flagsOf(run);
  if (inDoubt !== run.inDoubt || owesUndo !== run.owesUndo) setRunState(ctx, run.state);
}

/**
 * The id of a call's child run. `round` counts the call's dropped results, so a call that was undone gets a new child.
 */
export function childId(run: CachedRun, address: TaskAddress): string {
  return childRunId(run.id, run.stepOf(address.step).name, address.part, run.taskOf(workOf(address))?.round);
}

/** Sends an event to a call's child run. An event about a whole run has the columns of the run's input. */
export function postToChild({ run, changes }: RunContext, call: TaskAddress, type: EventType): void {
  changes.postedEvents.push({ runId: childId(run, call), type, ...inputColumns, body: UNDEFINED });
}

export function toTaskFailure(run: CachedRun, address: TaskAddress, error: Failure): TaskFailure {
  const task = addressLabel(run.compiled.graph, address);
  return { task, attempt: run.taskOf(address)?.attempt ?? 0, ...error };
}

/** Fails a task that has no retry or fallback left, and with it the run. */
export function failTask(ctx: RunContext, address: TaskAddress, error: Failure, details?: TaskUpdate): void {
  const { run } = ctx;
  moveTask(ctx, address, "failed", { ...details, error });
  const failure = toTaskFailure(run, address, error);
  if (address.kind === "undo") failUndo(ctx, failure);
  else failRun(ctx, failure);
}

/** The first undo that fails, or comes into doubt, is the run's `undoError`. */
export function failUndo(ctx: RunContext, undoError: TaskFailure): void {
  ctx.run.stopReason = { ...ctx.run.stopReason, undoError: ctx.run.stopReason.undoError ?? undoError };
  setRunState(ctx, ctx.run.state);
}

/**
 * Makes a run that has failed or was cancelled work on its undos again. With `clearError` its `undoError` is cleared,
 * and is set again at the end if an undo is still unfinished.
 */
export function continueUndoing(ctx: RunContext, clearError: boolean): void {
  const { run } = ctx;
  if (clearError) run.stopReason = { ...run.stopReason, undoError: undefined };
  // The parts of each map are counted and visited again from the first.
  for (const progress of run.undoProgress.values()) Object.assign(progress, { nextPart: 0, partCount: undefined });
  setRunState(ctx, run.stopReason.cancelled ? "cancelling" : "failing");
}

/** Only the first failure becomes the run's error. */
export function failRun(ctx: RunContext, error: TaskFailure): void {
  if (!ctx.run.isAdvancing) return;
  ctx.run.stopReason = { error };
  setRunState(ctx, "failing");
  stopRun(ctx, false);
}

/**
 * With `abort`, as for a person's cancel, the running tasks are stopped. Without it, as when the run's parent fails,
 * they finish and their results are stored.
 */
export function cancelRun(ctx: RunContext, abort: boolean): void {
  const { run } = ctx;
  const isStopping = run.state === "failing" || run.state === "cancelling";
  if (!run.isAdvancing && !(isStopping && abort)) return;
  // `repeats` lets a task with an unknown outcome run again, so that its result can be undone.
  run.stopReason = { ...run.stopReason, cancelled: true, repeats: abort ? undefined : true };
  setRunState(ctx, "cancelling");
  stopRun(ctx, abort);
}

/**
 * Ends the run's sleeps and waits for signals, cancels its children, and asks the store to withdraw its unclaimed jobs.
 */
function stopRun(ctx: RunContext, abort: boolean): void {
  const { run, changes } = ctx;
  if (run.inFlight > 0) {
    if (changes.stopRequests.at(-1)?.run === run.key) changes.stopRequests.pop();
    changes.stopRequests.push({ run: run.key, scope: 0, abort });
  }
  // `verb` is the kind of step, and `wholeOf` gives the step's own task.
  run.compiled.graph.steps.forEach(({ verb }, step) => {
    if (verb === "sleep" || verb === "signal") {
      if (run.wholeOf(step)?.state !== "waiting") return;
      moveTask(ctx, taskAddress(run.key, step), "stopped");
      changes.timersToDrop.push({ run: run.key, step });
    } else if (verb === "call") {
      for (const call of run.tasksOf(step))
        if (run.awaitsChild(call)) postToChild(ctx, call, abort ? "cancel" : "stop");
    }
  });
}
