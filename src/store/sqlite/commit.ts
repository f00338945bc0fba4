import type { Batch, BatchReply } from "../batch.ts";
import type { Job } from "../records.ts";
import { claim, jobColumns, readQueueHeads } from "./claims.ts";
import type { Database } from "./database.ts";
import { pollEvents } from "./poll-events.ts";
import { applyWrites } from "./writes.ts";

/** Applies a batch inside the caller's transaction. */
export function commit(db: Database, batch: Batch, isWriting: boolean): BatchReply | null {
  const { lease, pool, seq } = batch;
  const last = db.sql<number>("SELECT seq FROM batches WHERE lease = ?").pluck().get(lease);
  if (last === undefined || (isWriting && seq !== last && seq !== last + 1)) return null;
  const now = db.now();

  let claimed: Job[] = [];
  if (isWriting && seq === last) {
    claimed = db.sql<Job>(`SELECT ${jobColumns} FROM queue WHERE holder = ? AND seq = ?`).all(lease, seq);
  } else if (isWriting) {
    db.sql("UPDATE batches SET seq = ? WHERE lease = ?").run(seq, lease);
    applyWrites(db, batch, now);
    if (batch.shards) holdShards(db, batch, batch.shards);
    claimed = batch.claims.flatMap((request) => claim(db, batch, request, now));
  }

  if (batch.skipPoll)
    return { now, pollSkipped: true, version: 0, claimed, events: [], queueHeads: [], stopRequests: [], wakeAt: null };
  const { events, dueAt } = pollEvents(db, pool, lease, now);
  const { queueHeads, opensAt } = readQueueHeads(db, pool, now);
  const wakeAt = Math.min(dueAt, opensAt);
  const stopRequests = db
    .sql<{ run: number; abort: number }>(
      "SELECT run, abort FROM halts WHERE EXISTS (SELECT 1 FROM queue WHERE queue.run = halts.run AND holder = ?)",
    )
    .all(lease);
  return {
    now,
    version: db.sql<number>("SELECT version FROM pools WHERE id = ?").pluck().get(pool)!,
    shards:
      batch.shards && db.sql<number>("SELECT shard FROM shards WHERE pool = ? AND holder = ?").pluck().all(pool, lease),
    claimed,
    events,
    queueHeads,
    stopRequests: stopRequests.map(({ run, abort }) => ({ run, abort: abort > 0 })),
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : null,
  };
}

function holdShards(db: Database, { pool, lease }: Batch, shards: number[]): void {
  const { changes } = db
    .sql("DELETE FROM shards WHERE pool = ? AND holder = ? AND shard NOT IN (SELECT value FROM json_each(?))")
    .run(pool, lease, JSON.stringify(shards));
  // Whoever waits for them learns by the version that they are free.
  if (changes > 0) db.sql("UPDATE pools SET version = version + 1 WHERE id = ?").run(pool);
  for (const shard of shards)
    db.sql("INSERT INTO shards (pool, shard, holder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING").run(pool, shard, lease);
}
