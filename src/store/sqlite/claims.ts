// Claims jobs and permits for a batch on SQLite. commit.ts calls it.
//
// To claim a row is to set its `holder` to the lease and its `seq` to the batch's number. A claim's turns say from which
// share groups to take, and within a group lower ranks go first. Under a limit, the `weight` of the held permits adds up
// to at most `capacity`, and `gapMs` must pass between two starts. In `limit_queues`, `open_at` is when a task queue may
// next claim under a limit, or NULL while the limit is full.
import type { TaskLimit } from "../../policy/limit.ts";
import { rateSlackMs, type Batch, type BatchReply, type Claim } from "../batch.ts";
import { turnsByLimit, type PermitTurn } from "../permits.ts";
import type { Job } from "../records.ts";
import type { Database } from "./database.ts";

export const jobColumns = `run, step, part, shard, queue_id AS queueId, body, share_group AS "group"`;

export const readyJobs = "queue INDEXED BY queue_ready WHERE holder IS NULL AND limit_id IS NULL AND pool = ?";
export const waitingPermits =
  "permits INDEXED BY permits_waiting WHERE holder IS NULL AND limit_id = ? AND queue_id = ?";
const selectReady = (where: string): string =>
  `SELECT ${jobColumns} FROM ${readyJobs} AND queue_id = ? ${where} ORDER BY share_group, rank, run, step, part LIMIT ?`;
const [selectAnyReady, selectGroupReady] = [selectReady(""), selectReady("AND share_group = ?")];
const selectOpenLimits = `SELECT limit_id FROM limit_queues WHERE pool = ? AND queue_id = ? AND open_at <= ?
  ORDER BY open_at LIMIT ?`;
const selectWaiting = (where: string): string => `SELECT p.*, shard, body FROM (
    SELECT rowid, run, step, part, serial, weight, capacity, gap_ms AS gapMs, share_group AS "group", rank
    FROM ${waitingPermits} ${where} ORDER BY share_group, rank, run, step, part, serial LIMIT ? OFFSET ?
  ) p LEFT JOIN queue USING (run, step, part) ORDER BY p."group", p.rank, run, step, part, serial`;
const [selectAnyWaiting, selectGroupWaiting] = [selectWaiting(""), selectWaiting("AND share_group = ?")];
const selectHeldWeight = "SELECT total(weight) FROM permits WHERE limit_id = ? AND holder IS NOT NULL";
const markJobClaimed = "UPDATE queue SET holder = ?, seq = ? WHERE run = ? AND step = ? AND part = ?";
const markPermitsClaimed = "UPDATE permits SET holder = ?, seq = ? WHERE rowid IN (SELECT value FROM json_each(?))";
const ofLimitQueue = "WHERE limit_id = ? AND queue_id = ?";
const upsertRate = `INSERT INTO rate_limits (id, next_at, set_at) VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET next_at = excluded.next_at, set_at = excluded.set_at`;

/** A stream's task has a `serial` number and null in the job's fields. For a run's task, `serial` is null. */
type WaitingPermit = Omit<Job, "queueId"> & Omit<TaskLimit, "id"> & { rowid: number; serial: number | null };

/** Claims up to `count` tasks and adds them to the reply. With `isLimited`, it takes tasks that need a permit. */
export function claim(db: Database, batch: Batch, request: Claim, reply: BatchReply): void {
  const { pool, lease, seq } = batch;
  const { queueId, isLimited, turns } = request;
  let { count } = request;
  const claimJob = (job: Job): void => {
    db.sql(markJobClaimed).run(lease, seq, job.run, job.step, job.part);
    job.group ||= undefined;
    reply.claimed.push(job);
  };
  if (!isLimited) {
    if (!turns) db.sql<Job>(selectAnyReady).all(pool, queueId, count).forEach(claimJob);
    for (const turn of turns ?? [])
      db.sql<Job>(selectGroupReady).all(pool, queueId, turn.group, turn.count).forEach(claimJob);
    return;
  }
  const byLimit = turns && turnsByLimit(turns);
  for (const limitId of byLimit?.keys() ??
    db.sql<number>(selectOpenLimits).pluck().all(pool, queueId, reply.now, count)) {
    if (count === 0) break;
    // The one extra row shows whether the limit is full after this claim.
    const waiting = byLimit
      ? permitsInTurn(db, limitId, queueId, byLimit.get(limitId)!)
      : db.sql<WaitingPermit>(selectAnyWaiting).all(limitId, queueId, count + 1, 0);
    const { admitted, isBlocked } = admitPermits(db, { limitId, queueId, count }, waiting, reply.now);
    db.sql(markPermitsClaimed).run(lease, seq, JSON.stringify(admitted.map(({ rowid }) => rowid)));
    if (!isBlocked) {
      const othersWait = byLimit && db.sql(`SELECT 1 FROM ${waitingPermits} LIMIT 1`).get(limitId, queueId);
      if (othersWait) db.sql(`UPDATE limit_queues SET open_at = ? ${ofLimitQueue}`).run(reply.now, limitId, queueId);
      else db.sql(`DELETE FROM limit_queues ${ofLimitQueue}`).run(limitId, queueId);
    }
    for (const { run, step, part, shard, body, group, serial } of admitted) {
      if (serial === null) claimJob({ run, step, part, shard, queueId, body, group, limitId });
      else reply.grantedSerials.push(serial);
    }
    count -= admitted.length;
  }
}

/** A turn's rows are read only when the limit still has room after the turns before it. */
function* permitsInTurn(db: Database, limitId: number, queueId: number, turns: PermitTurn[]): Iterable<WaitingPermit> {
  for (const { group, count, skip } of turns)
    yield* db.sql<WaitingPermit>(selectGroupWaiting).all(limitId, queueId, group, count, skip);
}

/**
 * Returns up to `count` of the waiting permits that one limit allows now. If it has to leave one out (`isBlocked`), it
 * records when the limit may allow more.
 */
function admitPermits(
  db: Database,
  { limitId, queueId, count }: { limitId: number; queueId: number; count: number },
  waiting: Iterable<WaitingPermit>,
  now: number,
): { admitted: WaitingPermit[]; isBlocked: boolean } {
  let heldWeight = db.sql<number>(selectHeldWeight).pluck().get(limitId)!;
  const rateAt = db.sql<number>("SELECT next_at FROM rate_limits WHERE id = ?").pluck().get(limitId) ?? 0;
  // A rate may save up `rateSlackMs` of unused time, so that one batch can start several tasks.
  let nextAt = Math.max(now - rateSlackMs, rateAt);
  const admitted: WaitingPermit[] = [];
  let isBlocked = false;
  for (const permit of waiting) {
    // A task that is heavier than the whole limit may run when it is alone.
    const isFull = heldWeight > 0 && heldWeight + permit.weight > permit.capacity;
    isBlocked = isFull || nextAt > now || admitted.length === count;
    if (isBlocked) {
      const openAt = isFull ? null : Math.max(nextAt, now);
      db.sql(`UPDATE limit_queues SET open_at = ? ${ofLimitQueue}`).run(openAt, limitId, queueId);
      break;
    }
    admitted.push(permit);
    heldWeight += permit.weight;
    nextAt += permit.gapMs;
  }
  if (nextAt > now - rateSlackMs) db.sql(upsertRate).run(limitId, nextAt, now);
  return { admitted, isBlocked };
}
