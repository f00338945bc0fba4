import type { Encoded } from "../values/codec.ts";
import { newSalt } from "../values/names.ts";
import type { Driver, SqlStatement } from "./driver.ts";
import type { CodeDigests } from "./records.ts";
import { toCodeDigests } from "./served-code.ts";
import type { StreamObjective, StreamReport } from "./stream-report.ts";

/** `completed`: its source ended. `stopped`: its user ended it. Either can be taken up again. */
export type StreamState = "running" | "completed" | "stopped";

export interface NewStream {
  id: string;
  workflow: string;
  /** The hash of a stored graph. */
  graph: string;
  live: boolean;
  objective: StreamObjective;
  /** The digest of the workflow's code. */
  code?: string;
}

/** Items are numbered from 0, so each count is also the number of the next. */
export interface StreamCounts {
  /** Inputs stored. */
  stored: number;
  /** Results stored, errors and drops included. */
  committed: number;
  failed: number;
  dropped: number;
}

export interface StreamRecord extends NewStream, StreamCounts, CodeDigests {
  key: number;
  /** Goes into every idempotency key. It is empty for a stream of format 1. */
  salt: string;
  state: StreamState;
  /** The lease that owns it. Null if none does, or if that lease is gone. */
  owner: number | null;
  /** Counts its commits and its changes of owner. */
  seq: number;
  /** How often it has been taken up. */
  sessions: number;
  /** How many items it had when its source last came to an end. */
  total: number | null;
  report?: StreamReport;
  createdAt: number;
  updatedAt: number;
  endedAt: number | null;
}

/** The inputs or the results of consecutive items. One row holds all that one commit has, which keeps small items cheap. */
export interface StreamChunk {
  kind: "inputs" | "results";
  first: number;
  count: number;
  data: Buffer;
}

/** One transaction. It may be sent again, and changes nothing unless the lease exists and owns the stream. */
export interface StreamCommit extends StreamCounts {
  key: number;
  lease: number;
  /** One more than the last. */
  seq: number;
  /** A chunk of inputs may replace one that is stored, with the same items. */
  chunks: StreamChunk[];
  /** By the name of the scan, as of the last result. */
  states: [string, Encoded][];
  /** What its tasks have logged since the last. */
  log?: Buffer;
  total?: number;
  report?: StreamReport;
  /** The owner lets go, and leaves it in this state. Its lease may have ended, as long as nobody has taken over. */
  releaseAs?: StreamState;
}

type StreamRow = Omit<StreamRecord, "live" | "objective" | "report" | "code" | "lastCode"> & {
  code: string | null;
  last_code: string | null;
  live: number;
  objective: string;
  report: string | null;
};

const select = `SELECT key, id, salt, workflow, graph, live, objective, state, seq, sessions, stored, committed, failed, dropped,
  total, code, last_code, (SELECT n.id FROM flyball.nodes n WHERE n.id = streams.owner) AS owner, report,
  created_at AS "createdAt", updated_at AS "updatedAt", ended_at AS "endedAt" FROM flyball.streams`;
const hasLease = "EXISTS (SELECT 1 FROM flyball.nodes n WHERE n.id = $2)";
const unowned = "NOT EXISTS (SELECT 1 FROM flyball.nodes n WHERE n.id = streams.owner)";
/** What one step of a deletion takes. */
const purgeBytesMax = 32 * 2 ** 20;

/** A completed stream stays so until it gets more inputs, so that a reader who dies does not unfinish it. */
function reopenIf(condition: string): string {
  return `state = CASE WHEN ${condition} THEN 'running' ELSE state END,
    ended_at = CASE WHEN ${condition} THEN NULL ELSE ended_at END`;
}

function toStreamRecord({ live, objective, report, code, last_code, ...rest }: StreamRow): StreamRecord {
  return {
    ...rest,
    ...toCodeDigests(code, last_code, rest.salt),
    live: live > 0,
    objective: JSON.parse(objective) as StreamObjective,
    report: report === null ? undefined : (JSON.parse(report) as StreamReport),
  };
}

/** Streams, with their items' inputs and results and their scans' state. */
export class StreamStore {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  async get(id: string): Promise<StreamRecord | undefined> {
    return (await this.#driver.query<StreamRow>(`${select} WHERE id = $1`, id)).map(toStreamRecord)[0];
  }

