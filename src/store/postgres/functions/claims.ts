// The functions with which `commit_batch` claims jobs and permits. ../../sqlite/claims.ts has the same rules for
// SQLite.
//
// To claim a row is to set its `holder` to the lease and its `seq` to the batch's number. Lower ranks go first. `claim`
// takes jobs that have no limit. `claim_limited` takes permits while their `weight` adds up to at most `capacity`, and
// while the rate allows: each start moves the limit's `next_at` on by `gap_ms`, and `rateSlackMs` is how much unused
// time a rate may save up. In `limit_queues`, `open_at` is when to try again, or NULL while the limit is full. A permit
// with a `serial` number is for a stream's task, which has no job.
import { rateSlackMs } from "../../batch.ts";
import { claimedJobRow, replyRow } from "./fragments.ts";

export const claims = `
CREATE FUNCTION flyball.claim(the_pool bigint, the_queue bigint, wanted integer, the_lease bigint, the_seq bigint)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
BEGIN
  -- The rows are found by ctid and not by a join, whose order the planner might reverse.
  RETURN QUERY UPDATE flyball.queue q SET holder = the_lease, seq = the_seq WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM flyball.queue WHERE pool = the_pool AND queue_id = the_queue AND holder IS NULL AND limit_id IS NULL
    ORDER BY rank, run, step, part LIMIT wanted FOR UPDATE SKIP LOCKED
  )) RETURNING ${claimedJobRow};
END $$;

CREATE FUNCTION flyball.claim_limited(the_pool bigint, the_queue bigint, wanted integer, the_lease bigint, the_seq bigint,
  now bigint)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
DECLARE
  the_limit bigint;
  held float8;
  next float8;
  r record;
  is_full boolean;
  emptied boolean;
  admitted tid[] := '{}';
BEGIN
  FOREACH the_limit IN ARRAY ARRAY(
    SELECT limit_id FROM flyball.limit_queues WHERE pool = the_pool AND queue_id = the_queue AND open_at <= now
      ORDER BY open_at LIMIT wanted
  ) LOOP
    EXIT WHEN wanted = 0;
    held := (SELECT coalesce(sum(weight), 0) FROM flyball.permits WHERE limit_id = the_limit AND holder IS NOT NULL);
    next := greatest(now - ${rateSlackMs}, (SELECT next_at FROM flyball.rate_limits WHERE id = the_limit));
    emptied := true;
    FOR r IN SELECT ctid AS tid, serial, weight, capacity, gap_ms FROM flyball.permits
      WHERE limit_id = the_limit AND queue_id = the_queue AND holder IS NULL ORDER BY rank, run, step, part, serial LIMIT wanted + 1
    LOOP
      is_full := held > 0 AND held + r.weight > r.capacity;
      IF is_full OR next > now OR wanted = 0 THEN
        UPDATE flyball.limit_queues SET open_at = CASE WHEN NOT is_full THEN greatest(next, now) END
          WHERE limit_id = the_limit AND queue_id = the_queue;
        emptied := false;
        EXIT;
      END IF;
      admitted := admitted || r.tid;
      IF r.serial IS NOT NULL THEN RETURN NEXT ${replyRow("permit", "r.serial")}; END IF;
      held := held + r.weight;
      next := next + r.gap_ms;
      wanted := wanted - 1;
    END LOOP;
    IF emptied THEN DELETE FROM flyball.limit_queues WHERE limit_id = the_limit AND queue_id = the_queue; END IF;
    IF next > now - ${rateSlackMs} THEN
      INSERT INTO flyball.rate_limits (id, next_at, set_at) VALUES (the_limit, next, now)
      ON CONFLICT (id) DO UPDATE SET next_at = next, set_at = now;
    END IF;
  END LOOP;
  -- One statement claims all the permits and their jobs, because starting a statement costs more than updating a row.
  RETURN QUERY WITH granted AS (
    UPDATE flyball.permits SET holder = the_lease, seq = the_seq WHERE ctid = ANY(admitted) RETURNING run, step, part
  ), claimed AS (
    UPDATE flyball.queue SET holder = the_lease, seq = the_seq WHERE ctid = ANY(ARRAY(
      SELECT (SELECT ctid FROM flyball.queue q WHERE (q.run, q.step, q.part) = (g.run, g.step, g.part)) FROM granted g
    )) RETURNING *
  )
  SELECT ${claimedJobRow} FROM claimed q ORDER BY rank, run, step, part;
END $$;`;
