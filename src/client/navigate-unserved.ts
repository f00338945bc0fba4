// Acts as the navigator of a pool that has no live node, so that a cancel takes effect without one. It runs no task.
// Like a node, it holds a lease, and the store accepts its batches only while that lease exists (fencing). cancel.ts
// loads this file when it needs it. A pool's runs are divided into shards, and only one navigator holds each shard.
import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { findDeadNodes, revokeDeadNode } from "../controller/dead-nodes.ts";
import { checkLiveness, heartbeatMs, initialLiveness, type LivenessState } from "../controller/liveness.ts";
import { Batcher } from "../runs/batcher.ts";
import { removeDeadFolders } from "../runs/dead-folders.ts";
import { Navigator } from "../runs/navigator/navigator.ts";
import { hasWrites } from "../store/batch.ts";
import { filesLocation } from "../store/location.ts";
import { ownIdentity } from "../store/process-identity.ts";
import { shardCount } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { isNode, isServed, liveMembers } from "./members.ts";

/**
 * The client gives its lease back after this long, and takes a new one. A shorter time lets a node that joins get its
 * shards sooner, but a large run must be read again under each lease.
 */
const holdMsMax = 1000;
/** The pause between two leases, in which other processes can take the shards. */
const pauseMs = 250;

/**
 * Returns once `isDone` holds or nothing is left to do. While a node that has joined is alive, the function only waits.
 */
export async function navigateUnserved(store: Store, pool: number, isDone: () => Promise<boolean>): Promise<void> {
  // `liveness` remembers the other nodes' heartbeats from one lease to the next, to find nodes that stay silent.
  for (let liveness = initialLiveness; ; await sleep(pauseMs)) {
    if (!(await isServed(store, pool))) liveness = await navigateUnderLease(store, pool, liveness);
    if ((await isDone()) || (await isIdle(store, pool))) return;
  }
}

/** Whether no event is due. A dead node must lose its lease first, because its jobs then come back as events. */
async function isIdle(store: Store, pool: number): Promise<boolean> {
  const view = await store.cluster.view(pool);
  const leases = view.members.filter((member) => member.pool === pool && isNode(member));
  return leases.length === liveMembers(view, pool).length && (await store.history.poolCounts(pool)).events === 0;
}

/** Takes a lease, revokes the leases of the pool's dead nodes, handles the due events, and gives the lease back. */
async function navigateUnderLease(store: Store, pool: number, liveness: LivenessState): Promise<LivenessState> {
  const lease = randomInt(1, 2 ** 48);
  await store.cluster.join(lease, pool, { ...ownIdentity(), slots: 0, labels: [], graphs: [] });
  // Without heartbeats, a node of any pool would revoke the lease during a slow batch, again on every try.
  const heartbeats = setInterval(() => void store.cluster.renewLease(lease).catch(() => {}), heartbeatMs);
  try {
    // The join shows that the store takes writes, so a silent node is not merely waiting for the store.
    const { members, now } = await store.cluster.view(pool);
    const others = members.filter((member) => member.pool === pool && member.id !== lease);
    const { state, silent } = checkLiveness(liveness, others, performance.now());
    for (const deadNode of findDeadNodes(others, silent)) await revokeDeadNode(store.cluster, deadNode);
    await handleDueEvents(store, pool, lease, now);
    return state;
  } finally {
    clearInterval(heartbeats);
    // With `null`, the lease ends whatever its count of heartbeats.
    await store.cluster.revokeLease({ id: lease, pool }, null);
  }
}

/** Takes the shards that are free, and handles their events until none is due or the time is up. */
async function handleDueEvents(store: Store, pool: number, lease: number, now: number): Promise<void> {
  // The batcher collects the navigator's writes into batches. It gets no dispatcher, so it claims no jobs.
  const batcher = new Batcher(pool, lease, new Navigator(store.runs, pool), undefined);
  batcher.requestShards([...Array(shardCount(pool)).keys()]);
  // The first batch only takes the shards, so the time counts from its reply. If the store refuses a batch, the batcher
  // sends it again in halves (`isSplitting`). That continues past the deadline, because the next lease would build the
  // same batch again.
  for (let deadline; batcher.isSplitting || performance.now() < (deadline ?? Infinity);) {
    const batch = await batcher.buildBatch(now);
    const reply = await batcher.sendBatch(store, batch);
    if (reply === "refused") continue;
    // No reply means that the lease has been revoked.
    if (!reply) return;
    // The last two arguments skip the renewal of the lease that a node makes after a late reply. No task starts under
    // this lease, and the store refuses the next batch if the lease is gone.
    await batcher.handleReply(batch, reply, 0, () => Promise.resolve(true));
    // Remove the working folders of attempts that were killed. If that fails, they are removed when the run is pruned.
    for (const run of batch.runs.filter(({ state }) => state === "failed" || state === "cancelled"))
      await removeDeadFolders(store, filesLocation(store.location), run).catch(() => {});
    if (!hasWrites(batch) && reply.events.length === 0) return;
    now = reply.now;
    deadline ??= performance.now() + holdMsMax;
  }
}