  /** Newest first. */
  async list(count: number, beforeKey = Number.MAX_SAFE_INTEGER): Promise<StreamRecord[]> {
    const where = "WHERE id IS NOT NULL AND key < $1 ORDER BY key DESC LIMIT $2";
    return (await this.#driver.query<StreamRow>(`${select} ${where}`, beforeKey, count)).map(toStreamRecord);
  }

  /** Those that a node owns. */
  async listOwned(): Promise<StreamRecord[]> {
    const owned = "WHERE id IS NOT NULL AND streams.owner IN (SELECT n.id FROM flyball.nodes n)";
    return (await this.#driver.query<StreamRow>(`${select} ${owned}`)).map(toStreamRecord);
  }

  /** Stores it, with no owner, unless its id is taken. */
  async create({ id, workflow, graph, live, objective, code }: NewStream): Promise<void> {
    await this.#driver.query(
      `INSERT INTO flyball.streams (id, workflow, graph, live, objective, salt, code, created_at, updated_at)
       VALUES ($1, $2, $3, $4, $5, $6, $7, flyball.now_ms(), flyball.now_ms()) ON CONFLICT (id) DO NOTHING`,
      ...[id, workflow, graph, Number(live), JSON.stringify(objective), newSalt(), code ?? null],
    );
  }

  /** Makes the lease its owner, if it has none and is still at `seq`. Then it is at `seq + 1`. */
  async acquire({ key, seq }: Pick<StreamRecord, "key" | "seq">, lease: number, stream: NewStream): Promise<boolean> {
    const taken = await this.#write(
      `UPDATE flyball.streams SET owner = $2, sessions = sessions + $3 + 1 - seq, seq = $3 + 1, graph = $4, objective = $5,
         ${reopenIf("state <> 'completed' OR live > 0")}, updated_at = flyball.now_ms(),
         last_code = CASE WHEN state <> 'completed' OR live > 0 THEN $6 ELSE last_code END
       WHERE key = $1 AND id IS NOT NULL AND ${hasLease} AND ((seq = $3 AND ${unowned}) OR (seq = $3 + 1 AND owner = $2))
       RETURNING key`,
      ...[key, lease, seq, stream.graph, JSON.stringify(stream.objective), stream.code ?? null],
    );
    return taken.length > 0;
  }

  /** Gives the state in which it found the stream. Undefined if the lease is not its owner, and then nothing was written. */
  async commit(commit: StreamCommit): Promise<StreamState | undefined> {
    const { key, lease, seq, stored, committed, failed, dropped, total, log, report, releaseAs } = commit;
    const chunks = [...commit.chunks, ...(log ? [{ kind: "log", first: seq, count: 1, data: log }] : [])];
    // The first statement locks the row, so no new owner comes between it and those that follow.
    const fenced = "FROM flyball.streams WHERE key = $1 AND owner = $2 AND seq = $3";
    const statements: SqlStatement[] = [
      [
        `UPDATE flyball.streams SET seq = $3, stored = $4, committed = $5, failed = $6, dropped = $7,
           report = coalesce($8, report), total = coalesce($9, total), updated_at = flyball.now_ms(),
           ${reopenIf("state = 'completed' AND stored < $4")}
         WHERE key = $1 AND owner = $2 AND seq + 1 = $3 ${releaseAs ? "" : `AND ${hasLease}`}`,
        ...[key, lease, seq, stored, committed, failed, dropped, report ? JSON.stringify(report) : null, total ?? null],
      ],
      ...chunks.map(({ kind, first, count, data }): SqlStatement => [
        `INSERT INTO flyball.stream_chunks (stream, kind, first, count, data)
         SELECT key, $4, $5, $6, $7 ${fenced}
           ON CONFLICT (stream, kind, first) DO UPDATE SET data = excluded.data`,
        ...[key, lease, seq, kind, first, count, data],
      ]),
      ...commit.states.map(([scan, state]): SqlStatement => [
        `INSERT INTO flyball.stream_states (stream, scan, state) SELECT key, $4, $5 ${fenced}
           ON CONFLICT (stream, scan) DO UPDATE SET state = excluded.state`,
        ...[key, lease, seq, scan, state],
      ]),
      [`SELECT state ${fenced}`, key, lease, seq],
    ];
    const stateIndex = statements.length - 1;
    if (releaseAs) {
      statements.push([
        `UPDATE flyball.streams SET owner = NULL, state = $4, ended_at = CASE WHEN $4 <> 'running' THEN flyball.now_ms() END
         WHERE key = $1 AND owner = $2 AND seq = $3`,
        ...[key, lease, seq, releaseAs],
      ]);
    }
    return ((await this.#driver.transact(statements))[stateIndex] as { state: StreamState }[])[0]?.state;
  }

  /** The chunk that holds the item, which must be stored. */
  async chunk(key: number, kind: StreamChunk["kind"], item: number): Promise<StreamChunk> {
    const [chunk] = await this.#driver.query<StreamChunk>(
      `SELECT kind, first, count, data FROM flyball.stream_chunks WHERE stream = $1 AND kind = $2 AND first <= $3
       ORDER BY first DESC LIMIT 1`,
      ...[key, kind, item],
    );
    return chunk!;
  }

  /** What was logged with the first commit after `seq` that has any log. */
  async logAfter(key: number, seq: number): Promise<{ seq: number; data: Buffer } | undefined> {
    const [chunk] = await this.#driver.query<{ seq: number; data: Buffer }>(
      `SELECT first AS seq, data FROM flyball.stream_chunks WHERE stream = $1 AND kind = 'log' AND first > $2
       ORDER BY first LIMIT 1`,
      ...[key, seq],
    );
    return chunk;
  }

