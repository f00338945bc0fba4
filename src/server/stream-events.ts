// Serves /api/streams/ID/events, which sends a stream's results as server-sent events. Each has its item as its id, so a
// caller that loses its connection resumes with the header Last-Event-ID.
import type { Handler } from "hono";
import { z } from "zod";
import type { Client } from "../client/client.ts";
import { TrimmedError } from "../client/errors.ts";
import { toPlainResults } from "../client/stream-results.ts";
import { toJson } from "../values/json.ts";
import { toApiError } from "./api-error.ts";
import { parseOrThrow, readQuery } from "./api.ts";
import { eventStreamer, keepingAlive } from "./event-stream.ts";
import { textParam } from "./params.ts";
import { runEventsHeaders, runEventStreamsMax } from "./run-events.ts";
import { StoreTimeout } from "./store-timeout.ts";

export const resultsQuery = z.strictObject({
  after: z.coerce
    .number()
    .int()
    .min(0)
    .optional()
    .describe("The last item that the caller has. By default the results begin with the oldest that is stored"),
  failed: z.stringbool().optional().describe("Only the items that failed"),
});

/** Events are joined into writes of about this size. One stored result may stand for millions of dropped items. */
const charsPerWrite = 2 ** 16;

export function streamEventsHandler(client: Client): Handler {
  const respond = eventStreamer(runEventStreamsMax);
  const timeout = new StoreTimeout(client.location);
  return async (context) => {
    const id = parseOrThrow(textParam, context.req.param("id"), "the path");
    const query = parseOrThrow(resultsQuery, readQuery(context), "the query");
    const given = { "Last-Event-ID": context.req.header("last-event-id") || undefined };
    const after = parseOrThrow(runEventsHeaders, given, "the headers")["Last-Event-ID"] ?? query.after;
    const stream = await timeout.run(() => client.findStream(id));
    if (after !== undefined && after + 1 < stream.trimmed) throw new TrimmedError(id, after + 1, stream.trimmed);
    const send = async (write: (text: string) => Promise<unknown>, signal: AbortSignal): Promise<void> => {
      for await (const page of client.followResults(stream, { after, failed: query.failed, follow: true, signal })) {
        let text = "";
        for (const stored of page)
          for (const result of toPlainResults(stored)) {
            text += `id: ${result.item}\ndata: ${toJson(result)}\n\n`;
            if (text.length < charsPerWrite) continue;
            await write(text);
            text = "";
          }
        await write(text);
      }
      await write("event: end\ndata: {}\n\n");
    };
    return respond(
      context,
      keepingAlive((write, signal) =>
        send(write, signal).catch(async (error: unknown) => {
          const refusal = toApiError(error);
          if (!refusal) throw error;
          await write(`event: error\ndata: ${JSON.stringify(refusal.body)}\n\n`);
        }),
      ),
    );
  };
}
