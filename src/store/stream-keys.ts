// Stores the states of a stream's keyed scans and windows, one row for each key, and the stream's closing items. The
// stream's owner reads states on demand, and streams.ts adds the writes to the owner's commit.
//
// Times here are on the stream's idle clock, which runs only while the source is caught up.
import type { Encoded } from "../values/codec.ts";
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";

/** A key's state. `seenMs` is when the key last had an item, and `isOpen` says that it has a window to close. */
export interface KeyValue {
  state: Encoded;
  seenMs: number;
  isOpen: boolean;
}

export type OpenWindow = Pick<Closing, "key" | "seenMs">;

/** The changes to one keyed step in one commit. */
export interface KeyChanges {
  step: string;
  values: Map<string, KeyValue>;
  /** For a step with `expire`: the keys that were last seen at this time or before are deleted, unless they are open. */
  expiredMs: number | undefined;
}

/** An item that the engine adds to close a key's window. It closes nothing if the key has had an item since `seenMs`. */
export interface Closing {
  /** Closing items are numbered from 0, apart from the inputs. */
  id: number;
  /** How many inputs come before it. */
  position: number;
  step: string;
  key: string;
  seenMs: number;
}

export interface KeyedCommit {
  changes: KeyChanges[];
  /** The closing items that are new, or have a new position. */
  closings: Closing[];
  /** `result` is undefined for an item that had nothing to close, which leaves no trace. */
  closed: { closing: Closing; result: Buffer | undefined; hasFailed: boolean }[];
  /** A row to add to the journal of states, and the number below which its rows are deleted. See streams/key-journal.ts. */
  journal?: { added: { number: number; data: Buffer } | undefined; doneBelow: number | undefined };
}

/** The column `kind`, which says what the idle clock may do to a key. An index holds the keys that are not `kept`. */
const kinds = { kept: 0, open: 1, expiring: 2 };
/** Larger statements save calls, but take more memory. */
const statementBytesMax = 4 * 2 ** 20;
/** The most expired keys that one commit deletes. More would delay its results. */
const expiredRowsMax = 4096;

const textList = (parameter: number): string => `unnest(CAST($${parameter} AS text[])) AS given(value)`;
const numberAt = (start: number, digits: number): string => `CAST(substr(value, ${start}, ${digits}) AS bigint)`;
const digits = (number: number, count: number): string => String(number).padStart(count, "0");

/**
 * The statements for a commit. `fence` is the first three parameters, and `owned` the SQL that selects the stream's key
 * with them, or nothing if the commit is refused.
 */
export function keyedStatements(
  { changes, closings, closed, journal }: KeyedCommit,
  owned: string,
  fence: unknown[],
): SqlStatement[] {
  const statements: SqlStatement[] = [];
  const add = (sql: string, ...params: unknown[]): unknown => statements.push([sql, ...fence, ...params]);
  if (journal?.added)
    add(
      `INSERT INTO flyball.stream_chunks (stream, kind, first, count, data) SELECT key, 'keys', $4, 1, $5
       FROM flyball.streams WHERE key = (${owned}) ON CONFLICT (stream, kind, first) DO NOTHING`,
      ...[journal.added.number, journal.added.data],
    );
  if (journal?.doneBelow)
    add(
      `DELETE FROM flyball.stream_chunks WHERE stream = (${owned}) AND kind = 'keys' AND first < $4`,
      journal.doneBelow,
    );
  for (const { id, position, step, key, seenMs } of closings)
    add(
      `INSERT INTO flyball.stream_closings (stream, id, inputs, step, key, seen) SELECT key, $4, $5, $6, $7, $8
       FROM flyball.streams WHERE key = (${owned}) ON CONFLICT (stream, id) DO UPDATE SET inputs = excluded.inputs`,
      ...[id, position, step, key, seenMs],
    );
  for (const { closing, result, hasFailed } of closed) {
    const where = `WHERE stream = (${owned}) AND id = $4`;
    if (result) add(`UPDATE flyball.stream_closings SET result = $5 ${where}`, closing.id, result);
    else add(`DELETE FROM flyball.stream_closings ${where}`, closing.id);
    // A closing item that keeps crashing its processor may fail before it has closed its window. No other is made for it.
    if (hasFailed)
      add(
        `UPDATE flyball.stream_keys SET kind = ${kinds.kept} WHERE stream = (${owned}) AND step = $4 AND key = $5 AND seen = $6`,
        ...[closing.step, closing.key, closing.seenMs],
      );
  }
  for (const change of changes) {
    // Each row is a text of fixed-width numbers and the key, and its state is a range of one blob. So the statement is
    // the same for any number of rows, in both databases.
    for (const { rows, states } of packRows(change))
      add(
        `INSERT INTO flyball.stream_keys (stream, step, key, kind, seen, state)
         SELECT (${owned}), $4, substr(value, 34), ${numberAt(1, 1)}, ${numberAt(2, 14)},
           coalesce(substr(CAST($6 AS bytea), CAST(${numberAt(16, 9)} AS integer), CAST(${numberAt(25, 9)} AS integer)), CAST('' AS bytea))
         FROM ${textList(5)} WHERE EXISTS (${owned})
         ON CONFLICT (stream, step, key) DO UPDATE SET kind = excluded.kind, seen = excluded.seen, state = excluded.state`,
        ...[change.step, rows, states],
      );
    if (change.expiredMs !== undefined && change.expiredMs >= 0)
      add(
        `DELETE FROM flyball.stream_keys WHERE stream = (${owned}) AND step = $4 AND key = ANY(ARRAY(
           SELECT k.key FROM flyball.stream_keys k WHERE k.stream = $1 AND k.step = $4 AND k.kind > 0
             AND k.kind = ${kinds.expiring} AND k.seen <= $5 LIMIT $6))`,
        ...[change.step, change.expiredMs, expiredRowsMax + change.values.size],
      );
  }
  return statements;
}

