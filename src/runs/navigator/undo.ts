// Runs the undos of a run that has failed or was cancelled, in the reverse order of the graph. When such a run is
// retried, this file also drops the results that were undone. advance.ts and retry.ts call it.
//
// An undo is tracked like a task, with a state of its own. For a task or an undo, the state "undone" means that its
// result was dropped, so it may start again. `whole` is the step itself, as opposed to one of its parts.
import { partsInFlightMax } from "../../policy/map.ts";
import type { TaskFailure } from "../../store/records.ts";
import { taskAddress, undoOf, withPart, workOf, type TaskAddress } from "../../workflow/address.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import { dropList, ensureList, argumentsOf } from "./arguments.ts";
import { childInputOf } from "./children.ts";
import { toTaskFailure, continueUndoing, postToChild } from "./run-state.ts";
import { startTask } from "./jobs.ts";
import { hasValue, moveTask, type CachedTaskState, type CachedRun, type RunContext } from "./cached-run.ts";

/** Starts the undos of the steps whose dependents are all undone. No task of the run may still be under way. */
export function startUndos(ctx: RunContext): void {
  const { graph, edges } = ctx.run.compiled;
  const isUndone: boolean[] = [];
  for (let step = graph.steps.length - 1; step > 0; step--) {
    isUndone[step] = edges.successors[step]!.every((dependent) => isUndone[dependent]) && undoStep(ctx, step);
  }
}

/** Returns whether nothing of the step is left to undo. */
function undoStep(ctx: RunContext, step: number): boolean {
  const { run } = ctx;
  const { undo, child, list } = run.stepOf(step);
  // `child.undoes` says that the workflow which a call starts has something to undo.
  if (!undo && !child?.undoes) return true;
  // The batch is full, so the undo starts in a later batch.
  if (ctx.bytesLeft < 0) return false;
  const taskProgress = run.progressOf(step);
  const progress = run.progressOf(step, "undo");
  const whole = taskAddress(run.key, step);
  // A task needs an undo if it has a result, or if its undo has begun. A call whose child failed needs none, since the
  // child undoes itself; if that failed too, the failure was stored as the call's undo. An owed undo has no result to
  // undo, so it waits for a person and does not delay other undos.
  const needsUndo = (address: TaskAddress): boolean => {
    const state = run.taskOf(undoOf(address))?.state ?? "undone";
    return run.taskOf(address)?.state === "done" || (state !== "undone" && state !== "owed");
  };
  if (!list) return !needsUndo(whole) || (undoTask(ctx, whole) && hasValue(progress.whole));

  progress.partCount ??= taskProgress.parts.filter((_, part) => needsUndo(withPart(whole, part))).length;
  if (progress.doneParts === progress.partCount) return true;
  if (undo && !ensureList(ctx, step)) return false;
  while (progress.nextPart < taskProgress.parts.length && progress.inFlight < partsInFlightMax && ctx.bytesLeft >= 0) {
    const address = withPart(whole, progress.nextPart++);
    if (needsUndo(address)) undoTask(ctx, address);
  }
  return false;
}

/**
 * Starts the undo of one task. Returns false if a large value must first be read from the store. A failed undo stays
 * failed until a person retries it.
 */
function undoTask(ctx: RunContext, address: TaskAddress): boolean {
  const { run } = ctx;
  const state = run.taskOf(undoOf(address))?.state;
  if (state && state !== "stopped" && state !== "undone") return true;
  const { undo, child } = run.stepOf(address.step);
  // The task is a call with no undo of its own to run, so its child run is told to undo itself.
  if (!undo || run.taskOf(address)?.state !== "done") {
    moveTask(ctx, undoOf(address), "waiting");
    postToChild(ctx, address, "undo");
    return true;
  }
  // An undo gets its task's arguments, followed by the task's result.
  const args = argumentsOf(run, address.step);
  if (child) {
    const input = childInputOf(ctx, address);
    if (!input) return false;
    args.addOwnValue(ctx, address, input);
  } else if (address.part !== undefined) {
    args.addElement(ctx, address);
  }
  startTask(ctx, undoOf(address), args.addStored(run, address), "undo");
  return true;
}

/** The undos that are in one of the states. */
export function undosIn(run: CachedRun, ...states: CachedTaskState[]): TaskAddress[] {
  return run.allTasksOf("undo").filter((undo) => states.includes(run.taskOf(undo)!.state));
}

/**
 * The error for an undo that has failed or is in doubt, if there is one. A run reports only one such error
 * (`undoError`). After a person has dealt with that undo, this error takes its place.
 */
export function unfinishedUndo(run: CachedRun): TaskFailure | undefined {
  const [left] = undosIn(run, "failed", "doubt");
  return left && toTaskFailure(run, left, { name: "Error", message: "it is still unfinished" });
}

/** Makes a run that has ended work on its undos again, including those that failed. */
export function reopenUndos(ctx: RunContext): void {
  for (const address of undosIn(ctx.run, "failed")) moveTask(ctx, address, "stopped");
  continueUndoing(ctx, true);
}

function finishedUndos(run: CachedRun, step: number): TaskAddress[] {
  return run.tasksOf(step, "undo").filter((undo) => run.taskOf(undo)!.state === "done");
}

/** The steps that were computed from a result that was undone, or from the result of the step `changed`. */
export function outdatedSteps(run: CachedRun, changed?: number): Set<number> {
  const outdated = new Set<number>();
  // These steps will get a new value: the outdated steps, the undone steps and `changed`.
  const stale = new Set([changed]);
  run.compiled.graph.steps.forEach((definition, step) => {
    if (sourcesOf(definition).some((source) => stale.has(source))) outdated.add(step);
    if (outdated.has(step) || finishedUndos(run, step).length > 0) stale.add(step);
  });
  return outdated;
}

/**
 * Called before a retry makes the run continue its work. Tasks that were undone must run again under new idempotency
 * keys, and so must every task that was computed from them or from the step `changed`.
 */
export function resetUndoneSteps(ctx: RunContext, changed?: number): void {
  const { run } = ctx;
  const outdated = outdatedSteps(run, changed);
  run.compiled.graph.steps.forEach((definition, step) => {
    const undone = finishedUndos(run, step);
    if (!outdated.has(step) && undone.length === 0) return;
    const undoneParts = undone.filter(({ part }) => part !== undefined).map(workOf);
    const tasks = outdated.has(step) ? run.tasksOf(step) : [taskAddress(run.key, step), ...undoneParts];
    for (const address of [...tasks, ...undone]) resetTask(ctx, address);
    // A map's list may change too, so its decoded copy is dropped from memory.
    if (definition.list) dropList(run, step);
  });
  for (const progress of run.undoProgress.values()) progress.partCount = undefined;
}

/** Drops the task's result. `round` counts these drops, which gives the next attempt a new idempotency key. */
export function resetTask(ctx: RunContext, address: TaskAddress): void {
  const task = ctx.run.taskOf(address);
  if (task) moveTask(ctx, address, "undone", { attempt: 0, round: task.round + 1 });
}
