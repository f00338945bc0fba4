// The schemas of the options with which a request starts a run. They give the types and the OpenAPI document, and
// client/start-options.ts checks the values.
import { z } from "zod";
import { tagsParam } from "./params.ts";

const key = z.union([z.string(), z.number()], "must be text or a number");

const descriptions = {
  priority: "Runs with a higher priority go first. The default is 0",
  tenant: "Within a priority, the tenants that have waiting work share the nodes and each limit evenly",
};

/** The options as fields of a JSON body. */
export const startFields = {
  priority: z.int().optional().describe(descriptions.priority),
  tenant: key.optional().describe(descriptions.tenant),
  tags: z.record(z.string(), key).optional().describe("Text by name, for finding the run"),
};

/** The options as parameters of a query, for a request whose whole body is the input. */
export const startQuery = {
  priority: z.coerce.number().int().optional().describe(descriptions.priority),
  tenant: z.string().optional().describe(descriptions.tenant),
  tag: tagsParam,
};
