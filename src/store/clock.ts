// Reads the store's clock, and repairs due times after that clock was set back. The controller calls it.
//
// Each wait is stored with the time at which it was set. A wait that was set "in the future" was therefore set before
// the clock went back, and it moves back with the clock. Waits that were set afterwards are left alone, so the repair
// needs no lock, may come late, and may be repeated.
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";
import { taskSql } from "./row-codec.ts";

const now = "(SELECT flyball.now_ms())";
/** An event with no `set_at` was due as soon as it was stored. */
const setAt = "coalesce(set_at, due)";
const eventsAhead = `pool = $1 AND due > ${now} AND ${setAt} > ${now}`;
/** A row of `limit_queues` opens later than its rate allows only if the clock has gone back. */
const limitWaitsAhead = `open_at > ${now} AND open_at > coalesce((SELECT next_at FROM flyball.rate_limits WHERE id = limit_queues.limit_id), 0)`;

/** How far a row moves back: by the measured step, and at least so far that its wait begins now. */
function shiftSql(setAtColumn: string, step: string): string {
  return `CASE WHEN ${setAtColumn} - ${now} > ${step} THEN ${setAtColumn} - ${now} ELSE ${step} END`;
}

export class StoreClock extends Queries {
  async now(): Promise<number> {
    return (await this.firstRow<{ now: number }>("SELECT flyball.now_ms() AS now"))!.now;
  }

  /** Moves the pool's waits, and all rate limits, that were set in the future. `stepMs` is 0 if the step is not known. */
  async moveWaitsBack(pool: number, stepMs: number): Promise<void> {
    const found = await this.sql.query(
      `SELECT 1 FROM flyball.events WHERE ${eventsAhead}
       UNION ALL SELECT 1 FROM flyball.rate_limits WHERE set_at > ${now}
       UNION ALL SELECT 1 FROM flyball.limit_queues WHERE ${limitWaitsAhead} LIMIT 1`,
      pool,
    );
    if (found.length === 0) return;
    const [eventShift, rateShift] = [shiftSql(setAt, "$2"), shiftSql("set_at", "$1")];
    // `why` and the dashboard work out the end of a sleep from its task's row.
    const moveSleeps = `UPDATE flyball.tasks SET at = at - ${shiftSql("at", "$2")} WHERE at > ${now} AND state = 'waiting'
      AND ${taskSql.isWhole()} AND (run, step) IN (SELECT run, step FROM flyball.events WHERE type = 'timer' AND ${eventsAhead})`;
    const moveEvents = `UPDATE flyball.events SET due = due - ${eventShift}, set_at = set_at - ${eventShift} WHERE ${eventsAhead}`;
    const moveRates = `UPDATE flyball.rate_limits SET next_at = next_at - ${rateShift}, set_at = set_at - ${rateShift}
      WHERE set_at > ${now}`;
    const statements: SqlStatement[] = [
      [moveSleeps, pool, stepMs],
      [moveEvents, pool, stepMs],
      [moveRates, stepMs],
      // The next claim checks the rate, and closes the row again if it has opened too early.
      [`UPDATE flyball.limit_queues SET open_at = ${now} WHERE ${limitWaitsAhead}`],
    ];
    await this.sql.transact(statements, { wake: true, locksLimits: true });
  }
}
