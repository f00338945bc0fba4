// Stands in for two services: one exports 100 contacts in pages, and the other takes them. Some requests get a 500 the
// first time, and a contact with no valid email always gets a 400. `GET /` lists the saved contacts and counts the requests.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const contacts = Array.from({ length: 100 }, (_, id) => ({
  id,
  email: id % 50 === 13 ? "none" : `user${id}@example.com`,
}));
const pageSize = 20;
const flakyRequests = ["GET /exports/0/rows?cursor=20", "PUT /contacts/7", "PUT /contacts/77"];

/** The idempotency key of each export, and how many checks it still answers with "not ready". */
const jobs: { key: unknown; checksLeft: number }[] = [];
const saved: Record<string, string> = {};
const requests: Record<string, number> = {};

async function answer(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  const line = `${request.method} ${request.url}`;
  if (line === "GET /") return [200, { saved, requests }];
  requests[line] = (requests[line] ?? 0) + 1;
  if (flakyRequests.includes(line) && requests[line] === 1) return [500, "try again"];
  await sleep(Number(process.env.PAUSE_MS ?? 300));

  if (line === "POST /exports") {
    const key = request.headers["idempotency-key"];
    if (!jobs.some((job) => job.key === key)) jobs.push({ key, checksLeft: 2 });
    return [200, { id: String(jobs.findIndex((job) => job.key === key)), isReady: false }];
  }
  const [, contactId] = /^PUT \/contacts\/(\d+)$/.exec(line) ?? [];
  if (contactId) {
    const { email } = (await json(request)) as { email: string };
    if (!email.includes("@")) return [400, "the email is not valid"];
    saved[contactId] = email;
    return [200, {}];
  }
  const [, id, cursor] = /^GET \/exports\/(\d+)(?:\/rows\?cursor=(\d*))?$/.exec(line) ?? [];
  const job = jobs[Number(id)];
  if (!job) return [404, "not found"];
  if (cursor === undefined) return [200, { id, isReady: job.checksLeft-- <= 0 }];
  if (job.checksLeft >= 0) return [409, "the export is not ready"];
  const end = Number(cursor) + pageSize;
  return [200, { rows: contacts.slice(Number(cursor), end), next: end < contacts.length ? String(end) : null }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error: Error) => [400, error.message] as const);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT ?? 4021), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
