// Preemption: decides whether running tasks should be killed, so that other work gets their slots sooner. A task is
// killed only if the waiting that this saves is longer than the work that it loses. The rule is pure, and does not know
// what the other work is. controller/stream-slots.ts calls it for streams, and admission/priority-preemption.ts for priorities.

/** One or more computing tasks that can only be killed together, such as the functions in one worker. */
export interface SlotHolder {
  /** How many slots the tasks keep busy. */
  slots: number;
  /** The work that a kill would lose, as time on one slot. */
  lostMs: number;
  /** How much longer the tasks are expected to run. */
  remainingMs: number;
  mayKill: boolean;
}

/** The claim that other work has on a node's slots. */
export interface SlotClaim {
  /** All of the node's slots. */
  slots: number;
  /** The slots that stay with the holders. A task that was killed within these would only start again at once. */
  keptSlots: number;
  /** For each slot that the other work was given, how long that work could keep the slot busy. */
  usableMs: readonly number[];
  /** What any kill costs apart from the lost work, such as the start of a new worker. */
  restartMs: number;
}

/** A holder to kill, and the waiting that the kill is expected to save, as time on one slot. */
export interface Victim<Holder> {
  holder: Holder;
  savedMs: number;
}

/**
 * The cost of stopping a task, storing that and claiming it again. A higher cost spares more short tasks, and lets them
 * delay the other work for longer.
 */
export const requeueMs = 1000;

/**
 * Work of unknown length is expected to go on for this many times as long as it has lasted, which is the mean for a
 * Pareto distribution of shape 1.5. A higher factor kills tasks sooner, and so more often in vain.
 */
const remainingPerAge = 2;
/** Slots are measured, so a kill may cut this far into the kept slots. Admission starts no task in so small a gap. */
const toleranceSlots = 0.1;

/**
 * Estimates how much longer work will take that began `ageMs` ago. Once work has outlasted its usual duration, or if it
 * has none, only its age says anything.
 */
export function expectedRemainingMs(ageMs: number, usualMs = 0): number {
  return ageMs < usualMs ? usualMs - ageMs : remainingPerAge * (ageMs - usualMs);
}

/** Returns the holders that are worth killing, the cheapest first. `holders` includes those that may not be killed. */
export function chooseVictims<Holder extends SlotHolder>(
  holders: readonly Holder[],
  claim: SlotClaim,
): Victim<Holder>[] {
  const victims: Victim<Holder>[] = [];
  let running = holders;
  for (const holder of holders.filter(({ mayKill }) => mayKill).sort((a, b) => a.lostMs - b.lostMs)) {
    const others = running.filter((other) => other !== holder);
    if (slotsOf(others) < claim.keptSlots - toleranceSlots) continue;
    // This difference is small if another task is about to free a slot anyway.
    const savedMs = waitingMs(running, claim) - waitingMs(others, claim);
    if (savedMs <= holder.lostMs + claim.restartMs) continue;
    victims.push({ holder, savedMs });
    running = others;
  }
  return victims;
}

function slotsOf(holders: readonly SlotHolder[]): number {
  return holders.reduce((sum, { slots }) => sum + slots, 0);
}

/** Adds up, over the time to come, the slots that the other work lacks while the holders run to their ends. */
function waitingMs(holders: readonly SlotHolder[], { slots, keptSlots, usableMs }: SlotClaim): number {
  const ends = [
    ...holders.map((holder) => ({ at: holder.remainingMs, held: holder.slots, wanted: 0 })),
    ...usableMs.map((at) => ({ at, held: 0, wanted: 1 })),
  ].sort((a, b) => a.at - b.at);
  let [held, wanted, now, totalMs] = [slotsOf(holders), usableMs.length, 0, 0];
  for (const end of ends) {
    const lacking = Math.min(held - keptSlots, held + wanted - slots);
    if (wanted === 0 || lacking <= 0) break;
    totalMs += lacking * (end.at - now);
    [held, wanted, now] = [held - end.held, wanted - end.wanted, end.at];
  }
  return totalMs;
}
