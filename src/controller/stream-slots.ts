// Shares a node's slots between its runs and its streams. It is pure. `decideRoles` calls it for each node, and
// node/preemption.ts calls it to learn which tasks to kill for the streams.
import { chooseVictims, requeueMs, type SlotHolder } from "../policy/preemption.ts";
import type { DecisionRecord, Member, NodeAssignment, NodeInfo } from "../store/cluster.ts";
import { describePreemption } from "./describe.ts";

/** The slots that a node's runs could use, and the last time at which they needed that many. */
export interface SlotReservation {
  slots: number;
  at: number;
}

/**
 * Slots stay reserved for runs for this long after their last use, because each change makes the node's streams plan
 * again.
 */
const reservedMs = 5000;

/** The reason in the log of a task that was killed for a stream. */
export const streamsNeedSlots = "a stream needed its slot";

/**
 * Reserves all of a node's slots if its runs are busy and have tasks waiting, and otherwise the slots that they use.
 */
export function reserveForRuns(
  { info, report }: Member,
  before: SlotReservation | undefined,
  now: number,
): SlotReservation {
  // The node's last report says how many slots were `busy`, and lists the task queues that have waiting jobs
  // (`runnable`).
  const { busy = 0, runnable = [] } = report?.dispatcher ?? {};
  const slots = runnable.length > 0 && busy > 0.5 ? info.slots : Math.round(busy);
  return before && slots < before.slots && now - before.at < reservedMs ? before : { slots, at: now };
}

/**
 * Returns how many of a node's slots go to streams, given how many its runs and its streams could use. Each side gets
 * what it asks for up to half of the slots, plus what the other side leaves. Each gets at least one, so a node with a
 * single slot uses it for both.
 */
export function slotsForStreams(slots: number, runs: number, streams: number): number {
  return Math.min(streams, Math.max(Math.ceil(slots / 2), slots - runs));
}

/**
 * A stream's processors start as soon as it is given slots, and share the cores with the tasks that still hold those
 * slots. This returns the holders that are worth killing, each with a record for `flyball why`. `names` has a holder's
 * tasks. `usableMs` says for how long the streams could keep each of their slots busy, and `startMs` how long a worker
 * takes to start.
 */
export function preemptForStreams<Holder extends SlotHolder & { names: string[] }>(
  { name, slots }: NodeInfo,
  { preempt, dispatchers }: NodeAssignment,
  holders: readonly Holder[],
  { usableMs, startMs }: { usableMs: readonly number[]; startMs: number },
): { holder: Holder; decision: DecisionRecord }[] {
  if (!preempt) return [];
  const victims = chooseVictims(holders, { slots, keptSlots: dispatchers, usableMs, restartMs: requeueMs + startMs });
  return victims.map(({ holder, savedMs }) => {
    return {
      holder,
      decision: describePreemption(name, holder.names, holder.lostMs, savedMs, "streams need the slot"),
    };
  });
}
