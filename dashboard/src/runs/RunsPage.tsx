import { useEffect, useMemo, useState, type ReactNode } from "react";
import { request, withQuery, type Answer, type Query } from "../lib/api.ts";
import { now } from "../lib/clock.ts";
import { useLive } from "../lib/live.ts";
import { changed, Link, useParams } from "../lib/router.tsx";
import type { RunPage } from "../lib/shapes.ts";
import { Heading } from "../parts/Layout.tsx";
import { Empty, Loaded } from "../parts/Notices.tsx";
import { periods, RunFilters } from "./RunFilters.tsx";
import { RunTable } from "./RunTable.tsx";
import { StartButton } from "./StartButton.tsx";

const pageRuns = 50;

/** The server searches for a bounded time and says where it stopped, so this asks on until the page is full. */
function useSearch(query: Query | undefined): Answer<RunPage> & { searching?: boolean } {
  const url = query && withQuery("/api/runs", query);
  const [found, setFound] = useState<Answer<RunPage> & { url?: string; searching?: boolean }>({});
  useEffect(() => {
    const stop = new AbortController();
    const searchOn = async ({ runs, next }: RunPage): Promise<void> => {
      const more = withQuery("/api/runs", { ...query, before: next ?? query!.before, limit: pageRuns - runs.length });
      const { data, problem } = await request<RunPage>(more, { signal: stop.signal });
      if (stop.signal.aborted) return;
      const page = data && { runs: [...runs, ...data.runs], next: data.next };
      const searching = !!page?.next && page.runs.length < pageRuns;
      setFound({ url, data: page, problem, searching });
      if (searching) await searchOn(page);
    };
    if (url) void searchOn({ runs: [] });
    return () => stop.abort();
  }, [url]);
  return found.url === url ? found : {};
}

/** Live, unless it takes a search: that may read every run, which is too much to repeat each second. */
function useRuns(query: Query): ReturnType<typeof useSearch> {
  const url = withQuery("/api/runs", query);
  const [slowUrl, setSlowUrl] = useState<string>();
  const slow = !!query.q || slowUrl === url;
  const live = useLive<RunPage>(slow ? undefined : url);
  if (!slow && live.data?.next && live.data.runs.length < pageRuns) setSlowUrl(url);
  const search = useSearch(slow ? query : undefined);
  return slow ? search : live;
}

function NoRuns({ filtered }: { filtered: boolean }): ReactNode {
  return filtered ? (
    <Empty title="No run matches">
      Widen the filters, or <Link to="/runs">show all runs</Link>.
    </Empty>
  ) : (
    <Empty title="No runs yet" command="flyball run workflow.ts --input '{…}'">
      Runs appear here as soon as they start. Start one in the same folder, or with the same <code>--store</code>:
    </Empty>
  );
}

export function RunsPage(): ReactNode {
  const { state, workflow, q, prefix, roots, within, before } = useParams();
  const since = useMemo(() => {
    const ms = periods.find(([name]) => name === within)?.[2];
    return ms && new Date(now() - ms).toISOString();
  }, [within]);
  const query = { state, workflow, q, prefix, roots, since, before };
  const answer = useRuns(query);
  return (
    <>
      <Heading title="Runs">
        <StartButton workflow={workflow} />
      </Heading>
      <RunFilters />
      <div className="card">
        <Loaded answer={answer} what="the runs">
          {({ runs, next }) => (
            <>
              {runs.length > 0 && <RunTable runs={runs} />}
              {runs.length === 0 && !next && <NoRuns filtered={Object.values(query).some(Boolean)} />}
              {(before ?? next) && (
                <nav className="pager" aria-label="Pages">
                  {answer.searching && <span role="status">Searching older runs…</span>}
                  {before && <Link to={changed({ before: undefined })}>Newest</Link>}
                  {next && !answer.searching && <Link to={changed({ before: next })}>Older</Link>}
                </nav>
              )}
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
