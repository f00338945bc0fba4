// Stores a signal for a run's navigator, for client/signal.ts. A signal is stored only if the navigator will accept it,
// so that a sender is never told of success for a signal that is then ignored.
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";
import { jobEventTypes, type EventType } from "./records.ts";
import { encodePart, isWholeRow, taskSql } from "./row-codec.ts";

/** Where a step's signal is now stored: an event, a job in the queue, or the row of the task. */
export interface SignalRow {
  location: EventType | "queue" | "task";
  part: number;
  body: Buffer | null;
}

/** A worker may check a signal against its schema, so the signal can also be in a job or in that job's event. */
const eventTypes = ["signal", ...jobEventTypes].map((type) => `'${type}'`).join(", ");

/**
 * The rows that keep a step from taking a new signal. The value that was sent is stored under a special `part`, called
 * "given". A row with the `part` of the whole step (`isWholeRow`) means that the wait is over.
 */
const selectSignalRows = `
  SELECT type AS location, part, body FROM flyball.events WHERE run = $1 AND step = $2
    AND (type IN (${eventTypes}) OR (type = 'timer' AND due <= flyball.now_ms()))
  UNION ALL SELECT 'queue', part, body FROM flyball.queue WHERE run = $1 AND step = $2
  UNION ALL SELECT 'task', part, NULL FROM flyball.tasks WHERE run = $1 AND step = $2
    AND (state IN ('done', 'fallback') OR (${taskSql.isGiven()} AND state = 'waiting'))`;

export class SignalStore extends Queries {
  /** Stores the event, unless the run is ending, or the step has a signal or has timed out. Says whether it did. */
  async send(run: number, step: number, body: Buffer): Promise<boolean> {
    const insert = `INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body)
      SELECT pool, shard, flyball.now_ms(), 'signal', key, CAST($2 AS integer), ${encodePart(undefined, "given")}, $3 FROM flyball.runs
      WHERE key = $1 AND state IN ('running', 'in-doubt', 'retrying') AND NOT EXISTS (${selectSignalRows}) RETURNING run`;
    // This update only locks the run's row, so that the second of two senders sees the event of the first.
    const lock: SqlStatement = ["UPDATE flyball.runs SET shard = shard WHERE key = $1", run];
    const [, stored] = await this.sql.transact([lock, [insert, run, step, body]], { wake: true });
    return stored!.length > 0;
  }

  /** Returns the rows of a signal that was sent, and the rows that show that the wait is over, from one snapshot. */
  async find(run: number, step: number): Promise<{ sent: SignalRow[]; ended: SignalRow[] }> {
    const rows = await this.sql.queryDurable<SignalRow>(selectSignalRows, run, step);
    return { sent: rows.filter((row) => !isWholeRow(row)), ended: rows.filter(isWholeRow) };
  }
}
