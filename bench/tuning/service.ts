import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface ServiceModel {
  /** How many requests the service works on at once, by the time since the first. */
  capacity: (elapsedMs: number) => number;
  workMs: number;
  /** How many requests may be queued. By default, as many as the capacity. */
  queueMax?: number;
  /** How the service refuses a request. By default it answers 429. */
  refuse?: (response: ServerResponse) => void;
}

export interface Service {
  url: string;
  counts: { served: number; refused: number; peak: number };
  close(): void;
}

async function listen(counts: Service["counts"], handle: RequestListener): Promise<Service> {
  const server = createServer(handle).listen({ port: 0, host: "127.0.0.1", backlog: 8192 });
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    counts,
    close: () => server.close().closeAllConnections(),
  };
}

/** A local HTTP service that queues requests, and refuses them once its queue is full. */
export function startService(model: ServiceModel): Promise<Service> {
  const { capacity, workMs, queueMax, refuse = (response) => response.writeHead(429).end() } = model;
  const counts = { served: 0, refused: 0, peak: 0 };
  const queue: ServerResponse[] = [];
  let working = 0;
  let firstAt: number | undefined;
  const room = (): number => capacity(performance.now() - (firstAt ??= performance.now()));
  const serve = (): void => {
    while (queue.length > 0 && working < room()) {
      const response = queue.shift()!;
      working++;
      setTimeout(() => {
        working--;
        counts.served++;
        serve();
        response.end("ok");
      }, workMs);
    }
  };
  return listen(counts, (_, response) => {
    if (working >= room() && queue.length >= (queueMax ?? room())) {
      counts.refused++;
      return void refuse(response);
    }
    counts.peak = Math.max(counts.peak, queue.push(response) + working);
    serve();
  });
}

export interface QuotaModel {
  perSecond: number;
  workMs: number;
  sendsRetryAfter: boolean;
}

/** A local HTTP service that accepts a number of requests in each second since the first, and answers 429 to the rest. */
export function startQuotaService({ perSecond, workMs, sendsRetryAfter }: QuotaModel): Promise<Service> {
  const counts = { served: 0, refused: 0, peak: 0 };
  const acceptedBySecond: number[] = [];
  let working = 0;
  let firstAt: number | undefined;
  return listen(counts, (_, response) => {
    firstAt ??= performance.now();
    const second = Math.floor((performance.now() - firstAt) / 1000);
    const accepted = acceptedBySecond[second] ?? 0;
    if (accepted >= perSecond) {
      counts.refused++;
      return void response.writeHead(429, sendsRetryAfter ? { "retry-after": "1" } : {}).end();
    }
    acceptedBySecond[second] = accepted + 1;
    counts.peak = Math.max(counts.peak, ++working);
    setTimeout(() => {
      working--;
      counts.served++;
      response.end("ok");
    }, workMs);
  });
}
