import type { RunQuery } from "../store/run-query.ts";
import { isFinished, type RunRecord, type RunState } from "../store/records.ts";
import type { RunSearchPage } from "../store/search.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";

/** The states in which a run goes forward, as opposed to ending. */
export const activeStates: RunState[] = ["running", "in-doubt", "retrying"];

export async function findRun(store: Store, id: string): Promise<RunRecord> {
  const [record] = await store.runs.get([id]);
  if (!record) throw new InputError(`there is no run ${id} in ${store.location}`);
  return record;
}

export function describeState({ id, state }: RunRecord): string {
  if (isFinished(state)) return `the run ${id} ${state === "cancelled" ? "was" : "has"} ${state}`;
  return `the run ${id} is ${state === "retrying" ? "running" : state}`;
}

/** Whoever gives a run's whole id wants that run at once, so others that mention it are looked for only this long. */
const afterExactMatchMs = 60;

/**
 * Runs as people ask for them: one that is being retried is running, and the one whose id is the text comes first. Once
 * `budgetMs` is over, the page is given as it is, with the place to go on from.
 */
export async function findRuns(
  { runs, search }: Store,
  query: RunQuery,
  count: number,
  budgetMs?: number,
): Promise<RunSearchPage> {
  const states = query.states?.includes("running") ? [...query.states, "retrying" as const] : query.states;
  const [exactMatch] = query.text ? await runs.get([query.text]) : [];
  const others = { ...query, states, except: exactMatch?.key };
  if (!exactMatch || query.before !== undefined) return search.runs(others, count, budgetMs);
  const { runs: first } = await search.runs(
    { ...query, states, after: exactMatch.key - 1, before: exactMatch.key + 1 },
    1,
  );
  const page = await search.runs(others, count - first.length, first.length > 0 ? afterExactMatchMs : budgetMs);
  return { ...page, runs: [...first, ...page.runs] };
}
