SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA flyball;
CREATE TYPE flyball.v279e8fdc_blobs_row AS (
	run bigint,
	step integer,
	part integer,
	value bytea
);
CREATE TYPE flyball.v279e8fdc_children_row AS (
	id text,
	pool bigint,
	shard integer,
	workflow text,
	graph text,
	trace text,
	salt text,
	fingerprint text,
	parent text,
	parent_step integer,
	parent_part integer,
	input bytea,
	given bytea,
	start_body bytea
);
CREATE TYPE flyball.v279e8fdc_claims_row AS (
	queue_id bigint,
	is_limited boolean,
	count integer
);
CREATE TYPE flyball.v279e8fdc_consumed_row AS (
	id bigint
);
CREATE TYPE flyball.v279e8fdc_events_row AS (
	run bigint,
	step integer,
	part integer,
	shard integer,
	delay bigint,
	waits_for_date boolean,
	type text,
	body bytea
);
CREATE TYPE flyball.v279e8fdc_finished_row AS (
	run bigint,
	step integer,
	part integer
);
CREATE TYPE flyball.v279e8fdc_inputs_to_erase_row AS (
	run bigint
);
CREATE TYPE flyball.v279e8fdc_jobs_row AS (
	run bigint,
	step integer,
	part integer,
	shard integer,
	queue_id bigint,
	rank bigint,
	claimed boolean,
	limit_id bigint,
	body bytea
);
CREATE TYPE flyball.v279e8fdc_logs_row AS (
	run bigint,
	step integer,
	part integer,
	attempt integer,
	source text,
	text text
);
CREATE TYPE flyball.v279e8fdc_permits_row AS (
	run bigint,
	step integer,
	part integer,
	lease bigint,
	serial bigint,
	queue_id bigint,
	rank bigint,
	limit_id bigint,
	weight double precision,
	capacity double precision,
	gap_ms double precision
);
CREATE TYPE flyball.v279e8fdc_posted_events_row AS (
	id text,
	type text,
	step integer,
	part integer,
	body bytea
);
CREATE TYPE flyball.v279e8fdc_released_serials_row AS (
	serial bigint
);
CREATE TYPE flyball.v279e8fdc_reply_row AS (
	kind text,
	id bigint,
	run bigint,
	step integer,
	part integer,
	shard integer,
	body bytea
);
CREATE TYPE flyball.v279e8fdc_runs_row AS (
	key bigint,
	state text,
	stop_reason text,
	ended boolean,
	output bytea,
	in_doubt integer,
	owes_undo integer
);
CREATE TYPE flyball.v279e8fdc_shards_row AS (
	shard integer
);
CREATE TYPE flyball.v279e8fdc_stop_requests_row AS (
	run bigint,
	abort boolean
);
CREATE TYPE flyball.v279e8fdc_tasks_row AS (
	run bigint,
	step integer,
	part integer,
	state text,
	attempt integer,
	round integer,
	size integer,
	value bytea,
	count integer,
	error text,
	ms double precision,
	node bigint,
	is_first_row boolean
);
CREATE TYPE flyball.v279e8fdc_timers_to_drop_row AS (
	run bigint,
	step integer
);
CREATE FUNCTION flyball.be_durable() RETURNS text
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'this store now has a newer format than Flyball 0.1.0 can use. Upgrade Flyball'; END $$;
CREATE FUNCTION flyball.lock_gates() RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'this store now has a newer format than Flyball 0.1.0 can use. Upgrade Flyball'; END $$;
CREATE FUNCTION flyball.now_ms() RETURNS bigint
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'this store now has a newer format than Flyball 0.1.0 can use. Upgrade Flyball'; END $$;
CREATE FUNCTION flyball.start(bytea, text) RETURNS TABLE(run_id text, run_key bigint, event_id bigint)
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'this store now has a newer format than Flyball 0.1.0 can use. Upgrade Flyball'; END $$;
CREATE FUNCTION flyball.v279e8fdc_await_standby(call_key text) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '500ms'
    AS $$
BEGIN
  IF current_setting('synchronous_standby_names') <> '' THEN
    PERFORM "flyball".v279e8fdc_be_durable();
    PERFORM pg_advisory_xact_lock(CAST(CAST('"flyball".pools'::regclass AS oid) AS integer), hashtext(call_key));
    PERFORM FROM "flyball".pools WHERE id = 0 FOR KEY SHARE;
  END IF;
  RETURN true;
END $$;
CREATE FUNCTION flyball.v279e8fdc_be_durable() RETURNS text
    LANGUAGE sql
    RETURN concat(CASE current_setting('synchronous_commit'::text) WHEN 'off'::text THEN set_config('synchronous_commit'::text, 'on'::text, true) ELSE NULL::text END, CASE current_setting('client_min_messages'::text) WHEN 'error'::text THEN set_config('client_min_messages'::text, 'warning'::text, true) ELSE NULL::text END);
CREATE FUNCTION flyball.v279e8fdc_claim(the_pool bigint, the_queue bigint, wanted integer, the_lease bigint, the_seq bigint) RETURNS SETOF flyball.v279e8fdc_reply_row
    LANGUAGE plpgsql
    AS $$
BEGIN
  -- The rows are found by ctid and not by a join, whose order the planner might reverse.
  RETURN QUERY UPDATE "flyball".queue q SET holder = the_lease, seq = the_seq WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM "flyball".queue WHERE pool = the_pool AND queue_id = the_queue AND holder IS NULL AND limit_id IS NULL
    ORDER BY rank, run, step, part LIMIT wanted FOR UPDATE SKIP LOCKED
  )) RETURNING 'job', q.queue_id, q.run, q.step, q.part, q.shard, q.body;
