// The chat's web app. It keeps nothing: it passes the page's messages to the run, and the run's events to the page.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { connect, InputError, type Run } from "flyball";
import { z } from "zod";
import agent, { messages } from "./agent.ts";

const engine = await connect();
const Say = z.object({ text: messages.say, id: z.string() });
const Verdict = z.object({ isAllowed: messages.verdict, key: z.string() });

/** A browser that connects again sends the last id that it has, so the page misses and repeats nothing. */
async function sendEvents(run: Run, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const closed = new AbortController();
  response.on("close", () => closed.abort());
  const { signal } = closed;
  await run.status();
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for await (const event of run.events({ after: Number(request.headers["last-event-id"] ?? 0), signal }))
    if (!response.write(`id: ${event.id}\ndata: ${JSON.stringify(event)}\n\n`))
      await once(response, "drain", { signal });
  response.write("event: end\ndata: {}\n\n");
}

async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const { method, url = "", headers } = request;
  // No other web site may chat or approve in the user's name.
  const isLocal = /^(localhost|127\.0\.0\.1):\d+$/.test(headers.host ?? "");
  if (!isLocal || (headers.origin && headers.origin !== `http://${headers.host}`)) return response.writeHead(403);
  if (url === "/") {
    const page = await readFile(new URL("page.html", import.meta.url));
    return response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).write(page);
  }

  const [, id, action = ""] = /^\/chats\/([\w-]+)(\/\w+)?$/.exec(url) ?? [];
  if (!id) return response.writeHead(404);
  const run = engine.run(agent, `chat-${id}`);
  // Each message has an id, so a request that is sent twice counts once.
  switch (method + action) {
    case "PUT":
      return engine.start(agent, undefined, { id: run.id });
    case "GET/events":
      return sendEvents(run, request, response);
    case "POST/say": {
      const { text, id } = Say.parse(await json(request));
      return run.send("say", text, { id });
    }
    case "POST/verdict": {
      const { isAllowed, key } = Verdict.parse(await json(request));
      return run.send("verdict", isAllowed, { key, id: key });
    }
    default:
      return response.writeHead(404);
  }
}

const server = createServer((request, response) => {
  answer(request, response).then(
    () => response.end(),
    (error: Error) => {
      if (response.headersSent) return response.destroy();
      const isBadRequest = [InputError, SyntaxError, z.ZodError].some((kind) => error instanceof kind);
      response.writeHead(isBadRequest ? 400 : 500, { "content-type": "text/plain; charset=utf-8" }).end(error.message);
    },
  );
}).listen(Number(process.env.PORT ?? 4010), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
