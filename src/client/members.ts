// Tells which nodes are alive, as far as a client can see from their last heartbeats. The client's queries and commands
// use this to say whether a run is being served. A `Member` is the store's record of a node and its lease.
import { heartbeatMs } from "../controller/liveness.ts";
import { hasExited } from "../store/process-identity.ts";
import type { Member, PoolView } from "../store/cluster.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/** A client that cancels a run may hold a lease too (navigate-unserved.ts), but it has no slot and serves nothing. */
export const isNode = ({ info }: Member): boolean => info.slots > 0;

/**
 * The live nodes of one pool, or of all pools. A node counts as alive until it has missed five heartbeats, or its
 * process is known to have exited. The time of a heartbeat (`seenAt`) can be in the future if the store's clock was set
 * back.
 */
export function liveMembers({ members, now }: PoolView, pool?: number): Member[] {
  return members
    .filter((member) => member.pool === (pool ?? member.pool) && isNode(member))
    .filter(({ seenAt, info }) => Math.abs(now - seenAt) < 5 * heartbeatMs && !hasExited(info));
}

export async function isServed(store: Store, pool: number): Promise<boolean> {
  return liveMembers(await store.cluster.view(pool), pool).length > 0;
}

/** Tells the user how to get a node for the pool. */
export async function startNodeHint(store: Store, pool: number): Promise<string> {
  // Each `flyball run` stores the command that resumes it.
  const resume = pool === SHARED_POOL ? undefined : await store.resumes.get(String(pool));
  return resume ? `resume with: ${resume.command}` : "start one with: flyball node FILE";
}

/** Returns the advice of `startNodeHint`, but only if no node serves the pool. */
export async function unservedHint(store: Store, pool: number): Promise<string | undefined> {
  return (await isServed(store, pool)) ? undefined : startNodeHint(store, pool);
}
