// Says whether a task's outcome may wait for others, so that they share one message or one commit. The worker asks
// before it delays a result, and the dispatcher before it delays a batch.
import type { Step } from "../workflow/graph.ts";

/** An outcome that waits would keep a limit's permit, and an at-most-once task would be in doubt after a crash. */
export function mayOutcomeWait({ limit, effect }: Step): boolean {
  return !limit && effect !== "at-most-once";
}
