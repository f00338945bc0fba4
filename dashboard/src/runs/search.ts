// Loads the list for RunsPage. A search for text may have to read every run, so it is made as a series of quick
// requests whose matches are shown as they arrive.
import { useEffect, useState } from "react";
import { request, type ApiResult } from "../lib/api.ts";
import { useLive } from "../lib/live.ts";
import type { ApiRunPage } from "../lib/schemas.ts";

const pageRuns = 50;

/** Whether the page is not full and older runs have not been searched yet. */
export function isPartial({ runs, next }: ApiRunPage): boolean {
  return next !== undefined && runs.length < pageRuns;
}

interface Search {
  url?: string;
  page?: ApiRunPage;
  isDone: boolean;
}

/**
 * Fills one page from quick requests, each of which continues where the last stopped. It gives up at the first problem.
 */
function useSearch(url: string | undefined): Search {
  const [search, setSearch] = useState<Search>({ isDone: false });
  useEffect(() => {
    if (!url) return;
    const stop = new AbortController();
    const fetchMore = async (page?: ApiRunPage): Promise<void> => {
      const { runs = [], next } = page ?? {};
      const step = new URL(`${url}&quick=true&limit=${pageRuns - runs.length}`, location.origin);
      if (next) step.searchParams.set("before", String(next));
      const { data } = await request<ApiRunPage>(step.href, { signal: stop.signal });
      if (stop.signal.aborted) return;
      const merged = data ? { runs: [...runs, ...data.runs], next: data.next } : page;
      const isDone = !data || !isPartial(merged!);
      setSearch({ url, page: merged, isDone });
      if (!isDone) await fetchMore(merged);
    };
    void fetchMore();
    return () => stop.abort();
  }, [url]);
  return search.url === url ? search : { isDone: false };
}

/**
 * Returns a page of runs and keeps it up to date. The live updates of a text search begin only when the search is done.
 */
export function useRuns(url: string, forText: boolean): ApiResult<ApiRunPage> & { searching: boolean } {
  const { page: found, isDone } = useSearch(forText ? url : undefined);
  const searching = forText && !isDone;
  const live = useLive<ApiRunPage>(searching ? undefined : url);
  if (!found || (live.data && !isPartial(live.data))) return { ...live, searching };
  // A live result may lack older runs that the search has found.
  const fresh = live.data?.runs ?? [];
  const older = found.runs.filter((run) => !fresh.some(({ id }) => id === run.id));
  return { data: { runs: [...fresh, ...older], next: found.next }, searching };
}
