// The function that `commit_batch` calls last. It returns the due events of a lease's shards, the first waiting task
// (the head) of each task queue, the requests to stop runs, and the time at which to poll again.
//
// A run's start event is due at 0, which separates it from other events in the index. `pollLimits` caps the reply, and
// its counts are divided evenly among the shards. Lower ranks are claimed first. A "limited-head" needs a permit, and
// `open_at` is when its limit may next give one. `replyRow` builds a row of the reply from a kind and one or two
// numbers.
import { pollLimits } from "../../batch.ts";
import { taskSql } from "../../row-codec.ts";
import { replyRow } from "./fragments.ts";

export const poll = `
CREATE FUNCTION flyball.poll(the_pool bigint, lease bigint,
  now bigint, writing boolean) RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
DECLARE
  ready integer[];
  starting integer[];
  wake bigint;
  the_queue bigint;
  head record;
BEGIN
  -- This skips from shard to shard in the index, so shards without events cost nothing.
  WITH RECURSIVE firsts AS (
    SELECT -1 AS shard, CAST(NULL AS bigint) AS first
    UNION ALL SELECT e.* FROM firsts, LATERAL (SELECT shard, due FROM flyball.events e
      WHERE e.pool = the_pool AND e.shard > firsts.shard ORDER BY shard, due LIMIT 1) e
  )
  SELECT array_agg(shard) FILTER (WHERE first <= now), array_agg(shard) FILTER (WHERE first = 0),
    min(first) INTO ready, starting, wake
  FROM firsts WHERE first IS NOT NULL
    AND (SELECT holder FROM flyball.shards s WHERE (s.pool, s.shard) = (the_pool, firsts.shard)) = lease;
  IF ready IS NOT NULL THEN
    RETURN QUERY SELECT type, id, run, step, part, shard, body FROM (
      SELECT e.*, sum(octet_length(body)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
      FROM unnest(ready) s(shard), LATERAL (
        SELECT * FROM flyball.events e WHERE e.pool = the_pool AND e.shard = s.shard AND due BETWEEN 1 AND now
        ORDER BY due, id LIMIT ceil(${pollLimits.events}.0 / cardinality(ready))
      ) e
    ) e WHERE coalesce(before, 0) <= ${pollLimits.bytes};
  END IF;
  IF starting IS NOT NULL THEN
    RETURN QUERY SELECT type, id, run, step, part, e.shard, body FROM unnest(starting) s(shard), LATERAL (
      SELECT * FROM flyball.events e WHERE e.pool = the_pool AND e.shard = s.shard AND due = 0
      ORDER BY id LIMIT ceil(${pollLimits.starts}.0 / cardinality(starting))
    ) e ORDER BY id;
  END IF;

  the_queue := -1;
  LOOP
    SELECT queue_id, rank INTO head FROM flyball.queue
      WHERE pool = the_pool AND queue_id > the_queue AND holder IS NULL AND limit_id IS NULL
    ORDER BY queue_id, rank LIMIT 1;
    EXIT WHEN NOT FOUND;
    RETURN NEXT ${replyRow("head", "head.queue_id", "head.rank")};
    the_queue := head.queue_id;
  END LOOP;
  the_queue := -1;
  LOOP
    SELECT queue_id, limit_id, open_at INTO head FROM flyball.limit_queues
      WHERE pool = the_pool AND queue_id > the_queue AND open_at IS NOT NULL
    ORDER BY queue_id, open_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    the_queue := head.queue_id;
    IF head.open_at > now THEN
      wake := least(wake, ceil(head.open_at));
    ELSE
      RETURN NEXT ${replyRow("limited-head", "the_queue", "coalesce((SELECT rank FROM flyball.permits WHERE limit_id = head.limit_id AND queue_id = the_queue AND holder IS NULL ORDER BY rank LIMIT 1), 0)")};
    END IF;
  END LOOP;

  RETURN QUERY SELECT (${replyRow("stop-request", "abort", "run", "scope")}).* FROM flyball.stop_requests h
    WHERE (SELECT true FROM flyball.queue q WHERE q.run = h.run AND ${taskSql.isStoppedBy("h.scope", "q.")} AND q.holder = lease LIMIT 1);
  -- The node acts on events and stop requests, so they must be durable. A batch that writes waits for the standby anyway.
  IF NOT writing AND (FOUND OR ready IS NOT NULL) THEN PERFORM flyball.await_standby(CAST(lease AS text)); END IF;
  IF wake IS NOT NULL THEN RETURN NEXT ${replyRow("wake-at", "CASE wake WHEN 0 THEN now ELSE wake END")}; END IF;
  RETURN NEXT ${replyRow("now", "now", "(SELECT version FROM flyball.pools WHERE id = the_pool)")};
END $$;`;
