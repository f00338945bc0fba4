// The web app of several shops, which share one PostgreSQL database with Flyball. It runs no task: it only stores and
// starts orders, passes approvals on and reads their state.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { connect, InputError } from "flyball";
import pg from "pg";
import type { z } from "zod";
import order, { type Approval, type Order } from "./order.ts";

const url = process.env.FLYBALL_STORE;
if (!url?.startsWith("postgres")) throw new Error("set FLYBALL_STORE to the postgres:// URL of the shops' database");
const engine = await connect({ store: url });
const pool = new pg.Pool({ connectionString: url });
await pool.query("CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, details jsonb NOT NULL, approval jsonb)");

async function inTransaction(work: (tx: pg.PoolClient) => Promise<void>): Promise<void> {
  const tx = await pool.connect();
  try {
    await tx.query("BEGIN");
    await work(tx);
    await tx.query("COMMIT");
  } catch (error) {
    await tx.query("ROLLBACK");
    throw error;
  } finally {
    tx.release();
  }
}

/** There is no order without its run and no run without its order, even if this process dies at any point. */
function place(shop: string, id: string, details: z.input<typeof Order>): Promise<void> {
  return inTransaction(async (tx) => {
    await tx.query("INSERT INTO orders (id, details) VALUES ($1, $2) ON CONFLICT DO NOTHING", [id, details]);
    // The order's id is the run's, so a request that is sent twice places one order. Each shop is a tenant, so a rush in
    // one shop does not hold up the others.
    await engine.start(order, details, { tx, id, tenant: shop });
  });
}

function approve(id: string, approval: z.input<typeof Approval>): Promise<void> {
  return inTransaction(async (tx) => {
    await tx.query("UPDATE orders SET approval = $2 WHERE id = $1", [id, approval]);
    await engine.run(order, id).signal("approval", approval, { tx });
  });
}

async function answer(request: IncomingMessage): Promise<unknown> {
  const [, shop, number, approval] = /^\/(\w+)\/orders\/(\w+)(\/approval)?$/.exec(request.url ?? "") ?? [];
  if (!shop) throw new InputError("the paths are /SHOP/orders/NUMBER and /SHOP/orders/NUMBER/approval");
  const id = `${shop}-${number}`;
  if (request.method === "PUT") await place(shop, id, (await json(request)) as z.input<typeof Order>);
  if (request.method === "POST" && approval) await approve(id, (await json(request)) as z.input<typeof Approval>);
  const run = engine.run(order, id);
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
