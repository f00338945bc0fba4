import { gateSlackMs, pollLimits } from "../batch.ts";
import { GIVEN, inlineBytesMax, WHOLE } from "../records.ts";

// A batch is one round trip because one function applies it. These only store and fetch, as their twins in ../sqlite
// do; no decision about a run is made here.

/** The queues swing between empty and huge, so their statistics always lie. Every plan is pinned to the indexes. */
const entry = `LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
  SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan SET lock_timeout = '500ms'`;

const key = "run bigint, step integer, part integer";
const bytes = "at integer, size integer";
const cut = "substring(data FROM r.at FOR r.size)";
const insertEvent = "INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body)";
const sameJob = "(q.run, q.step, q.part) = (r.run, r.step, r.part)";

function rows(list: string, columns: string): string {
  return `jsonb_to_recordset(batch->'${list}') AS r(${columns})`;
}

/** Runs the statements if the batch has the list. */
function given(list: string, statements: string): string {
  return `IF batch ? '${list}' THEN ${statements} END IF;`;
}

const basics = `
CREATE FUNCTION flyball.now_ms() RETURNS bigint LANGUAGE sql
  RETURN CAST(floor(date_part('epoch', clock_timestamp()) * 1000) AS bigint);

-- An acknowledgement must be true even on a server that is set to commit lazily.
CREATE FUNCTION flyball.be_durable() RETURNS text LANGUAGE sql
  RETURN CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END;

-- All work on limits takes turns, so that none is closed on the strength of a permit that is just being released.
CREATE FUNCTION flyball.lock_gates() RETURNS void LANGUAGE sql
  AS $$ SELECT pg_advisory_xact_lock(CAST(CAST('flyball.gates'::regclass AS oid) AS integer), 0) $$;

CREATE TYPE flyball.answer AS (kind text, id bigint, run bigint, step integer, part integer, shard integer, body bytea);`;

const start = `
CREATE FUNCTION flyball.start(batch jsonb, data bytea) RETURNS SETOF text ${entry} AS $$
BEGIN
  PERFORM flyball.be_durable();
  RETURN QUERY WITH wanted AS (
    SELECT * FROM ${rows(
      "children",
      `id text, pool bigint, shard integer, workflow text, graph text, trace text, parent text,
      parent_step integer, parent_part integer, input_at integer, input_size integer, given_at integer, given_size integer`,
    )}
  ), made AS (
    INSERT INTO flyball.runs (id, pool, shard, workflow, graph, state, parent, parent_step, parent_part, created_at, trace)
    SELECT id, pool, shard, workflow, graph, 'running', parent, parent_step, parent_part, flyball.now_ms(), trace FROM wanted
    ON CONFLICT (id) DO NOTHING RETURNING key, id, pool, shard, created_at
  ), by_id AS (
    SELECT jsonb_object_agg(id, key) AS keys FROM made
  ), inputs AS (
    SELECT CAST(keys->id AS bigint) AS run, r.* FROM by_id, wanted,
      LATERAL (VALUES (${WHOLE}, input_at, input_size), (${GIVEN}, given_at, given_size)) r(part, at, size)
    WHERE r.at IS NOT NULL AND keys ? id
  ), stored AS (
    INSERT INTO flyball.tasks (run, step, part, state, attempt, round, size, value, at)
    SELECT run, 0, part, 'done', 0, 0, size, CASE WHEN size <= ${inlineBytesMax} THEN ${cut} END, flyball.now_ms() FROM inputs r
  ), stowed AS (
    INSERT INTO flyball.blobs SELECT run, 0, part, ${cut} FROM inputs r WHERE size > ${inlineBytesMax}
  ), announced AS (
    ${insertEvent} SELECT pool, shard, 0, 'start', key, 0, ${WHOLE}, NULL FROM made
  )
  SELECT id FROM wanted, by_id WHERE keys IS NULL OR NOT keys ? id;
  IF batch ? 'sender' THEN PERFORM pg_notify('flyball.', batch->>'sender'); END IF;
END $$;`;

