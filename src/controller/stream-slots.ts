import type { Member } from "../store/cluster.ts";

/** The slots that a node's runs could use, and when they last could. */
export interface SlotReservation {
  slots: number;
  at: number;
}

/** Each change makes the node's streams plan anew, so a pause in its runs changes nothing. */
const reservedMs = 5000;

export function reserveForRuns(
  { info, report }: Member,
  before: SlotReservation | undefined,
  now: number,
): SlotReservation {
  const { busy = 0, runnable = [] } = report?.dispatcher ?? {};
  const slots = runnable.length > 0 && busy > 0.5 ? info.slots : Math.round(busy);
  return before && slots < before.slots && now - before.at < reservedMs ? before : { slots, at: now };
}

/**
 * How many of a node's slots go to streams, when its runs could use `runs` of them. Each side gets what it asks for up
 * to half, and what the other leaves. Neither gets none, so a node with one slot has it do both.
 */
export function slotsForStreams(slots: number, runs: number, streams: number): number {
  return Math.min(streams, Math.max(Math.ceil(slots / 2), slots - runs));
}
