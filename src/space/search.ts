import type { Sql } from "./driver.ts";
import { countMax } from "./history.ts";
import { finishedStates, unfinishedStates, type RunRecord, type RunState } from "./records.ts";
import { runColumns, toRun, type RunRow } from "./runs.ts";

export interface RunQuery {
  states?: readonly RunState[];
  workflow?: string;
  idPrefix?: string;
  /** Found anywhere in the id or the error, in either case. */
  text?: string;
  roots?: boolean;
  /** Bounds on the time of creation: from `since`, and short of `until`. */
  since?: number;
  until?: number;
  /** Only keys above this one. */
  after?: number;
  /** The `next` of the page before. */
  before?: number;
}

export interface RunPage {
  /** Newest first. There may be fewer than were asked for, even none, although more follow. */
  runs: RunRecord[];
  next?: number;
}

type Bind = (value: unknown) => string;
type Term = (bind: Bind) => string;

/** A filter with fewer matches than this is read whole from its index. */
const fewRuns = 10_000;
const windowKeys = 50_000;
const budgetMs = 120;
/** Keys and times of creation rise together, but for starts that commit side by side. */
const skewKeys = 5000;

/**
 * Finds runs in a bounded time with the indexes that the engine needs anyway, since each further one would slow every
 * run. A rare filter is read from its index. Otherwise the keys are searched a window at a time, newest first, until the
 * page is full or the time is spent.
 */
export class Search {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async runs(query: RunQuery, count: number): Promise<RunPage> {
    const deadline = performance.now() + budgetMs;
    const { indexed, rest } = termsOf(query);
    const [low, high] = await this.#keyRange(query);
    const within = (from: number, to: number): Term[] => [(bind) => `key >= ${bind(from)} AND key < ${bind(to)}`];
    const page = (runs: RunRecord[], next?: number): RunPage =>
      runs.length > count ? { runs: runs.slice(0, count), next: runs[count - 1]!.key } : { runs, next };

    const all = [...indexed, ...rest];
    // A lone state or workflow needs no plan: its index is in the order of the keys.
    for (const term of all.length > 1 || query.idPrefix ? indexed : []) {
      if (await this.#isRare(term)) return page(await this.#select([...all, ...within(low, high)], count + 1, term));
    }
    // An empty text joined to a column keeps the database off its index. That of ids is in another order, and of the
    // other two, the one of states is the better guide unless they take in most runs.
    const byState = query.states && !query.states.includes("completed");
    const unguided = byState ? /\b(id|workflow)\b/g : query.workflow ? /\b(id|state)\b/g : /\b(id)\b/g;
    const terms = all.map(
      (term): Term =>
        (bind) =>
          term(bind).replace(unguided, "$1 || ''"),
    );
    const runs: RunRecord[] = [];
    for (let to = high; runs.length <= count && (to = await this.#skip(query, to)) > low; to -= windowKeys) {
      runs.push(
        ...(await this.#select([...terms, ...within(Math.max(low, to - windowKeys), to)], count + 1 - runs.length)),
      );
      if (performance.now() > deadline && to - windowKeys > low) return page(runs, to - windowKeys);
    }
    return page(runs);
  }

  /** How many runs are in each state, up to `countMax`. */
  async counts(): Promise<Record<RunState, number>> {
    const columns = [...unfinishedStates, ...finishedStates].map(
      (state) =>
        `(SELECT count(*) FROM (SELECT 1 FROM flyball.runs WHERE state = '${state}' ORDER BY key DESC LIMIT ${countMax}) capped) AS "${state}"`,
    );
    return (await this.#sql.query<Record<RunState, number>>(`SELECT ${columns.join(", ")}`))[0]!;
  }

  /** The name of every workflow that has a run, by one step through the index for each. */
  async workflows(): Promise<string[]> {
    const rows = await this.#sql.query<{ name: string }>(
      `WITH RECURSIVE names (name) AS (SELECT min(workflow) FROM flyball.runs
         UNION ALL SELECT (SELECT min(workflow) FROM flyball.runs WHERE workflow > name) FROM names WHERE name IS NOT NULL)
       SELECT name FROM names WHERE name IS NOT NULL`,
    );
    return rows.map(({ name }) => name);
  }

  /** Passes over the keys below `to` that the index of states or of workflows rules out, and gives the new bound. */
  async #skip({ states, workflow }: RunQuery, to: number): Promise<number> {
    // With a list and this order, PostgreSQL cannot take the primary key instead and hope for an early match.
    const newest = async (column: string, value: string): Promise<number> => {
      const [run] = await this.#sql.query<{ key: number }>(
        `SELECT key FROM flyball.runs WHERE ${column} = ANY($1) AND key < $2 ORDER BY ${column} DESC, key DESC LIMIT 1`,
        ...[[value], to],
      );
      return run?.key ?? -1;
    };
    if (workflow) to = (await newest("workflow", workflow)) + 1;
    return states
      ? Math.max(...(await Promise.all([...new Set(states)].map((state) => newest("state", state))))) + 1
      : to;
  }

