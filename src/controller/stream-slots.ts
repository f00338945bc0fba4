// Shares a node's slots between its runs and its streams. It is pure, and `decideRoles` calls it for each node.
import type { Member } from "../store/cluster.ts";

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