END $$;
CREATE FUNCTION flyball.v279e8fdc_claim_limited(the_pool bigint, the_queue bigint, wanted integer, the_lease bigint, the_seq bigint, now bigint) RETURNS SETOF flyball.v279e8fdc_reply_row
    LANGUAGE plpgsql
    AS $$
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
    SELECT limit_id FROM "flyball".limit_queues WHERE pool = the_pool AND queue_id = the_queue AND open_at <= now
      ORDER BY open_at LIMIT wanted
  ) LOOP
    EXIT WHEN wanted = 0;
    held := (SELECT coalesce(sum(weight), 0) FROM "flyball".permits WHERE limit_id = the_limit AND holder IS NOT NULL);
    next := greatest(now - 10, (SELECT next_at FROM "flyball".rate_limits WHERE id = the_limit));
    emptied := true;
    FOR r IN SELECT ctid AS tid, serial, weight, capacity, gap_ms FROM "flyball".permits
      WHERE limit_id = the_limit AND queue_id = the_queue AND holder IS NULL ORDER BY rank, run, step, part, serial LIMIT wanted + 1
    LOOP
      is_full := held > 0 AND held + r.weight > r.capacity;
      IF is_full OR next > now OR wanted = 0 THEN
        UPDATE "flyball".limit_queues SET open_at = CASE WHEN NOT is_full THEN greatest(next, now) END
          WHERE limit_id = the_limit AND queue_id = the_queue;
        emptied := false;
        EXIT;
      END IF;
      admitted := admitted || r.tid;
      IF r.serial IS NOT NULL THEN RETURN NEXT ROW('permit', r.serial, NULL, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row; END IF;
      held := held + r.weight;
      next := next + r.gap_ms;
      wanted := wanted - 1;
    END LOOP;
    IF emptied THEN DELETE FROM "flyball".limit_queues WHERE limit_id = the_limit AND queue_id = the_queue; END IF;
    IF next > now - 10 THEN
      INSERT INTO "flyball".rate_limits (id, next_at, set_at) VALUES (the_limit, next, now)
      ON CONFLICT (id) DO UPDATE SET next_at = next, set_at = now;
    END IF;
  END LOOP;
  -- One statement claims all the permits and their jobs, because starting a statement costs more than updating a row.
  RETURN QUERY WITH granted AS (
    UPDATE "flyball".permits SET holder = the_lease, seq = the_seq WHERE ctid = ANY(admitted) RETURNING run, step, part
  ), claimed AS (
    UPDATE "flyball".queue SET holder = the_lease, seq = the_seq WHERE ctid = ANY(ARRAY(
      SELECT (SELECT ctid FROM "flyball".queue q WHERE (q.run, q.step, q.part) = (g.run, g.step, g.part)) FROM granted g
    )) RETURNING *
  )
  SELECT 'job', q.queue_id, q.run, q.step, q.part, q.shard, q.body FROM claimed q ORDER BY rank, run, step, part;
END $$;
CREATE FUNCTION flyball.v279e8fdc_commit_batch(the_pool bigint, the_lease bigint, the_seq bigint, writing boolean, touches_limits boolean, sets_shards boolean, should_poll boolean, sender text, hint text, the_consumed flyball.v279e8fdc_consumed_row[], the_finished flyball.v279e8fdc_finished_row[], the_released_serials flyball.v279e8fdc_released_serials_row[], the_blobs flyball.v279e8fdc_blobs_row[], the_tasks flyball.v279e8fdc_tasks_row[], the_runs flyball.v279e8fdc_runs_row[], the_jobs flyball.v279e8fdc_jobs_row[], the_permits flyball.v279e8fdc_permits_row[], the_events flyball.v279e8fdc_events_row[], the_children flyball.v279e8fdc_children_row[], the_posted_events flyball.v279e8fdc_posted_events_row[], the_inputs_to_erase flyball.v279e8fdc_inputs_to_erase_row[], the_stop_requests flyball.v279e8fdc_stop_requests_row[], the_timers_to_drop flyball.v279e8fdc_timers_to_drop_row[], the_logs flyball.v279e8fdc_logs_row[], the_claims flyball.v279e8fdc_claims_row[], the_shards flyball.v279e8fdc_shards_row[]) RETURNS SETOF flyball.v279e8fdc_reply_row
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_sort TO 'off'
    SET enable_material TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '500ms'
    SET work_mem TO '1GB'
    AS $$
DECLARE
  fresh boolean := false;
  now bigint;
  request "flyball".v279e8fdc_claims_row;
BEGIN
  IF writing THEN
    IF current_setting('synchronous_commit') = 'off' OR current_setting('client_min_messages') = 'error' THEN PERFORM "flyball".v279e8fdc_be_durable(); END IF;
    IF touches_limits OR EXISTS (SELECT 1 FROM "flyball".permits WHERE holder = the_lease) THEN
      PERFORM "flyball".v279e8fdc_lock_limits();
      -- A released permit may let other tasks start, so the poll must not be skipped.
      should_poll := true;
    END IF;
    -- A batch that is sent again waits here until the transaction of its first copy has ended.
    UPDATE "flyball".batches SET seq = the_seq WHERE lease = the_lease AND seq = the_seq - 1;
    fresh := FOUND;
  END IF;
  IF NOT fresh THEN
    PERFORM FROM "flyball".batches WHERE lease = the_lease AND (seq = the_seq OR NOT writing);
    IF NOT FOUND THEN RETURN; END IF;
  END IF;
  now := "flyball".v279e8fdc_now_ms();
  IF fresh THEN
    
DECLARE
  changed bigint;
  inserted bigint;
  released tid[];
  change "flyball".v279e8fdc_runs_row;
BEGIN
  IF the_consumed IS NOT NULL THEN
    DELETE FROM "flyball".events WHERE id = ANY(ARRAY(SELECT id FROM unnest(the_consumed)));
  END IF;
  IF the_finished IS NOT NULL THEN
    -- A ctid is a row's physical address. The "+ 0" keeps the planner from using an index on holder.
    WITH gone AS (
      DELETE FROM "flyball".queue WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM "flyball".queue q
          WHERE (q.run, q.step, q.part) = (r.run, r.step, r.part) AND q.holder + 0 = the_lease)
        FROM unnest(the_finished) r
      )) RETURNING run, step, part, limit_id
    )
    SELECT count(*), array_agg((SELECT ctid FROM "flyball".permits p WHERE (p.limit_id, p.run, p.step, p.part) = (q.limit_id, q.run, q.step, q.part) AND p.holder IS NOT NULL))
      FILTER (WHERE limit_id IS NOT NULL) INTO changed, released FROM gone q;
    IF changed < cardinality(the_finished) THEN RAISE 'lease % finished a job that it does not hold', the_lease; END IF;
  END IF;
  IF the_released_serials IS NOT NULL THEN
    released := released || ARRAY(SELECT (SELECT ctid FROM "flyball".permits p WHERE p.lease = the_lease AND p.serial = r.serial)
      FROM unnest(the_released_serials) r);
  END IF;
  IF released IS NOT NULL THEN
    DELETE FROM "flyball".limit_queues WHERE limit_id = ANY(ARRAY(SELECT DISTINCT limit_id FROM "flyball".permits WHERE ctid = ANY(released))) AND (SELECT 1 FROM "flyball".permits WHERE limit_id = limit_queues.limit_id
    AND queue_id = limit_queues.queue_id AND holder IS NULL AND (ctid = ANY(released)) IS NOT TRUE LIMIT 1) IS NULL;
    UPDATE "flyball".limit_queues SET open_at = now WHERE limit_id = ANY(ARRAY(SELECT DISTINCT limit_id FROM "flyball".permits WHERE ctid = ANY(released))) AND open_at IS NULL;
    IF FOUND THEN PERFORM pg_notify('flyball.', sender); END IF;
    DELETE FROM "flyball".permits WHERE ctid = ANY(released);
  END IF;
  IF the_blobs IS NOT NULL THEN
    INSERT INTO "flyball".blobs (run, step, part, value) SELECT * FROM unnest(the_blobs)
    ON CONFLICT (run, step, part) DO UPDATE SET value = excluded.value;
  END IF;
  IF the_tasks IS NOT NULL THEN
    -- A plain insert is twice as quick, and the key refuses a second row all the same.
    INSERT INTO "flyball".tasks (run, step, part, state, attempt, round, size, value, count, error, ms, node, at) SELECT run, step, part, state, attempt, round, size, value, count, error, ms, node, now FROM unnest(the_tasks) WHERE is_first_row;
    GET DIAGNOSTICS inserted = ROW_COUNT;
    IF inserted < cardinality(the_tasks) THEN
      INSERT INTO "flyball".tasks AS t (run, step, part, state, attempt, round, size, value, count, error, ms, node, at) SELECT run, step, part, state, attempt, round, size, value, count, error, ms, node, now FROM unnest(the_tasks) WHERE NOT is_first_row
      ON CONFLICT (run, step, part) DO UPDATE SET (state, attempt, round, size, value, count, error, ms, node, at) =
        (excluded.state, excluded.attempt, excluded.round, excluded.size, excluded.value, excluded.count, excluded.error,
         excluded.ms, excluded.node, now)
      WHERE t.state NOT IN ('done', 'skipped', 'fallback') OR t.round < excluded.round;
      GET DIAGNOSTICS changed = ROW_COUNT;
      IF inserted + changed < cardinality(the_tasks) THEN RAISE 'a second result for one task'; END IF;
    END IF;
  END IF;
  IF the_inputs_to_erase IS NOT NULL THEN
    DECLARE erased bigint[] := ARRAY(SELECT run FROM unnest(the_inputs_to_erase));
    BEGIN
      DELETE FROM "flyball".tasks WHERE run = ANY(erased) AND step = 0 AND part = 0;
      DELETE FROM "flyball".blobs WHERE run = ANY(erased) AND step = 0 AND part = 0;
    END;
  END IF;
  IF the_runs IS NOT NULL THEN
    -- Runs are updated one by one and not by a join, whose order the planner might reverse.
    FOREACH change IN ARRAY the_runs LOOP
      UPDATE "flyball".runs SET state = change.state, trouble = change.stop_reason, output = change.output,
        in_doubt = change.in_doubt, owes_undo = change.owes_undo,
        last_code = (SELECT digest FROM "flyball".served_code s WHERE s.pool = runs.pool AND s.graph = runs.graph),
        ended_at = CASE WHEN change.ended THEN now END WHERE key = change.key;
      IF change.state IN ('failed', 'cancelled') THEN DELETE FROM "flyball".stop_requests WHERE run = change.key; END IF;
    END LOOP;
  END IF;
  IF the_jobs IS NOT NULL THEN
    INSERT INTO "flyball".queue (run, step, part, pool, shard, queue_id, rank, holder, limit_id, body)
    SELECT run, step, part, the_pool, shard, queue_id, rank, CASE WHEN claimed THEN the_lease END, limit_id, body
      FROM unnest(the_jobs);
  END IF;
  IF the_permits IS NOT NULL THEN
    INSERT INTO "flyball".permits (run, step, part, lease, serial, queue_id, rank, limit_id, weight, capacity, gap_ms, pool) SELECT run, step, part, lease, serial, queue_id, rank, limit_id, weight, capacity, gap_ms, the_pool FROM unnest(the_permits);
    INSERT INTO "flyball".limit_queues (limit_id, queue_id, pool, open_at)
      SELECT DISTINCT limit_id, queue_id, the_pool, now FROM unnest(the_permits) ON CONFLICT DO NOTHING;
  END IF;
  IF the_events IS NOT NULL THEN
    INSERT INTO "flyball".events (pool, shard, due, set_at, type, run, step, part, body)
    SELECT the_pool, shard, now + delay, CASE WHEN waits_for_date THEN 0 ELSE now END, type, run, step, part, body
      FROM unnest(the_events);
  END IF;
  IF the_children IS NOT NULL THEN
    DECLARE taken text[] := ARRAY(SELECT run_id FROM "flyball".v279e8fdc_start(the_children, NULL) WHERE run_key IS NULL);
    BEGIN INSERT INTO "flyball".events (pool, shard, due, type, run, step, part, body) SELECT pool, shard, now, 'retry', key, 0, -1, '' FROM "flyball".runs
      WHERE id = ANY(taken); END;
  END IF;
  IF the_posted_events IS NOT NULL THEN
    INSERT INTO "flyball".events (pool, shard, due, type, run, step, part, body) SELECT u.pool, u.shard, now, r.type, u.key, r.step, r.part, r.body
    FROM unnest(the_posted_events) r, LATERAL (SELECT * FROM "flyball".runs WHERE id = r.id LIMIT 1) u;
  END IF;
  IF the_stop_requests IS NOT NULL THEN
    DECLARE stopped bigint[] := ARRAY(SELECT run FROM unnest(the_stop_requests));
    BEGIN
      INSERT INTO "flyball".stop_requests AS h (run, abort) SELECT run, CAST(abort AS integer) FROM unnest(the_stop_requests)
      ON CONFLICT (run) DO UPDATE SET abort = greatest(h.abort, excluded.abort);
      released := ARRAY(SELECT (SELECT ctid FROM "flyball".permits p
          WHERE (p.limit_id, p.run, p.step, p.part) = (q.limit_id, q.run, q.step, q.part) AND (p.queue_id, p.rank) = (q.queue_id, q.rank) AND p.holder IS NULL)
        FROM "flyball".queue q WHERE run = ANY(stopped) AND step >= 0 AND holder IS NULL AND limit_id IS NOT NULL);
      DELETE FROM "flyball".limit_queues WHERE limit_id = ANY(ARRAY(SELECT DISTINCT limit_id FROM "flyball".permits WHERE ctid = ANY(released))) AND (SELECT 1 FROM "flyball".permits WHERE limit_id = limit_queues.limit_id
    AND queue_id = limit_queues.queue_id AND holder IS NULL AND (ctid = ANY(released)) IS NOT TRUE LIMIT 1) IS NULL;
      UPDATE "flyball".limit_queues SET open_at = now WHERE limit_id = ANY(ARRAY(SELECT DISTINCT limit_id FROM "flyball".permits WHERE ctid = ANY(released))) AND open_at IS NULL;
      DELETE FROM "flyball".permits WHERE ctid = ANY(released);
      WITH gone AS (DELETE FROM "flyball".queue WHERE run = ANY(stopped) AND step >= 0 AND holder IS NULL RETURNING *)
      INSERT INTO "flyball".events (pool, shard, due, type, run, step, part, body) SELECT pool, shard, now, 'withdrawn', run, step, part, body FROM gone;
      UPDATE "flyball".events SET due = now WHERE run = ANY(stopped) AND type = 'requeue' AND step >= 0;
    END;
  END IF;
  IF the_timers_to_drop IS NOT NULL THEN
    DELETE FROM "flyball".events WHERE id = ANY(ARRAY(
      SELECT unnest(ARRAY(SELECT id FROM "flyball".events e WHERE (e.run, e.step) = (r.run, r.step) AND e.type = 'timer'))
      FROM unnest(the_timers_to_drop) r));
  END IF;
  IF the_logs IS NOT NULL THEN
    INSERT INTO "flyball".logs (run, step, part, attempt, source, text, at) SELECT *, now FROM unnest(the_logs);
  END IF;
  IF sets_shards THEN
    DECLARE wanted integer[] := ARRAY(SELECT shard FROM unnest(the_shards));
    BEGIN
      DELETE FROM "flyball".shards WHERE pool = the_pool AND holder = the_lease AND shard <> ALL(wanted);
      IF FOUND THEN UPDATE "flyball".pools SET version = version + 1 WHERE id = the_pool; END IF;
      INSERT INTO "flyball".shards (pool, shard, holder) SELECT the_pool, unnest(wanted), the_lease
      ON CONFLICT DO NOTHING;
    END;
  END IF;
