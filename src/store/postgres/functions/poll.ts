// The function that `commit_batch` calls last. It returns the due events of a lease's shards, the first waiting tasks
// (the heads) of each task queue, the requests to stop runs, and the time at which to poll again. `replyRow` builds a row
// of the reply from a kind and some numbers.
import { taskSql } from "../../row-codec.ts";
import { replyRow } from "./fragments.ts";
import { eventVariables, pollGroupFunctions, returnEvents } from "./poll-events.ts";
import { headVariables, pollLimited, returnHeads } from "./queue-heads.ts";

export const poll = `${pollGroupFunctions}
${pollLimited}

CREATE FUNCTION flyball.poll(the_pool bigint, lease bigint, now bigint, writing boolean,
  scans flyball.scans_row[], counts_default boolean, starts_after bigint, others_after bigint)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
DECLARE
  wake bigint;
  ${eventVariables}
  ${headVariables}
BEGIN
  ${returnEvents}
  ${returnHeads}

  RETURN QUERY SELECT (${replyRow("stop-request", "abort", "run", "scope")}).* FROM flyball.stop_requests h
    WHERE (SELECT true FROM flyball.queue q WHERE q.run = h.run AND ${taskSql.isStoppedBy("h.scope", "q.")} AND q.holder = lease LIMIT 1);
  -- The node acts on events and stop requests, so they must be durable. A batch that writes waits for the standby anyway.
  IF NOT writing AND (FOUND OR coalesce(ready, groups_ready) IS NOT NULL) THEN
    PERFORM flyball.await_standby(CAST(lease AS text));
  END IF;
  IF wake IS NOT NULL THEN RETURN NEXT ${replyRow("wake-at", "CASE wake WHEN 0 THEN now ELSE wake END")}; END IF;
  RETURN NEXT ${replyRow("now", "now", "(SELECT version FROM flyball.pools WHERE id = the_pool)")};
END $$;`;
