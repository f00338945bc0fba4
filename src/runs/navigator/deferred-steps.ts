// Keeps the order of the graph after a retry, for advance.ts. A retry drops the results that were undone, but keeps those
// of later steps that only waited for them through `after`. So a step can be ready although an earlier step, or one that
// its block waited for, must run again. Such a step is deferred until that earlier step has a value.
import type { CachedRun } from "./cached-run.ts";
import type { Scope } from "./scope.ts";
import { hasValue } from "./task-state.ts";

/** Returns whether the step must wait. It is then marked dirty when the step that it waits for gets a value. */
export function deferStep(run: CachedRun, scope: Scope, step: number): boolean {
  const { predecessors } = run.compiled.edges;
  const earlier = new Set(predecessors[step]);
  for (const current of earlier) {
    if (!hasValue(scope.wholeOf(current))) {
      const deferred = (scope.ownerOf(current).progressOf(current).deferred ??= new Map<Scope, Set<number>>());
      deferred.set(scope, (deferred.get(scope) ?? new Set<number>()).add(step));
      return true;
    }
    // The first step of a body waits for all that its block waits for.
    for (const before of predecessors[run.stepOf(current).block ?? current]!) earlier.add(before);
  }
  return false;
}
