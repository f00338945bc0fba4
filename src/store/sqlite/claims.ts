import { rateSlackMs, type Batch, type Claim, type QueueHead } from "../batch.ts";
import type { TaskLimit } from "../../policy/limit.ts";
import type { Job } from "../records.ts";
import type { Database } from "./database.ts";

export const jobColumns = "run, step, part, shard, lane AS queueId, body";

const readyJobs = "queue INDEXED BY queue_ready WHERE holder IS NULL AND gate IS NULL AND pool = ?";
const limitedJobs = "queue INDEXED BY queue_gated WHERE holder IS NULL AND gate = ? AND lane = ?";
const inOrder = "ORDER BY rank, run, step, part";

export function claim(db: Database, batch: Batch, { queueId, isLimited, count }: Claim, now: number): Job[] {
  if (!isLimited) {
    const jobs = db
      .sql<Job>(`SELECT ${jobColumns} FROM ${readyJobs} AND lane = ? ${inOrder} LIMIT ?`)
      .all(batch.pool, queueId, count);
    for (const job of jobs) markClaimed(db, batch, job);
    return jobs;
  }
  const limitIds = db
    .sql<number>("SELECT gate FROM turns WHERE pool = ? AND lane = ? AND open_at <= ? ORDER BY open_at LIMIT ?")
    .pluck()
    .all(batch.pool, queueId, now, count);
  const jobs: Job[] = [];
  for (const limitId of limitIds) {
    if (jobs.length < count) jobs.push(...claimUnderLimit(db, batch, limitId, queueId, count - jobs.length, now));
  }
  return jobs;
}

function markClaimed(db: Database, { lease, seq }: Batch, { run, step, part }: Job): void {
  db.sql("UPDATE queue SET holder = ?, seq = ? WHERE run = ? AND step = ? AND part = ?").run(
    lease,
    seq,
    run,
    step,
    part,
  );
}

/** Claims what one limit lets through. A permit is nothing but a claimed job, so none can leak. */
function claimUnderLimit(
  db: Database,
  batch: Batch,
  limitId: number,
  queueId: number,
  count: number,
  now: number,
): Job[] {
  let heldWeight = db
    .sql<number>("SELECT total(weight) FROM queue WHERE gate = ? AND holder IS NOT NULL")
    .pluck()
    .get(limitId)!;
  let nextAt = Math.max(
    now - rateSlackMs,
    db.sql<number>("SELECT next_at FROM gates WHERE id = ?").pluck().get(limitId) ?? 0,
  );
  const waiting = db
    .sql<Job & Omit<TaskLimit, "id">>(
      `SELECT ${jobColumns}, weight, capacity, gap_ms AS gapMs FROM ${limitedJobs} ${inOrder} LIMIT ?`,
    )
    .all(limitId, queueId, count + 1);

  const jobs: Job[] = [];
  for (const { weight, capacity, gapMs, ...job } of waiting) {
    // A job heavier than the whole limit passes when it is alone.
    const isFull = heldWeight > 0 && heldWeight + weight > capacity;
    if (isFull || nextAt > now || jobs.length === count) {
      db.sql("UPDATE turns SET open_at = ? WHERE gate = ? AND lane = ?").run(
        isFull ? null : Math.max(nextAt, now),
        limitId,
        queueId,
      );
      break;
    }
    markClaimed(db, batch, job);
    jobs.push(job);
    heldWeight += weight;
    nextAt += gapMs;
  }
  if (jobs.length === waiting.length) db.sql("DELETE FROM turns WHERE gate = ? AND lane = ?").run(limitId, queueId);
  if (nextAt > now - rateSlackMs)
    db.sql(
      `INSERT INTO gates (id, next_at, set_at) VALUES (?, ?, ?)
       ON CONFLICT DO UPDATE SET next_at = excluded.next_at, set_at = excluded.set_at`,
    ).run(limitId, nextAt, now);
  return jobs;
}

/** Hops from lane to lane in the indexes, so it costs the same however long the lanes are. */
export function readQueueHeads(db: Database, pool: number, now: number): { queueHeads: QueueHead[]; opensAt: number } {
  const queueHeads: QueueHead[] = [];
  const nextReady = db.sql<QueueHead>(
    `SELECT lane AS queueId, rank FROM ${readyJobs} AND lane > ? ORDER BY lane, rank LIMIT 1`,
  );
  for (let head = nextReady.get(pool, -1); head; head = nextReady.get(pool, head.queueId))
    queueHeads.push({ ...head, isLimited: false });

  let opensAt = Infinity;
  const nextLimited = db.sql<{ queueId: number; limitId: number; openAt: number }>(
    "SELECT lane AS queueId, gate AS limitId, open_at AS openAt FROM turns WHERE pool = ? AND lane > ? AND open_at IS NOT NULL ORDER BY lane, open_at LIMIT 1",
  );
  for (let limited = nextLimited.get(pool, -1); limited; limited = nextLimited.get(pool, limited.queueId)) {
    const { queueId, limitId, openAt } = limited;
    if (openAt > now) opensAt = Math.min(opensAt, openAt);
    else
      queueHeads.push({
        queueId,
        isLimited: true,
        rank: db.sql<number>(`SELECT min(rank) FROM ${limitedJobs}`).pluck().get(limitId, queueId) ?? 0,
      });
  }
  return { queueHeads, opensAt };
}
