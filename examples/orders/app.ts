// The shop's web app. It runs no task: it only starts orders, passes approvals on and reads their state.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { connect, InputError } from "flyball";
import type { z } from "zod";
import order, { type Order } from "./order.ts";

const engine = await connect();

async function answer(request: IncomingMessage): Promise<unknown> {
  const [, id, approval] = /^\/orders\/([\w-]+)(\/approval)?$/.exec(request.url ?? "") ?? [];
  if (!id) throw new InputError("the paths are /orders/ID and /orders/ID/approval");
  // The order's id is the run's, so a request that is sent twice places one order.
  if (request.method === "PUT") await engine.start(order, (await json(request)) as z.input<typeof Order>, { id });
  const run = engine.run(order, id);
  if (request.method === "POST" && approval) await run.signal("approval", await json(request));
  const { state, error } = await run.status();
  return { state, error: error?.message, result: state === "completed" ? await run.result() : undefined };
}

const server = createServer((request, response) => {
  const send = (status: number, body: unknown) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  answer(request).then(
    (body) => send(200, body),
    (error: Error) =>
      send(error instanceof InputError || error instanceof SyntaxError ? 400 : 500, { error: error.message }),
  );
}).listen(Number(process.env.PORT ?? 4000), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
