// Records how much of each run's trace has been exported, so that one node can continue where another stopped.
// Telemetry calls it. A run that completes before any of its spans is sent has no mark.
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";

/** How much of a run's trace has been sent. */
export interface TraceMark {
  /** Every span that ended before this time has been sent. */
  sentUntil: number;
  /** How often the run's own span has been sent. A run that is retried ends again. */
  endCount: number;
}

export class TraceMarkStore extends Queries {
  async get(runs: readonly number[]): Promise<Map<number, TraceMark>> {
    const rows = await this.sql.query<TraceMark & { run: number }>(
      `SELECT run, sent_until AS "sentUntil", end_count AS "endCount" FROM flyball.trace_marks WHERE run = ANY($1)`,
      runs,
    );
    return new Map(rows.map(({ run, ...mark }) => [run, mark]));
  }

  /** A mark never moves back, and a run that has been pruned gets none. */
  async put(marks: ReadonlyMap<number, TraceMark>): Promise<void> {
    if (marks.size === 0) return;
    const upsert = `INSERT INTO flyball.trace_marks (run, sent_until, end_count)
      SELECT key, $2, $3 FROM flyball.runs WHERE key = $1
      ON CONFLICT (run) DO UPDATE SET sent_until = excluded.sent_until, end_count = excluded.end_count
      WHERE excluded.sent_until >= trace_marks.sent_until`;
    // All writers use the same order, so that two cannot deadlock.
    const ordered = [...marks].sort(([a], [b]) => a - b);
    await this.sql.transact(
      ordered.map(([run, { sentUntil, endCount }]): SqlStatement => [upsert, run, sentUntil, endCount]),
    );
  }
}
