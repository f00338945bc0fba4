// Chooses the running tasks to kill so that a task of a higher priority gets their slots. It is pure, and applies the rule
// of policy/preemption.ts. node/preemption.ts calls it.
import { chooseVictims, expectedRemainingMs, type SlotHolder, type Victim } from "../policy/preemption.ts";

/** The first task that waits for a node's slots. */
export interface PriorityClaim {
  priority: number;
  /** The slots that the task needs. */
  needs: number;
  /** How long tasks of its priority have been waiting without a break. */
  waitedMs: number;
}

/** Unlike a stream's work, a task that waits stays until it is served. This is longer than any task. */
const foreverMs = Number.MAX_SAFE_INTEGER;

/** A holder's `priority` is the highest among its tasks. `restartMs` is what any kill costs apart from the lost work. */
export function preemptForPriority<Holder extends SlotHolder & { priority: number }>(
  holders: readonly Holder[],
  { priority, needs, waitedMs }: PriorityClaim,
  { slots, restartMs }: { slots: number; restartMs: number },
): Victim<Holder>[] {
  // While the priority has a backlog, a slot that one of its tasks frees goes to the next of them. That is no relief.
  const ofClaim = (holder: Holder): Holder => ({
    ...holder,
    mayKill: false,
    remainingMs: Math.max(holder.remainingMs, expectedRemainingMs(waitedMs)),
  });
  const usableMs = Array<number>(Math.min(slots, Math.max(1, Math.round(needs)))).fill(foreverMs);
  const weighed = holders.map((holder) => (holder.priority < priority ? holder : ofClaim(holder)));
  return chooseVictims(weighed, { slots, keptSlots: 0, usableMs, restartMs });
}
