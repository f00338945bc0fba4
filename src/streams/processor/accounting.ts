// Counts what is under way in a processor's maps and blocks, and decides from that whether another part or element may
// begin. It also adds up the cost of a block. task-tracker.ts calls it.
import { partsInFlightMax } from "../../policy/map.ts";
import { limits } from "../../values/limits.ts";
import type { Scope, TaskGroup } from "./state.ts";

/**
 * An `each` begins no further element while this many are queued: none of their tasks waits for a service, so they need
 * the processor, a grant or an outer value. More would get past a limit's busy key more often, but take more memory.
 */
const queuedElementsMax = 64;
/** An `each` also begins no further element while those under way hold this many bytes. */
const elementBytesMax = limits.streamBytes / 4;

/** Whether the step has no task and no scope under way. */
export function isIdle({ tasks, inside }: TaskGroup): boolean {
  return tasks.length === 0 && !inside?.scopes.size;
}

/**
 * All executions of a step in one item share the bound on parts, or nested lists would multiply it. The bound also
 * applies to a step with a limit. In a run it does not, because those parts wait in the store, but here they wait in
 * memory. One part may always begin, so that nothing stalls.
 */
export function mayBeginPart(group: TaskGroup): boolean {
  const { item, planned, tasks, inside } = group;
  if (isIdle(group)) return true;
  // The clusters that share a list also share the bound.
  const fraction = planned.share ? planned.share.slices.length / planned.share.count : 1;
  if (item.partsInFlight[planned.step]! + 1 > fraction * partsInFlightMax) return false;
  if (!inside) return true;
  return inside.scopes.size + tasks.length - inside.waitingScopes < queuedElementsMax && inside.bytes < elementBytesMax;
}

export function countPart({ item: { partsInFlight }, planned: { step } }: TaskGroup, change: 1 | -1): void {
  partsInFlight[step] = (partsInFlight[step] ?? 0) + change;
}

/** Records that a task of the scope has begun to wait, or has ended after a wait. */
export function countWaiting(scope: Scope, change: 1 | -1): void {
  for (; scope.block; scope = scope.block.scope) {
    const before = scope.waitingTasks;
    scope.waitingTasks += change;
    if (before === 0 || scope.waitingTasks === 0) scope.block.inside!.waitingScopes += change;
  }
}

/** Records a change in the size of the values that the scope holds, in each block around the scope. */
export function countBytes(scope: Scope, change: number): void {
  for (let { block } = scope; block; block = block.scope.block) block.inside!.bytes += change;
}

/**
 * Called when a step inside a block ends. The steps of a block compute one after another, so their times add up. Its
 * elements wait at the same time, so the block waits as long as its longest chain of steps does.
 */
export function addCostToBlock(group: TaskGroup, predecessors: readonly number[]): void {
  const { groups, body, block } = group.scope;
  const waitOf = (step: number): number => (step > body.first ? (groups[step - body.first]?.waitMs ?? 0) : 0);
  group.waitMs += predecessors.reduce((longest, step) => Math.max(longest, waitOf(step)), 0);
  block!.timeMs += group.timeMs;
  block!.waitMs = Math.max(block!.waitMs, group.waitMs);
  block!.wasDelayed ||= group.wasDelayed;
  if (group.hasCacheHit) block!.hasCacheHit = true;
}
