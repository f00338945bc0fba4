// The functions with which `commit_batch` claims jobs and permits. ../../sqlite/claims.ts has the same rules for
// SQLite.
//
// To claim a row is to set its `holder` to the lease and its `seq` to the batch's number. A claim's `turns` say from which
// share groups to take, and within a group lower ranks go first. `claim` takes jobs that have no limit. `claim_limited`
// takes permits while their `weight` adds up to at most `capacity`, and while the rate allows: each start moves the
// limit's `next_at` on by `gap_ms`, and `rateSlackMs` is how much unused time a rate may save up. In `limit_queues`,
// `open_at` is when to try again, or NULL while the limit is full. A permit with a `serial` number is for a stream's task,
// which has no job.
import { rateSlackMs } from "../../batch.ts";
import { claimedJobRow, replyRow } from "./fragments.ts";

const selectReady = (where: string, count: string): string => `SELECT ctid FROM flyball.queue
  WHERE pool = the_pool AND queue_id = the_queue AND holder IS NULL AND limit_id IS NULL ${where}
  ORDER BY share_group, rank, run, step, part LIMIT ${count} FOR UPDATE SKIP LOCKED`;

/** The rows are found by ctid and not by a join, whose order the planner might reverse. */
const claimJobs = (select: string): string => `RETURN QUERY UPDATE flyball.queue q SET holder = the_lease, seq = the_seq
  WHERE ctid = ANY(ARRAY(${select})) RETURNING ${claimedJobRow}`;

const ofLimitQueue = "limit_id = the_limit AND queue_id = the_queue";

/** Admits the selected permits in order. It sets `is_blocked` if it has to leave one out. */
const admit = (where: string, count: string): string => `FOR r IN SELECT ctid AS tid, serial, weight, capacity, gap_ms
    FROM flyball.permits WHERE ${ofLimitQueue} AND holder IS NULL ${where}
    ORDER BY share_group, rank, run, step, part, serial LIMIT ${count}
  LOOP
    is_full := held > 0 AND held + r.weight > r.capacity;
    is_blocked := is_full OR next > now OR wanted = 0;
    EXIT WHEN is_blocked;
    admitted := admitted || r.tid;
    IF r.serial IS NOT NULL THEN RETURN NEXT ${replyRow("permit", "r.serial")}; END IF;
    held := held + r.weight;
    next := next + r.gap_ms;
    wanted := wanted - 1;
  END LOOP`;

export const claims = `
CREATE FUNCTION flyball.claim(the_pool bigint, the_queue bigint, wanted integer, turns flyball.turns_row[],
  the_lease bigint, the_seq bigint)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
BEGIN
  IF turns IS NULL THEN ${claimJobs(selectReady("", "wanted"))};
  ELSE ${claimJobs(`SELECT j.ctid FROM unnest(turns) t, LATERAL (${selectReady("AND share_group = t.the_group", "t.count")}) j`)};
  END IF;
END $$;

-- The turns of one limit are next to each other.
CREATE FUNCTION flyball.claim_limited(the_pool bigint, the_queue bigint, wanted integer, turns flyball.turns_row[],
  the_lease bigint, the_seq bigint, now bigint)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
DECLARE
  limits bigint[];
  the_limit bigint;
  held float8;
  next float8;
  r record;
  turn flyball.turns_row;
  turn_number integer := 1;
  is_full boolean;
  is_blocked boolean;
  admitted tid[] := '{}';
  unblocked bigint[];
BEGIN
  IF turns IS NULL THEN
    limits := ARRAY(SELECT limit_id FROM flyball.limit_queues
      WHERE pool = the_pool AND queue_id = the_queue AND open_at <= now ORDER BY open_at LIMIT wanted);
  ELSE limits := ARRAY(SELECT limit_id FROM unnest(turns) WHERE is_first);
  END IF;
  FOREACH the_limit IN ARRAY limits LOOP
    EXIT WHEN wanted = 0;
    held := (SELECT coalesce(sum(weight), 0) FROM flyball.permits WHERE limit_id = the_limit AND holder IS NOT NULL);
    next := greatest(now - ${rateSlackMs}, (SELECT next_at FROM flyball.rate_limits WHERE id = the_limit));
    is_blocked := false;
    -- The one extra row shows whether the limit is full after this claim.
    IF turns IS NULL THEN ${admit("", "wanted + 1")}; END IF;
    WHILE (turns[turn_number]).limit_id = the_limit LOOP
      turn := turns[turn_number];
      turn_number := turn_number + 1;
      CONTINUE WHEN is_blocked;
      ${admit("AND share_group = turn.the_group", "turn.count OFFSET turn.skip")};
    END LOOP;
    IF is_blocked THEN
      UPDATE flyball.limit_queues SET open_at = CASE WHEN NOT is_full THEN greatest(next, now) END WHERE ${ofLimitQueue};
    ELSIF turns IS NULL THEN DELETE FROM flyball.limit_queues WHERE ${ofLimitQueue};
    ELSE unblocked := unblocked || the_limit;
    END IF;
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
  SELECT ${claimedJobRow} FROM claimed q ORDER BY share_group, rank, run, step, part;
  FOREACH the_limit IN ARRAY coalesce(unblocked, '{}') LOOP
    PERFORM FROM flyball.permits WHERE ${ofLimitQueue} AND holder IS NULL ORDER BY share_group LIMIT 1;
    IF FOUND THEN UPDATE flyball.limit_queues SET open_at = now WHERE ${ofLimitQueue};
    ELSE DELETE FROM flyball.limit_queues WHERE ${ofLimitQueue};
    END IF;
  END LOOP;
END $$;`;
