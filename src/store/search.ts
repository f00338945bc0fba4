// Searches runs for the dashboard and the API. It uses only the indexes that the engine needs anyway, because each
// further index would slow every run. A filter with few matches is read from its index. Otherwise the keys are searched
// one window at a time, newest first, until the page is full. A key is a run's number, which rises as runs are created.
import { setImmediate as yieldToIo } from "node:timers/promises";
import { countMax } from "./history.ts";
import { isPostgres } from "./location.ts";
import { Queries } from "./queries.ts";
import { finishedStates, unfinishedStates, type RunRecord, type RunState } from "./records.ts";
import { createBinder, matchesText, conditionsOf, avoidIndexes } from "./run-query.ts";
import type { RunQuery, SqlCondition } from "./run-query.ts";
import { runColumns, toRunRecord, type RunRow } from "./runs.ts";

export interface RunSearchPage {
  /** Newest first. A page is short only at the end of the search, or if the time ran out. */
  runs: RunRecord[];
  /** Pass this as the query's `before` to get the next page. It is absent at the end of the search. */
  next?: number;
}

/** How many keys to search at once, and how to get the newest matches among them. */
interface SearchPlan {
  keys: number;
  select(from: number, to: number, count: number): Promise<RunRecord[]>;
}

/** A filter with fewer matches than this is read whole from its index. */
const rareMatchesMax = 10_000;
/** How many keys one query covers. More would need fewer queries, but block SQLite's event loop for longer. */
const windowKeys = 100_000;
/** How many runs to read at once after some of those that were read did not match. */
const scanPageRuns = 2000;
/** A search returns a short page after this long, which is enough to read about twenty million runs. */
const defaultBudgetMs = 5000;
/**
 * Keys rise with the time of creation, except among starts that commit at the same time. This is the margin for those.
 */
const skewKeys = 5000;

