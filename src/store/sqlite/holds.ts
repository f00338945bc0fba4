// Stores the hold of a new run, and a batch's changes of holds, for writes.ts. ../holds.ts explains them.
// ../postgres/functions/holds.ts does the same for PostgreSQL.
import { firstDueSql, firstPosition, holdSql, insertRunEvent } from "../holds.ts";
import type { NewRun } from "../records.ts";
import { firstDelayMs, firstHold, startKeyOf, type HoldChange } from "../start-rules.ts";
import type { Database } from "./database.ts";

const now = "flyball.now_ms()";
const { actions, giveTurn, debounce } = holdSql("$1", "$2", now);
const joinQueue = `INSERT INTO serial_queue (name, position, run) VALUES (?, ${firstPosition("?")}, ?)`;
const insertFirstEvent = insertRunEvent("start-due", "$1", firstDueSql(now, "$2", "$3"));

/** Returns whether the run must wait, in which case it has no start event. */
export function storeRules(db: Database, key: number, run: NewRun): boolean {
  const { rules = {} } = run;
  const hold = firstHold(rules);
  const update = "UPDATE runs SET start_rules = ?, start_key = ?, hold = ? WHERE key = ?";
  db.sql(update).run(JSON.stringify(rules), startKeyOf(run), hold, key);
  if (hold === "turn") {
    const hasQueue = db.sql("SELECT 1 FROM serial_queue WHERE name = ? LIMIT 1").get(rules.serial);
    db.sql(joinQueue).run(rules.serial, key, key);
    // The run ahead passes the turn on.
    if (hasQueue) return true;
  }
  if (hold) db.runShared([insertFirstEvent, key, firstDelayMs(rules), rules.at]);
  return !!hold;
}

export function changeHolds(db: Database, changes: readonly HoldChange[]): void {
  for (const { run, action, serial } of changes) {
    const isExtended = action === "end-debounce" && db.runShared([debounce.isExtended, run]).length > 0;
    for (const sql of action !== "end-debounce" ? actions[action] : isExtended ? debounce.extend : debounce.end)
      db.runShared([sql, run, serial]);
  }
  for (const serial of new Set(changes.flatMap(({ serial }) => serial ?? [])))
    for (const sql of giveTurn) db.runShared([sql, null, serial]);
}