const applyWrites = `
CREATE FUNCTION flyball.apply_writes(batch jsonb, data bytea, the_pool bigint, lease bigint, now bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  changed bigint;
  opened bigint[];
BEGIN
  ${given("consumed", `DELETE FROM flyball.events WHERE id = ANY(ARRAY(SELECT CAST(jsonb_array_elements(batch->'consumed') AS bigint)));`)}
  ${given(
    "finished",
    `
    WITH gone AS (DELETE FROM flyball.queue q USING ${rows("finished", key)} WHERE ${sameJob} AND q.holder + 0 = lease RETURNING gate)
    SELECT count(*), array_agg(gate) FILTER (WHERE gate IS NOT NULL) INTO changed, opened FROM gone;
    IF changed < jsonb_array_length(batch->'finished') THEN RAISE 'lease % finished a job that it does not hold', lease; END IF;
    IF opened IS NOT NULL THEN
      UPDATE flyball.turns SET open_at = now WHERE gate = ANY(opened) AND open_at IS NULL;
      IF FOUND THEN PERFORM pg_notify('flyball.', batch->>'sender'); END IF;
    END IF;`,
  )}
  ${given(
    "blobs",
    `
    INSERT INTO flyball.blobs SELECT run, step, part, ${cut} FROM ${rows("blobs", `${key}, ${bytes}`)}
    ON CONFLICT (run, step, part) DO UPDATE SET value = excluded.value;`,
  )}
  ${given(
    "tasks",
    `
    INSERT INTO flyball.tasks AS t SELECT run, step, part, state, attempt, round, size, ${cut}, count, error, ms, node, now
    FROM ${rows("tasks", `${key}, ${bytes}, state text, attempt integer, round integer, count integer, error text, ms float8, node bigint`)}
    ON CONFLICT (run, step, part) DO UPDATE SET (state, attempt, round, size, value, count, error, ms, node, at) =
      (excluded.state, excluded.attempt, excluded.round, excluded.size, excluded.value, excluded.count, excluded.error,
       excluded.ms, excluded.node, now)
    WHERE t.state NOT IN ('done', 'skipped', 'fallback') OR t.round < excluded.round;
    GET DIAGNOSTICS changed = ROW_COUNT;
    IF changed < jsonb_array_length(batch->'tasks') THEN RAISE 'a second result for one task'; END IF;`,
  )}
  ${given(
    "runs",
    `
    UPDATE flyball.runs u SET state = r.state, trouble = r.trouble, output = ${cut}, ended_at = CASE WHEN ended THEN now END
    FROM ${rows("runs", `key bigint, state text, trouble text, ended boolean, ${bytes}`)} WHERE u.key = r.key;
    DELETE FROM flyball.halts WHERE run = ANY(ARRAY(SELECT key FROM ${rows("runs", "key bigint, state text")} WHERE state IN ('failed', 'cancelled')));`,
  )}
  ${given(
    "jobs",
    `
    WITH queued AS (
      INSERT INTO flyball.queue SELECT run, step, part, the_pool, shard, lane, rank, CASE WHEN claimed THEN lease END, NULL,
        gate, weight, capacity, gap_ms, ${cut}
      FROM ${rows("jobs", `${key}, ${bytes}, shard integer, lane bigint, rank bigint, claimed boolean, gate bigint, weight float8, capacity float8, gap_ms float8`)}
      RETURNING gate, lane
    ) INSERT INTO flyball.turns SELECT DISTINCT gate, lane, the_pool, now FROM queued WHERE gate IS NOT NULL ON CONFLICT DO NOTHING;`,
  )}
  ${given(
    "events",
    `
    ${insertEvent} SELECT the_pool, shard, now + delay, type, run, step, part, ${cut}
    FROM ${rows("events", `${key}, ${bytes}, shard integer, delay bigint, type text`)};`,
  )}
  ${given(
    "children",
    `
    DECLARE taken text[] := ARRAY(SELECT flyball.start(batch, data));
    BEGIN ${insertEvent} SELECT pool, shard, now, 'retry', key, 0, ${WHOLE}, '' FROM flyball.runs WHERE id = ANY(taken); END;`,
  )}
  ${given(
    "posts",
    `
    ${insertEvent} SELECT u.pool, u.shard, now, r.type, u.key, r.step, r.part, ${cut}
    FROM ${rows("posts", `id text, type text, step integer, part integer, ${bytes}`)} JOIN flyball.runs u ON u.id = r.id;`,
  )}
  ${given(
    "halts",
    `
    DECLARE halted bigint[] := ARRAY(SELECT run FROM ${rows("halts", "run bigint")});
    BEGIN
      INSERT INTO flyball.halts AS h SELECT run, CAST(abort AS integer) FROM ${rows("halts", "run bigint, abort boolean")}
      ON CONFLICT (run) DO UPDATE SET abort = greatest(h.abort, excluded.abort);
      UPDATE flyball.turns SET open_at = now WHERE open_at IS NULL AND gate IN (SELECT gate FROM flyball.queue WHERE run = ANY(halted));
      WITH gone AS (DELETE FROM flyball.queue WHERE run = ANY(halted) AND step >= 0 AND holder IS NULL RETURNING *)
      ${insertEvent} SELECT pool, shard, now, 'withdrawn', run, step, part, body FROM gone;
      UPDATE flyball.events SET due = now WHERE run = ANY(halted) AND type = 'requeue' AND step >= 0;
    END;`,
  )}
  ${given(
    "disarm",
    `
    DELETE FROM flyball.events e USING ${rows("disarm", "run bigint, step integer")}
    WHERE (e.run, e.step) = (r.run, r.step) AND e.type = 'timer';`,
  )}
  ${given(
    "logs",
    `
    INSERT INTO flyball.logs (run, step, part, attempt, source, text, at)
    SELECT r.*, now FROM ${rows("logs", `${key}, attempt integer, source text, text text`)};`,
  )}
  ${given(
    "shards",
    `
    DECLARE wanted integer[] := ARRAY(SELECT CAST(jsonb_array_elements(batch->'shards') AS integer));
    BEGIN
      DELETE FROM flyball.shards WHERE pool = the_pool AND holder = lease AND shard <> ALL(wanted);
      IF FOUND THEN UPDATE flyball.pools SET version = version + 1 WHERE id = the_pool; END IF;
      INSERT INTO flyball.shards SELECT the_pool, unnest(wanted), lease ON CONFLICT DO NOTHING;
    END;`,
  )}
END $$;`;

