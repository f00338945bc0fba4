// Tells the store which code a node serves, and warns the user of unfinished runs that began under other code.
// `prepareNode` calls it before the node joins.
import { registerDeploy } from "../controller/deploys.ts";
import { SHARED_POOL } from "../store/records.ts";
import { plural } from "../values/units.ts";
import type { Catalog } from "../worker/protocol.ts";
import { mixedResultsMessage } from "../workflow/code-change.ts";
import type { NodeOptions } from "./options.ts";

export async function registerCode({ store, pool, notice, streams }: NodeOptions, catalog: Catalog): Promise<void> {
  await store.runs.saveGraphs(catalog.graphs);
  if (pool === SHARED_POOL) await registerDeploy(store, catalog.graphs);
  // A stream owner stores the digest of its code with the stream.
  if (streams === "only") return;
  const hasChanged = await store.servedCode.put(pool, catalog.graphs, catalog.codeDigests);
  // A pool other than the shared one belongs to a `flyball run`, which gives the warning itself when it resumes.
  if (!hasChanged || pool !== SHARED_POOL) return;
  for (const { workflow, digest, count } of await store.servedCode.outdatedRuns(pool)) {
    const runs = plural(count, "unfinished run");
    notice(`the code has changed to ${digest} for ${runs} of "${workflow}". ${mixedResultsMessage}`);
  }
}
