// Claims jobs and permits for a batch on SQLite, and finds the task queues that have work. commit.ts calls it.
//
// To claim a row is to set its `holder` to the lease and its `seq` to the batch's number. Lower ranks go first. Under a
// limit, the `weight` of the held permits adds up to at most `capacity`, and `gapMs` must pass between two starts. In
// `limit_queues`, `open_at` is when a task queue may next claim under a limit, or NULL while the limit is full.
import type { TaskLimit } from "../../policy/limit.ts";
import { rateSlackMs, type Batch, type BatchReply, type Claim, type QueueHead } from "../batch.ts";
import type { Job } from "../records.ts";
import type { Database } from "./database.ts";

export const jobColumns = "run, step, part, shard, queue_id AS queueId, body";

const readyJobs = "queue INDEXED BY queue_ready WHERE holder IS NULL AND limit_id IS NULL AND pool = ?";
const waitingPermits = "permits INDEXED BY permits_waiting WHERE holder IS NULL AND limit_id = ? AND queue_id = ?";
const selectReady = `SELECT ${jobColumns} FROM ${readyJobs} AND queue_id = ? ORDER BY rank, run, step, part LIMIT ?`;
const selectOpenLimits = `SELECT limit_id FROM limit_queues WHERE pool = ? AND queue_id = ? AND open_at <= ?
  ORDER BY open_at LIMIT ?`;
const selectWaiting = `SELECT p.*, shard, body FROM (
    SELECT rowid, run, step, part, serial, weight, capacity, gap_ms AS gapMs, rank FROM ${waitingPermits}
    ORDER BY rank, run, step, part, serial LIMIT ?
  ) p LEFT JOIN queue USING (run, step, part) ORDER BY p.rank, run, step, part, serial`;
const selectHeldWeight = "SELECT total(weight) FROM permits WHERE limit_id = ? AND holder IS NOT NULL";
const markJobClaimed = "UPDATE queue SET holder = ?, seq = ? WHERE run = ? AND step = ? AND part = ?";
const markPermitsClaimed = "UPDATE permits SET holder = ?, seq = ? WHERE rowid IN (SELECT value FROM json_each(?))";
const ofLimitQueue = "WHERE limit_id = ? AND queue_id = ?";
const upsertRate = `INSERT INTO rate_limits (id, next_at, set_at) VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET next_at = excluded.next_at, set_at = excluded.set_at`;

/** A stream's task has a `serial` number and null in the job's fields. For a run's task, `serial` is null. */
type WaitingPermit = Omit<Job, "queueId"> & Omit<TaskLimit, "id"> & { rowid: number; serial: number | null };

/** Claims up to `count` tasks and adds them to the reply. With `isLimited`, it takes tasks that need a permit. */
export function claim(db: Database, batch: Batch, { queueId, isLimited, count }: Claim, reply: BatchReply): void {
  const { pool, lease, seq } = batch;
  const claimJob = (job: Job): void => {
    db.sql(markJobClaimed).run(lease, seq, job.run, job.step, job.part);
    reply.claimed.push(job);
  };
  if (!isLimited) return db.sql<Job>(selectReady).all(pool, queueId, count).forEach(claimJob);
  for (const limitId of db.sql<number>(selectOpenLimits).pluck().all(pool, queueId, reply.now, count)) {
    if (count === 0) break;
    const permits = admitPermits(db, limitId, queueId, count, reply.now);
    db.sql(markPermitsClaimed).run(lease, seq, JSON.stringify(permits.map(({ rowid }) => rowid)));
    for (const { run, step, part, shard, body, serial } of permits) {
      if (serial === null) claimJob({ run, step, part, shard, queueId, body });
      else reply.grantedSerials.push(serial);
    }
    count -= permits.length;
  }
}

/** Returns up to `count` waiting permits that one limit allows now, and records when the limit may allow more. */
function admitPermits(db: Database, limitId: number, queueId: number, count: number, now: number): WaitingPermit[] {
  let heldWeight = db.sql<number>(selectHeldWeight).pluck().get(limitId)!;
  const rateAt = db.sql<number>("SELECT next_at FROM rate_limits WHERE id = ?").pluck().get(limitId) ?? 0;
  // A rate may save up `rateSlackMs` of unused time, so that one batch can start several tasks.
  let nextAt = Math.max(now - rateSlackMs, rateAt);
  // The one extra row shows whether any permit is left waiting.
  const waiting = db.sql<WaitingPermit>(selectWaiting).all(limitId, queueId, count + 1);
  const admitted: WaitingPermit[] = [];
  for (const permit of waiting) {
    // A task that is heavier than the whole limit may run when it is alone.
    const isFull = heldWeight > 0 && heldWeight + permit.weight > permit.capacity;
    if (isFull || nextAt > now || admitted.length === count) {
      const openAt = isFull ? null : Math.max(nextAt, now);
      db.sql(`UPDATE limit_queues SET open_at = ? ${ofLimitQueue}`).run(openAt, limitId, queueId);
      break;
    }
    admitted.push(permit);
    heldWeight += permit.weight;
    nextAt += permit.gapMs;
  }
  if (admitted.length === waiting.length) db.sql(`DELETE FROM limit_queues ${ofLimitQueue}`).run(limitId, queueId);
  if (nextAt > now - rateSlackMs) db.sql(upsertRate).run(limitId, nextAt, now);
  return admitted;
}

const selectReadyHead = `SELECT queue_id AS queueId, rank FROM ${readyJobs} AND queue_id > ?
  ORDER BY queue_id, rank LIMIT 1`;
const selectLimitedHead = `SELECT queue_id AS queueId, limit_id AS limitId, open_at AS openAt FROM limit_queues
  WHERE pool = ? AND queue_id > ? AND open_at IS NOT NULL ORDER BY queue_id, open_at LIMIT 1`;

/**
 * Returns the first waiting task (the head) of each task queue, and when a rate limit next allows a task. It skips from
 * one task queue to the next in the indexes, so it costs the same however long the queues are.
 */
export function readQueueHeads(db: Database, pool: number, now: number): { queueHeads: QueueHead[]; opensAt: number } {
  const queueHeads: QueueHead[] = [];
  const nextReady = db.sql<QueueHead>(selectReadyHead);
  for (let head = nextReady.get(pool, -1); head; head = nextReady.get(pool, head.queueId))
    queueHeads.push({ ...head, isLimited: false });

  let opensAt = Infinity;
  const nextLimited = db.sql<{ queueId: number; limitId: number; openAt: number }>(selectLimitedHead);
  for (let limited = nextLimited.get(pool, -1); limited; limited = nextLimited.get(pool, limited.queueId)) {
    const { queueId, limitId, openAt } = limited;
    const firstRank = db.sql<number>(`SELECT min(rank) FROM ${waitingPermits}`).pluck();
    if (openAt > now) opensAt = Math.min(opensAt, openAt);
    else queueHeads.push({ queueId, isLimited: true, rank: firstRank.get(limitId, queueId) ?? 0 });
  }
  return { queueHeads, opensAt };
}
