import { rateSlackMs } from "../../batch.ts";
import { claimedJobRow } from "./fragments.ts";

export const claims = `
CREATE FUNCTION flyball.claim(the_pool bigint, the_lane bigint, wanted integer, lease bigint, the_seq bigint)
RETURNS SETOF flyball.answer LANGUAGE plpgsql AS $$
BEGIN
  -- By address and not by a join, which the planner might turn around.
  RETURN QUERY UPDATE flyball.queue q SET holder = lease, seq = the_seq WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM flyball.queue WHERE pool = the_pool AND lane = the_lane AND holder IS NULL AND gate IS NULL
    ORDER BY rank, run, step, part LIMIT wanted FOR UPDATE SKIP LOCKED
  )) RETURNING ${claimedJobRow};
END $$;

CREATE FUNCTION flyball.claim_gated(the_pool bigint, the_lane bigint, wanted integer, lease bigint, the_seq bigint,
  now bigint)
RETURNS SETOF flyball.answer LANGUAGE plpgsql AS $$
DECLARE
  the_gate bigint;
  held float8;
  next float8;
  r record;
  is_full boolean;
  emptied boolean;
BEGIN
  FOREACH the_gate IN ARRAY ARRAY(
    SELECT gate FROM flyball.turns WHERE pool = the_pool AND lane = the_lane AND open_at <= now
      ORDER BY open_at LIMIT wanted
  ) LOOP
    EXIT WHEN wanted = 0;
    held := (SELECT coalesce(sum(weight), 0) FROM flyball.queue WHERE gate = the_gate AND holder IS NOT NULL);
    next := greatest(now - ${rateSlackMs}, (SELECT next_at FROM flyball.gates WHERE id = the_gate));
    emptied := true;
    FOR r IN SELECT run, step, part, weight, capacity, gap_ms FROM flyball.queue
      WHERE gate = the_gate AND lane = the_lane AND holder IS NULL ORDER BY rank, run, step, part LIMIT wanted + 1
    LOOP
      is_full := held > 0 AND held + r.weight > r.capacity;
      IF is_full OR next > now OR wanted = 0 THEN
        UPDATE flyball.turns SET open_at = CASE WHEN NOT is_full THEN greatest(next, now) END
          WHERE gate = the_gate AND lane = the_lane;
        emptied := false;
        EXIT;
      END IF;
      RETURN QUERY UPDATE flyball.queue q SET holder = lease, seq = the_seq
        WHERE q.run = r.run AND q.step = r.step AND q.part = r.part RETURNING ${claimedJobRow};
      held := held + r.weight;
      next := next + r.gap_ms;
      wanted := wanted - 1;
    END LOOP;
    IF emptied THEN DELETE FROM flyball.turns WHERE gate = the_gate AND lane = the_lane; END IF;
    IF next > now - ${rateSlackMs} THEN
      INSERT INTO flyball.gates (id, next_at, set_at) VALUES (the_gate, next, now)
      ON CONFLICT (id) DO UPDATE SET next_at = next, set_at = now;
    END IF;
  END LOOP;
END $$;`;