/** Deletes the states and the unfinished closing items of the steps, if the SQL condition `isOwner` holds. */
export function deleteKeysStatements(
  isOwner: string,
  ...params: [stream: number, lease: number, steps: readonly string[]]
): SqlStatement[] {
  const where = `WHERE stream = $1 AND step = ANY($3) AND ${isOwner}`;
  return [
    [`DELETE FROM flyball.stream_keys ${where}`, ...params],
    [`DELETE FROM flyball.stream_closings ${where} AND result IS NULL`, ...params],
  ];
}

function* packRows({ values, expiredMs }: KeyChanges): Generator<{ rows: string[]; states: Buffer }> {
  let [rows, states, bytes] = [[] as string[], [] as Encoded[], 0];
  for (const [key, { state, seenMs, isOpen }] of values) {
    const kind = isOpen ? kinds.open : expiredMs === undefined ? kinds.kept : kinds.expiring;
    rows.push(`${kind}${digits(seenMs, 14)}${digits(bytes + 1, 9)}${digits(state.length, 9)}${key}`);
    states.push(state);
    bytes += state.length;
    if (bytes < statementBytesMax) continue;
    yield { rows, states: Buffer.concat(states) };
    [rows, states, bytes] = [[], [], 0];
  }
  if (rows.length > 0) yield { rows, states: Buffer.concat(states) };
}

const closingColumns = `id, inputs AS "position", step, key, seen AS "seenMs"`;

export class StreamKeyStore extends Queries {
  /** A key that has no state is left out. */
  async load(stream: number, step: string, keys: readonly string[]): Promise<Map<string, KeyValue>> {
    const rows = await this.sql.query<{ key: string; state: Encoded; seen: number; kind: number }>(
      "SELECT key, state, seen, kind FROM flyball.stream_keys WHERE stream = $1 AND step = $2 AND key = ANY($3)",
      ...[stream, step, keys],
    );
    return new Map(
      rows.map(({ key, state, seen, kind }) => [key, { state, seenMs: seen, isOpen: kind === kinds.open }]),
    );
  }

  /** The rows of the stream's journal of states, oldest first. */
  journal(stream: number): Promise<{ number: number; data: Buffer }[]> {
    const select =
      "SELECT first AS number, data FROM flyball.stream_chunks WHERE stream = $1 AND kind = 'keys' ORDER BY first";
    return this.sql.query(select, stream);
  }

  /** The keys with an open window that were last seen at `seenMsMax` or before, the longest silent first. */
  findOpen(
    stream: number,
    step: string,
    seenMsMax: number,
    count: number,
    after: OpenWindow = { key: "", seenMs: -1 },
  ): Promise<OpenWindow[]> {
    return this.sql.query(
      `SELECT key, seen AS "seenMs" FROM flyball.stream_keys
       WHERE stream = $1 AND step = $2 AND kind > 0 AND kind = ${kinds.open} AND seen <= $3
         AND (seen, key) > ($5, $6) ORDER BY seen, key LIMIT $4`,
      ...[stream, step, seenMsMax, count, after.seenMs, after.key],
    );
  }

  /** The closing items that are stored and have no result. `committed` is the number of inputs that have one. */
  unfinishedClosings(stream: number, committed: number): Promise<Closing[]> {
    return this.sql.query(
      `SELECT ${closingColumns} FROM flyball.stream_closings WHERE stream = $1 AND inputs >= $2 AND result IS NULL
       ORDER BY inputs, id`,
      ...[stream, committed],
    );
  }

  /** The finished closing items that come after `after`, and that have at most `positionMax` inputs before them. */
  finishedClosings(
    stream: number,
    after: Pick<Closing, "position" | "id">,
    positionMax: number,
    count: number,
  ): Promise<(Closing & { result: Buffer })[]> {
    return this.sql.query(
      `SELECT ${closingColumns}, result FROM flyball.stream_closings
       WHERE stream = $1 AND (inputs, id) > ($2, $3) AND inputs <= $4 AND result IS NOT NULL ORDER BY inputs, id LIMIT $5`,
      ...[stream, after.position, after.id, positionMax, count],
    );
  }

  /** Deletes up to `count` rows of a deleted stream from each table, and says whether it found none. */
  async purgeRows(stream: number, count: number): Promise<boolean> {
    const purge = (table: string, columns: string): SqlStatement => [
      `DELETE FROM flyball.${table} WHERE stream = $1 AND (${columns}) IN (
         SELECT ${columns} FROM flyball.${table} WHERE stream = $1 LIMIT $2) RETURNING stream`,
      ...[stream, count],
    ];
    const statements = [purge("stream_keys", "step, key"), purge("stream_closings", "id")];
    return (await this.sql.transact(statements, { usesReserve: true })).flat().length === 0;
  }
}
