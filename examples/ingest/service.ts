// A stand-in for an embedding service with a quota. Its vectors only count letters. GET says how it was used.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const textsPerSecond = 200;
const used = { requests: 0, texts: 0, refused: 0 };
const quota = { left: textsPerSecond, at: performance.now() };

function embed(text: string): number[] {
  return Array.from("etaoinsr", (letter) => (text.split(letter).length - 1) / text.length);
}

const server = createServer(async (request, response) => {
  response.setHeader("content-type", "application/json");
  if (request.method === "GET") return response.end(JSON.stringify(used));
  const texts = await json(request).catch(() => undefined);
  if (!Array.isArray(texts)) return response.writeHead(400).end();

  const now = performance.now();
  Object.assign(quota, {
    left: Math.min(textsPerSecond, quota.left + ((now - quota.at) / 1000) * textsPerSecond),
    at: now,
  });
  if (texts.length > quota.left) {
    used.refused++;
    return response.writeHead(429, { "retry-after": "1" }).end();
  }
  quota.left -= texts.length;
  used.requests++;
  used.texts += texts.length;
  response.end(JSON.stringify(texts.map((text) => embed(String(text)))));
}).listen(Number(process.env.PORT ?? 4002), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
