// Yields the statuses of the runs that match a filter, for `engine.runs`.
import type { RunQuery } from "../store/run-query.ts";
import type { Store } from "../store/store.ts";
import { readStatus, type RunStatus } from "./status.ts";

/** The first page is small, because many callers stop after a few runs. */
const firstPageRuns = 100;
/** How many statuses are read at once. More would hide more round trips, but leave fewer connections for other calls. */
const statusesAtOnce = 5;

export async function* listStatuses(store: Store, query: RunQuery): AsyncGenerator<RunStatus, void> {
  for await (const { runs } of store.search.pages(query, firstPageRuns)) {
    for (let at = 0; at < runs.length; at += statusesAtOnce)
      yield* await Promise.all(runs.slice(at, at + statusesAtOnce).map((record) => readStatus(store, record)));
  }
}
