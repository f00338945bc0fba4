// Moves a run on after its events have been applied: it starts the steps that are ready, and completes the run or
// undoes and ends it. step.ts calls it after the last event.
//
// A run is advancing until it fails, is cancelled or completes. A step is dirty if something that it depends on has
// changed. If a large value is not in memory, its address goes into `ctx.missing`, and the caller reads it and calls
// again.
import { isFinished } from "../../store/records.ts";
import { InputError } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { taskAddress, withKind } from "../../workflow/address.ts";
import { INPUT } from "../../workflow/graph.ts";
import { areAllEarlierDone, isReady } from "../../workflow/readiness.ts";
import { Arguments, resolveHandles, argumentsOf } from "./arguments.ts";
import { startCall, notifyParent } from "./children.ts";
import { failTask, failRun, setRunState, storeFlags } from "./run-state.ts";
import { startTask, scheduleEvent } from "./jobs.ts";
import { advanceParts } from "./maps.ts";
import { hasValue, isStartable, type CachedRun, type RunContext } from "./cached-run.ts";
import { startUndos, unfinishedUndo } from "./undo.ts";
import { awaitSignal, startSleep } from "./waits.ts";

/** Starts everything that can start, and ends the run if nothing is left. A second call changes nothing. */
export function advance(ctx: RunContext): void {
  const { run } = ctx;
  if (isFinished(run.state)) return;
  if (run.isAdvancing) advanceSteps(ctx);
  if (!run.isAdvancing && run.state !== "completed") undoAndEnd(ctx);
  storeFlags(ctx);
}

function advanceSteps(ctx: RunContext): void {
  const { run } = ctx;
  const awaitingValues: number[] = [];
  // A loop over a Set also visits the steps that are added during the loop.
  for (const step of run.dirtySteps) {
    if (ctx.bytesLeft < 0) {
      // The batch is full, so an event makes the run continue in a later batch.
      scheduleEvent(ctx, "wake", taskAddress(run.key, step), 0);
      break;
    }
    run.dirtySteps.delete(step);
    // `wholeOf` gives the task that holds the result of the whole step, as opposed to one of its parts.
    const isDone = (source: number): boolean => hasValue(run.wholeOf(source));
    if (isDone(step) || !isReady(run.compiled.edges, step, isDone)) continue;
    // Once a run has dropped a result, as after an undo, a ready step may have an ancestor that must run again. The
    // step is deferred until all its ancestors are done.
    if (run.deferredSteps && !areAllEarlierDone(run.compiled.edges, step, isDone)) {
      run.deferredSteps.add(step);
      continue;
    }
    try {
      if (!advanceStep(ctx, step)) awaitingValues.push(step);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      failTask(ctx, taskAddress(run.key, step), toFailure(error));
    }
    if (!run.isAdvancing) return;
  }
  for (const step of awaitingValues) run.dirtySteps.add(step);

  if (run.stepsLeft === 0 && run.inFlight === 0) return completeRun(ctx);
  // The run as a whole is in doubt only if nothing more can happen until a person decides.
  const state = run.inDoubtCount > 0 && run.inFlight === run.childrenInDoubt ? "in-doubt" : "running";
  if (state !== run.state && run.dirtySteps.size === 0) setRunState(ctx, state);
}

/** Starts or continues a step whose predecessors are done. Returns false if it waits for a value in `ctx.missing`. */
function advanceStep(ctx: RunContext, step: number): boolean {
  const { run } = ctx;
  const definition = run.stepOf(step);
  const address = taskAddress(run.key, step);
  // A map, or a call with `each`, has a list. `verb` is the kind of step.
  if (definition.list) return advanceParts(ctx, address);
  if (definition.verb === "signal") return awaitSignal(ctx, address);
  if (!isStartable(run.wholeOf(step))) return true;
  if (definition.verb === "sleep") return startSleep(ctx, address);
  if (definition.verb === "call") return startCall(ctx, address);
  // The input step checks the "given" value, which is the input as it was sent, against the workflow's schema.
  if (step === INPUT) startTask(ctx, address, new Arguments().addStored(run, withKind(address, "given")));
  else startTask(ctx, address, argumentsOf(run, step));
  return true;
}

function completeRun(ctx: RunContext): void {
  try {
    // The graph describes the output by references to the results of steps ("handles").
    const output = resolveHandles(ctx, ctx.run.compiled.graph.output, "the output");
    if (!output) return;
    setRunState(ctx, "completed", output);
    notifyParent(ctx, output);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    failRun(ctx, { task: "(output)", attempt: 0, ...toFailure(error) });
  }
}

function countUndosInFlight(run: CachedRun): number {
  let count = 0;
  for (const { whole, inFlight } of run.undoProgress.values())
    count += inFlight + Number(whole?.state === "queued" || whole?.state === "waiting");
  return count;
}

/** Waits for the tasks that still run, undoes the finished tasks, and then ends the run. */
function undoAndEnd(ctx: RunContext): void {
  const { run, missing, changes } = ctx;
  if (run.inFlight > countUndosInFlight(run)) return;
  startUndos(ctx);
  if (ctx.bytesLeft < 0) return scheduleEvent(ctx, "wake", taskAddress(run.key, INPUT), 0);
  if (run.inFlight > 0 || missing.length > 0) return;
  // A stop request asks the store and the nodes to stop the run's jobs. If the run began to stop in this same call of
  // `step`, the request is not needed. Once stored, it would outlive the run and stop its retry.
  if (changes.stopRequests.at(-1)?.run === run.key) changes.stopRequests.pop();
  const undoError = run.stopReason.undoError ?? unfinishedUndo(run);
  if (undoError) run.stopReason = { ...run.stopReason, undoError };
  setRunState(ctx, run.stopReason.cancelled ? "cancelled" : "failed");
  notifyParent(ctx);
}
