// Finds the trade-off between a stream's throughput and its latency, for the API's curve route. A search takes a core
// for a while, so searches run in a thread, one at a time, and their results are cached.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Graph } from "../planner/types.ts";
import { messageOf } from "../values/errors.ts";
import { digest } from "../values/names.ts";
import { ApiError } from "./api-error.ts";
import type { ApiCurve } from "../client/schemas/streams.ts";

const searchMsMax = 30_000;
/** The most searches that may be running or waiting. */
const searchesMax = 4;
const cacheSizeMax = 32;

const curves = new Map<string, Promise<ApiCurve["plans"]>>();
let lastSearch: Promise<unknown> = Promise.resolve();
let pendingSearches = 0;

async function search(graph: Graph, processors: number): Promise<ApiCurve["plans"]> {
  const thread = new Worker(new URL("./curve-thread.js", import.meta.url), { workerData: { graph, processors } });
  const signal = AbortSignal.timeout(searchMsMax);
  try {
    return (await once(thread, "message", { signal }))[0] as ApiCurve["plans"];
  } catch (error) {
    if (signal.aborted) throw new ApiError(409, "the curve takes too long to find here; use `flyball plan`");
    throw new ApiError(409, messageOf(error));
  } finally {
    await thread.terminate();
  }
}

/**
 * Returns the plans with the least latency at each throughput. `graph` holds the measured costs of the stream's steps.
 */
export function findCurve(graph: Graph, processors: number): Promise<ApiCurve["plans"]> {
  const key = digest(graph, processors);
  if (!curves.has(key)) {
    if (pendingSearches >= searchesMax) throw new ApiError(429, "other curves are being found; ask again in a moment");
    pendingSearches++;
    const found = lastSearch.then(() => search(graph, processors));
    // A search may have failed only because the machine was busy, so a failure is not cached.
    lastSearch = found.catch(() => curves.delete(key)).then(() => pendingSearches--);
    curves.set(key, found);
    if (curves.size > cacheSizeMax) curves.delete(curves.keys().next().value!);
  }
  return curves.get(key)!;
}