const claimed = "'job', q.lane, q.run, q.step, q.part, q.shard, q.body";

const claims = `
CREATE FUNCTION flyball.claim(the_pool bigint, the_lane bigint, wanted integer, lease bigint, the_seq bigint)
RETURNS SETOF flyball.answer LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY WITH r AS MATERIALIZED (
    SELECT run, step, part FROM flyball.queue WHERE pool = the_pool AND lane = the_lane AND holder IS NULL AND gate IS NULL
    ORDER BY rank, run, step, part LIMIT wanted FOR UPDATE SKIP LOCKED
  ) UPDATE flyball.queue q SET holder = lease, seq = the_seq FROM r WHERE ${sameJob} RETURNING ${claimed};
END $$;

CREATE FUNCTION flyball.claim_gated(the_pool bigint, the_lane bigint, wanted integer, lease bigint, the_seq bigint, now bigint)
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
    SELECT gate FROM flyball.turns WHERE pool = the_pool AND lane = the_lane AND open_at <= now ORDER BY open_at LIMIT wanted
  ) LOOP
    EXIT WHEN wanted = 0;
    held := (SELECT coalesce(sum(weight), 0) FROM flyball.queue WHERE gate = the_gate AND holder IS NOT NULL);
    next := greatest(now - ${gateSlackMs}, (SELECT next_at FROM flyball.gates WHERE id = the_gate));
    emptied := true;
    FOR r IN SELECT run, step, part, weight, capacity, gap_ms FROM flyball.queue
      WHERE gate = the_gate AND lane = the_lane AND holder IS NULL ORDER BY rank, run, step, part LIMIT wanted + 1
    LOOP
      is_full := held > 0 AND held + r.weight > r.capacity;
      IF is_full OR next > now OR wanted = 0 THEN
        UPDATE flyball.turns SET open_at = CASE WHEN NOT is_full THEN greatest(next, now) END WHERE gate = the_gate AND lane = the_lane;
        emptied := false;
        EXIT;
      END IF;
      RETURN QUERY UPDATE flyball.queue q SET holder = lease, seq = the_seq
        WHERE q.run = r.run AND q.step = r.step AND q.part = r.part RETURNING ${claimed};
      held := held + r.weight;
      next := next + r.gap_ms;
      wanted := wanted - 1;
    END LOOP;
    IF emptied THEN DELETE FROM flyball.turns WHERE gate = the_gate AND lane = the_lane; END IF;
    IF next > now - ${gateSlackMs} THEN
      INSERT INTO flyball.gates VALUES (the_gate, next) ON CONFLICT (id) DO UPDATE SET next_at = next;
    END IF;
  END LOOP;
END $$;`;

function answer(kind: string, id: string, run = "NULL"): string {
  return `ROW('${kind}', ${id}, ${run}, NULL, NULL, NULL, NULL)::flyball.answer`;
}

