// The tables of Flyball 0.1.0, which are format (schema version) 1. It is released, so these statements must never
// change. list.ts runs them. format-2.ts renames several things: a `gate` is a limit, a `lane` is a task queue, `gates`
// holds rate limits, `turns` is now `limit_queues`, and `halts` holds requests to stop a run.
// Times are milliseconds on the store's clock, and structured text is JSON.
import { SHARED_POOL } from "../records.ts";
import type { Migration } from "./migration.ts";

export const format1: Migration = {
  // `breaking` means that earlier releases cannot use the store afterwards.
  breaking: true,
  // These are each database's SQL for a key that counts up, for bytes, for text that sorts by its bytes, and for a
  // table that is stored in the order of its key.
  statements: ({ serial, blob, id, clustered }) => [
    ...history(serial, blob, id, clustered),
    ...queues(serial, blob, clustered),
    ...cluster(serial, id, clustered),
    ...streams(serial, blob, id),
    {
      postgres: [
        // Values are mostly small or already compressed, and compressing them would cost the commit more than it saves.
        "ALTER TABLE flyball.blobs ALTER value SET STORAGE EXTERNAL",
        "ALTER TABLE flyball.events ALTER body SET STORAGE EXTERNAL",
        "ALTER TABLE flyball.stream_chunks ALTER data SET STORAGE EXTERNAL",
        "ALTER TABLE flyball.stream_states ALTER state SET STORAGE EXTERNAL",
        // A vacuum that shortens the table's file takes a lock that would stop every node.
        ...["queue", "events", "nodes", "batches"].map(
          (table) => `ALTER TABLE flyball.${table} SET (vacuum_truncate = false)`,
        ),
        "CREATE TABLE flyball.format AS SELECT 1 AS version",
      ],
    },
  ],
};

const taskKey = "run bigint NOT NULL, step integer NOT NULL, part integer NOT NULL";

function history(serial: string, blob: string, id: string, clustered: string): string[] {
  return [
    `CREATE TABLE flyball.graphs (hash text PRIMARY KEY, graph text NOT NULL)`,
    // `trouble` says why the run stopped, and `trace` is the W3C trace context of whoever started it.
    `CREATE TABLE flyball.runs (
      key ${serial}, id ${id} NOT NULL UNIQUE, pool bigint NOT NULL, shard integer NOT NULL,
      workflow text NOT NULL, graph text NOT NULL, state text NOT NULL, trouble text, output ${blob},
      parent ${id}, parent_step integer, parent_part integer, created_at bigint NOT NULL, ended_at bigint,
      trace text)`,
    `CREATE INDEX runs_by_state ON flyball.runs (state, key)`,
    `CREATE INDEX runs_by_workflow ON flyball.runs (workflow, key)`,
    // `round` goes up each time that the task is undone. A large value is in `blobs` and not in this table.
    `CREATE TABLE flyball.tasks (
      ${taskKey}, state text NOT NULL, attempt integer NOT NULL, round integer NOT NULL,
      size integer NOT NULL, value ${blob}, count integer, error text, ms double precision, node bigint, at bigint NOT NULL,
      PRIMARY KEY (run, step, part)) ${clustered}`,
    `CREATE TABLE flyball.blobs (${taskKey}, value ${blob} NOT NULL, PRIMARY KEY (run, step, part))`,
    `CREATE TABLE flyball.logs (
      id ${serial}, ${taskKey}, attempt integer NOT NULL, source text NOT NULL, text text NOT NULL, at bigint NOT NULL)`,
    `CREATE INDEX logs_by_run ON flyball.logs (run, id)`,
    // How much of each run's trace has been exported.
    `CREATE TABLE flyball.traced (run bigint PRIMARY KEY, sent_until bigint NOT NULL, endings integer NOT NULL) ${clustered}`,
    // Runs that are deleted, while their rows and folders are being cleared away.
    `CREATE TABLE flyball.pruned (key bigint PRIMARY KEY, id text NOT NULL)`,
  ];
}

