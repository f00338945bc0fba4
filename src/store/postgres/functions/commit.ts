import { batchParameters, listTypes } from "../encode.ts";
import { replyRow, claimedJobRow, entryPointSettings } from "./fragments.ts";
import { claims } from "./claims.ts";
import { durability, hasWeakSettings } from "./durability.ts";
import { poll } from "./poll.ts";
import { applyWrites, start } from "./writes.ts";

// A batch is one round trip because one function applies it. These only store and fetch, as their twins in ../../sqlite
// do; no decision about a run is made here.

const basics = `
CREATE FUNCTION flyball.now_ms() RETURNS bigint LANGUAGE sql
  RETURN CAST(floor(date_part('epoch', clock_timestamp()) * 1000) AS bigint);

-- All work on limits takes turns, so that none is closed on the strength of a permit that is just being released.
CREATE FUNCTION flyball.lock_gates() RETURNS void LANGUAGE sql
  AS $$ SELECT pg_advisory_xact_lock(CAST(CAST('flyball.gates'::regclass AS oid) AS integer), 0) $$;

CREATE TYPE flyball.answer AS (kind text, id bigint, run bigint, step integer, part integer, shard integer, body bytea);`;

const commit = `
CREATE FUNCTION flyball.commit_batch(${batchParameters.join(", ")})
RETURNS SETOF flyball.answer ${entryPointSettings} AS $$
DECLARE
  fresh boolean := false;
  now bigint;
  wish flyball.claims_row;
BEGIN
  IF writing THEN
    IF ${hasWeakSettings} THEN PERFORM flyball.be_durable(); END IF;
    IF gating OR EXISTS (SELECT 1 FROM flyball.queue WHERE gate IS NOT NULL AND holder = the_lease) THEN
      PERFORM flyball.lock_gates();
      -- A permit that it gives back may let jobs through.
      looking := true;
    END IF;
    -- A batch that is sent again waits here for its first sending.
    UPDATE flyball.batches SET seq = the_seq WHERE lease = the_lease AND seq = the_seq - 1;
    fresh := FOUND;
  END IF;
  IF NOT fresh THEN
    PERFORM FROM flyball.batches WHERE lease = the_lease AND (seq = the_seq OR NOT writing);
    IF NOT FOUND THEN RETURN; END IF;
  END IF;
  now := flyball.now_ms();

  IF fresh THEN
    ${applyWrites}
    FOREACH wish IN ARRAY coalesce(the_claims, '{}') LOOP
      IF wish.gated THEN
        RETURN QUERY SELECT * FROM flyball.claim_gated(the_pool, wish.lane, wish.count, the_lease, the_seq, now);
      ELSE
        RETURN QUERY SELECT * FROM flyball.claim(the_pool, wish.lane, wish.count, the_lease, the_seq);
      END IF;
    END LOOP;
    IF hint IS NOT NULL THEN PERFORM pg_notify('flyball.', hint); END IF;
  ELSIF writing THEN
    PERFORM flyball.await_standby(CAST(the_lease AS text));
    RETURN QUERY SELECT ${claimedJobRow} FROM flyball.queue q WHERE holder = the_lease AND seq = the_seq;
  END IF;
  IF sharding THEN
    RETURN QUERY SELECT (${replyRow("shard", "shard")}).* FROM flyball.shards WHERE pool = the_pool AND holder = the_lease;
  END IF;
  IF looking THEN RETURN QUERY SELECT * FROM flyball.poll(the_pool, the_lease, now, writing);
  ELSE RETURN NEXT ${replyRow("unseen", "now")};
  END IF;
END $$;`;

export const functions = [basics, durability, ...listTypes, start, claims, poll, commit];