  async states(key: number): Promise<Map<string, Encoded>> {
    const rows = await this.#driver.query<{ scan: string; state: Encoded }>(
      "SELECT scan, state FROM flyball.stream_states WHERE stream = $1",
      key,
    );
    return new Map(rows.map(({ scan, state }) => [scan, state]));
  }

  /** Counts a stream that is unfinished or taken up as stopped. An owner learns of it from its next commit. */
  async cancel(key: number): Promise<void> {
    await this.#write(
      `UPDATE flyball.streams SET state = 'stopped', ended_at = flyball.now_ms()
       WHERE key = $1 AND (state = 'running' OR NOT ${unowned})`,
      key,
    );
  }

  /** Deletes those that are finished, and says how many. They lose their ids at once, so none is ever seen in part. */
  async delete(keys: readonly number[]): Promise<number> {
    const clearIds = `UPDATE flyball.streams SET id = NULL, salt = NULL, updated_at = flyball.now_ms()
      WHERE key = ANY($1) AND ended_at IS NOT NULL AND ${unowned} RETURNING key`;
    return (await this.#driver.transact([[clearIds, keys]], { usesReserve: true }))[0]!.length;
  }

  /** The keys of deleted streams whose rows are not yet cleared away. */
  async listDeleted(): Promise<number[]> {
    const rows = await this.#driver.queryDurable<{ key: number }>("SELECT key FROM flyball.streams WHERE id IS NULL");
    return rows.map(({ key }) => key);
  }

  /** Deletes up to `count` chunks of a deleted stream, and says whether that was the last of them. */
  async purgeRows(key: number, count = 2000): Promise<boolean> {
    const [deleted] = await this.#driver.transact(
      [
        [
          `DELETE FROM flyball.stream_chunks WHERE (stream, kind, first) IN (
         SELECT stream, kind, first FROM (
           SELECT *, sum(size) OVER (ORDER BY kind, first) - size AS before FROM (
             SELECT stream, kind, first, length(data) AS size FROM flyball.stream_chunks WHERE stream = $1
             ORDER BY kind, first LIMIT $2) sized
         ) summed WHERE before < ${purgeBytesMax}) RETURNING first`,
          ...[key, count],
        ],
      ],
      { usesReserve: true },
    );
    if (deleted!.length > 0) return false;
    await this.#driver.transact(
      [
        ["DELETE FROM flyball.stream_states WHERE stream = $1", key],
        ["DELETE FROM flyball.streams WHERE key = $1", key],
      ],
      { usesReserve: true },
    );
    return true;
  }

  /** Only a transaction is durable on every server, and also when it is sent again and changes nothing. */
  async #write(...statement: SqlStatement): Promise<unknown[]> {
    return (await this.#driver.transact([statement]))[0]!;
  }
}