/** These small tables are separate from the history, so that a claim does not get slower as more runs finish. */
function queues(serial: string, blob: string, clustered: string): string[] {
  return [
    // `seq` is the holder's batch that claimed the job; it is null if the job entered the queue claimed. Lower ranks
    // are claimed first. Under a limit, the `weight` of all running tasks adds up to at most `capacity`, and `gap_ms`
    // must pass between two starts.
    `CREATE TABLE flyball.queue (
      ${taskKey}, pool bigint NOT NULL, shard integer NOT NULL, lane bigint NOT NULL, rank bigint NOT NULL,
      holder bigint, seq bigint,
      gate bigint, weight double precision, capacity double precision, gap_ms double precision,
      body ${blob} NOT NULL, PRIMARY KEY (run, step, part)) ${clustered}`,
    `CREATE INDEX queue_ready ON flyball.queue (pool, lane, rank, run, step, part) WHERE holder IS NULL AND gate IS NULL`,
    `CREATE INDEX queue_gated ON flyball.queue (gate, lane, rank, run, step, part) WHERE holder IS NULL AND gate IS NOT NULL`,
    `CREATE INDEX queue_permits ON flyball.queue (gate) WHERE holder IS NOT NULL AND gate IS NOT NULL`,
    // A start event is due at 0, so that the index can find start events separately from the others.
    `CREATE TABLE flyball.events (
      id ${serial}, pool bigint NOT NULL, shard integer NOT NULL, due bigint NOT NULL,
      type text NOT NULL, ${taskKey}, body ${blob})`,
    `CREATE INDEX events_due ON flyball.events (pool, shard, due, id)`,
    `CREATE INDEX events_by_run ON flyball.events (run)`,
    `CREATE TABLE flyball.halts (run bigint PRIMARY KEY, abort integer NOT NULL)`,
    // One row for each limit and lane with waiting jobs. `open_at` is null while the limit is full.
    `CREATE TABLE flyball.turns (
      gate bigint NOT NULL, lane bigint NOT NULL, pool bigint NOT NULL, open_at double precision,
      PRIMARY KEY (gate, lane)) ${clustered}`,
    `CREATE INDEX turns_open ON flyball.turns (pool, lane, open_at) WHERE open_at IS NOT NULL`,
    `CREATE TABLE flyball.gates (id bigint PRIMARY KEY, next_at double precision NOT NULL)`,
  ];
}

function cluster(serial: string, id: string, clustered: string): string[] {
  return [
    `CREATE TABLE flyball.pools (
      id bigint PRIMARY KEY, controller bigint, desired text, version bigint NOT NULL DEFAULT 0)`,
    `INSERT INTO flyball.pools (id) VALUES (${SHARED_POOL})`,
    // A row is a lease, and `beat` counts its heartbeats.
    `CREATE TABLE flyball.nodes (
      id bigint PRIMARY KEY, pool bigint NOT NULL, beat bigint NOT NULL DEFAULT 0,
      joined_at bigint NOT NULL, seen_at bigint NOT NULL, info text NOT NULL, report text)`,
    // The last batch of each lease. A batch locks this row, which keeps the lease from ending but not from being
    // renewed.
    `CREATE TABLE flyball.batches (lease bigint PRIMARY KEY, seq bigint NOT NULL)`,
    // Which lease holds each shard. A shard without a row is free.
    `CREATE TABLE flyball.shards (
      pool bigint NOT NULL, shard integer NOT NULL, holder bigint NOT NULL, PRIMARY KEY (pool, shard)) ${clustered}`,
    `CREATE TABLE flyball.decisions (id ${serial}, pool bigint NOT NULL, at bigint NOT NULL, decision text NOT NULL)`,
    // The dashboard's metrics. Each interval `step_ms` has a ring buffer, in which `place` is the index.
    `CREATE TABLE flyball.samples (
      step_ms integer NOT NULL, place integer NOT NULL, at bigint NOT NULL, sample text NOT NULL,
      PRIMARY KEY (step_ms, place))`,
    // Small key-value records.
    `CREATE TABLE flyball.facts (
      kind text NOT NULL, key ${id} NOT NULL, value text NOT NULL, at bigint NOT NULL, PRIMARY KEY (kind, key))`,
  ];
}

function streams(serial: string, blob: string, id: string): string[] {
  const counts = ["seq", "sessions", "stored", "committed", "failed", "dropped"];
  return [
    // A stream with no id is deleted, and its rows are being cleared away.
    `CREATE TABLE flyball.streams (
      key ${serial}, id ${id} UNIQUE, workflow text NOT NULL, graph text NOT NULL, live integer NOT NULL,
      state text NOT NULL DEFAULT 'running', owner bigint, ${counts.map((name) => `${name} bigint NOT NULL DEFAULT 0`).join(", ")},
      total bigint, created_at bigint NOT NULL, updated_at bigint NOT NULL, ended_at bigint, objective text NOT NULL, report text)`,
    // A chunk holds the inputs or the results of `count` consecutive items.
    `CREATE TABLE flyball.stream_chunks (
      stream bigint NOT NULL, kind text NOT NULL, first bigint NOT NULL, count bigint NOT NULL, data ${blob} NOT NULL,
      PRIMARY KEY (stream, kind, first))`,
    `CREATE TABLE flyball.stream_states (
      stream bigint NOT NULL, scan text NOT NULL, state ${blob} NOT NULL, PRIMARY KEY (stream, scan))`,
  ];
}
