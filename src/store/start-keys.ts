// Applies the options `unique` and `debounce` to runs that are about to be stored. A driver locks the runs' keys, makes
// the reads of `keyReads`, and carries out the plan of the pure `planStarts`, all in one transaction.
//
// A run holds its key while it is unfinished, so no code has to free a key. A start joins a debounced run by adding a
// row to `debounced_inputs`, and changes no row that a node uses. holds.ts gives the run its last input.
import type { Select, SqlStatement, StartOutcomes } from "./driver.ts";
import type { NewRun, RunState } from "./records.ts";
import { debounceMs, startKeyOf, type Hold, type StartRules } from "./start-rules.ts";

interface HolderRow {
  name: string;
  key: number;
  id: string;
  tenant: string | null;
  state: RunState;
  hold: Hold | null;
  rules: string;
  createdAt: number;
}

/** The times of a debounce: its last start, its end if no further start comes, and the end that `maxWait` sets. */
interface DebounceTimes {
  at: number;
  due: number;
  maxDue: number | null;
}

/** A run that a start with the same key gets. `key` is absent if the run is not stored yet. */
interface Holder {
  id: string;
  key?: number;
  tenant: string | undefined;
  debounce?: DebounceTimes & { waitMs: number };
}

export interface StartPlan {
  /** The runs to store. */
  runs: NewRun[];
  outcomes: StartOutcomes;
  /** To be run after the runs are stored. */
  statements: SqlStatement[];
  /** The keys of the stored runs that get a new input. */
  changedRuns: number[];
}

export function startKeysOf(runs: readonly NewRun[]): string[] {
  return [...new Set(runs.flatMap((run) => (run.rules && startKeyOf(run)) ?? []))];
}

const names = "unnest(CAST($1 AS text[])) AS wanted(value)";

const selectHolders: Select = (only) => `
  SELECT start_key AS name, key, id, tenant, state, hold, start_rules AS rules, created_at AS "createdAt" FROM flyball.runs
  WHERE key = ANY(ARRAY(SELECT (SELECT key FROM flyball.runs
    WHERE start_key = wanted.value AND ended_at IS NULL AND ${only} ORDER BY key DESC LIMIT 1) FROM ${names}))`;

const selectLastInputs: Select = (only) => `
  SELECT run, at, due, max_due AS "maxDue" FROM flyball.debounced_inputs
  WHERE id = ANY(ARRAY(SELECT (SELECT id FROM flyball.debounced_inputs
    WHERE start_key = wanted.value AND ${only} ORDER BY id DESC LIMIT 1) FROM ${names}))`;

/** A start is sent again if its reply is lost. Its id, which is random, shows what the first try did. */
const selectRepeats: Select = (only) => `
  SELECT id AS start, id FROM flyball.runs WHERE id = ANY($1) AND ${only}
  UNION ALL SELECT id, (SELECT id FROM flyball.runs WHERE key = run) FROM flyball.joined_starts WHERE id = ANY($1) AND ${only}`;

/** The queries whose rows `planStarts` takes. */
export function keyReads(runs: readonly NewRun[]): [Select, unknown][] {
  const keys = startKeysOf(runs);
  const ids = runs.flatMap((run) => (startKeyOf(run) ? run.id : []));
  return [
    [selectHolders, keys],
    [selectLastInputs, keys],
    [selectRepeats, ids],
  ];
}

function newHolder(run: Omit<Holder, "debounce">, rules: StartRules, at: number): Holder {
  if (!rules.debounce) return run;
  const { waitMs, maxWaitMs } = rules.debounce;
  const maxDue = maxWaitMs === undefined ? null : at + maxWaitMs;
  return { ...run, debounce: { waitMs, at, due: at + debounceMs(rules), maxDue } };
}

