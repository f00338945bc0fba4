// Works out from the graph alone which steps a retry may have to compute again. retry-plan.ts uses that to decide whether a
// run may go forward, and reset.ts then finds the exact tasks.
//
// A step is outdated if one of its sources will get a new value, and stale if it will get a new value itself.
import type { RedoTarget } from "../../store/records.ts";
import type { TaskAddress } from "../../workflow/address.ts";
import { enclosingBlocks, hasFinalIterations } from "../../workflow/nesting.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import type { CachedRun } from "./cached-run.ts";
import type { CompiledGraph } from "./compiled-graph.ts";
import { undosIn } from "./undo.ts";

/**
 * The steps that may have been computed from a result that was undone, or from the result of the task `changed`. A step
 * inside a block counts if that may hold in any scope.
 */
export function outdatedSteps(run: CachedRun, changed?: TaskAddress): Set<number> {
  const stale = new Set(undosIn(run, "done").map(({ step }) => step));
  if (changed) stale.add(changed.step);
  return followChanges(run.compiled, stale, false);
}

/** The steps that a redo may give a new value, in any scope. They include its targets and the blocks around those. */
export function stepsChangedByRedo(compiled: CompiledGraph, targets: readonly RedoTarget[]): Set<number> {
  const stale = new Set(targets.flatMap(({ step }) => [...enclosingBlocks(compiled.graph.steps, step), step]));
  if (stale.size > 0) followChanges(compiled, stale, true);
  return stale;
}

/**
 * Adds to `stale` all that follows from it, and returns the outdated steps. With `undoesBodies`, a body that is outdated
 * has all its tasks undone, because the run may not come to that body again.
 */
function followChanges(compiled: CompiledGraph, stale: Set<number>, undoesBodies: boolean): Set<number> {
  const { steps } = compiled.graph;
  const outdated = new Set<number>();
  const mayVanish = (step: number): boolean => {
    const { body } = steps[step]!;
    return body !== undefined && (outdated.has(body) || mayVanish(steps[body]!.block!));
  };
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
    const isUndone = undoesBodies && compiled.undoes[step] && mayVanish(step);
    if (isOutdated || isUndone || compiled.outerSources[step]!.some(isStale)) stale.add(step);
  });
  return outdated;
}