  async #isRare(term: Term): Promise<boolean> {
    const params: unknown[] = [];
    const matching = `SELECT 1 FROM flyball.runs WHERE ${term(binder(params))} LIMIT ${fewRuns}`;
    const [row] = await this.#sql.query<{ count: number }>(
      `SELECT count(*) AS count FROM (${matching}) capped`,
      ...params,
    );
    return row!.count < fewRuns;
  }

  async #select(terms: Term[], count: number, rare?: Term): Promise<RunRecord[]> {
    const params: unknown[] = [];
    const bind = binder(params);
    // Neither database merges a subquery with a limit into its plan. The room to spare is for runs that come meanwhile.
    const source = rare
      ? `(SELECT ${runColumns} FROM flyball.runs WHERE ${rare(bind)} LIMIT ${10 * fewRuns}) few`
      : "flyball.runs";
    const where = terms.map((term) => term(bind)).join(" AND ");
    const sql = `SELECT ${runColumns} FROM ${source} WHERE ${where} ORDER BY key DESC LIMIT ${bind(count)}`;
    return (await this.#sql.query<RunRow>(sql, ...params)).map(toRun);
  }

  /** From the first key that can match, to short of the second. */
  async #keyRange({ since, until, after = 0, before = Infinity }: RunQuery): Promise<[number, number]> {
    const [ends] = await this.#sql.query<{ low: number | null; high: number | null }>(
      "SELECT (SELECT min(key) FROM flyball.runs) AS low, (SELECT max(key) FROM flyball.runs) + 1 AS high",
    );
    const [low, high] = [Math.max(ends!.low ?? 0, after + 1), Math.min(ends!.high ?? 0, before)];
    return [
      since === undefined ? low : Math.max(low, (await this.#keyAt(since, low, high)) - skewKeys),
      until === undefined ? high : Math.min(high, (await this.#keyAt(until, low, high)) + skewKeys),
    ];
  }

  async #keyAt(time: number, low: number, high: number): Promise<number> {
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const [run] = await this.#sql.query<{ created_at: number }>(
        "SELECT created_at FROM flyball.runs WHERE key >= $1 ORDER BY key LIMIT 1",
        middle,
      );
      if (run && run.created_at < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function binder(params: unknown[]): Bind {
  return (value) => `$${params.push(value)}`;
}

function containing(text: string): string {
  return `%${text.replace(/[!%_]/g, "!$&")}%`;
}

function termsOf({ states, workflow, idPrefix, text, roots, since, until }: RunQuery): {
  indexed: Term[];
  rest: Term[];
} {
  const when = (given: unknown, term: Term): Term[] => (given === undefined || given === "" ? [] : [term]);
  return {
    indexed: [
      ...when(idPrefix, (bind) => `id >= ${bind(idPrefix)} AND id < ${bind(`${idPrefix}\u{10ffff}`)}`),
      ...when(states, (bind) => `state IN (${[...new Set(states)].map(bind).join(", ")})`),
      ...when(workflow, (bind) => `workflow = ${bind(workflow)}`),
    ],
    rest: [
      ...when(text, (bind) => {
        // Ids are folded as ASCII, and errors are stored as JSON.
        const inId = bind(containing(text!.replace(/[A-Z]/g, (letter) => letter.toLowerCase())));
        const inError = bind(containing(JSON.stringify(text).slice(1, -1)));
        return `(lower(id) LIKE ${inId} ESCAPE '!' OR (trouble IS NOT NULL AND lower(trouble) LIKE lower(${inError}) ESCAPE '!'))`;
      }),
      ...when(roots || undefined, () => "parent IS NULL"),
      ...when(since, (bind) => `created_at >= ${bind(since)}`),
      ...when(until, (bind) => `created_at < ${bind(until)}`),
    ],
  };
}