export class RunSearch extends Queries {
  async runs(query: RunQuery, count: number, budgetMs = defaultBudgetMs): Promise<RunSearchPage> {
    const deadline = performance.now() + budgetMs;
    const [low, high] = await this.#keyRange(query);
    const { keys, select } = await this.#plan(query);
    const runs: RunRecord[] = [];
    // Each turn searches the keys from `from` up to `to`. The one extra run shows whether there is another page.
    for (let to = high, max = count + 1; (to = await this.#skipRuledOutKeys(query, to)) > low; await yieldToIo()) {
      const from = Math.max(low, to - keys);
      const found = await select(from, to, max);
      // The SQL condition for the text matches too much, so each run is checked again.
      runs.push(...found.filter((run) => matchesText(run, query.text)));
      if (runs.length > count) return { runs: runs.slice(0, count), next: runs[count - 1]?.key ?? high };
      // If the window is used up, go on below it. Otherwise go on below the last run that was read, and read more.
      [to, max] = found.length < max ? [from, max] : [found.at(-1)!.key, scanPageRuns];
      if (to > low && performance.now() > deadline) return { runs, next: to };
    }
    return { runs };
  }

  /** How many runs are in each state, up to `countMax`. */
  async counts(): Promise<Record<RunState, number>> {
    const columns = [...unfinishedStates, ...finishedStates].map(
      (state) =>
        `(SELECT count(*) FROM (SELECT 1 FROM flyball.runs WHERE state = '${state}' ORDER BY key DESC LIMIT ${countMax}) capped) AS "${state}"`,
    );
    return (await this.sql.query<Record<RunState, number>>(`SELECT ${columns.join(", ")}`))[0]!;
  }

  /** The name of every workflow that has a run, by one step through the index for each. */
  async workflows(): Promise<string[]> {
    const rows = await this.sql.query<{ name: string }>(
      `WITH RECURSIVE names (name) AS (SELECT min(workflow) FROM flyball.runs
         UNION ALL SELECT (SELECT min(workflow) FROM flyball.runs WHERE workflow > name) FROM names WHERE name IS NOT NULL)
       SELECT name FROM names WHERE name IS NOT NULL`,
    );
    return rows.map(({ name }) => name);
  }

  /** Skips the keys below `to` that the index of states or of workflows rules out, and returns the new bound. */
  async #skipRuledOutKeys({ states, workflow }: RunQuery, to: number): Promise<number> {
    // With `= ANY` and this ORDER BY, PostgreSQL cannot scan the primary key in the hope of an early match.
    const newest = async (column: string, value: string): Promise<number> => {
      const [run] = await this.sql.query<{ key: number }>(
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

  async #plan(query: RunQuery): Promise<SearchPlan> {
    const { indexed, rest } = conditionsOf(query, isPostgres(this.sql.location));
    const all = [...indexed, ...rest];
    // A single state or workflow needs no plan, because its index is in the order of the keys.
    for (const condition of all.length > 1 || query.idPrefix ? indexed : []) {
      if (await this.#isRare(condition))
        return { keys: Infinity, select: (from, to, max) => this.#select([...all, within(from, to)], max, condition) };
    }
    // No filter is rare. `avoidIndexes` keeps the database from using an index that would slow a search in key order.
    const conditions = all.map((condition) => avoidIndexes(condition, query));
    return {
      keys: windowKeys,
      // PostgreSQL reads the halves on two cores.
      select: async (from, to, count) => {
        const middle = Math.max(from, to - windowKeys / 2);
        const halves = [within(middle, to), within(from, middle)];
        const found = await Promise.all(halves.map((half) => this.#select([...conditions, half], count)));
        return found.flat().slice(0, count);
      },
    };
  }

  async #isRare(condition: SqlCondition): Promise<boolean> {
    const params: unknown[] = [];
    const matching = `SELECT 1 FROM flyball.runs WHERE ${condition(createBinder(params))} LIMIT ${rareMatchesMax}`;
    const row = await this.firstRow<{ count: number }>(`SELECT count(*) AS count FROM (${matching}) capped`, ...params);
    return row!.count < rareMatchesMax;
  }

  async #select(conditions: SqlCondition[], count: number, rare?: SqlCondition): Promise<RunRecord[]> {
    const params: unknown[] = [];
    const bind = createBinder(params);
    // A LIMIT makes both databases run the subquery on its own, so they use the index of the rare condition. The limit
    // leaves room for runs that were added since the matches were counted.
    const source = rare
      ? `(SELECT ${runColumns} FROM flyball.runs WHERE ${rare(bind)} LIMIT ${10 * rareMatchesMax}) few`
      : "flyball.runs";
    const where = conditions.map((condition) => condition(bind)).join(" AND ");
    const sql = `SELECT ${runColumns} FROM ${source} WHERE ${where} ORDER BY key DESC LIMIT ${bind(count)}`;
    return (await this.sql.query<RunRow>(sql, ...params)).map(toRunRecord);
  }

  /** Returns the lowest key that can match, and one more than the highest. */
  async #keyRange({ since, until, after = 0, before = Infinity }: RunQuery): Promise<[number, number]> {
    const [bounds] = await this.sql.query<{ low: number | null; high: number | null }>(
      "SELECT (SELECT min(key) FROM flyball.runs) AS low, (SELECT max(key) FROM flyball.runs) + 1 AS high",
    );
    const [low, high] = [Math.max(bounds!.low ?? 0, after + 1), Math.min(bounds!.high ?? 0, before)];
    return [
      since === undefined ? low : Math.max(low, (await this.#keyAt(since, low, high)) - skewKeys),
      until === undefined ? high : Math.min(high, (await this.#keyAt(until, low, high)) + skewKeys),
    ];
  }

  /** Finds the first key that was created at or after `time`, by binary search. */
  async #keyAt(time: number, low: number, high: number): Promise<number> {
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const select = "SELECT created_at FROM flyball.runs WHERE key >= $1 ORDER BY key LIMIT 1";
      const run = await this.firstRow<{ created_at: number }>(select, middle);
      if (run && run.created_at < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function within(from: number, to: number): SqlCondition {
  return (bind) => `key >= ${bind(from)} AND key < ${bind(to)}`;
}
