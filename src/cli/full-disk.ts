// Decides how long `flyball run` waits on a full disk. A node waits until there is room, but a command may be part of a
// script that nobody watches. The command gives up once it has waited as long as it would take to repeat its work.
import type { WorkflowGraph } from "../workflow/graph.ts";

/** Even a short command waits this long, so that someone has time to free some space. */
const waitMsMin = 30_000;

/** `ranMs` is how long the command had run when the disk filled up. */
export function fullDiskWaitMs(graphs: readonly { graph: WorkflowGraph }[], ranMs: number): number {
  // A task with the effect "at-most-once" must not be repeated, so losing its result would put the task in doubt.
  const hasAtMostOnce = graphs.some(({ graph }) => graph.steps.some(({ effect }) => effect === "at-most-once"));
  return hasAtMostOnce ? Infinity : Math.max(waitMsMin, ranMs);
}
