// Tells the store which code a node serves, and warns the user of unfinished runs that began under other code.
// `prepareNode` calls it before the node joins.
import { registerDeploy } from "../controller/deploys.ts";
import { SHARED_POOL } from "../store/records.ts";
import { plural } from "../values/units.ts";
import type { Catalog } from "../worker/protocol.ts";
import { mixedResultsMessage } from "../workflow/code-change.ts";
import type { NodeOptions } from "./options.ts";

/** `catalog` has the graphs that a worker found in the workflow files, and a hash (digest) of each workflow's code. */
export async function registerCode({ store, pool, notice, streams }: NodeOptions, catalog: Catalog): Promise<void> {
  await store.runs.saveGraphs(catalog.graphs);
  // The store keeps the order of deploys, so that new runs can get the newest graph.
  if (pool === SHARED_POOL) await registerDeploy(store, catalog.graphs);
  // A node that runs only streams has nothing more to store, because a stream's owner stores the digest with the
  // stream.
  if (streams === "only") return;
  const hasChanged = await store.servedCode.put(pool, catalog.graphs, catalog.codeDigests);
  // A pool other than the shared one belongs to a `flyball run`, which gives the warning itself when it resumes.
  if (!hasChanged || pool !== SHARED_POOL) return;
  for (const { workflow, digest, count } of await store.servedCode.outdatedRuns(pool)) {
    const runs = plural(count, "unfinished run");
    notice(`the code has changed to ${digest} for ${runs} of "${workflow}". ${mixedResultsMessage}`);
  }
}
