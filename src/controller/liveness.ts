import { leaseMs, type Member } from "../store/cluster.ts";

export const heartbeatMs = 500;
/** While no node has any work. */
export const idleHeartbeatMs = 1000;
/** After a longer pause between two looks, it may have been the store or the watcher that was away. */
const gapMsMax = 1500;

/** The slots in which a node can run tasks. A node that cannot start workers has only those that are still alive. */
export function usableSlots({ info, report }: Pick<Member, "info" | "report">): number {
  return Math.min(info.slots, report?.unhealthy?.workers ?? Infinity);
}

export interface LivenessState {
  checkedAt: number;
  /** By lease: its last beat, and since when the watcher has known it. */
  seen: ReadonlyMap<number, { heartbeats: number; since: number }>;
}

export const initialLiveness: LivenessState = { checkedAt: -Infinity, seen: new Map() };

/**
 * Takes one look at the members, at a time on the watcher's monotonic clock and just after a beat of its own. No two
 * clocks are compared, and an outage of the store starts the period anew, so it costs no lease.
 */
export function checkLiveness(
  state: LivenessState,
  members: readonly Member[],
  now: number,
): { state: LivenessState; silent: Member[] } {
  const isContinuous = now - state.checkedAt <= gapMsMax;
  const seen = new Map(
    members.map(({ id, heartbeats }) => {
      const before = state.seen.get(id);
      return [id, isContinuous && before?.heartbeats === heartbeats ? before : { heartbeats, since: now }];
    }),
  );
  return { state: { checkedAt: now, seen }, silent: members.filter(({ id }) => now - seen.get(id)!.since >= leaseMs) };
}