END;
    FOREACH request IN ARRAY coalesce(the_claims, '{}') LOOP
      IF request.is_limited THEN
        RETURN QUERY SELECT * FROM "flyball".v279e8fdc_claim_limited(the_pool, request.queue_id, request.count, the_lease, the_seq, now);
      ELSE
        RETURN QUERY SELECT * FROM "flyball".v279e8fdc_claim(the_pool, request.queue_id, request.count, the_lease, the_seq);
      END IF;
    END LOOP;
    IF hint IS NOT NULL THEN PERFORM pg_notify('flyball.', hint); END IF;
  ELSIF writing THEN
    PERFORM "flyball".v279e8fdc_await_standby(CAST(the_lease AS text));
    RETURN QUERY SELECT 'job', q.queue_id, q.run, q.step, q.part, q.shard, q.body FROM "flyball".queue q WHERE holder = the_lease AND seq = the_seq;
    RETURN QUERY SELECT (ROW('permit', serial, NULL, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row).* FROM "flyball".permits p WHERE p.lease = the_lease AND seq = the_seq;
  END IF;
  IF sets_shards THEN
    RETURN QUERY SELECT (ROW('shard', shard, NULL, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row).* FROM "flyball".shards WHERE pool = the_pool AND holder = the_lease;
  END IF;
  IF should_poll THEN RETURN QUERY SELECT * FROM "flyball".v279e8fdc_poll(the_pool, the_lease, now, writing);
  ELSE RETURN NEXT ROW('poll-skipped', now, NULL, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row;
  END IF;
END $$;
CREATE FUNCTION flyball.v279e8fdc_lock_limits() RETURNS void
    LANGUAGE sql
    AS $$ SELECT pg_advisory_xact_lock(CAST(CAST('"flyball".rate_limits'::regclass AS oid) AS integer), 0) $$;
CREATE FUNCTION flyball.v279e8fdc_now_ms() RETURNS bigint
    LANGUAGE sql
    RETURN (floor((date_part('epoch'::text, clock_timestamp()) * (1000)::double precision)))::bigint;
CREATE FUNCTION flyball.v279e8fdc_poll(the_pool bigint, lease bigint, now bigint, writing boolean) RETURNS SETOF flyball.v279e8fdc_reply_row
    LANGUAGE plpgsql
    AS $$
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
    UNION ALL SELECT e.* FROM firsts, LATERAL (SELECT shard, due FROM "flyball".events e
      WHERE e.pool = the_pool AND e.shard > firsts.shard ORDER BY shard, due LIMIT 1) e
  )
  SELECT array_agg(shard) FILTER (WHERE first <= now), array_agg(shard) FILTER (WHERE first = 0),
    min(first) INTO ready, starting, wake
  FROM firsts WHERE first IS NOT NULL
    AND (SELECT holder FROM "flyball".shards s WHERE (s.pool, s.shard) = (the_pool, firsts.shard)) = lease;
  IF ready IS NOT NULL THEN
    RETURN QUERY SELECT type, id, run, step, part, shard, body FROM (
      SELECT e.*, sum(octet_length(body)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
      FROM unnest(ready) s(shard), LATERAL (
        SELECT * FROM "flyball".events e WHERE e.pool = the_pool AND e.shard = s.shard AND due BETWEEN 1 AND now
        ORDER BY due, id LIMIT ceil(4096.0 / cardinality(ready))
      ) e
    ) e WHERE coalesce(before, 0) <= 33554432;
  END IF;
  IF starting IS NOT NULL THEN
    RETURN QUERY SELECT type, id, run, step, part, e.shard, body FROM unnest(starting) s(shard), LATERAL (
      SELECT * FROM "flyball".events e WHERE e.pool = the_pool AND e.shard = s.shard AND due = 0
      ORDER BY id LIMIT ceil(256.0 / cardinality(starting))
    ) e ORDER BY id;
  END IF;
  the_queue := -1;
  LOOP
    SELECT queue_id, rank INTO head FROM "flyball".queue
      WHERE pool = the_pool AND queue_id > the_queue AND holder IS NULL AND limit_id IS NULL
    ORDER BY queue_id, rank LIMIT 1;
    EXIT WHEN NOT FOUND;
    RETURN NEXT ROW('head', head.queue_id, head.rank, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row;
    the_queue := head.queue_id;
  END LOOP;
  the_queue := -1;
  LOOP
    SELECT queue_id, limit_id, open_at INTO head FROM "flyball".limit_queues
      WHERE pool = the_pool AND queue_id > the_queue AND open_at IS NOT NULL
    ORDER BY queue_id, open_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    the_queue := head.queue_id;
    IF head.open_at > now THEN
      wake := least(wake, ceil(head.open_at));
    ELSE
      RETURN NEXT ROW('limited-head', the_queue, coalesce((SELECT rank FROM "flyball".permits WHERE limit_id = head.limit_id AND queue_id = the_queue AND holder IS NULL ORDER BY rank LIMIT 1), 0), NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row;
    END IF;
  END LOOP;
  RETURN QUERY SELECT (ROW('stop', abort, run, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row).* FROM "flyball".stop_requests h
    WHERE (SELECT true FROM "flyball".queue q WHERE q.run = h.run AND q.holder = lease LIMIT 1);
  -- The node acts on events and stop requests, so they must be durable. A batch that writes waits for the standby anyway.
  IF NOT writing AND (FOUND OR ready IS NOT NULL) THEN PERFORM "flyball".v279e8fdc_await_standby(CAST(lease AS text)); END IF;
  IF wake IS NOT NULL THEN RETURN NEXT ROW('wake-at', CASE wake WHEN 0 THEN now ELSE wake END, NULL, NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row; END IF;
  RETURN NEXT ROW('now', now, (SELECT version FROM "flyball".pools WHERE id = the_pool), NULL, NULL, NULL, NULL)::"flyball".v279e8fdc_reply_row;
END $$;
CREATE FUNCTION flyball.v279e8fdc_start(wanted flyball.v279e8fdc_children_row[], hint text) RETURNS TABLE(run_id text, run_key bigint, event_id bigint)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_sort TO 'off'
    SET enable_material TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '500ms'
    SET work_mem TO '1GB'
    AS $$
BEGIN
  PERFORM "flyball".v279e8fdc_be_durable();
  RETURN QUERY WITH made AS (
    INSERT INTO "flyball".runs (id, pool, shard, workflow, graph, state, parent, parent_step, parent_part, created_at,
      trace, salt, fingerprint, code)
    SELECT id, pool, shard, workflow, graph, 'running', parent, parent_step, parent_part, (SELECT "flyball".v279e8fdc_now_ms()),
      trace, salt, fingerprint, (SELECT digest FROM "flyball".served_code s WHERE s.pool = w.pool AND s.graph = w.graph) FROM unnest(wanted) w
    ON CONFLICT (id) DO NOTHING RETURNING key, id
  ), by_id AS (
    -- This uses a JSON object, because under entryPointSettings a join would compare every run with every other.
    SELECT jsonb_object_agg(id, key) AS keys FROM made
  ), keyed AS (
    SELECT CAST(keys->r.id AS bigint) AS run, r.* FROM by_id, unnest(wanted) r
  ), inputs AS (
    SELECT run, part, value, octet_length(value) AS size
    FROM keyed, LATERAL (VALUES (-1, input), (0, given)) r(part, value)
    WHERE run IS NOT NULL AND value IS NOT NULL
  ), stored AS (
    INSERT INTO "flyball".tasks (run, step, part, state, attempt, round, size, value, at)
    SELECT run, 0, part, 'done', 0, 0, size, CASE WHEN size <= 2048 THEN value END, (SELECT "flyball".v279e8fdc_now_ms())
      FROM inputs
  ), stored_apart AS (
    INSERT INTO "flyball".blobs (run, step, part, value)
    SELECT run, 0, part, value FROM inputs WHERE size > 2048
  ), start_events AS (
    INSERT INTO "flyball".events (pool, shard, due, type, run, step, part, body) SELECT pool, shard, 0, 'start', run, 0, -1, start_body FROM keyed WHERE run IS NOT NULL
    RETURNING id
  )
  SELECT CAST(id AS text), run, (SELECT min(id) FROM start_events) FROM keyed WHERE run IS NULL OR cardinality(wanted) = 1;
  -- A transaction has no id until it writes, so without an id all the runs existed already.
  IF pg_current_xact_id_if_assigned() IS NULL THEN PERFORM "flyball".v279e8fdc_await_standby((wanted[1]).id); END IF;
  IF hint IS NOT NULL THEN PERFORM pg_notify('flyball.', hint); END IF;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE flyball.batches (
    lease bigint NOT NULL,
    seq bigint NOT NULL
)
WITH (vacuum_truncate='false');
CREATE TABLE flyball.blobs (
    run bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    value bytea NOT NULL
);
ALTER TABLE ONLY flyball.blobs ALTER COLUMN value SET STORAGE EXTERNAL;
CREATE TABLE flyball.decisions (
    id bigint NOT NULL,
    pool bigint NOT NULL,
    at bigint NOT NULL,
    decision text NOT NULL
);
ALTER TABLE flyball.decisions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.decisions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.events (
    id bigint NOT NULL,
    pool bigint NOT NULL,
    shard integer NOT NULL,
    due bigint NOT NULL,
    type text NOT NULL,
    run bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    body bytea,
    set_at bigint
)
WITH (vacuum_truncate='false');
ALTER TABLE ONLY flyball.events ALTER COLUMN body SET STORAGE EXTERNAL;
ALTER TABLE flyball.events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.facts (
    kind text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE flyball.format (
    version integer
);
CREATE TABLE flyball.gates (
    next_at bigint
);
CREATE TABLE flyball.graphs (
    hash text NOT NULL,
    graph text NOT NULL,
    deploy_order bigint
);
CREATE TABLE flyball.limit_queues (
    limit_id bigint NOT NULL,
    queue_id bigint NOT NULL,
    pool bigint NOT NULL,
    open_at double precision
);
CREATE TABLE flyball.logs (
    id bigint NOT NULL,
    run bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    attempt integer NOT NULL,
    source text NOT NULL,
    text text NOT NULL,
    at bigint NOT NULL
);
ALTER TABLE flyball.logs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.migrations (
    number integer NOT NULL
);
CREATE TABLE flyball.nodes (
    id bigint NOT NULL,
    pool bigint NOT NULL,
    beat bigint DEFAULT 0 NOT NULL,
    joined_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    info text NOT NULL,
    report text
)
WITH (vacuum_truncate='false');
CREATE TABLE flyball.permits (
    run bigint,
    step integer,
    part integer,
    lease bigint,
    serial bigint,
    pool bigint NOT NULL,
    queue_id bigint NOT NULL,
    rank bigint NOT NULL,
    limit_id bigint NOT NULL,
    weight double precision NOT NULL,
    capacity double precision NOT NULL,
    gap_ms double precision NOT NULL,
    holder bigint,
    seq bigint,
    CONSTRAINT permits_one_owner CHECK (((run IS NULL) <> (lease IS NULL)))
)
WITH (vacuum_truncate='false');
ALTER TABLE ONLY flyball.permits REPLICA IDENTITY FULL;
CREATE TABLE flyball.pools (
    id bigint NOT NULL,
    controller bigint,
    desired text,
    version bigint DEFAULT 0 NOT NULL
);
CREATE TABLE flyball.pruned (
    key bigint NOT NULL,
    id text NOT NULL
);
CREATE TABLE flyball.queue (
    run bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    pool bigint NOT NULL,
    shard integer NOT NULL,
    queue_id bigint NOT NULL,
    rank bigint NOT NULL,
    holder bigint,
    seq bigint,
    limit_id bigint,
    body bytea NOT NULL,
    gate bigint,
    lane bigint
)
WITH (vacuum_truncate='false');
CREATE TABLE flyball.rate_limits (
    id bigint NOT NULL,
    next_at double precision NOT NULL,
    set_at bigint
);
CREATE TABLE flyball.runs (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    pool bigint NOT NULL,
    shard integer NOT NULL,
    workflow text NOT NULL,
    graph text NOT NULL,
    state text NOT NULL,
    trouble text,
    output bytea,
    parent text COLLATE pg_catalog."C",
    parent_step integer,
    parent_part integer,
    created_at bigint NOT NULL,
    ended_at bigint,
    trace text,
    salt text,
    fingerprint text,
    in_doubt integer DEFAULT 0 NOT NULL,
    owes_undo integer DEFAULT 0 NOT NULL,
    code text,
    last_code text
);
ALTER TABLE flyball.runs ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.runs_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.samples (
    step_ms integer NOT NULL,
    place integer NOT NULL,
    at bigint NOT NULL,
    sample text NOT NULL
);
CREATE TABLE flyball.served_code (
    pool bigint NOT NULL,
    graph text NOT NULL,
    workflow text NOT NULL,
    version text NOT NULL,
    digest text NOT NULL
);
CREATE TABLE flyball.shards (
    pool bigint NOT NULL,
    shard integer NOT NULL,
    holder bigint NOT NULL
);
CREATE TABLE flyball.stop_requests (
    run bigint NOT NULL,
    abort integer NOT NULL
);
CREATE TABLE flyball.stream_chunks (
    stream bigint NOT NULL,
    kind text NOT NULL,
    first bigint NOT NULL,
    count bigint NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY flyball.stream_chunks ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE flyball.stream_states (
    stream bigint NOT NULL,
    scan text NOT NULL,
    state bytea NOT NULL
);
ALTER TABLE ONLY flyball.stream_states ALTER COLUMN state SET STORAGE EXTERNAL;
CREATE TABLE flyball.streams (
    key bigint NOT NULL,
    id text COLLATE pg_catalog."C",
    workflow text NOT NULL,
    graph text NOT NULL,
    live integer NOT NULL,
    state text DEFAULT 'running'::text NOT NULL,
    owner bigint,
    seq bigint DEFAULT 0 NOT NULL,
    sessions bigint DEFAULT 0 NOT NULL,
    stored bigint DEFAULT 0 NOT NULL,
    committed bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    total bigint,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    ended_at bigint,
    objective text NOT NULL,
    report text,
    salt text,
    code text,
    last_code text,
    CONSTRAINT upgrade_flyball_to_delete_streams CHECK (((id IS NOT NULL) OR (salt IS NULL)))
);
ALTER TABLE flyball.streams ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.streams_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.tasks (
    run bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    state text NOT NULL,
    attempt integer NOT NULL,
    round integer NOT NULL,
    size integer NOT NULL,
    value bytea,
    count integer,
    error text,
    ms double precision,
    node bigint,
    at bigint NOT NULL
);
CREATE TABLE flyball.trace_marks (
    run bigint NOT NULL,
    sent_until bigint NOT NULL,
    end_count integer NOT NULL
);
INSERT INTO flyball.batches VALUES (126796318859405, 29);
INSERT INTO flyball.batches VALUES (198182256988762, 3);
INSERT INTO flyball.batches VALUES (173705966422024, 1);
INSERT INTO flyball.blobs VALUES (8, 1, -1, '\x226f6c6420202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202022');
INSERT INTO flyball.blobs VALUES (10, 1, -1, '\x226f6c6420202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202022');
INSERT INTO flyball.blobs VALUES (12, 1, -1, '\x226f6c6420202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202022');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (1, 0, 1735689574903, '{"kind":"start-navigator","text":"old-host:11681 became the navigator, because the cluster had none","figures":{"shardsBefore":0,"shards":64,"cachedRuns":0,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (2, 0, 1735689574930, '{"kind":"start-dispatcher","text":"old-host:11681 started to use 2 slots for tasks, because all slots are kept ready until the load is known","figures":{"slotsBefore":0,"slots":2,"running":0,"unrepeatable":0,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (3, 4318756767941679, 1735689592321, '{"kind":"start-navigator","text":"old-host:12428 became the navigator, because the cluster had none","figures":{"shardsBefore":0,"shards":1,"cachedRuns":0,"eventsWaiting":1,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (4, 4318756767941679, 1735689592348, '{"kind":"start-dispatcher","text":"old-host:12428 started to use 2 slots for tasks, because all slots are kept ready until the load is known","figures":{"slotsBefore":0,"slots":2,"running":0,"unrepeatable":0,"eventsWaiting":1,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (5, 3601922199399032, 1735689597819, '{"kind":"start-navigator","text":"old-host:12571 became the navigator, because the cluster had none","figures":{"shardsBefore":0,"shards":1,"cachedRuns":0,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (6, 3601922199399032, 1735689597899, '{"kind":"start-dispatcher","text":"old-host:12571 started to use 2 slots for tasks, because all slots are kept ready until the load is known","figures":{"slotsBefore":0,"slots":2,"running":0,"unrepeatable":0,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (7, 3601922199399032, 1735689598320, '{"kind":"stop-dispatcher","text":"old-host:12571 lowered its slots for tasks from 2 to 1, because streams need them","figures":{"slotsBefore":2,"slots":1,"running":0,"unrepeatable":0,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (8, 3601922199399032, 1735689598340, '{"kind":"start-processor","text":"old-host:12571 started to use 1 slot for streams, because they asked for 1","figures":{"slotsBefore":0,"slots":1,"wanted":1,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (9, 3601922199399032, 1735689598407, '{"kind":"start-processor","text":"old-host:12571 raised its slots for streams from 1 to 2, because they asked for 2","figures":{"slotsBefore":1,"slots":2,"wanted":2,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.decisions OVERRIDING SYSTEM VALUE VALUES (10, 3601922199399032, 1735689598490, '{"kind":"want","text":"the pool could use 3 slots and has 2, because streams asked for 2 and runs for the rest","figures":{"wanted":3,"slots":2,"eventsWaiting":0,"eventsPerSecond":0,"tasksWaiting":0,"tasksPerSecond":0}}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (4, 0, 40, 1735693175737, 'requeue', 3, 2, -1, '\x530000007b2272756e4964223a227265747279696e67222c2272756e4b6579223a332c2273616c74223a22623633332d366263393539396162303963222c22617474656d7074223a322c226661696c75726573223a317d', 1735689575737);
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (8, 0, 57, 1736294377462, 'timer', 6, 2, -1, '\x', 1735689577462);
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (15, 0, 24, 0, 'start', 13, 0, -1, '\x540000005b22756e7365656e222c22717565756564222c223966313938643431653761383935353462356535356332623839646665633035222c302c2d312c6e756c6c2c22613936632d643832376662353833323539225d0000000000000000', NULL);
INSERT INTO flyball.facts VALUES ('admission', '45bc55c92136c417185c83aafc94811e', '{"cores":0.0008365139442858738,"thread":0.0008365139442858738,"bytes":0,"limit":1,"tight":false}', 1735689576666);
INSERT INTO flyball.facts VALUES ('admission', '4a9c3819bcbd88f96d8e59dc32e8a924', '{"cores":0.000640432440589075,"thread":0.000640432440589075,"bytes":0,"limit":1,"tight":false}', 1735689576667);
INSERT INTO flyball.facts VALUES ('admission', '7df1d427d8ccaa0aa3fd6022a7a982cb', '{"cores":0.0009028127640159024,"thread":0.0009028127640159024,"bytes":0,"limit":1,"tight":false}', 1735689576669);
INSERT INTO flyball.facts VALUES ('admission', '8a27d3440a54268238c495b2b3dbe300', '{"cores":0.04582814200190503,"thread":0.04582814200190503,"bytes":1835008,"limit":1,"tight":false}', 1735689576671);
INSERT INTO flyball.facts VALUES ('admission', '8c008e9388297cb0d3064258743e6cad', '{"cores":0.0005748907390964273,"thread":0.0005748907390964273,"bytes":0,"limit":1,"tight":false}', 1735689576674);
INSERT INTO flyball.facts VALUES ('admission', '955377c42107fb5c478de21410312bf2', '{"cores":0.02193152418191408,"thread":0.02193152418191408,"bytes":0,"limit":1,"tight":false}', 1735689576676);
INSERT INTO flyball.facts VALUES ('admission', 'd5f05f0390d32d4c2bc5541a4e81b851', '{"cores":0.009328595292982203,"thread":0.009328595292982203,"bytes":0,"limit":1,"tight":false}', 1735689576677);
INSERT INTO flyball.facts VALUES ('admission', 'ec6147bae878e2c23227a04371a7d487', '{"cores":0.011071192214919128,"thread":0.011071192214919128,"bytes":0,"limit":1,"tight":false}', 1735689576683);
INSERT INTO flyball.facts VALUES ('admission', '0a23c538a4d4d89253ae8636e070da3e', '{"cores":0.02795321197204195,"thread":0.02795321197204195,"bytes":262144,"limit":1,"tight":false}', 1735689578716);
INSERT INTO flyball.facts VALUES ('admission', '9153f7d21e64708c1333fbbd16841dbd', '{"cores":0.00129710818230147,"thread":0.00129710818230147,"bytes":0,"limit":1,"tight":false}', 1735689578732);
INSERT INTO flyball.facts VALUES ('workflow', 'failed', '"4edd983ece834008a010b33419109ed1"', 1735689580141);
INSERT INTO flyball.facts VALUES ('workflow', 'finished', '"d1eec359b7658e56fb5d2574889755db"', 1735689580147);
INSERT INTO flyball.facts VALUES ('workflow', 'mapping', '"c9d09aad93ebbb75eac0c05e57614b96"', 1735689580153);
INSERT INTO flyball.facts VALUES ('workflow', 'parent', '"52e72612f2387c721bc7cd5d7ca9e273"', 1735689580157);
INSERT INTO flyball.facts VALUES ('workflow', 'paying', '"86483e2d62e34a0c5fb57b3a6749c3b1"', 1735689580171);
INSERT INTO flyball.facts VALUES ('workflow', 'queued', '"9f198d41e7a89554b5e55c2b89dfec05"', 1735689580184);
INSERT INTO flyball.facts VALUES ('workflow', 'retrying', '"16f7b6b578e25b9a3e819359a90e0dd8"', 1735689580193);
INSERT INTO flyball.facts VALUES ('workflow', 'running', '"956c98fae4f9c6a7e803ede5ddcc8b03"', 1735689580195);
INSERT INTO flyball.facts VALUES ('workflow', 'sleeping', '"4a1b6d7840d944f3a6d1450a8f361802"', 1735689580207);
INSERT INTO flyball.facts VALUES ('workflow', 'sums', '"90bde4bb66583bc0cfb9fbebdbe94a8f"', 1735689580207);
INSERT INTO flyball.facts VALUES ('workflow', 'waiting', '"8e5fa6c147df25a5396343a5b36b6dd4"', 1735689580209);
INSERT INTO flyball.facts VALUES ('admission', 'e2bfa6efd35b7b4abe7d80d598a41518', '{"cores":0.04115644203839324,"thread":0.04115644203839324,"bytes":0,"limit":1,"tight":false}', 1735689580826);
INSERT INTO flyball.facts VALUES ('admission', 'cbc51197cd164622ad781590b6a8555a', '{"cores":0.0013116063358818049,"thread":0.0013116063358818049,"bytes":0,"limit":2,"tight":false}', 1735689586984);
INSERT INTO flyball.facts VALUES ('resume', '4318756767941679', '{"id":"own","command":"flyball run flow.ts --id own --workflow running"}', 1735689591579);
INSERT INTO flyball.facts VALUES ('admission', 'e5eb3329411a5725fa7ac6fc612f8e27', '{"cores":0.043036834564892414,"thread":0.043036834564892414,"bytes":0,"limit":1,"tight":false}', 1735689594096);
INSERT INTO flyball.format VALUES (2);
INSERT INTO flyball.graphs VALUES ('4edd983ece834008a010b33419109ed1', '{"name":"failed","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"second","verb":"task","needs":[],"after":[1],"effect":"at-least-once"}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 1);
INSERT INTO flyball.graphs VALUES ('d1eec359b7658e56fb5d2574889755db', '{"name":"finished","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none","schema":{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{"at":{"x-kind":"date"}},"required":["at"],"x-library":"zod"}},{"name":"kinds","verb":"task","needs":[["input",{"step":0,"path":[]}]],"after":[],"effect":"at-least-once"}],"output":{"ref":{"step":1,"path":[]}}}', 2);
INSERT INTO flyball.graphs VALUES ('c9d09aad93ebbb75eac0c05e57614b96', '{"name":"mapping","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"each","verb":"map","needs":[],"after":[],"effect":"at-least-once","limit":{"name":"two","concurrency":2},"list":{"step":0,"path":[]}}],"output":{"ref":{"step":1,"path":[]}}}', 3);
INSERT INTO flyball.graphs VALUES ('52e72612f2387c721bc7cd5d7ca9e273', '{"name":"parent","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"child","verb":"call","needs":[],"after":[1],"effect":"at-least-once","child":{"name":"running","graph":"956c98fae4f9c6a7e803ede5ddcc8b03","checks":false,"undoes":false},"argument":{"nothing":true}}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 4);
INSERT INTO flyball.graphs VALUES ('956c98fae4f9c6a7e803ede5ddcc8b03', '{"name":"running","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"second","verb":"task","needs":[["large",{"step":1,"path":[]}]],"after":[],"effect":"at-least-once"}],"output":{"ref":{"step":2,"path":[]}}}', 5);
INSERT INTO flyball.graphs VALUES ('86483e2d62e34a0c5fb57b3a6749c3b1', '{"name":"paying","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"second","verb":"task","needs":[],"after":[1],"effect":"at-most-once"}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 6);
INSERT INTO flyball.graphs VALUES ('9f198d41e7a89554b5e55c2b89dfec05', '{"name":"queued","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"second","verb":"task","needs":[],"after":[1],"effect":"at-least-once","on":["later"]}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 7);
INSERT INTO flyball.graphs VALUES ('16f7b6b578e25b9a3e819359a90e0dd8', '{"name":"retrying","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"second","verb":"task","needs":[],"after":[1],"effect":"at-least-once","retries":{"count":1,"delayMs":3600000,"factor":2,"delayMsMax":3600000}}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 8);
INSERT INTO flyball.graphs VALUES ('4a1b6d7840d944f3a6d1450a8f361802', '{"name":"sleeping","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"week","verb":"sleep","needs":[],"after":[1],"effect":"at-least-once","sleepMs":604800000},{"name":"second","verb":"task","needs":[],"after":[2],"effect":"at-least-once"}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":3,"path":[]}}]}}', 9);
INSERT INTO flyball.graphs VALUES ('90bde4bb66583bc0cfb9fbebdbe94a8f', '{"name":"sums","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"n","verb":"task","needs":[["input",{"step":0,"path":[]}]],"after":[],"effect":"at-least-once"},{"name":"sum","verb":"scan","needs":[["n",{"step":1,"path":[]}]],"after":[],"effect":"at-least-once"}],"output":{"ref":{"step":2,"path":[]}}}', 10);
INSERT INTO flyball.graphs VALUES ('8e5fa6c147df25a5396343a5b36b6dd4', '{"name":"waiting","version":"","steps":[{"name":"(input)","verb":"input","needs":[],"after":[],"effect":"none"},{"name":"first","verb":"task","needs":[],"after":[],"effect":"at-least-once"},{"name":"go","verb":"signal","needs":[],"after":[1],"effect":"none","schema":{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"string","x-library":"zod"}}],"output":{"list":[{"ref":{"step":1,"path":[]}},{"ref":{"step":2,"path":[]}}]}}', 11);
INSERT INTO flyball.limit_queues VALUES (41456758126123, 4389513291484341, 0, NULL);
INSERT INTO flyball.logs OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, -1, 1, 'log', 'a line', 1735689575463);
INSERT INTO flyball.logs OVERRIDING SYSTEM VALUE VALUES (2, 2, 2, -1, 1, 'engine', 'failed: RangeError: not yet', 1735689575627);
INSERT INTO flyball.logs OVERRIDING SYSTEM VALUE VALUES (3, 3, 2, -1, 1, 'engine', 'failed: RangeError: not yet; trying again in 1 h', 1735689575737);
INSERT INTO flyball.migrations VALUES (2);
INSERT INTO flyball.nodes VALUES (198182256988762, 4318756767941679, 16, 1735689592150, 1735689598829, '{"name":"old-host:12428","machine":"ebb511e51886848a106ea19090359a2f","pid":12428,"birth":"2003714","slots":2,"labels":[],"graphs":["4edd983ece834008a010b33419109ed1","d1eec359b7658e56fb5d2574889755db","c9d09aad93ebbb75eac0c05e57614b96","52e72612f2387c721bc7cd5d7ca9e273","956c98fae4f9c6a7e803ede5ddcc8b03","86483e2d62e34a0c5fb57b3a6749c3b1","9f198d41e7a89554b5e55c2b89dfec05","16f7b6b578e25b9a3e819359a90e0dd8","4a1b6d7840d944f3a6d1450a8f361802","90bde4bb66583bc0cfb9fbebdbe94a8f","8e5fa6c147df25a5396343a5b36b6dd4"]}', '{"draining":false,"navigator":{"shards":1,"cachedRuns":1,"eventsPerSecond":0,"busy":0.00313},"dispatcher":{"slots":2,"processes":1,"running":1,"unrepeatable":1,"tasksPerSecond":0,"busy":0,"slotsEach":0.000244,"runnable":[],"startMs":1753,"lanes":[{"signature":"df15d02694f70145881dbe78050e39b4","workflow":"running","task":"second","inFlight":1,"limit":16}]},"storeBusy":0.291}');
INSERT INTO flyball.nodes VALUES (173705966422024, 3601922199399032, 9, 1735689597248, 1735689598748, '{"name":"old-host:12571","machine":"ebb511e51886848a106ea19090359a2f","pid":12571,"birth":"2004314","slots":2,"labels":[],"graphs":["4edd983ece834008a010b33419109ed1","d1eec359b7658e56fb5d2574889755db","c9d09aad93ebbb75eac0c05e57614b96","52e72612f2387c721bc7cd5d7ca9e273","956c98fae4f9c6a7e803ede5ddcc8b03","86483e2d62e34a0c5fb57b3a6749c3b1","9f198d41e7a89554b5e55c2b89dfec05","16f7b6b578e25b9a3e819359a90e0dd8","4a1b6d7840d944f3a6d1450a8f361802","90bde4bb66583bc0cfb9fbebdbe94a8f","8e5fa6c147df25a5396343a5b36b6dd4"]}', '{"draining":false,"navigator":{"shards":1,"cachedRuns":0,"eventsPerSecond":0,"busy":0.00161},"dispatcher":{"slots":0,"processes":0,"running":0,"unrepeatable":0,"tasksPerSecond":0,"busy":0,"slotsEach":0,"startMs":0},"streams":{"wanted":2},"storeBusy":0.0766}');
INSERT INTO flyball.nodes VALUES (126796318859405, 0, 50, 1735689574678, 1735689598958, '{"name":"old-host:11681","machine":"ebb511e51886848a106ea19090359a2f","pid":11681,"birth":"2001248","slots":2,"labels":[],"graphs":["4edd983ece834008a010b33419109ed1","d1eec359b7658e56fb5d2574889755db","c9d09aad93ebbb75eac0c05e57614b96","52e72612f2387c721bc7cd5d7ca9e273","956c98fae4f9c6a7e803ede5ddcc8b03","86483e2d62e34a0c5fb57b3a6749c3b1","9f198d41e7a89554b5e55c2b89dfec05","16f7b6b578e25b9a3e819359a90e0dd8","4a1b6d7840d944f3a6d1450a8f361802","90bde4bb66583bc0cfb9fbebdbe94a8f","8e5fa6c147df25a5396343a5b36b6dd4"]}', '{"draining":false,"navigator":{"shards":64,"cachedRuns":7,"eventsPerSecond":0,"busy":0.00403},"dispatcher":{"slots":2,"processes":3,"running":5,"unrepeatable":5,"tasksPerSecond":0,"busy":0.13,"slotsEach":0.025,"runnable":[],"startMs":1927,"lanes":[{"signature":"df15d02694f70145881dbe78050e39b4","workflow":"running","task":"second","inFlight":2,"limit":16},{"signature":"cbc51197cd164622ad781590b6a8555a","workflow":"mapping","task":"each","inFlight":2,"limit":16},{"signature":"da266fb4a556437337a22a663ac2a5f0","workflow":"paying","task":"second","inFlight":1,"limit":16}]},"storeBusy":0.217}');
INSERT INTO flyball.permits VALUES (11, 1, 5, NULL, NULL, 0, 4389513291484341, 181, 41456758126123, 1, 2, 0, NULL, NULL);
INSERT INTO flyball.permits VALUES (11, 1, 3, NULL, NULL, 0, 4389513291484341, 179, 41456758126123, 1, 2, 0, 126796318859405, 29);
INSERT INTO flyball.permits VALUES (11, 1, 4, NULL, NULL, 0, 4389513291484341, 180, 41456758126123, 1, 2, 0, 126796318859405, 29);
INSERT INTO flyball.pools VALUES (0, 126796318859405, '{"nodes":{"126796318859405":{"shards":[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63],"dispatchers":2,"processors":0,"drain":true}},"wanted":2}', 3);
INSERT INTO flyball.pools VALUES (4318756767941679, 198182256988762, '{"nodes":{"198182256988762":{"shards":[0],"dispatchers":2,"processors":0,"drain":true}},"wanted":1}', 1);
INSERT INTO flyball.pools VALUES (3601922199399032, 173705966422024, '{"nodes":{"173705966422024":{"shards":[0],"dispatchers":1,"processors":2,"drain":true}},"wanted":3}', 5);
INSERT INTO flyball.queue VALUES (4, 2, -1, 0, 41, 929488437381120, 64, NULL, NULL, NULL, '\x440000007b2272756e4964223a22717565756564222c2272756e4b6579223a342c2273616c74223a22386534302d373734333964373565326232222c22617474656d7074223a317d', NULL, NULL);
INSERT INTO flyball.queue VALUES (5, 2, -1, 0, 28, 1484910061502247, 80, 126796318859405, NULL, NULL, '\x500000007b2272756e4964223a22706179696e67222c2272756e4b6579223a352c2273616c74223a22623564372d626561326131663932636230222c22617474656d7074223a312c226f6e6365223a747275657d', NULL, NULL);
INSERT INTO flyball.queue VALUES (8, 2, -1, 0, 43, 1517458889673484, 128, 126796318859405, NULL, NULL, '\x570000007b2272756e4964223a2272756e6e696e67222c2272756e4b6579223a382c2273616c74223a22386165362d666231326263353637303232222c22617474656d7074223a312c2266657463684279746573223a323130327d29000000037b2273746570223a312c2270617274223a2d312c22726f756e64223a302c2270617468223a5b5d7d', NULL, NULL);
INSERT INTO flyball.queue VALUES (10, 2, -1, 0, 13, 1517458889673484, 160, 126796318859405, NULL, NULL, '\x5d0000007b2272756e4964223a22706172656e747e6368696c64222c2272756e4b6579223a31302c2273616c74223a22616464392d393131656439353331346532222c22617474656d7074223a312c2266657463684279746573223a323130327d29000000037b2273746570223a312c2270617274223a2d312c22726f756e64223a302c2270617468223a5b5d7d', NULL, NULL);
INSERT INTO flyball.queue VALUES (11, 1, 5, 0, 24, 4389513291484341, 181, NULL, NULL, 41456758126123, '\x460000007b2272756e4964223a226d617070696e67222c2272756e4b6579223a31312c2273616c74223a22626334332d366435386638636130376633222c22617474656d7074223a317d0100000035', NULL, NULL);
INSERT INTO flyball.queue VALUES (11, 1, 3, 0, 24, 4389513291484341, 179, 126796318859405, 29, 41456758126123, '\x460000007b2272756e4964223a226d617070696e67222c2272756e4b6579223a31312c2273616c74223a22626334332d366435386638636130376633222c22617474656d7074223a317d0100000033', NULL, NULL);
INSERT INTO flyball.queue VALUES (11, 1, 4, 0, 24, 4389513291484341, 180, 126796318859405, 29, 41456758126123, '\x460000007b2272756e4964223a226d617070696e67222c2272756e4b6579223a31312c2273616c74223a22626334332d366435386638636130376633222c22617474656d7074223a317d0100000034', NULL, NULL);
INSERT INTO flyball.queue VALUES (12, 2, -1, 4318756767941679, 0, 49133871108688, 192, 198182256988762, NULL, NULL, '\x540000007b2272756e4964223a226f776e222c2272756e4b6579223a31322c2273616c74223a22383261382d363662336230343038363732222c22617474656d7074223a312c2266657463684279746573223a323130327d29000000037b2273746570223a312c2270617274223a2d312c22726f756e64223a302c2270617468223a5b5d7d', NULL, NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (1, 'finished', 0, 35, 'finished', 'd1eec359b7658e56fb5d2574889755db', 'completed', NULL, '\x01850000007b22657261223a226f6c64222c226174223a5b2264617465222c2235225d2c22626967223a5b22626967696e74222c2231313830353931363230373137343131333033343234225d2c226d6170223a5b226d6170222c5b5b312c5b22736574222c5b305d5d5d5d5d2c22666c6f617473223a5b22466c6f617433324172726179222c305d7d040000000000c03f', NULL, NULL, NULL, 1735689575332, 1735689575463, NULL, 'b27e-e4a950dd0558', '973a-606edb64d8d1:aPPid7HM_kt4yWK9XM_NSg', 0, 0, '3f858910c3f4', '3f858910c3f4');
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (2, 'failed', 0, 12, 'failed', '4edd983ece834008a010b33419109ed1', 'failed', '{"error":{"task":"second","attempt":1,"name":"RangeError","message":"not yet"}}', NULL, NULL, NULL, NULL, 1735689575539, 1735689575627, NULL, 'a1c3-79ad3189b6e0', NULL, 0, 0, '3f858910c3f4', '3f858910c3f4');
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (3, 'retrying', 0, 40, 'retrying', '16f7b6b578e25b9a3e819359a90e0dd8', 'running', NULL, NULL, NULL, NULL, NULL, 1735689575697, NULL, NULL, 'b633-6bc9599ab09c', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (4, 'queued', 0, 41, 'queued', '9f198d41e7a89554b5e55c2b89dfec05', 'running', NULL, NULL, NULL, NULL, NULL, 1735689575796, NULL, NULL, '8e40-77439d75e2b2', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (5, 'paying', 0, 28, 'paying', '86483e2d62e34a0c5fb57b3a6749c3b1', 'running', NULL, NULL, NULL, NULL, NULL, 1735689575870, NULL, NULL, 'b5d7-bea2a1f92cb0', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (6, 'sleeping', 0, 57, 'sleeping', '4a1b6d7840d944f3a6d1450a8f361802', 'running', NULL, NULL, NULL, NULL, NULL, 1735689575987, NULL, NULL, '98d9-e99194196a57', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (7, 'waiting', 0, 30, 'waiting', '8e5fa6c147df25a5396343a5b36b6dd4', 'running', NULL, NULL, NULL, NULL, NULL, 1735689577524, NULL, NULL, '9398-2b25ef870213', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (8, 'running', 0, 43, 'running', '956c98fae4f9c6a7e803ede5ddcc8b03', 'running', NULL, NULL, NULL, NULL, NULL, 1735689577686, NULL, NULL, '8ae6-fb12bc567022', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (9, 'parent', 0, 1, 'parent', '52e72612f2387c721bc7cd5d7ca9e273', 'running', NULL, NULL, NULL, NULL, NULL, 1735689577864, NULL, NULL, 'add9-911ed95314e2', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (10, 'parent~child', 0, 13, 'running', '956c98fae4f9c6a7e803ede5ddcc8b03', 'running', NULL, NULL, 'parent', 2, -1, 1735689579951, NULL, NULL, 'add9-911ed95314e2', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (11, 'mapping', 0, 24, 'mapping', 'c9d09aad93ebbb75eac0c05e57614b96', 'running', NULL, NULL, NULL, NULL, NULL, 1735689586265, NULL, NULL, 'bc43-6d58f8ca07f3', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (12, 'own', 4318756767941679, 0, 'running', '956c98fae4f9c6a7e803ede5ddcc8b03', 'running', NULL, NULL, NULL, NULL, NULL, 1735689591796, NULL, NULL, '82a8-66b3b0408672', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.runs OVERRIDING SYSTEM VALUE VALUES (13, 'unseen', 0, 24, 'queued', '9f198d41e7a89554b5e55c2b89dfec05', 'running', NULL, NULL, NULL, NULL, NULL, 1735689599260, NULL, NULL, 'a96c-d827fb583259', NULL, 0, 0, '3f858910c3f4', NULL);
INSERT INTO flyball.samples VALUES (1000, 56, 1735689575006, '{"events":0,"timers":0,"waiting":0,"limited":0,"running":0,"nodes":1,"slots":2,"slotsWanted":1,"navigators":0,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 57, 1735689576006, '{"events":0,"timers":1,"waiting":1,"limited":0,"running":2,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:sleeping/first":2,"inFlight:sleeping/first":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (10000, 6, 1735689579006, '{"events":0,"timers":2,"waiting":1,"limited":0.3,"running":3.6,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0.92,"eventsPerSecond":1.28,"limit:paying/second":16,"inFlight:paying/second":1,"limit:running/second":16,"inFlight:running/second":1.9,"limit:parent/first":1,"inFlight:parent/first":1,"itemsPerSecond":0,"limit:mapping/each":10.67,"inFlight:mapping/each":1.33}');
INSERT INTO flyball.samples VALUES (1000, 66, 1735689585006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 58, 1735689577006, '{"events":0,"timers":1,"waiting":1,"limited":0,"running":2,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:sleeping/first":1,"inFlight:sleeping/first":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 62, 1735689581006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (300000, 132, 1735689519006, '{"events":0.04,"timers":1.83,"waiting":0.96,"limited":0.54,"running":4.13,"nodes":1.38,"slots":2.75,"slotsWanted":1.96,"navigators":1.25,"dispatchers":2.58,"processors":0,"tasksPerSecond":0.43,"eventsPerSecond":0.71,"itemsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:sleeping/first":1.5,"inFlight:sleeping/first":1,"limit:running/second":20.57,"inFlight:running/second":2.19,"limit:parent/first":1,"inFlight:parent/first":1,"limit:mapping/each":14.77,"inFlight:mapping/each":1.85}');
INSERT INTO flyball.samples VALUES (1000, 65, 1735689584006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 59, 1735689578006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":1.92,"limit:paying/second":16,"inFlight:paying/second":1,"limit:running/second":16,"inFlight:running/second":1,"limit:parent/first":1,"inFlight:parent/first":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (10000, 5, 1735689569006, '{"events":0,"timers":1,"waiting":0.75,"limited":0,"running":1.75,"nodes":1,"slots":2,"slotsWanted":1.75,"navigators":0.75,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0.48,"itemsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:sleeping/first":1.5,"inFlight:sleeping/first":1,"limit:running/second":16,"inFlight:running/second":1,"limit:parent/first":1,"inFlight:parent/first":1}');
INSERT INTO flyball.samples VALUES (1000, 63, 1735689582006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 60, 1735689579006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:running/second":16,"inFlight:running/second":1,"limit:parent/first":1,"inFlight:parent/first":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 64, 1735689583006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 61, 1735689580006, '{"events":0,"timers":2,"waiting":1,"limited":0,"running":3,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":3.66,"eventsPerSecond":5.49,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 67, 1735689586006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":5.5,"eventsPerSecond":7.34,"limit:running/second":16,"inFlight:running/second":2,"limit:paying/second":16,"inFlight:paying/second":1,"limit:mapping/each":0,"inFlight:mapping/each":0,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 68, 1735689587006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 69, 1735689588006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (10000, 7, 1735689589006, '{"events":0.1,"timers":2,"waiting":1,"limited":1,"running":5.6,"nodes":1.9,"slots":3.8,"slotsWanted":2,"navigators":1.7,"dispatchers":3.4,"processors":0,"tasksPerSecond":0.11,"eventsPerSecond":0.23,"limit:running/second":25.6,"inFlight:running/second":2.6,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 70, 1735689589006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 75, 1735689594006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":2,"slots":4,"slotsWanted":2,"navigators":2,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 71, 1735689590006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1800000, 70, 1735689519006, '{"events":0.04,"timers":1.83,"waiting":0.96,"limited":0.54,"running":4.13,"nodes":1.38,"slots":2.75,"slotsWanted":1.96,"navigators":1.25,"dispatchers":2.58,"processors":0,"tasksPerSecond":0.43,"eventsPerSecond":0.71,"itemsPerSecond":0,"limit:paying/second":16,"inFlight:paying/second":1,"limit:sleeping/first":1.5,"inFlight:sleeping/first":1,"limit:running/second":20.57,"inFlight:running/second":2.19,"limit:parent/first":1,"inFlight:parent/first":1,"limit:mapping/each":14.77,"inFlight:mapping/each":1.85}');
INSERT INTO flyball.samples VALUES (1000, 78, 1735689597006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":3,"slots":6,"slotsWanted":2,"navigators":2,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 72, 1735689591006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":1,"slots":2,"slotsWanted":2,"navigators":1,"dispatchers":2,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 76, 1735689595006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":2,"slots":4,"slotsWanted":2,"navigators":2,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 73, 1735689592006, '{"events":1,"timers":2,"waiting":1,"limited":1,"running":5,"nodes":2,"slots":4,"slotsWanted":2,"navigators":1,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":16,"inFlight:running/second":2,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 74, 1735689593006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":2,"slots":4,"slotsWanted":2,"navigators":2,"dispatchers":4,"processors":0,"tasksPerSecond":1.13,"eventsPerSecond":2.27,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 79, 1735689598006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":3,"slots":6,"slotsWanted":2,"navigators":3,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.samples VALUES (1000, 77, 1735689596006, '{"events":0,"timers":2,"waiting":1,"limited":1,"running":6,"nodes":2,"slots":4,"slotsWanted":2,"navigators":2,"dispatchers":4,"processors":0,"tasksPerSecond":0,"eventsPerSecond":0,"limit:running/second":32,"inFlight:running/second":3,"limit:mapping/each":16,"inFlight:mapping/each":2,"limit:paying/second":16,"inFlight:paying/second":1,"itemsPerSecond":0}');
INSERT INTO flyball.served_code VALUES (0, '4edd983ece834008a010b33419109ed1', 'failed', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, 'd1eec359b7658e56fb5d2574889755db', 'finished', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, 'c9d09aad93ebbb75eac0c05e57614b96', 'mapping', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '52e72612f2387c721bc7cd5d7ca9e273', 'parent', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '86483e2d62e34a0c5fb57b3a6749c3b1', 'paying', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '9f198d41e7a89554b5e55c2b89dfec05', 'queued', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '16f7b6b578e25b9a3e819359a90e0dd8', 'retrying', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '956c98fae4f9c6a7e803ede5ddcc8b03', 'running', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '4a1b6d7840d944f3a6d1450a8f361802', 'sleeping', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '90bde4bb66583bc0cfb9fbebdbe94a8f', 'sums', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (0, '8e5fa6c147df25a5396343a5b36b6dd4', 'waiting', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '4edd983ece834008a010b33419109ed1', 'failed', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, 'd1eec359b7658e56fb5d2574889755db', 'finished', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, 'c9d09aad93ebbb75eac0c05e57614b96', 'mapping', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '52e72612f2387c721bc7cd5d7ca9e273', 'parent', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '86483e2d62e34a0c5fb57b3a6749c3b1', 'paying', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '9f198d41e7a89554b5e55c2b89dfec05', 'queued', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '16f7b6b578e25b9a3e819359a90e0dd8', 'retrying', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '956c98fae4f9c6a7e803ede5ddcc8b03', 'running', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '4a1b6d7840d944f3a6d1450a8f361802', 'sleeping', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '90bde4bb66583bc0cfb9fbebdbe94a8f', 'sums', '', '3f858910c3f4');
INSERT INTO flyball.served_code VALUES (4318756767941679, '8e5fa6c147df25a5396343a5b36b6dd4', 'waiting', '', '3f858910c3f4');
INSERT INTO flyball.shards VALUES (0, 0, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 1, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 2, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 3, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 4, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 5, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 6, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 7, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 8, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 9, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 10, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 11, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 12, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 13, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 14, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 15, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 16, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 17, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 18, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 19, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 20, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 21, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 22, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 23, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 24, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 25, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 26, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 27, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 28, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 29, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 30, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 31, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 32, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 33, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 34, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 35, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 36, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 37, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 38, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 39, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 40, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 41, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 42, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 43, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 44, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 45, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 46, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 47, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 48, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 49, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 50, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 51, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 52, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 53, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 54, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 55, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 56, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 57, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 58, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 59, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 60, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 61, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 62, 126796318859405);
INSERT INTO flyball.shards VALUES (0, 63, 126796318859405);
INSERT INTO flyball.shards VALUES (4318756767941679, 0, 198182256988762);
INSERT INTO flyball.shards VALUES (3601922199399032, 0, 173705966422024);
INSERT INTO flyball.stream_chunks VALUES (1, 'inputs', 0, 6, '\x010000003001000000310100000032010000003301000000340100000035');
INSERT INTO flyball.stream_chunks VALUES (1, 'results', 0, 1, '\x020000005b5d070000002230206f6c6422');
INSERT INTO flyball.stream_chunks VALUES (1, 'results', 1, 2, '\x020000005b5d070000002231206f6c6422070000002233206f6c6422');
INSERT INTO flyball.stream_states VALUES (1, 'sum', '\x010e0000005b22626967696e74222c2233225d');
INSERT INTO flyball.streams OVERRIDING SYSTEM VALUE VALUES (1, 'sums', 'sums', '90bde4bb66583bc0cfb9fbebdbe94a8f', 0, 'running', 173705966422024, 5, 1, 6, 3, 0, 0, 6, 1735689597685, 1735689598887, NULL, '{}', '{"node":"old-host:12571","processors":0,"inFlight":0,"replans":0,"measured":{"throughput":0},"waiting":"its processors are starting"}', '87c7-c6f21e98bc05', '3f858910c3f4', '3f858910c3f4');
INSERT INTO flyball.tasks VALUES (1, 0, 0, 'done', 0, 0, 24, '\x01130000007b226174223a5b2264617465222c2235225d7d', NULL, NULL, NULL, NULL, 1735689575339);
INSERT INTO flyball.tasks VALUES (1, 0, -1, 'done', 1, 0, 24, '\x01130000007b226174223a5b2264617465222c2235225d7d', NULL, NULL, 6.955531999999948, 126796318859405, 1735689575446);
INSERT INTO flyball.tasks VALUES (1, 1, -1, 'done', 1, 0, 146, '\x01850000007b22657261223a226f6c64222c226174223a5b2264617465222c2235225d2c22626967223a5b22626967696e74222c2231313830353931363230373137343131333033343234225d2c226d6170223a5b226d6170222c5b5b312c5b22736574222c5b305d5d5d5d5d2c22666c6f617473223a5b22466c6f617433324172726179222c305d7d040000000000c03f', NULL, NULL, 1.561928999999509, 126796318859405, 1735689575463);
INSERT INTO flyball.tasks VALUES (2, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689575539);
INSERT INTO flyball.tasks VALUES (2, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.11422399999992194, 126796318859405, 1735689575593);
INSERT INTO flyball.tasks VALUES (2, 2, -1, 'failed', 1, 0, 0, NULL, NULL, '{"name":"RangeError","message":"not yet"}', 1.3400720000008732, 126796318859405, 1735689575627);
INSERT INTO flyball.tasks VALUES (3, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689575697);
INSERT INTO flyball.tasks VALUES (3, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.07729500000004919, 126796318859405, 1735689575725);
INSERT INTO flyball.tasks VALUES (4, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689575797);
INSERT INTO flyball.tasks VALUES (4, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.08595100000002276, 126796318859405, 1735689575833);
INSERT INTO flyball.tasks VALUES (5, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689575870);
INSERT INTO flyball.tasks VALUES (5, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.12227999999959138, 126796318859405, 1735689575936);
INSERT INTO flyball.tasks VALUES (6, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689575987);
INSERT INTO flyball.tasks VALUES (6, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 3.9520800000000236, 126796318859405, 1735689577462);
INSERT INTO flyball.tasks VALUES (6, 2, -1, 'waiting', 0, 0, 0, NULL, NULL, NULL, 604800000, NULL, 1735689577462);
INSERT INTO flyball.tasks VALUES (7, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689577525);
INSERT INTO flyball.tasks VALUES (7, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.17785400000002483, 126796318859405, 1735689577567);
INSERT INTO flyball.tasks VALUES (7, 2, -1, 'waiting', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 1735689577567);
INSERT INTO flyball.tasks VALUES (8, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689577686);
INSERT INTO flyball.tasks VALUES (8, 1, -1, 'done', 1, 0, 2102, NULL, NULL, NULL, 0.19310199999995348, 126796318859405, 1735689577766);
INSERT INTO flyball.tasks VALUES (9, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689577864);
INSERT INTO flyball.tasks VALUES (9, 1, -1, 'done', 1, 0, 5, '\x226f6c6422', NULL, NULL, 0.7908630000001722, 126796318859405, 1735689579943);
INSERT INTO flyball.tasks VALUES (9, 2, -1, 'waiting', 1, 0, 0, NULL, NULL, NULL, NULL, NULL, 1735689579943);
INSERT INTO flyball.tasks VALUES (10, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689579951);
INSERT INTO flyball.tasks VALUES (10, 1, -1, 'done', 1, 0, 2102, NULL, NULL, NULL, 0.10470699999996214, 126796318859405, 1735689580000);
INSERT INTO flyball.tasks VALUES (11, 0, -1, 'done', 0, 0, 13, '\x5b302c312c322c332c342c355d', NULL, NULL, NULL, NULL, 1735689586266);
INSERT INTO flyball.tasks VALUES (11, 1, -1, 'waiting', 0, 0, 0, NULL, 6, NULL, NULL, NULL, 1735689586385);
INSERT INTO flyball.tasks VALUES (11, 1, 0, 'done', 1, 0, 7, '\x2230206f6c6422', NULL, NULL, 0.8578479999996489, 126796318859405, 1735689586478);
INSERT INTO flyball.tasks VALUES (11, 1, 1, 'done', 1, 0, 7, '\x2231206f6c6422', NULL, NULL, 0.3192589999998745, 126796318859405, 1735689586505);
INSERT INTO flyball.tasks VALUES (11, 1, 2, 'done', 1, 0, 7, '\x2232206f6c6422', NULL, NULL, 0.09742200000073353, 126796318859405, 1735689586505);
INSERT INTO flyball.tasks VALUES (12, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689591813);
INSERT INTO flyball.tasks VALUES (12, 1, -1, 'done', 1, 0, 2102, NULL, NULL, NULL, 0.8310879999999088, 198182256988762, 1735689592555);
INSERT INTO flyball.tasks VALUES (13, 0, -1, 'done', 0, 0, 0, '\x', NULL, NULL, NULL, NULL, 1735689599260);
SELECT pg_catalog.setval('flyball.decisions_id_seq', 10, true);
SELECT pg_catalog.setval('flyball.events_id_seq', 15, true);
SELECT pg_catalog.setval('flyball.logs_id_seq', 3, true);
SELECT pg_catalog.setval('flyball.runs_key_seq', 13, true);
SELECT pg_catalog.setval('flyball.streams_key_seq', 1, true);
ALTER TABLE ONLY flyball.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (lease);
ALTER TABLE ONLY flyball.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (run, step, part);
ALTER TABLE ONLY flyball.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (kind, key);
ALTER TABLE ONLY flyball.graphs
    ADD CONSTRAINT graphs_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY flyball.limit_queues
    ADD CONSTRAINT limit_queues_pkey PRIMARY KEY (limit_id, queue_id);
ALTER TABLE ONLY flyball.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.pruned
    ADD CONSTRAINT pruned_pkey PRIMARY KEY (key);
ALTER TABLE ONLY flyball.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (run, step, part);
ALTER TABLE ONLY flyball.rate_limits
    ADD CONSTRAINT rate_limits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY flyball.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY flyball.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY flyball.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (step_ms, place);
ALTER TABLE ONLY flyball.served_code
    ADD CONSTRAINT served_code_pkey PRIMARY KEY (pool, graph);
ALTER TABLE ONLY flyball.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (pool, shard);
ALTER TABLE ONLY flyball.stop_requests
    ADD CONSTRAINT stop_requests_pkey PRIMARY KEY (run);
ALTER TABLE ONLY flyball.stream_chunks
    ADD CONSTRAINT stream_chunks_pkey PRIMARY KEY (stream, kind, first);
ALTER TABLE ONLY flyball.stream_states
    ADD CONSTRAINT stream_states_pkey PRIMARY KEY (stream, scan);
ALTER TABLE ONLY flyball.streams
    ADD CONSTRAINT streams_id_key UNIQUE (id);
ALTER TABLE ONLY flyball.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (key);
ALTER TABLE ONLY flyball.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (run, step, part);
ALTER TABLE ONLY flyball.trace_marks
    ADD CONSTRAINT trace_marks_pkey PRIMARY KEY (run);
CREATE INDEX events_by_run ON flyball.events USING btree (run);
CREATE INDEX events_due ON flyball.events USING btree (pool, shard, due, id);
CREATE INDEX limit_queues_open ON flyball.limit_queues USING btree (pool, queue_id, open_at) WHERE (open_at IS NOT NULL);
CREATE INDEX logs_by_run ON flyball.logs USING btree (run, id);
CREATE INDEX permits_held ON flyball.permits USING btree (limit_id, run, step, part) WHERE (holder IS NOT NULL);
CREATE UNIQUE INDEX permits_of_streams ON flyball.permits USING btree (lease, serial) WHERE (lease IS NOT NULL);
CREATE INDEX permits_waiting ON flyball.permits USING btree (limit_id, queue_id, rank, run, step, part, serial) WHERE (holder IS NULL);
CREATE INDEX queue_ready ON flyball.queue USING btree (pool, queue_id, rank, run, step, part) WHERE ((holder IS NULL) AND (limit_id IS NULL));
CREATE INDEX runs_by_state ON flyball.runs USING btree (state, key);
CREATE INDEX runs_by_workflow ON flyball.runs USING btree (workflow, key);
CREATE INDEX runs_unsettled ON flyball.runs USING btree (key) WHERE ((in_doubt = 1) OR (owes_undo = 1));