const poll = `
CREATE FUNCTION flyball.poll(the_pool bigint, lease bigint, now bigint) RETURNS SETOF flyball.answer LANGUAGE plpgsql AS $$
DECLARE
  ready integer[];
  starting integer[];
  wake bigint;
  the_lane bigint;
  head record;
BEGIN
  SELECT array_agg(shard) FILTER (WHERE first <= now), array_agg(shard) FILTER (WHERE first = 0), min(first) INTO ready, starting, wake
  FROM flyball.shards s, LATERAL (SELECT due AS first FROM flyball.events e WHERE (e.pool, e.shard) = (s.pool, s.shard) ORDER BY due LIMIT 1) e
  WHERE s.pool = the_pool AND s.holder = lease;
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

  the_lane := -1;
  LOOP
    SELECT lane, rank INTO head FROM flyball.queue WHERE pool = the_pool AND lane > the_lane AND holder IS NULL AND gate IS NULL
    ORDER BY lane, rank LIMIT 1;
    EXIT WHEN NOT FOUND;
    RETURN NEXT ${answer("head", "head.lane", "head.rank")};
    the_lane := head.lane;
  END LOOP;
  the_lane := -1;
  LOOP
    SELECT lane, gate, open_at INTO head FROM flyball.turns WHERE pool = the_pool AND lane > the_lane AND open_at IS NOT NULL
    ORDER BY lane, open_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    the_lane := head.lane;
    IF head.open_at > now THEN
      wake := least(wake, ceil(head.open_at));
    ELSE
      RETURN NEXT ${answer("gated-head", "the_lane", "coalesce((SELECT min(rank) FROM flyball.queue WHERE gate = head.gate AND lane = the_lane AND holder IS NULL), 0)")};
    END IF;
  END LOOP;

  RETURN QUERY SELECT (${answer("halt", "abort", "run")}).* FROM flyball.halts h
    WHERE EXISTS (SELECT 1 FROM flyball.queue q WHERE q.run = h.run AND q.holder = lease);
  IF wake IS NOT NULL THEN RETURN NEXT ${answer("wake-at", "CASE wake WHEN 0 THEN now ELSE wake END")}; END IF;
  RETURN NEXT ${answer("now", "now", "(SELECT version FROM flyball.pools WHERE id = the_pool)")};
END $$;`;

const commit = `
CREATE FUNCTION flyball.commit_batch(batch jsonb, data bytea) RETURNS SETOF flyball.answer ${entry} AS $$
DECLARE
  lease bigint := batch->'lease';
  the_pool bigint := batch->'pool';
  the_seq bigint := batch->'seq';
  last bigint;
  now bigint;
  r record;
BEGIN
  IF batch->'writing' THEN
    PERFORM flyball.be_durable();
    -- A batch that is sent again waits here for its first sending.
    PERFORM pg_advisory_xact_lock(lease);
    IF CAST(batch->'gated' AS boolean) OR EXISTS (SELECT 1 FROM flyball.queue WHERE gate IS NOT NULL AND holder = lease) THEN
      PERFORM flyball.lock_gates();
    END IF;
    -- This lock keeps the lease from being revoked, and still lets it be renewed.
    SELECT seq INTO last FROM flyball.nodes WHERE id = lease FOR KEY SHARE;
    IF NOT FOUND OR the_seq < last THEN RETURN; END IF;
  ELSIF NOT EXISTS (SELECT 1 FROM flyball.nodes WHERE id = lease) THEN
    RETURN;
  END IF;
  now := flyball.now_ms();

  IF the_seq = last THEN
    RETURN QUERY SELECT ${claimed} FROM flyball.queue q WHERE holder = lease AND seq = the_seq;
  ELSIF batch->'writing' THEN
    PERFORM flyball.apply_writes(batch, data, the_pool, lease, now);
    FOR r IN SELECT * FROM jsonb_to_recordset(batch->'claims') AS c(lane bigint, gated boolean, count integer) LOOP
      IF r.gated THEN RETURN QUERY SELECT * FROM flyball.claim_gated(the_pool, r.lane, r.count, lease, the_seq, now);
      ELSE RETURN QUERY SELECT * FROM flyball.claim(the_pool, r.lane, r.count, lease, the_seq);
      END IF;
    END LOOP;
    UPDATE flyball.nodes SET seq = the_seq WHERE id = lease;
    IF batch->'notify' THEN PERFORM pg_notify('flyball.', batch->>'sender'); END IF;
  END IF;
  ${given("shards", `RETURN QUERY SELECT (${answer("shard", "shard")}).* FROM flyball.shards WHERE pool = the_pool AND holder = lease;`)}
  RETURN QUERY SELECT * FROM flyball.poll(the_pool, lease, now);
END $$;`;

export const functions = [basics, start, applyWrites, claims, poll, commit];
