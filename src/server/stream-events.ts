// Serves /api/streams/ID/events, which sends a stream's results as server-sent events. Each has its item as its id, so a
// caller that loses its connection resumes with the header Last-Event-ID.
import type { Handler } from "hono";
import { z } from "zod";
import type { Client } from "../client/client.ts";
import { formatCursor, readCursor } from "../client/result-cursor.ts";
import { checkNotTrimmed } from "../client/result-feed.ts";
import { toPlainResults } from "../client/stream-results.ts";
import { toJson } from "../values/json.ts";
import { toApiError } from "./api-error.ts";
import { parseOrThrow, readQuery } from "./api.ts";
import { eventStreamer, keepingAlive } from "./event-stream.ts";
import { parseOrAddIssue, textParam } from "./params.ts";
import { runEventStreamsMax } from "./run-events.ts";
import { StoreTimeout } from "./store-timeout.ts";

const cursorText = z
  .string()
  .transform((given, context) => parseOrAddIssue(context, () => readCursor(given, "it")))
  .optional();
export const resultsHeaders = z.object({
  "Last-Event-ID": cursorText.describe("The same as `after`, which it overrides"),
});
export const resultsQuery = z.strictObject({
  after: cursorText.describe(
    "The last item that the caller has, or ITEM:ID after a closing item. By default the results begin with the oldest that is stored",
  ),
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
    const after = parseOrThrow(resultsHeaders, given, "the headers")["Last-Event-ID"] ?? query.after;
    const stream = await timeout.run(() => client.findStream(id));
    if (after) checkNotTrimmed(id, after, stream);
    const send = async (write: (text: string) => Promise<unknown>, signal: AbortSignal): Promise<void> => {
      for await (const page of client.followResults(stream, { after, failed: query.failed, follow: true, signal })) {
        let text = "";
        for (const stored of page)
          for (const result of toPlainResults(stored)) {
            text += `id: ${formatCursor(result)}\ndata: ${toJson(result)}\n\n`;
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
