// Drops the results that a retry must compute again: those that were undone, and those that were computed from them or
// from a result that a person has corrected. retry.ts calls it before the run continues its work.
//
// A step is outdated if one of its sources will get a new value, and stale if it will get a new value itself. Inside a
// block, each scope is reset where it is, and keeps all other results.
import { workOf, type TaskAddress } from "../../workflow/address.ts";
import { hasFinalIterations } from "../../workflow/nesting.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import type { CachedRun, RunContext } from "./cached-run.ts";
import type { CompiledGraph } from "./compiled-graph.ts";
import { dropList } from "./lists.ts";
import { currentIteration, hasFinished } from "./loops.ts";
import { hasTakenMessage } from "./receives.ts";
import type { Scope } from "./scope.ts";
import { closeScope, readScope, resetTask } from "./scopes.ts";
import { hasValue } from "./task-state.ts";
import { undosIn } from "./undo.ts";

/** Follows the graph from the steps that get a new value. A step inside a block counts if it may be stale in any scope. */
function followChanges(
  compiled: CompiledGraph,
  isChanged: (step: number) => boolean,
): { outdated: Set<number>; stale: Set<number> } {
  const { steps } = compiled.graph;
  const [outdated, stale] = [new Set<number>(), new Set<number>()];
  const isStale = (step: number): boolean => stale.has(step);
  steps.forEach((definition, step) => {
    const { block } = definition;
    // A loop's state may come from any stale step inside the loop.
    const isOutdated =
      block === undefined
        ? sourcesOf(definition).some(isStale)
        : steps[block]!.loop
          ? isStale(block) && !hasFinalIterations(compiled, block)
          : outdated.has(block);
    if (isOutdated) outdated.add(step);
    if (isOutdated || isChanged(step) || compiled.outerSources[step]!.some(isStale)) stale.add(step);
  });
  return { outdated, stale };
}

/** The steps that may have been computed from a result that was undone, or from the result of the task `changed`. */
export function outdatedSteps(run: CachedRun, changed?: TaskAddress): Set<number> {
  const undone = new Set(undosIn(run, "done").map(({ step }) => step));
  return followChanges(run.compiled, (step) => undone.has(step) || step === changed?.step).outdated;
}

/** Asks for the closed scopes that `resetUndoneSteps` may have to change. Returns whether they are all in memory. */
export function ensureScopesToReset(ctx: RunContext, changed?: TaskAddress): boolean {
  const { compiled, root } = ctx.run;
  const { stale } = followChanges(compiled, (step) => compiled.undoes[step]! || step === changed?.step);
  const scopes = [root];
  for (const scope of scopes) {
    for (const [step, block] of scope.blockScopes?.entries() ?? []) {
      if (stale.has(step) && !hasFinalIterations(compiled, step)) {
        const { reservedCount } = block;
        for (let index = 0; index < reservedCount; index++)
          if (block.rangeOf(index)) readScope(ctx, scope, step, index);
      }
      for (const inner of block.loaded.values()) scopes.push(inner);
    }
  }
  return ctx.missing.length === 0;
}

/**
 * Tasks that were undone must run again under new idempotency keys, and so must every task that was computed from them or
 * from the task `changed`.
 */
export function resetUndoneSteps(ctx: RunContext, changed?: TaskAddress): void {
  resetScope({ ctx, changed, stale: new Set() }, ctx.run.root, false);
}

interface Reset {
  ctx: RunContext;
  changed: TaskAddress | undefined;
  /** The stale steps of the scope that is being reset, and of the scopes around it. */
  stale: Set<number>;
}

/** Whether a step or a scope has work to do again, and whether its value will be new. */
interface Outcome {
  hasWork: boolean;
  isStale: boolean;
}

/** `isArgumentStale` says that the scope's element, or its state, will be new. */
function resetScope(outer: Reset, scope: Scope, isArgumentStale: boolean): Outcome {
  const { ctx, changed } = outer;
  const reset = { ...outer, stale: new Set(outer.stale) };
  const { first, steps, outputSources, until, pause } = scope.body;
  let hasWork = false;
  for (const step of steps) {
    const definition = ctx.run.stepOf(step);
    const isOutdated =
      step === first ? isArgumentStale : sourcesOf(definition).some((source) => reset.stale.has(source));
    const outcome = definition.bodies
      ? resetBlock(reset, scope, step, isOutdated)
      : resetStep(ctx, scope, step, isOutdated);
    if (outcome.isStale || (changed?.step === step && ctx.run.scopeOf(changed) === scope)) reset.stale.add(step);
    hasWork ||= outcome.hasWork;
  }
  const isStale = outputSources.some((source) => reset.stale.has(source));
  if (isStale) {
    scope.untilAnswer = undefined;
    // The loop takes a pause that has begun as the answer of `until`, so both are dropped.
    if (until !== undefined)
      for (const step of [until, pause]) if (step !== undefined) resetTask(ctx, scope.address(step));
  }
  return { hasWork: hasWork || isStale, isStale };
}

