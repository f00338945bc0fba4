// What running attempts report with `ctx.emit` and `ctx.progress`, and the SQL that stores it. Both drivers run these
// statements inside a batch, and cluster.ts runs `endAttempts` when it revokes a lease. emitted-events.ts reads the rows.
//
// - `emitted_events` has each run's events. A row without a name is a retraction.
// - `emit_counters` gives out a run's event ids. The writer holds the counter's lock until it commits, so the ids
//   commit in order, and a reader can resume after any of them.
// - `reporting_attempts` has one row for each running attempt that has reported. The row holds its progress, and says
//   whether it has events to retract.
import type { Encoded } from "../values/codec.ts";
import { limits } from "../values/limits.ts";
import type { TaskProgress } from "../values/progress.ts";
import type { TaskKey } from "./row-codec.ts";

/** What one attempt has reported since the last batch. */
export interface AttemptReport extends TaskKey {
  attempt: number;
  /** The task's label, as readers see it. */
  task: string;
  events: { name: string; value: Encoded }[];
  progress?: TaskProgress;
  /** Whether the attempt's row must be written, because these are its first events or its progress has changed. */
  changesRow?: boolean;
  /** Set, without events, in the batch that finishes the attempt's job. It says what becomes of the earlier events. */
  end?: "keep" | "retract";
}

export function bytesOfEvents({ events }: AttemptReport): number {
  return events.reduce((sum, { value }) => sum + value.length, 0);
}

/**
 * Deleting events leaves their counter too high, so a run that seems full is counted again. That reads all its events,
 * and happens at most this often.
 */
const recountMs = 5000;

/** In these statements, each argument is SQL for a value. */
export const reportSql = {
  /** Takes `count` ids and returns the last of them. It returns no row if the run has no counter or seems full. */
  takeIds: (run: string, count: string, bytes: string): string =>
    `UPDATE flyball.emit_counters
     SET last_id = last_id + ${count}, event_count = event_count + ${count}, event_bytes = event_bytes + ${bytes}
     WHERE run = ${run} AND event_count + ${count} <= ${limits.runEvents} AND event_bytes + ${bytes} <= ${limits.runEventBytes}
     RETURNING last_id`,

  /** These run when `takeIds` has returned no row, before its second try. The first also locks the counter. */
  refreshCounter: (run: string, now: string): string[] => [
    `INSERT INTO flyball.emit_counters (run) VALUES (${run}) ON CONFLICT (run) DO UPDATE SET last_id = emit_counters.last_id`,
    `UPDATE flyball.emit_counters SET counted_at = ${now}, (event_count, event_bytes) =
       (SELECT count(*), coalesce(sum(length(value)), 0) FROM flyball.emitted_events WHERE run = ${run})
     WHERE run = ${run} AND last_id > 0 AND abs(${now} - counted_at) >= ${recountMs}`,
  ],

  /** `values` are those of the columns below, in their order. */
  putAttempt: (values: string): string =>
    `INSERT INTO flyball.reporting_attempts (run, step, part, attempt, task, holder, fraction, note, has_events, is_refused)
     VALUES (${values}) ON CONFLICT (run, step, part) DO UPDATE SET fraction = excluded.fraction, note = excluded.note,
       has_events = reporting_attempts.has_events | excluded.has_events,
       is_refused = reporting_attempts.is_refused | excluded.is_refused`,

  /** Finds the lease's attempts whose events did not fit. A batch that is sent again gets the same answer. */
  refusedAttempts: (lease: string): string => `flyball.reporting_attempts WHERE holder = ${lease} AND is_refused = 1`,
};

/**
 * Deletes the rows of the attempts that match `where`. With `retract`, each attempt that has stored events first gets a
 * retraction. A retraction is stored even in a run that is full.
 */
export function endAttempts(where: string, end: NonNullable<AttemptReport["end"]>): string[] {
  const deleteRows = `DELETE FROM flyball.reporting_attempts WHERE ${where}`;
  if (end === "keep") return [deleteRows];
  const retracted = `flyball.reporting_attempts a WHERE ${where} AND has_events = 1`;
  return [
    // Every transaction locks counters in the order of their runs, which prevents deadlocks.
    `INSERT INTO flyball.emit_counters (run, last_id) SELECT run, count(*) FROM ${retracted} GROUP BY run ORDER BY run
     ON CONFLICT (run) DO UPDATE SET last_id = emit_counters.last_id + excluded.last_id,
       event_count = emit_counters.event_count + excluded.last_id`,
    `INSERT INTO flyball.emitted_events (run, id, step, part, attempt, task)
     SELECT run, (SELECT last_id FROM flyball.emit_counters c WHERE c.run = a.run) + 1
       - row_number() OVER (PARTITION BY run ORDER BY step DESC, part DESC), step, part, attempt, task FROM ${retracted}`,
    deleteRows,
  ];
}

/** SQL for the columns `fraction` and `note` of a job. `job` is the name or the alias of the table `queue`. */
export function progressColumns(job: string): string {
  const row = `flyball.reporting_attempts a WHERE a.run = ${job}.run AND a.step = ${job}.step AND a.part = ${job}.part`;
  return `(SELECT fraction FROM ${row}) AS fraction, (SELECT note FROM ${row}) AS note`;
}
