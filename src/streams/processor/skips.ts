// What follows when a filter rejects an item. A skipped step has no value, like a failed one, but nothing has gone
// wrong: a window still advances its time, and an `each` leaves the element out. task-tracker.ts calls this.
import { scopeOf, valueOf } from "./scope.ts";
import type { Scope } from "./state.ts";

export function markSkipped(scope: Scope, step: number): void {
  (scope.skipped ??= new Set()).add(step);
}

function isSkipped(scope: Scope, step: number): boolean {
  return !!scopeOf(scope, step).skipped?.has(step);
}

/** Whether the step has ended without a value for another reason than a filter. */
export function lacksValue(scope: Scope, step: number): boolean {
  return valueOf(scope, step) === null && !isSkipped(scope, step);
}
