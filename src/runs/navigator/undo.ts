import { WHOLE, type TaskFailure } from "../../store/records.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import { dropList, ensureList, argumentsOf } from "./arguments.ts";
import { childInputOf } from "./children.ts";
import { toTaskFailure, childId, continueUndoing } from "./run-state.ts";
import { startTask, queuedPartsMax } from "./jobs.ts";
import {
  taskOf,
  tasksOf,
  hasValue,
  moveTask,
  stepOf,
  progressOf,
  type CachedTaskState,
  type CachedRun,
  type RunContext,
} from "./cached-run.ts";

/** Starts the undos whose dependents are all undone. Only called once nothing goes forward any more. */
export function startUndos(ctx: RunContext): void {
  const { graph, edges } = ctx.run.compiled;
  const isUndone: boolean[] = [];
  for (let step = graph.steps.length - 1; step > 0; step--) {
    isUndone[step] = edges.successors[step]!.every((dependent) => isUndone[dependent]) && undoStep(ctx, step);
  }
}

/** Says whether nothing of the step is left to undo. */
function undoStep(ctx: RunContext, step: number): boolean {
  const { run } = ctx;
  const { undo, child, list } = stepOf(run, step);
  if (!undo && !child?.undoes) return true;
  if (ctx.bytesLeft < 0) return false;
  const taskProgress = progressOf(run, step);
  const progress = progressOf(run, -step);
  // A child that failed has undone itself, unless that failed too and left a cell here. An owed undo has no result to
  // undo, so it waits for a person and holds back no other undo.
  const needsUndo = (part: number): boolean => {
    const state = taskOf(run, -step, part)?.state ?? "undone";
    return taskOf(run, step, part)?.state === "done" || (state !== "undone" && state !== "owed");
  };
  if (!list) return !needsUndo(WHOLE) || (undoPart(ctx, step, WHOLE) && hasValue(progress.whole));

  progress.partCount ??= taskProgress.parts.filter((_, part) => needsUndo(part)).length;
  if (progress.doneParts === progress.partCount) return true;
  if (undo && !ensureList(ctx, step)) return false;
  for (
    ;
    progress.nextPart < taskProgress.parts.length && progress.inFlight < queuedPartsMax && ctx.bytesLeft >= 0;
    progress.nextPart++
  ) {
    if (needsUndo(progress.nextPart)) undoPart(ctx, step, progress.nextPart);
  }
  return false;
}

/** False if a value had to be asked for. A failed undo stays so until a person retries it. */
function undoPart(ctx: RunContext, step: number, part: number): boolean {
  const { run } = ctx;
  const state = taskOf(run, -step, part)?.state;
  if (state && state !== "stopped" && state !== "undone") return true;
  const { undo, child } = stepOf(run, step);
  if (!undo || taskOf(run, step, part)?.state !== "done") {
    moveTask(ctx, -step, part, "waiting");
    ctx.changes.postedEvents.push({
      runId: childId(run, step, part),
      type: "undo",
      step: 0,
      part: WHOLE,
      body: UNDEFINED,
    });
    return true;
  }
  const args = argumentsOf(run, step);
  if (child) {
    const input = childInputOf(ctx, step, part);
    if (!input) return false;
    args.addOwnValue(ctx, step, part, input);
  } else if (part !== WHOLE) {
    args.addElement(ctx, step, part);
  }
  startTask(ctx, -step, part, args.addStored(run, step, part), "undo");
  return true;
}

/** The undos that are in one of the states. */
export function undosIn(run: CachedRun, ...states: CachedTaskState[]): [step: number, part: number][] {
  return [...run.progress.keys()].flatMap((step) =>
    step < 0
      ? tasksOf(run, step).flatMap(([part, { state }]): [number, number][] =>
          states.includes(state) ? [[step, part]] : [],
        )
      : [],
  );
}

/** Names an undo that is left after a person has settled the one that the run's `undoError` named. */
export function unfinishedUndo(run: CachedRun): TaskFailure | undefined {
  const [left] = undosIn(run, "failed", "doubt");
  return left && toTaskFailure(run, ...left, { name: "Error", message: "it is still unfinished" });
}

/** Takes a run that has ended back to its undos, and lets those that failed be tried again. */
export function reopenUndos(ctx: RunContext): void {
  for (const [step, part] of undosIn(ctx.run, "failed")) moveTask(ctx, step, part, "stopped");
  continueUndoing(ctx, true);
}

function undoneParts(run: CachedRun, step: number): number[] {
  return step > 0 ? tasksOf(run, -step).flatMap(([part, { state }]) => (state === "done" ? part : [])) : [];
}

/** The steps that were computed from a result that was undone, or from the result of the step `changed`. */
export function outdatedSteps(run: CachedRun, changed?: number): Set<number> {
  const [stale, outdated] = [new Set([changed]), new Set<number>()];
  run.compiled.graph.steps.forEach((definition, step) => {
    if (sourcesOf(definition).some((source) => stale.has(source))) outdated.add(step);
    if (outdated.has(step) || undoneParts(run, step).length > 0) stale.add(step);
  });
  return outdated;
}

/**
 * Before a run goes forward again: what was undone must run anew, under new keys, and so must all that was computed
 * from it or from the step `changed`.
 */
export function resetUndoneSteps(ctx: RunContext, changed?: number): void {
  const { run } = ctx;
  const outdated = outdatedSteps(run, changed);
  run.compiled.graph.steps.forEach((definition, step) => {
    const undone = undoneParts(run, step);
    if (!outdated.has(step) && undone.length === 0) return;
    const parts = new Set(outdated.has(step) ? tasksOf(run, step).map(([part]) => part) : [WHOLE, ...undone]);
    for (const part of parts) resetTask(ctx, step, part);
    for (const part of undone) resetTask(ctx, -step, part);
    if (definition.list) dropList(run, step);
  });
  for (const [step, progress] of run.progress) if (step < 0) progress.partCount = undefined;
}

/** Drops the task's result. Its next attempt has a new idempotency key. */
export function resetTask(ctx: RunContext, step: number, part: number): void {
  const task = taskOf(ctx.run, step, part);
  if (task) moveTask(ctx, step, part, "undone", { attempt: 0, round: task.round + 1 });
}
