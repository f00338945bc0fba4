// Reads the costs (such as the time that each step takes) that the last stream of a workflow measured, for
// `flyball plan`. That command must work without a store, and must never create one.
import { existsSync } from "node:fs";
import { isPostgres, storeLocation } from "../store/location.ts";
import { openStore } from "../store/store.ts";
import { costStore, costsKey, type StreamCosts } from "../streams/replanning/costs.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";

/** `given` is the value of `--store`. */
export async function readStreamCosts(
  given: string | undefined,
  graph: WorkflowGraph,
  notice: (message: string) => void,
): Promise<StreamCosts | undefined> {
  const location = storeLocation(given);
  if (!isPostgres(location) && !existsSync(location)) return undefined;
  return costStore(await openStore(location, { create: false, notice })).get(costsKey(graph));
}
