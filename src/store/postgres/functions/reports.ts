// The SQL that stores the events and the progress in a batch, for commit.ts. ../../sqlite/reports.ts does the same for
// SQLite, and ../../attempt-reports.ts explains the tables.
//
// `the_reports` is sorted by run, so that all batches lock the counters in the same order. Each row of `the_emitted`
// has the `number` of its report, and says how many events of that report come after it.
import { endAttempts, reportSql } from "../../attempt-reports.ts";

const takeIds = `${reportSql.takeIds("report.run", "report.event_count", "report.event_bytes")} INTO taken`;
const isReportRow = "(run, step, part) = (report.run, report.step, report.part)";
const insertEvents = `INSERT INTO flyball.emitted_events (run, id, step, part, attempt, task, name, value)
  SELECT run, last_ids[number] - later_count, step, part, attempt, task, name, value FROM unnest(the_emitted)
  WHERE last_ids[number] IS NOT NULL`;

export const storeReports = `
IF the_reports IS NOT NULL THEN
  DECLARE
    report flyball.reports_row;
    taken bigint;
    is_full boolean;
    -- By the report's number, for the reports whose events have ids but are not inserted yet.
    last_ids bigint[] := '{}';
    last_run bigint;
  BEGIN
    FOREACH report IN ARRAY the_reports LOOP
      IF report.ending = 'keep' THEN ${endAttempts(isReportRow, "keep").join(";\n")}; END IF;
      IF report.ending = 'retract' THEN ${endAttempts(isReportRow, "retract").join(";\n")}; END IF;
      CONTINUE WHEN report.ending IS NOT NULL;
      taken := NULL;
      IF report.event_count > 0 THEN
        ${takeIds};
        IF taken IS NULL THEN
          -- A new count of the run's events must include those of this batch.
          IF last_run = report.run THEN ${insertEvents}; last_ids := '{}'; last_run := NULL; END IF;
          ${reportSql.refreshCounter("report.run", "now").join(";\n")};
          ${takeIds};
        END IF;
        IF taken IS NOT NULL THEN last_ids[report.number] := taken; last_run := report.run; END IF;
      END IF;
      is_full := report.event_count > 0 AND taken IS NULL;
      CONTINUE WHEN NOT (report.changes_row OR is_full);
      ${reportSql.putAttempt(`report.run, report.step, report.part, report.attempt, report.task, the_lease, report.fraction,
        report.note, CAST(taken IS NOT NULL AS integer), CAST(is_full AS integer)`)};
    END LOOP;
    ${insertEvents};
  END;
END IF;`;

/** Adds the attempts whose events did not fit to the reply. */
export const returnRefusedAttempts = `
IF the_emitted IS NOT NULL THEN
  RETURN QUERY SELECT (ROW('refused', NULL, run, step, part, NULL, NULL, NULL, NULL)::flyball.reply_row).*
    FROM ${reportSql.refusedAttempts("the_lease")};
END IF;`;
