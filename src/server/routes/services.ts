// The routes that list, pause, resume and reset services. server.ts serves them. A service is also a stream, so the
// routes in streams.ts show its plan and its results.
import { z } from "zod";
import type { Client } from "../../client/client.ts";
import { ApiStreamSummary } from "../../client/schemas/streams.ts";
import type { StreamSummary } from "../../client/stored-streams.ts";
import { route, type Route } from "../route.ts";
import { presentStream } from "./streams.ts";

const statuses = { 409: "The stream is not a service" };

const list = route({
  name: "listServices",
  method: "get",
  path: "/services",
  summary: "List the services",
  response: z.object({ services: z.array(ApiStreamSummary) }),
  handle: async ({ client }) => ({ services: (await client.listServices()).map(presentStream) }),
});

function commandRoute(
  action: string,
  summary: string,
  command: (client: Client, id: string) => Promise<StreamSummary>,
): Route {
  return route({
    name: `${action}Service`,
    method: "post",
    path: `/services/{id}/${action}`,
    summary,
    response: ApiStreamSummary,
    statuses,
    // The wait for the items under way must not count towards the time within which the store must answer.
    handle: async ({ client, param, pauseTimeout }) => {
      await client.readStream(param("id"));
      return presentStream(await pauseTimeout(() => command(client, param("id"))));
    },
  });
}

const reset = route({
  name: "resetService",
  method: "post",
  path: "/services/{id}/reset",
  summary: "Delete a service's results and state, so that it starts afresh",
  body: z.strictObject({
    keepPosition: z.boolean().default(false).describe("Go on from the last position, and not from the source's start"),
  }),
  response: ApiStreamSummary,
  statuses,
  async handle({ client, param, body, pauseTimeout }) {
    await client.readStream(param("id"));
    return presentStream(await pauseTimeout(() => client.resetService(param("id"), body.keepPosition)));
  },
});

export const serviceRoutes = [
  list,
  commandRoute("pause", "Finish the items under way, and read no more", (client, id) => client.pauseService(id)),
  commandRoute("resume", "Go on from the last position", (client, id) => client.resumeService(id)),
  commandRoute("dismiss", "Note that the source's gaps are dealt with", (client, id) => client.dismissGaps(id)),
  reset,
];
