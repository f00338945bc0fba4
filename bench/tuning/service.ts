import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface ServiceModel {
  /** How many requests the service works on at once, by the time since the first. The same number may be queued. */
  capacity: (elapsedMs: number) => number;
  workMs: number;
}

export interface Service {
  url: string;
  counts: { served: number; refused: number; peak: number };
  close(): void;
}

/** A local HTTP service that queues, and then answers 429. */
export async function startService({ capacity, workMs }: ServiceModel): Promise<Service> {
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
  const server = createServer((_, response) => {
    if (queue.length >= room()) {
      counts.refused++;
      return void response.writeHead(429).end();
    }
    counts.peak = Math.max(counts.peak, queue.push(response) + working);
    serve();
  }).listen({ port: 0, host: "127.0.0.1", backlog: 8192 });
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    counts,
    close: () => server.close().closeAllConnections(),
  };
}
