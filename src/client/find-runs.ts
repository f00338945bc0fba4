import type { RunQuery } from "../store/run-query.ts";
import type { RunPage } from "../store/search.ts";
import type { Store } from "../store/store.ts";

/** Whoever gives a run's whole id wants that run at once, so others that mention it are looked for only this long. */
const besideNamedMs = 60;

/**
 * Runs as people ask for them: one that is being retried is running, and the one whose id is the text comes first. Once
 * `budgetMs` is over, the page is given as it is, with the place to go on from.
 */
export async function findRuns(
  { runs, search }: Store,
  asked: RunQuery,
  count: number,
  budgetMs?: number,
): Promise<RunPage> {
  const states = asked.states?.includes("running") ? [...asked.states, "retrying" as const] : asked.states;
  const [named] = asked.text ? await runs.get([asked.text]) : [];
  const others = { ...asked, states, except: named?.key };
  if (!named || asked.before !== undefined) return search.runs(others, count, budgetMs);
  const { runs: first } = await search.runs({ ...asked, states, after: named.key - 1, before: named.key + 1 }, 1);
  const page = await search.runs(others, count - first.length, first.length > 0 ? besideNamedMs : budgetMs);
  return { ...page, runs: [...first, ...page.runs] };
}
