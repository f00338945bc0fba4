// Works out from the graph alone which steps a retry may have to compute again. retry-plan.ts uses that to decide whether a
// run may go forward, and reset.ts then finds the exact tasks.
//
// A step is outdated if one of its sources will get a new value, and stale if it will get a new value itself.
import type { TaskAddress } from "../../workflow/address.ts";
import { hasFinalIterations } from "../../workflow/nesting.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import type { CachedRun } from "./cached-run.ts";
import { undosIn } from "./undo.ts";

/**
 * The steps that may have been computed from a result that was undone, or from the result of the task `changed`. A step
 * inside a block counts if that may hold in any scope.
 */
export function outdatedSteps(run: CachedRun, changed?: TaskAddress): Set<number> {
  const { compiled } = run;
  const { steps } = compiled.graph;
  const outdated = new Set<number>();
  const stale = new Set(undosIn(run, "done").map(({ step }) => step));
  if (changed) stale.add(changed.step);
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
    if (isOutdated || compiled.outerSources[step]!.some(isStale)) stale.add(step);
  });
  return outdated;
}
