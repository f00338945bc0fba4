// The API's response to a prune.
import { z } from "zod";

export const ApiPruneResult = z
  .object({
    runs: z.int(),
    streams: z.int(),
    cacheEntries: z.int(),
    kept: z
      .object({ owesUndo: z.int(), inDoubt: z.int(), unfinished: z.int() })
      .describe("The runs that had to stay, by reason"),
    freedBytes: z.int().describe("The size of the stored files that were deleted"),
  })
  .meta({ id: "PruneResult" });
