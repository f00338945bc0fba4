import { useEffect, useState } from "react";
import { request, type Answer } from "../lib/api.ts";
import { useLive } from "../lib/live.ts";
import type { ApiRunPage } from "../lib/schemas.ts";

const pageRuns = 50;

/** Whether older runs that would belong on the page have not been looked at. */
export function isPartial({ runs, next }: ApiRunPage): boolean {
  return next !== undefined && runs.length < pageRuns;
}

interface Search {
  url?: string;
  page?: ApiRunPage;
  over: boolean;
}

/** Fills one page from quick answers, each going on where the last stopped. It gives up at the first problem. */
function useSearch(url: string | undefined): Search {
  const [search, setSearch] = useState<Search>({ over: false });
  useEffect(() => {
    if (!url) return;
    const stop = new AbortController();
    const follow = async (page?: ApiRunPage): Promise<void> => {
      const { runs = [], next } = page ?? {};
      const step = new URL(`${url}&quick=true&limit=${pageRuns - runs.length}`, location.origin);
      if (next) step.searchParams.set("before", String(next));
      const { data } = await request<ApiRunPage>(step.href, { signal: stop.signal });
      if (stop.signal.aborted) return;
      const longer = data ? { runs: [...runs, ...data.runs], next: data.next } : page;
      const over = !data || !isPartial(longer!);
      setSearch({ url, page: longer, over });
      if (!over) await follow(longer);
    };
    void follow();
    return () => stop.abort();
  }, [url]);
  return search.url === url ? search : { over: false };
}

/**
 * A page of runs, kept up to date. A search for text may have to read every run, so it first shows its matches as it
 * finds them, and is watched only after that.
 */
export function useRuns(url: string, forText: boolean): Answer<ApiRunPage> & { searching: boolean } {
  const { page: found, over } = useSearch(forText ? url : undefined);
  const searching = forText && !over;
  const live = useLive<ApiRunPage>(searching ? undefined : url);
  if (!found || (live.data && !isPartial(live.data))) return { ...live, searching };
  // A live answer may stop short of what the search has found.
  const fresh = live.data?.runs ?? [];
  const older = found.runs.filter((run) => !fresh.some(({ id }) => id === run.id));
  return { data: { runs: [...fresh, ...older], next: found.next }, searching };
}
