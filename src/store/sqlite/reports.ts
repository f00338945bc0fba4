// Stores the events and the progress in a batch, for writes.ts. ../postgres/functions/reports.ts does the same for
// PostgreSQL, and ../attempt-reports.ts explains the tables.
import { bytesOfEvents, endAttempts, reportSql, type AttemptReport } from "../attempt-reports.ts";
import type { TaskKey } from "../row-codec.ts";
import type { Database } from "./database.ts";

const takeIdsSql = reportSql.takeIds("$1", "$2", "$3");
const refreshCounterSql = reportSql.refreshCounter("$1", "flyball.now_ms()");
const putAttemptSql = reportSql.putAttempt("$1, $2, $3, $4, $5, $6, $7, $8, $9, $10");
const insertEventSql = `INSERT OR ROLLBACK INTO emitted_events (run, id, step, part, attempt, task, name, value)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;

export function storeReports(db: Database, reports: readonly AttemptReport[], lease: number): void {
  const rows: unknown[][] = [];
  const takeIdsAfterRefresh = (report: AttemptReport): number | undefined => {
    // A new count of the run's events must include those of this batch.
    db.runForRows(insertEventSql, rows.splice(0));
    for (const sql of refreshCounterSql) db.runShared([sql, report.run]);
    return takeIds(db, report);
  };
  for (const report of reports) {
    const { run, step, part, attempt, task, events, progress, end } = report;
    if (end) {
      for (const sql of endAttempts("run = $1 AND step = $2 AND part = $3", end)) db.runShared([sql, run, step, part]);
      continue;
    }
    const lastId = events.length > 0 ? (takeIds(db, report) ?? takeIdsAfterRefresh(report)) : undefined;
    const isRefused = events.length > 0 && lastId === undefined;
    if (lastId !== undefined) {
      let id = lastId - events.length;
      for (const { name, value } of events) rows.push([run, ++id, step, part, attempt, task, name, value]);
    }
    if (!report.changesRow && !isRefused) continue;
    const state = [progress?.fraction ?? null, progress?.note ?? null, Number(lastId !== undefined), Number(isRefused)];
    db.runShared([putAttemptSql, run, step, part, attempt, task, lease, ...state]);
  }
  db.runForRows(insertEventSql, rows);
}

/** Returns the id of the report's last event, or undefined if the run has no counter or seems full. */
function takeIds(db: Database, report: AttemptReport): number | undefined {
  const [row] = db.runShared([takeIdsSql, report.run, report.events.length, bytesOfEvents(report)]);
  return (row as { last_id: number } | undefined)?.last_id;
}

export function readRefusedAttempts(db: Database, lease: number): TaskKey[] {
  return db.runShared([`SELECT run, step, part FROM ${reportSql.refusedAttempts("$1")}`, lease]) as TaskKey[];
}
