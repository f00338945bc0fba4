// The schemas of the options with which a request starts a run. They give the types and the OpenAPI document, and
// client/start-options.ts checks the values.
import { z } from "zod";
import { restorePlus, tagsParam } from "./params.ts";

const key = z.union([z.string(), z.number()], "must be text or a number");

const duration = z.union([z.string(), z.number()], 'must be a duration such as "30s"');

const descriptions = {
  priority: "Runs with a higher priority go first. The default is 0",
  tenant: "Within a priority, the tenants that have waiting work share the nodes and each limit evenly",
  at: 'The run begins no earlier than this: a time such as 2030-01-31T12:00:00Z, or a duration such as "2h"',
  unique: "While a run of this workflow with this key is unfinished, the answer is that run",
  serial: "Runs with this key run one at a time, in the order in which they were started",
  debounce: "Starts with this key that follow each other closely give one run, with the last input",
  cache: "With false, every task runs whatever the cache holds, and its result replaces the cached one",
  wait: "The debounced run begins once no start has come for this long",
  maxWait: "The debounced run begins at most this long after the first start",
};

/** The options as fields of a JSON body. */
export const startFields = {
  priority: z.int().optional().describe(descriptions.priority),
  tenant: key.optional().describe(descriptions.tenant),
  tags: z.record(z.string(), key).optional().describe("Text by name, for finding the run"),
  cache: z.boolean().optional().describe(descriptions.cache),
  at: duration.optional().describe(descriptions.at),
  unique: key.optional().describe(descriptions.unique),
  serial: key.optional().describe(descriptions.serial),
  debounce: z
    .strictObject({
      key,
      wait: duration.describe(descriptions.wait),
      maxWait: duration.optional().describe(descriptions.maxWait),
    })
    .optional()
    .describe(descriptions.debounce),
};

/** The options as parameters of a query, for a request whose whole body is the input. */
export const startQuery = {
  priority: z.coerce.number().int().optional().describe(descriptions.priority),
  tenant: z.string().optional().describe(descriptions.tenant),
  tag: tagsParam,
  cache: z.stringbool().optional().describe(descriptions.cache),
  at: z.string().transform(restorePlus).optional().describe(descriptions.at),
  unique: z.string().optional().describe(descriptions.unique),
  serial: z.string().optional().describe(descriptions.serial),
  debounce: z.string().optional().describe(descriptions.debounce),
  debounceWait: z.string().optional().describe(descriptions.wait),
  debounceMaxWait: z.string().optional().describe(descriptions.maxWait),
};
