// Stand-ins for a warehouse, a payment provider and a carrier. GET lists what they have done. A PUT of a
// list to /down, such as ["charge"], makes those actions fail until the next such PUT.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const done = new Map<unknown, { id: string; action: string; details: unknown }>();
let down: string[] = [];

const server = createServer(async (request, response) => {
  response.setHeader("content-type", "application/json");
  if (request.method === "GET") return response.end(JSON.stringify([...done.values()]));
  const key = request.headers["idempotency-key"];
  const action = request.url!.slice(1);
  const details = await json(request).catch(() => undefined);
  if (!details) return response.writeHead(400).end();
  if (action === "down") return response.end(JSON.stringify((down = details as string[])));
  if (down.includes(action)) return response.writeHead(500).end();
  if (!done.has(key)) done.set(key, { id: `${action}-${done.size}`, action, details });
  await sleep(300);
  response.end(JSON.stringify(done.get(key)));
}).listen(Number(process.env.PORT ?? 4001), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
