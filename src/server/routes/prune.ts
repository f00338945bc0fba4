// The route that deletes finished runs and streams, bounds the cache, and frees the files that nothing refers to.
import { z } from "zod";
import { checkPruneOptions } from "../../client/prune-options.ts";
import { finishedStates } from "../../client/records.ts";
import { ApiPruneResult } from "../../client/schemas/prune.ts";
import { textParam } from "../params.ts";
import { route } from "../route.ts";

const amount = z.union([z.number(), z.string()]).optional();

const prune = route({
  name: "prune",
  method: "post",
  path: "/prune",
  summary: "Delete finished runs and streams, bound the cache, and free the files that nothing refers to",
  body: z.strictObject({
    id: textParam.optional().describe("A run, a stream, or the runs that were started together under this id"),
    olderThan: amount.describe('The runs and streams that finished at least this long ago, such as "30d"'),
    state: z.enum(finishedStates).optional(),
    workflow: textParam.optional(),
    force: z.boolean().optional().describe("With `id`: delete the run even if it owes an undo or is in doubt"),
    cacheOlderThan: amount.describe("Delete the cached results that nothing has used for this long"),
    cacheSize: amount.describe('Delete the least recently used results until the cache has this size, such as "50GB"'),
    dryRun: z.boolean().optional().describe("Change nothing, and only count"),
  }),
  response: ApiPruneResult,
  async handle(request) {
    const checked = checkPruneOptions(request.body, (key) => key);
    // The store's time to answer starts again with each page, so that a large prune does not count as an outage.
    const onProgress = (): Promise<void> => request.pauseTimeout(() => Promise.resolve());
    return request.client.pruneMatching({ ...checked, onProgress });
  },
});

export const pruneRoutes = [prune];
