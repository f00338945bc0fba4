// The page at /runs, which is also the start page. It lists the newest runs that match the filters in the URL.
import { useMemo, type ReactNode } from "react";
import { withQuery } from "../lib/api.ts";
import { now } from "../lib/clock.ts";
import { Link, useParams } from "../lib/router.tsx";
import { Heading } from "../components/Layout.tsx";
import { Empty, Loaded } from "../components/Notices.tsx";
import { Pager } from "../components/Pager.tsx";
import { NeedsAttention } from "./NeedsAttention.tsx";
import { periods, RunFilters } from "./RunFilters.tsx";
import { splitTags } from "./RunLabels.tsx";
import { RunTable } from "./RunTable.tsx";
import { isPartial, useRuns } from "./search.ts";
import { StartButton } from "./StartButton.tsx";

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
  const { state, workflow, q, prefix, roots, within, before, tenant, tags } = useParams();
  const since = useMemo(() => {
    const ms = periods.find(([name]) => name === within)?.[2];
    return ms && new Date(now() - ms).toISOString();
  }, [within]);
  const query = { state, workflow, q, prefix, roots, since, before, tenant, tag: splitTags(tags) };
  const answer = useRuns(withQuery("/api/runs", query), !!q);
  const unsearched = answer.searching ? "Searching older runs…" : "Older runs have not been searched.";
  return (
    <>
      <Heading title="Runs">
        <StartButton workflow={workflow} />
      </Heading>
      <NeedsAttention />
      <RunFilters />
      <div className="card">
        <Loaded answer={answer} what="the runs">
          {({ runs, next }) => (
            <>
              {runs.length > 0 && <RunTable runs={runs} />}
              {runs.length === 0 && !next && <NoRuns filtered={Object.values(query).flat().some(Boolean)} />}
              <Pager next={next} note={isPartial({ runs, next }) && unsearched} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