function resetStep(ctx: RunContext, scope: Scope, step: number, isOutdated: boolean): Outcome {
  const undoProgress = scope.undoProgress?.get(step);
  if (undoProgress) undoProgress.partCount = undefined;
  const undone = scope.tasksOf(step, "undo").filter((undo) => scope.taskOf(undo)!.state === "done");
  if (!isOutdated && undone.length === 0) return { hasWork: false, isStale: false };
  const undoneParts = undone.filter(({ part }) => part !== undefined).map(workOf);
  const tasks = isOutdated ? scope.tasksOf(step) : [scope.address(step), ...undoneParts];
  for (const address of [...tasks, ...undone]) resetTask(ctx, address);
  // A map's list may change too, so its decoded copy is dropped from memory.
  if (ctx.run.stepOf(step).list) dropList(ctx.run, scope.address(step));
  return { hasWork: true, isStale: true };
}

/** `isOutdated` says that the block's own argument will be new: its list, its first state or its selector. */
function resetBlock(reset: Reset, parent: Scope, step: number, isOutdated: boolean): Outcome {
  const { ctx } = reset;
  const whole = parent.address(step);
  const block = parent.scopesOf(step);
  block.undoing = undefined;
  block.completed.clear();
  if (parent.taskOf(parent.address(step, undefined, "undo"))?.state !== "undone")
    resetTask(ctx, parent.address(step, undefined, "undo"));
  // A reserved scope that never began has no row for its first step.
  const scopes = [...block.loaded.values()]
    .filter((scope) => scope.wholeOf(scope.body.first))
    .sort((a, b) => a.index - b.index);
  const { verb } = ctx.run.stepOf(step);
  const outcome =
    verb === "loop" ? resetLoop(reset, whole, scopes, isOutdated) : resetParts(reset, whole, scopes, isOutdated);
  for (const scope of scopes) if (scope.state === "ended" && scope.isOpen) closeScope(ctx, scope);
  return outcome;
}

/** Resets an `each`, a branch or a race, in which a part says how each scope has ended. */
function resetParts(reset: Reset, whole: TaskAddress, scopes: Scope[], isOutdated: boolean): Outcome {
  const { ctx } = reset;
  const { run } = ctx;
  const { verb, list } = run.stepOf(whole.step);
  const usesStale = run.compiled.outerSources[whole.step]!.some((source) => reset.stale.has(source));
  const stateOf = (scope: Scope): string | undefined => run.taskOf(scope.partAddress)?.state;
  const isLoser = (scope: Scope): boolean =>
    verb === "race" && (scope.state === "stopping" || stateOf(scope) === "skipped");
  const total = { hasWork: isOutdated, isStale: isOutdated };
  const runAgain = (scope: Scope): void => {
    if (scope.state === "stopping") {
      Object.assign(scope, { state: "running", error: undefined });
      run.setOpen(scope, true);
    }
    if (isOutdated) closeScope(ctx, scope);
    if (hasValue(run.taskOf(scope.partAddress))) resetTask(ctx, scope.partAddress);
  };

  const losers = scopes.filter(isLoser);
  for (const scope of scopes) {
    const { hasWork, isStale } = resetScope(reset, scope, isOutdated && !!list);
    // A fallback's value is a stored result, so it stays unless what the element was computed from has changed.
    const hasFallback = stateOf(scope) === "fallback";
    if (losers.includes(scope) || !(isOutdated || (hasFallback ? usesStale : hasWork || scope.state === "stopping")))
      continue;
    total.hasWork ||= scope.state === "ended";
    total.isStale ||= isStale || hasFallback;
    runAgain(scope);
    // If the winner must run again, so does the race. The exception is a winner with a message, which must not be lost.
    if (losers.length === 0 || hasTakenMessage(run, scope)) continue;
    total.isStale = true;
    losers.forEach(runAgain);
  }
  if (total.hasWork) resetTask(ctx, whole);
  if (list) dropList(run, whole);
  return total;
}

/** Takes the loop back to the first iteration that has work to do again. */
function resetLoop(reset: Reset, whole: TaskAddress, iterations: Scope[], isOutdated: boolean): Outcome {
  const { ctx } = reset;
  const { run } = ctx;
  const task = run.taskOf(whole);
  const current = currentIteration(run.scopeOf(whole).scopesOf(whole.step));
  // The iterations after this one are left from before an earlier retry.
  const last = current?.index ?? (task?.count ?? 0) - (task?.state === "done" ? 1 : 0);
  const areFinal = hasFinalIterations(run.compiled, whole.step);
  let firstWithWork: Scope | undefined;
  let [isStateStale, isStale] = [isOutdated, false];
  for (const iteration of iterations) {
    if (
      areFinal &&
      (iteration.index !== last || task?.state === "done" || (iteration === current && hasFinished(current)))
    )
      continue;
    const outcome = resetScope(reset, iteration, isStateStale && (!areFinal || iteration.index === 0));
    isStateStale = outcome.isStale;
    if (iteration.index > last) continue;
    if (outcome.hasWork) firstWithWork ??= iteration;
    isStale ||= outcome.isStale;
  }
  if (!firstWithWork || (firstWithWork === current && hasValue(current.wholeOf(current.body.first))))
    return { hasWork: false, isStale };
  if (current) closeScope(ctx, current);
  resetTask(ctx, whole, { count: firstWithWork.index });
  return { hasWork: true, isStale };
}
