import { heartbeatMs } from "../controller/liveness.ts";
import { hasExited } from "../store/process-identity.ts";
import type { Member, PoolView } from "../store/cluster.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/** The nodes of a pool that give signs of life. A heartbeat in the future is from before the clock was set back. */
export function liveMembers({ members, now }: PoolView, pool: number): Member[] {
  return members.filter(
    (member) => member.pool === pool && Math.abs(now - member.seenAt) < 5 * heartbeatMs && !hasExited(member.info),
  );
}

/** The nodes of all pools that give signs of life. */
export function allLiveMembers(view: PoolView): Member[] {
  return [...new Set(view.members.map(({ pool }) => pool))].flatMap((pool) => liveMembers(view, pool));
}

export async function isServed(store: Store, pool: number): Promise<boolean> {
  return liveMembers(await store.cluster.view(pool), pool).length > 0;
}

/** What to do so that a pool without nodes goes on. */
export async function startNodeHint(store: Store, pool: number): Promise<string> {
  const resume = pool === SHARED_POOL ? undefined : await store.resumes.get(String(pool));
  return resume ? `resume with: ${resume.command}` : "start one with: flyball node FILE";
}
