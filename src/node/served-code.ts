// Tells the store which code a node serves, before the node joins, and tells the user of runs that began under other code.
import type { Catalog } from "../worker/protocol.ts";
import { SHARED_POOL } from "../store/records.ts";
import { plural } from "../values/units.ts";
import { mixedResultsMessage } from "../workflow/code-change.ts";
import type { NodeOptions } from "./options.ts";

export async function announceCode({ store, pool, notice, streams }: NodeOptions, catalog: Catalog): Promise<void> {
  // A stream's owner stores the digest itself.
  if (streams === "only") return;
  const changed = await store.servedCode.put(pool, catalog.graphs, catalog.codeDigests);
  // Whoever resumes the runs of a private pool is told about those.
  if (!changed || pool !== SHARED_POOL) return;
  for (const { workflow, digest, count } of await store.servedCode.outdatedRuns(pool))
    notice(
      `the code has changed to ${digest} for ${plural(count, "unfinished run")} of "${workflow}". ${mixedResultsMessage}`,
    );
}
