// Stores a signal for a run's navigator, for client/signal.ts. A signal is stored only if the navigator will accept it,
// so that a sender is never told of success for a signal that is then ignored.
import { shareGroupOf } from "../policy/share-group.ts";
import { ROOT_SCOPE } from "../workflow/address.ts";
import type { Step } from "../workflow/graph.ts";
import type { CallerTransaction, Select, SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";
import { jobEventTypes, type EventType, type RunRecord } from "./records.ts";
import { encodePart, isWholeRow, stepInScope, taskSql } from "./row-codec.ts";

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
 * "given". A row with the `part` of the whole step (`isWholeRow`) means that the wait is over. `$2` is the step in the
 * root scope, which has the given value. `$3` is the step in its own scope, which has the wait and its timer.
 */
const selectSignalRows: Select = (only) => `
  SELECT type AS location, part, body FROM flyball.events WHERE run = $1 AND step IN ($2, $3) AND ${only}
    AND (type IN (${eventTypes}) OR (type = 'timer' AND due <= flyball.now_ms()))
  UNION ALL SELECT 'queue', part, body FROM flyball.queue WHERE run = $1 AND step IN ($2, $3) AND ${only}
  UNION ALL SELECT 'task', part, NULL FROM flyball.tasks WHERE run = $1 AND step IN ($2, $3) AND ${only}
    AND (state IN ('done', 'fallback') OR (${taskSql.isGiven()} AND state = 'waiting'))`;

/** The senders of one signal take turns under this lock, so that the second sees the event of the first. */
function lockOf(run: number, step: number): string {
  return `signal~${run}~${step}`;
}

/** Where a signal's step waits. */
export interface SignalPlace {
  /** The step's index, which is also the column `step` of the value that is sent. */
  step: number;
  /** The column `step` of the step's own row. Inside a branch or a race it differs, once the body has begun. */
  ownStep: number;
  /** A branch or a race that goes on without the body that holds the step. */
  leftOutBy?: Step;
}

/** What has become of one body of a block. `others` counts the scopes of the block's other bodies. */
interface BodyRow {
  scope: number | null;
  scopeState: string | null;
  blockState: string | null;
  /** How the body has ended. It is "skipped" for the loser of a race. */
  partState: string | null;
  others: number;
}

const selectBody = `
  WITH own AS (SELECT max(first_scope) AS scope FROM flyball.scope_ranges WHERE run = $1 AND block = $2 AND body = $3)
  SELECT scope, (SELECT state FROM flyball.open_scopes s WHERE run = $1 AND s.scope = own.scope) AS "scopeState",
    (SELECT state FROM flyball.tasks WHERE run = $1 AND step = $2 AND ${taskSql.isWhole()}) AS "blockState",
    (SELECT state FROM flyball.tasks WHERE run = $1 AND step = $2 AND part = $4) AS "partState",
    (SELECT count(*) FROM flyball.scope_ranges WHERE run = $1 AND block = $2 AND body <> $3) AS others
  FROM own`;

export class SignalStore extends Queries {
  /** Follows the branches and races that hold the step. No loop or `each` can hold a signal, so it has one place. */
  async locate(run: number, steps: readonly Step[], step: number): Promise<SignalPlace> {
    const bodies: number[] = [];
    for (let { body } = steps[step]!; body !== undefined; { body } = steps[steps[body]!.block!]!) bodies.unshift(body);
    let scope = ROOT_SCOPE;
    let leftOutBy: Step | undefined;
    for (const body of bodies) {
      const index = steps[body]!.block!;
      const part = encodePart(steps[index]!.bodies!.indexOf(body));
      const row = (await this.firstRow<BodyRow>(selectBody, run, stepInScope(scope, index), body, part))!;
      const isOtherCase = steps[index]!.verb === "branch" && row.scope === null && row.others > 0;
      const hasLost = row.scopeState === "stopping" || row.partState === "skipped";
      const hasEndedWithout = row.blockState === "done" && row.partState !== "done";
      if (isOtherCase || hasLost || hasEndedWithout) leftOutBy ??= steps[index];
      if (row.scope === null) return { step, ownStep: step, leftOutBy };
      scope = row.scope;
    }
    return { step, ownStep: stepInScope(scope, step), leftOutBy };
  }

  /** Stores the event, unless the run is ending, or the step has a signal or has timed out. Says whether it did. */
  async send(run: number, { step, ownStep }: SignalPlace, body: Buffer): Promise<boolean> {
    const insert = `INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body, share_group)
      SELECT pool, shard, flyball.now_ms(), 'signal', key, CAST($2 AS bigint), ${encodePart(undefined, "given")}, $4, share_group FROM flyball.runs
      WHERE key = $1 AND state IN ('running', 'in-doubt', 'retrying') AND NOT EXISTS (${selectSignalRows("true")}) RETURNING run`;
    // This update only locks the run's row, so that the run cannot end before the commit.
    const lock: SqlStatement = ["UPDATE flyball.runs SET shard = shard WHERE key = $1", run];
    const [, stored] = await this.sql.transact([lock, [insert, run, step, ownStep, body]], {
      wake: true,
      locksKeys: [lockOf(run, step)],
    });
    return stored!.length > 0;
  }

  /** Does the same inside the caller's transaction, for a run that was active when `run` was read. */
  async sendIn(tx: CallerTransaction, run: RunRecord, { step, ownStep }: SignalPlace, body: Buffer): Promise<boolean> {
    await tx.lockKey(lockOf(run.key, step));
    if ((await tx.read(selectSignalRows, run.key, step, ownStep)).length > 0) return false;
    await tx.write(
      `INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body, share_group)
       SELECT $1, $2, flyball.now_ms(), 'signal', $3, $4, ${encodePart(undefined, "given")}, $5, $6 WHERE ${tx.guard}`,
      ...[run.pool, run.shard, run.key, step, body, shareGroupOf(run)],
    );
    return true;
  }

  /** Returns the rows of a signal that was sent, and the rows that show that the wait is over, from one snapshot. */
  async find(
    run: number,
    { step, ownStep }: SignalPlace,
    tx?: CallerTransaction,
  ): Promise<{ sent: SignalRow[]; ended: SignalRow[] }> {
    const rows = await (tx
      ? tx.read<SignalRow>(selectSignalRows, run, step, ownStep)
      : this.sql.queryDurable<SignalRow>(selectSignalRows("true"), run, step, ownStep));
    return { sent: rows.filter((row) => !isWholeRow(row)), ended: rows.filter(isWholeRow) };
  }
}
