// The routes that say what the tasks of a run or a stream have used.
import { z } from "zod";
import { ApiUsage } from "../../client/schemas/usage.ts";
import { rethrowAs } from "../api-error.ts";
import { pageSize, textParam } from "../params.ts";
import { route } from "../route.ts";

const step = textParam.optional().describe("Only this step, and for a block the steps inside it");

const getRunUsage = route({
  name: "getRunUsage",
  method: "get",
  path: "/runs/{id}/usage",
  summary: "Get the time, CPU, peak memory and written bytes of a run's tasks, with their totals by step",
  query: z.strictObject({ step, limit: pageSize(100, 10_000) }),
  response: ApiUsage,
  handle: ({ client, param, query }) => client.readRunUsage(param("id"), query).catch(rethrowAs(404)),
});

const getStreamUsage = route({
  name: "getStreamUsage",
  method: "get",
  path: "/streams/{id}/usage",
  summary: "Get the time, CPU, peak memory and written bytes of a stream's tasks, by step",
  query: z.strictObject({ step }),
  response: ApiUsage,
  handle: ({ client, param, query }) => client.readStreamUsage(param("id"), query).catch(rethrowAs(404)),
});

export const usageRoutes = [getRunUsage, getStreamUsage];
