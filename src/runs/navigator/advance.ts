import { GIVEN, isFinished, WHOLE } from "../../store/records.ts";
import { InputError } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { INPUT } from "../../workflow/graph.ts";
import { areAllEarlierDone, isReady } from "../../workflow/readiness.ts";
import { Arguments, resolveHandles, argumentsOf } from "./arguments.ts";
import { startCall, notifyParent } from "./children.ts";
import { failTask, failRun, isAdvancing, setRunState, storeFlags } from "./run-state.ts";
import { startTask, firstMode, scheduleEvent } from "./jobs.ts";
import { advanceParts } from "./maps.ts";
import { taskOf, hasValue, isStartable, stepOf, type CachedRun, type RunContext } from "./cached-run.ts";
import { startUndos, unfinishedUndo } from "./undo.ts";
import { awaitSignal, startSleep } from "./waits.ts";

/** Starts all that can start, and ends the run if nothing is left. Calling it again does no harm. */
export function advance(ctx: RunContext): void {
  const { run } = ctx;
  if (isFinished(run.state)) return;
  if (isAdvancing(run)) advanceSteps(ctx);
  if (!isAdvancing(run) && run.state !== "completed") undoAndEnd(ctx);
  storeFlags(ctx);
}

function advanceSteps(ctx: RunContext): void {
  const { run } = ctx;
  const blocked: number[] = [];
  // A Set's loop also visits what is added to it meanwhile.
  for (const step of run.dirtySteps) {
    if (ctx.bytesLeft < 0) {
      scheduleEvent(ctx, "wake", step, WHOLE, 0);
      break;
    }
    run.dirtySteps.delete(step);
    const isDone = (source: number): boolean => hasValue(taskOf(run, source, WHOLE));
    if (isDone(step) || !isReady(run.compiled.edges, step, isDone)) continue;
    if (run.deferredSteps && !areAllEarlierDone(run.compiled.edges, step, isDone)) {
      run.deferredSteps.add(step);
      continue;
    }
    try {
      if (!advanceStep(ctx, step)) blocked.push(step);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      failTask(ctx, step, WHOLE, toFailure(error));
    }
    if (!isAdvancing(run)) return;
  }
  for (const step of blocked) run.dirtySteps.add(step);

  if (run.stepsLeft === 0 && run.inFlight === 0) return completeRun(ctx);
  const state = run.inDoubtCount > 0 && run.inFlight === run.childrenInDoubt ? "in-doubt" : "running";
  if (state !== run.state && run.dirtySteps.size === 0) setRunState(ctx, state);
}

/** Moves a step whose dependencies are met. False if a value had to be asked for. */
function advanceStep(ctx: RunContext, step: number): boolean {
  const { run } = ctx;
  const definition = stepOf(run, step);
  if (definition.list) return advanceParts(ctx, step);
  if (definition.verb === "signal") return awaitSignal(ctx, step);
  if (!isStartable(taskOf(run, step, WHOLE))) return true;
  if (definition.verb === "sleep") return startSleep(ctx, step);
  if (definition.verb === "call") return startCall(ctx, step, WHOLE);
  if (step === INPUT) startTask(ctx, step, WHOLE, new Arguments().addStored(run, INPUT, GIVEN), "check");
  else startTask(ctx, step, WHOLE, argumentsOf(run, step), firstMode(definition));
  return true;
}

function completeRun(ctx: RunContext): void {
  try {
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
  for (const [step, { whole, inFlight: parts }] of run.progress) {
    if (step < 0) count += parts + Number(whole?.state === "queued" || whole?.state === "waiting");
  }
  return count;
}

/** Waits for what still runs, undoes what was done, and ends. */
function undoAndEnd(ctx: RunContext): void {
  const { run, missing, changes } = ctx;
  if (run.inFlight > countUndosInFlight(run)) return;
  startUndos(ctx);
  if (ctx.bytesLeft < 0) return scheduleEvent(ctx, "wake", INPUT, WHOLE, 0);
  if (run.inFlight > 0 || missing.length > 0) return;
  // It halted in this very step and nothing is left to halt. Stored, the order would outlive the run and stop a retry.
  if (changes.stopRequests.at(-1)?.run === run.key) changes.stopRequests.pop();
  const undoError = run.stopReason.undoError ?? unfinishedUndo(run);
  if (undoError) run.stopReason = { ...run.stopReason, undoError };
  setRunState(ctx, run.stopReason.cancelled ? "cancelled" : "failed");
  notifyParent(ctx);
}
