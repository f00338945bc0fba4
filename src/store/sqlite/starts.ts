// Stores the runs of one call of `start`. The driver calls it inside a transaction. SQLite has one writer at a time, so
// no key needs a lock. ../postgres/starts.ts does the same for PostgreSQL.
import type { StartOutcomes } from "../driver.ts";
import type { NewRun, StoredEvent } from "../records.ts";
import { keyReads, planStarts, startKeysOf } from "../start-keys.ts";
import type { Database } from "./database.ts";
import { insertRun } from "./writes.ts";

/** `event` is the start event of a run that was started alone. */
export function startRuns(db: Database, wanted: NewRun[]): { outcomes: StartOutcomes; event?: StoredEvent } {
  const reads = startKeysOf(wanted).length > 0 && keyReads(wanted);
  const rows = reads && reads.map(([select, param]) => db.runShared([select("true"), param]));
  const plan = rows ? planStarts(wanted, rows, db.now()) : undefined;
  const outcomes: StartOutcomes = plan?.outcomes ?? new Map();
  let event: StoredEvent | undefined;
  for (const run of plan?.runs ?? wanted) {
    const stored = insertRun(db, run, db.now());
    if (!stored) outcomes.set(run.id, { kind: "taken" });
    else if (stored !== "held" && wanted.length === 1) event = stored;
  }
  for (const statement of plan?.statements ?? []) db.runShared(statement);
  return { outcomes, event };
}
