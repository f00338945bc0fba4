// Decides which nodes have stopped sending heartbeats. It is pure. Each node's lease session calls it after its own
// heartbeat, and passes the silent nodes to the controller.
import { leaseMs, type Member } from "../store/cluster.ts";
import { SHARED_POOL } from "../store/records.ts";

export const heartbeatMs = 500;
/** The time between heartbeats while no node has any work. */
export const idleHeartbeatMs = 1000;
/** After a longer pause between two checks, the store or the checking node itself may have been away. */
const gapMsMax = 1500;

/** The slots in which a node can run tasks. A node that cannot start workers has only those that are still alive. */
export function usableSlots({ info, report }: Pick<Member, "info" | "report">): number {
  return Math.min(info.slots, report?.unhealthy?.workers ?? Infinity);
}

/** The members of the pool that holds all runs but those of `flyball run`. */
export function sharedNodes(members: readonly Member[]): Member[] {
  return members.filter(({ pool }) => pool === SHARED_POOL);
}

export interface LivenessState {
  checkedAt: number;
  /** For each lease, its count of heartbeats and when that count was first seen. */
  seen: ReadonlyMap<number, { heartbeats: number; since: number }>;
}

export const initialLiveness: LivenessState = { checkedAt: -Infinity, seen: new Map() };

/**
 * Finds the members whose count of heartbeats has not changed for a whole lease. `now` is on the caller's monotonic
 * clock, so no two clocks are compared. An outage of the store restarts the period, so that no node loses its lease by
 * it.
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
