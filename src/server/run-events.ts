// Serves /api/runs/ID/events, which sends what a run's tasks emit as server-sent events. Each has its id, so a caller
// that loses its connection resumes with the header Last-Event-ID.
import type { Handler } from "hono";
import { z } from "zod";
import type { Client } from "../client/client.ts";
import { toJson } from "../values/json.ts";
import { rethrowAs } from "./api-error.ts";
import { parseOrThrow, readQuery } from "./api.ts";
import { eventStreamer, keepingAlive } from "./event-stream.ts";
import { textParam } from "./params.ts";
import { StoreTimeout } from "./store-timeout.ts";

export const runEventStreamsMax = 1024;

const eventId = z.coerce.number().int().min(0);
export const runEventsQuery = z.strictObject({
  after: eventId.default(0).describe("The id of the last event that the caller has"),
});
export const runEventsHeaders = z.object({
  "Last-Event-ID": eventId.optional().describe("The same as `after`, which it overrides"),
});

export function runEventsHandler(client: Client): Handler {
  const respond = eventStreamer(runEventStreamsMax);
  const timeout = new StoreTimeout(client.location);
  return async (context) => {
    const id = parseOrThrow(textParam, context.req.param("id"), "the path");
    const query = parseOrThrow(runEventsQuery, readQuery(context), "the query");
    const given = { "Last-Event-ID": context.req.header("last-event-id") || undefined };
    const after = parseOrThrow(runEventsHeaders, given, "the headers")["Last-Event-ID"] ?? query.after;
    const run = await timeout.run(() => client.findRun(id).catch(rethrowAs(404)));
    return respond(
      context,
      keepingAlive(async (write, signal) => {
        // A write waits for a slow caller, and no further page is read meanwhile.
        for await (const page of client.followEvents(run, after, signal))
          await write(page.map((event) => `id: ${event.id}\ndata: ${toJson(event)}\n\n`).join(""));
        await write("event: end\ndata: {}\n\n");
      }),
    );
  };
}
