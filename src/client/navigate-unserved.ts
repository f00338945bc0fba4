// Steps the runs of a pool that no node serves, so that a cancel takes effect without a node. cancel.ts loads this file
// when it needs it. The steps are the navigator's own, and their batches are fenced by a lease like those of any node.
import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { findDeadNodes, revokeDeadNode } from "../controller/dead-nodes.ts";
import { checkLiveness, initialLiveness } from "../controller/liveness.ts";
import { Batcher } from "../runs/batcher.ts";
import { removeDeadFolders } from "../runs/dead-folders.ts";
import { Navigator } from "../runs/navigator/navigator.ts";
import { hasWrites } from "../store/batch.ts";
import { filesLocation } from "../store/location.ts";
import { ownIdentity } from "../store/process-identity.ts";
import { shardCount } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { isServed } from "./members.ts";

/**
 * The lease is never renewed, so it is given back after this long and a new one is taken. A shorter time lets a node
 * that joins get its shards sooner, but a large run must be read again under each lease.
 */
const holdMsMax = 1000;
/** The pause between two checks of a silent node. */
const watchPauseMs = 250;

/** Returns true once `isDone` holds or nothing is left to step, and false if a node serves the pool before that. */
export async function navigateUnserved(store: Store, pool: number, isDone: () => Promise<boolean>): Promise<boolean> {
  let liveness = initialLiveness;
  do {
    const lease = randomInt(1, 2 ** 48);
    await store.cluster.join(lease, pool, { ...ownIdentity(), slots: 0, labels: [], graphs: [] });
    try {
      // The join shows that the store takes writes, so a silent node is not merely waiting for the store.
      const { members, now } = await store.cluster.view(pool);
      const others = members.filter((member) => member.pool === pool && member.id !== lease);
      const checked = checkLiveness(liveness, others, performance.now());
      liveness = checked.state;
      const deadNodes = findDeadNodes(others, checked.silent);
      for (const deadNode of deadNodes) await revokeDeadNode(store.cluster, deadNode);
      // A node that still has its lease may hold jobs, which come back as events when the lease is revoked.
      if (((await stepDueEvents(store, pool, lease, now)) && others.length === 0) || (await isDone())) return true;
      if (deadNodes.length === others.length) continue;
    } finally {
      await store.cluster.revokeLease({ id: lease, pool }, null);
    }
    await sleep(watchPauseMs);
  } while (!(await isServed(store, pool)));
  return false;
}

/** Takes the shards that are free and steps their runs. Returns true if it had all shards and no event is left. */
async function stepDueEvents(store: Store, pool: number, lease: number, now: number): Promise<boolean> {
  const navigator = new Navigator(store.runs, pool);
  const batcher = new Batcher(pool, lease, navigator, undefined);
  batcher.requestShards([...Array(shardCount(pool)).keys()]);
  // The first batch only takes the shards, so the time counts from its reply.
  for (let deadline; performance.now() < (deadline ?? Infinity);) {
    const batch = await batcher.buildBatch(now);
    const reply = await batcher.sendBatch(store, batch);
    if (reply === "refused") continue;
    if (!reply) return false;
    // No task starts under this lease, so a late reply needs no renewal: the next batch is fenced anyway.
    await batcher.handleReply(batch, reply, 0, () => Promise.resolve(true));
    // A folder that cannot be removed now goes when its run is pruned.
    for (const run of batch.runs.filter(({ state }) => state === "failed" || state === "cancelled"))
      await removeDeadFolders(store, filesLocation(store.location), run).catch(() => {});
    if (!hasWrites(batch) && reply.events.length === 0) return navigator.shards.size === shardCount(pool);
    now = reply.now;
    deadline ??= performance.now() + holdMsMax;
  }
  return false;
}
