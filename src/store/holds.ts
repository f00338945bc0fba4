// The SQL that lets a waiting run begin, which both drivers run inside a batch, and the queries that say what such a run
// waits for. runs/navigator/holds.ts asks for the changes, and start-rules.ts explains a hold.
//
// A run that is stored with a hold has a "start-due" event in place of a "start" event. The table `serial_queue` has the
// runs whose time has come, by serial key. Callers only add rows to it. All runs with one key are in one shard, so only
// one navigator gives out the key's turns, and that needs no lock.
import type { Encoded } from "../values/codec.ts";
import { Queries } from "./queries.ts";
import { inlineBytesMax, type EventType } from "./records.ts";
import { givenInputColumns, inputColumns } from "./row-codec.ts";
import type { HoldChange } from "./start-rules.ts";

/** A start holds the lock with this prefix and the run's key while it gives a debounced run a new input. */
export const debounceLockPrefix = "run~";

const queueOrder = "ORDER BY is_waiting, position, run LIMIT 1";

/**
 * SQL for a new run's position in a serial queue. The odd numbers are for retried runs, which so come after all runs
 * that wait, before all that start later, and among themselves in the order in which they were started.
 */
export function firstPosition(run: string): string {
  return `2 * ${run}`;
}

/** SQL that stores an event about a whole run. `times` has its `due` and its `set_at`, which clock.ts explains. */
export function insertRunEvent(type: EventType, run: string, times: string): string {
  return `INSERT INTO flyball.events (pool, shard, due, set_at, type, run, step, part, share_group)
    SELECT pool, shard, ${times}, '${type}', key, ${inputColumns.step}, ${inputColumns.part}, share_group
    FROM flyball.runs WHERE key = ${run}`;
}

/** SQL for the columns `due` and `set_at` of a new run's "start-due" event. A wait for a date does not move with the clock. */
export function firstDueSql(now: string, delayMs: string, date: string): string {
  const isDate = `${date} > ${now} + ${delayMs}`;
  return `CASE WHEN ${isDate} THEN ${date} ELSE ${now} + ${delayMs} END, CASE WHEN ${isDate} THEN 0 ELSE ${now} END`;
}

interface HoldSql {
  actions: Record<Exclude<HoldChange["action"], "end-debounce">, string[]>;
  giveTurn: string[];
  /** `extend` is run if the query `isExtended` has a row, and otherwise `end`. */
  debounce: { isExtended: string; extend: string[]; end: string[] };
}

/** The arguments are SQL for the run's key, its serial key and the time. */
export function holdSql(run: string, serial: string, now: string): HoldSql {
  const setHold = (hold: string): string => `UPDATE flyball.runs SET hold = ${hold} WHERE key = ${run}`;
  const queueAt = (position: string): string[] => [
    setHold("'turn'"),
    `INSERT INTO flyball.serial_queue (name, position, run) VALUES (${serial}, ${position}, ${run}) ON CONFLICT DO NOTHING`,
  ];
  const lastPosition = `coalesce((SELECT position FROM flyball.serial_queue WHERE name = ${serial} AND is_waiting = 1
    ORDER BY position DESC LIMIT 1), 0)`;
  const next = `(SELECT run FROM (SELECT run, is_waiting FROM flyball.serial_queue WHERE name = ${serial} ${queueOrder}) head
    WHERE is_waiting = 1)`;
  return {
    actions: {
      begin: [setHold("NULL")],
      queue: queueAt(firstPosition(run)),
      "queue-last": queueAt(`${lastPosition} | 1`),
      leave: [
        `${setHold("NULL")} AND hold = 'turn'`,
        `DELETE FROM flyball.serial_queue WHERE run = ${run}`,
        `DELETE FROM flyball.events WHERE run = ${run} AND type = 'serial-turn'`,
      ],
      check: [],
    },
    giveTurn: [
      insertRunEvent("serial-turn", next, `${now}, ${now}`),
      `UPDATE flyball.serial_queue SET is_waiting = 0 WHERE run = ${next}`,
    ],
    debounce: debounceSql(run, now),
  };
}

/** SQL for the row with the last input of a debounced run. The run has no such row if only one start has come. */
function lastInputOf(run: string): string {
  return `FROM flyball.debounced_inputs WHERE id = (SELECT max(id + 0) FROM flyball.debounced_inputs WHERE run = ${run})`;
}

function debounceSql(run: string, now: string): HoldSql["debounce"] {
  const last = lastInputOf(run);
  const storeInput = (column: string, part: number): string[] => [
    `INSERT INTO flyball.tasks (run, step, part, state, attempt, round, size, value, at)
     SELECT run, 0, ${part}, 'done', 0, 0, length(${column}), CASE WHEN length(${column}) <= ${inlineBytesMax} THEN ${column} END, at
     ${last} AND ${column} IS NOT NULL`,
    `INSERT INTO flyball.blobs (run, step, part, value)
     SELECT run, 0, ${part}, ${column} ${last} AND length(${column}) > ${inlineBytesMax}`,
  ];
  return {
    // Once a start has a timer, that timer decides, because it is moved if the clock is set back.
    isExtended: `SELECT 1 ${last} AND has_timer = 0 AND due > ${now}`,
    extend: [
      insertRunEvent(
        "start-due",
        run,
        `(SELECT CASE WHEN at > ${now} THEN due - at + ${now} ELSE due END ${last}), ${now}`,
      ),
      `UPDATE flyball.debounced_inputs SET has_timer = 1 WHERE id = (SELECT id ${last})`,
    ],
    end: [
      ...["tasks", "blobs"].map(
        (table) => `DELETE FROM flyball.${table} WHERE run = (SELECT run ${last}) AND step = 0`,
      ),
      ...storeInput("input", inputColumns.part),
      ...storeInput("given", givenInputColumns.part),
      `UPDATE flyball.runs SET fingerprint = (SELECT fingerprint ${last}) WHERE key = (SELECT run ${last})`,
      `UPDATE flyball.runs SET hold = 'time', start_key = NULL WHERE key = ${run}`,
      `DELETE FROM flyball.debounced_inputs WHERE run = ${run}`,
      insertRunEvent("start-due", run, `${now}, ${now}`),
    ],
  };
}

export class HoldQueries extends Queries {
  /** The id of the run that has the serial key's turn, or gets it next. */
  async firstInQueue(serial: string): Promise<string | undefined> {
    const select = `SELECT id FROM flyball.runs WHERE key = (SELECT run FROM flyball.serial_queue WHERE name = $1 ${queueOrder})`;
    return (await this.firstRow<{ id: string }>(select, serial))?.id;
  }

  /** When a run's debounce ends, or its time comes, as far as is known now. */
  async dueAt(run: number): Promise<number | undefined> {
    const select = `SELECT max(due + 0) AS due FROM (SELECT due FROM flyball.events WHERE run = $1 AND type = 'start-due'
      UNION ALL SELECT due ${lastInputOf("$1")} AND has_timer = 0) times`;
    return (await this.firstRow<{ due: number | null }>(select, run))?.due ?? undefined;
  }

  /** The input that a debounced run will get, if a later start has replaced its first. */
  async lastInput(run: number): Promise<Encoded | undefined> {
    return (await this.firstRow<{ input: Encoded }>(`SELECT coalesce(given, input) AS input ${lastInputOf("$1")}`, run))
      ?.input;
  }
}
