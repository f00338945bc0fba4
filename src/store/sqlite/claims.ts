import { gateSlackMs, type Batch, type Claim, type Head } from "../batch.ts";
import type { Gate, Job } from "../records.ts";
import type { Database } from "./database.ts";

export const jobColumns = "run, step, part, shard, lane, body";

const ready = "queue INDEXED BY queue_ready WHERE holder IS NULL AND gate IS NULL AND pool = ?";
const gated = "queue INDEXED BY queue_gated WHERE holder IS NULL AND gate = ? AND lane = ?";
const inOrder = "ORDER BY rank, run, step, part";

export function claim(db: Database, batch: Batch, { lane, gated, count }: Claim, now: number): Job[] {
  if (!gated) {
    const jobs = db
      .sql<Job>(`SELECT ${jobColumns} FROM ${ready} AND lane = ? ${inOrder} LIMIT ?`)
      .all(batch.pool, lane, count);
    for (const job of jobs) hold(db, batch, job);
    return jobs;
  }
  const gates = db
    .sql<number>("SELECT gate FROM turns WHERE pool = ? AND lane = ? AND open_at <= ? ORDER BY open_at LIMIT ?")
    .pluck()
    .all(batch.pool, lane, now, count);
  const jobs: Job[] = [];
  for (const gate of gates) {
    if (jobs.length < count) jobs.push(...passGate(db, batch, gate, lane, count - jobs.length, now));
  }
  return jobs;
}

function hold(db: Database, { lease, seq }: Batch, { run, step, part }: Job): void {
  db.sql("UPDATE queue SET holder = ?, seq = ? WHERE run = ? AND step = ? AND part = ?").run(
    lease,
    seq,
    run,
    step,
    part,
  );
}

/** Claims what one limit lets through. A permit is nothing but a claimed job, so none can leak. */
function passGate(db: Database, batch: Batch, gate: number, lane: number, count: number, now: number): Job[] {
  let held = db.sql<number>("SELECT total(weight) FROM queue WHERE gate = ? AND holder IS NOT NULL").pluck().get(gate)!;
  let nextAt = Math.max(
    now - gateSlackMs,
    db.sql<number>("SELECT next_at FROM gates WHERE id = ?").pluck().get(gate) ?? 0,
  );
  const waiting = db
    .sql<Job & Omit<Gate, "id">>(
      `SELECT ${jobColumns}, weight, capacity, gap_ms AS gapMs FROM ${gated} ${inOrder} LIMIT ?`,
    )
    .all(gate, lane, count + 1);

  const jobs: Job[] = [];
  for (const { weight, capacity, gapMs, ...job } of waiting) {
    // A job heavier than the whole limit passes when it is alone.
    const full = held > 0 && held + weight > capacity;
    if (full || nextAt > now || jobs.length === count) {
      db.sql("UPDATE turns SET open_at = ? WHERE gate = ? AND lane = ?").run(
        full ? null : Math.max(nextAt, now),
        gate,
        lane,
      );
      break;
    }
    hold(db, batch, job);
    jobs.push(job);
    held += weight;
    nextAt += gapMs;
  }
  if (jobs.length === waiting.length) db.sql("DELETE FROM turns WHERE gate = ? AND lane = ?").run(gate, lane);
  if (nextAt > now - gateSlackMs)
    db.sql(
      `INSERT INTO gates (id, next_at, set_at) VALUES (?, ?, ?)
       ON CONFLICT DO UPDATE SET next_at = excluded.next_at, set_at = excluded.set_at`,
    ).run(gate, nextAt, now);
  return jobs;
}

/** Hops from lane to lane in the indexes, so it costs the same however long the lanes are. */
export function readHeads(db: Database, pool: number, now: number): { heads: Head[]; opensAt: number } {
  const heads: Head[] = [];
  const nextReady = db.sql<Head>(`SELECT lane, rank FROM ${ready} AND lane > ? ORDER BY lane, rank LIMIT 1`);
  for (let head = nextReady.get(pool, -1); head; head = nextReady.get(pool, head.lane))
    heads.push({ ...head, gated: false });

  let opensAt = Infinity;
  const nextTurn = db.sql<{ lane: number; gate: number; openAt: number }>(
    "SELECT lane, gate, open_at AS openAt FROM turns WHERE pool = ? AND lane > ? AND open_at IS NOT NULL ORDER BY lane, open_at LIMIT 1",
  );
  for (let turn = nextTurn.get(pool, -1); turn; turn = nextTurn.get(pool, turn.lane)) {
    const { lane, gate, openAt } = turn;
    if (openAt > now) opensAt = Math.min(opensAt, openAt);
    else
      heads.push({
        lane,
        gated: true,
        rank: db.sql<number>(`SELECT min(rank) FROM ${gated}`).pluck().get(gate, lane) ?? 0,
      });
  }
  return { heads, opensAt };
}