function readHolders(runs: HolderRow[], inputs: (DebounceTimes & { run: number })[]): Map<string, Holder> {
  const lastInputs = new Map(inputs.map(({ run, ...times }) => [run, times]));
  const holders = new Map<string, Holder>();
  for (const { name, key, id, tenant, state, hold, rules, createdAt } of runs) {
    const holder = newHolder({ id, key, tenant: tenant ?? undefined }, JSON.parse(rules) as StartRules, createdAt);
    if (holder.debounce && (hold !== "debounce" || state !== "running")) continue;
    if (holder.debounce) Object.assign(holder.debounce, lastInputs.get(key));
    holders.set(name, holder);
  }
  return holders;
}

/** If the clock has been set back since the last start, the end that `maxWait` sets moves back too. */
function extendDebounce({ waitMs, at, maxDue: before }: NonNullable<Holder["debounce"]>, now: number): DebounceTimes {
  const maxDue = before && before - Math.max(0, at - now);
  return { at: now, due: Math.min(now + waitMs, maxDue ?? Infinity), maxDue };
}

/**
 * Decides for each run whether it is stored or joins the holder of its key. It never joins a run of another tenant.
 * `guard` is given inside a caller's transaction (see `CallerTransaction`).
 */
export function planStarts(wanted: readonly NewRun[], rows: unknown[][], now: number, guard?: string): StartPlan {
  const [holderRows, inputRows, repeatRows] = rows as [HolderRow[], never[], { start: string; id: string | null }[]];
  const holders = readHolders(holderRows, inputRows);
  const repeats = new Map(repeatRows.map(({ start, id }) => [start, id]));
  const plan: StartPlan = { runs: [], outcomes: new Map(), statements: [], changedRuns: [] };
  const joins = new Map<Holder, NewRun[]>();
  for (const run of wanted) {
    const name = startKeyOf(run);
    const earlier = repeats.get(run.id);
    const holder = name === undefined ? undefined : holders.get(name);
    if (earlier) {
      if (earlier !== run.id) plan.outcomes.set(run.id, { kind: "joined", id: earlier });
    } else if (holder && now < (holder.debounce?.due ?? Infinity)) {
      const mayJoin = holder.tenant === run.tenant;
      plan.outcomes.set(run.id, { kind: mayJoin ? "joined" : "other-tenant", id: holder.id });
      if (mayJoin && holder.debounce) joins.set(holder, [...(joins.get(holder) ?? []), run]);
    } else {
      plan.runs.push(run);
      if (name !== undefined) holders.set(name, newHolder({ id: run.id, tenant: run.tenant }, run.rules!, now));
    }
  }
  for (const [holder, starts] of joins) {
    if (holder.key !== undefined) plan.changedRuns.push(holder.key);
    plan.statements.push(...joinStatements(holder, starts, now, guard));
  }
  return plan;
}

const holderKey = "coalesce(CAST($1 AS bigint), (SELECT key FROM flyball.runs WHERE id = $2))";

function joinStatements(holder: Holder, starts: NewRun[], now: number, guard: string | undefined): SqlStatement[] {
  const last = starts.at(-1)!;
  const { at, due, maxDue } = extendDebounce(holder.debounce!, now);
  const run = [holder.key ?? null, holder.id];
  const insert: SqlStatement = [
    `INSERT INTO flyball.debounced_inputs (run, start_key, at, due, max_due, input, given, fingerprint)
     SELECT ${holderKey}, $3, $4, $5, $6, $7, $8, $9 WHERE ${guard ?? "true"}`,
    ...[...run, startKeyOf(last), at, due, maxDue, last.input, last.given, last.fingerprint],
  ];
  // A caller's transaction is never sent again, and must not lock the rows of earlier starts by deleting them.
  if (guard) return [insert];
  return [
    [`DELETE FROM flyball.debounced_inputs WHERE run = ${holderKey}`, ...run],
    insert,
    [
      `INSERT INTO flyball.joined_starts (id, run) SELECT value, ${holderKey} FROM unnest(CAST($3 AS text[])) AS starts(value)`,
      ...[...run, starts.map(({ id }) => id)],
    ],
  ];
}
