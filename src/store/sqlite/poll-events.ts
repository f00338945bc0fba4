// Reads the due events of a lease's shards for the reply to a batch. commit.ts calls it. A run's start event is due at
// 0, which separates it from other events. Start events come last, so that runs under way finish first.
import { pollLimits, type Batch } from "../batch.ts";
import type { StoredEvent } from "../records.ts";
import type { Database } from "./database.ts";

const selectShards = `SELECT shard, (SELECT min(due) FROM events e WHERE e.pool = s.pool AND e.shard = s.shard) AS first
  FROM shards s WHERE pool = ? AND holder = ? AND first IS NOT NULL`;
const select =
  "SELECT id, type, run, shard, step, part, coalesce(body, x'') AS body FROM events WHERE pool = ? AND shard = ?";

/**
 * Divides `pollLimits`, the most that one reply holds, evenly among the shards. `dueAt` is when the next event is due.
 */
export function pollEvents(
  db: Database,
  { pool, lease }: Batch,
  now: number,
): { events: StoredEvent[]; dueAt: number } {
  const shards = db.sql<{ shard: number; first: number }>(selectShards).all(pool, lease);
  const due = shards.filter(({ first }) => first <= now);
  const starting = due.filter(({ first }) => first === 0);

  const events: StoredEvent[] = [];
  let bytes = 0;
  for (const { shard } of due) {
    const rows = db.sql<StoredEvent>(`${select} AND due BETWEEN 1 AND ? ORDER BY due, id LIMIT ?`);
    for (const event of rows.iterate(pool, shard, now, Math.ceil(pollLimits.events / due.length))) {
      events.push(event);
      if ((bytes += event.body.length) > pollLimits.bytes) return { events, dueAt: now };
    }
  }
  const share = Math.ceil(pollLimits.starts / starting.length);
  const starts = starting.flatMap(({ shard }) =>
    db.sql<StoredEvent>(`${select} AND due = 0 ORDER BY id LIMIT ?`).all(pool, shard, share),
  );
  return {
    events: events.concat(starts.sort((a, b) => a.id - b.id)),
    dueAt: Math.min(...shards.map(({ first }) => first || now)),
  };
}
