// Reserve, charge, wait for approval, ship. If any of it fails, the charge is refunded and the stock released.
import { http, workflow, type Context, type HttpSpec } from "flyball";
import { z } from "zod";

export const Order = z.object({ sku: z.string(), cents: z.number().int().positive() });
export const Approval = z.object({ approved: z.boolean(), by: z.string() });
const Created = z.object({ id: z.string() });

/** The key makes a request that is repeated after a crash count once. */
function request(path: string, json: object, ctx: Context): HttpSpec & { headers: Record<string, string> } {
  const url = new URL(path, process.env.SERVICES_URL ?? "http://127.0.0.1:4001");
  return { url, json, headers: { "idempotency-key": ctx.idempotencyKey } };
}

function reverse(path: string) {
  return async ({ id }: { id: string }, _: unknown, ctx: Context): Promise<void> => {
    const { url, json, headers } = request(path, { id }, ctx);
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(json), signal: ctx.signal });
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  };
}

export default workflow("order", { input: Order }, (flow, order) => {
  const remote = { effect: "idempotent", retries: 2, timeout: "30s" } as const;
  const reservation = flow.task(
    "reserve",
    { order },
    http(({ order }, ctx) => request("/reserve", { sku: order.sku }, ctx), { schema: Created }),
    { ...remote, undo: reverse("/release") },
  );
  const charge = flow.task(
    "charge",
    { order },
    http(({ order }, ctx) => request("/charge", { cents: order.cents }, ctx), { schema: Created }),
    { ...remote, after: [reservation], undo: reverse("/refund") },
  );

  const approval = flow.signal("approval", { schema: Approval, after: [charge], timeout: "2d" });
  const approver = flow.task("decide", { approval }, ({ approval }) => {
    if (!approval.approved) throw new Error(`${approval.by} declined the order`);
    return approval.by;
  });

  const shipment = flow.task(
    "ship",
    { reservation },
    http(({ reservation }, ctx) => request("/ship", { reservation: reservation.id }, ctx), { schema: Created }),
    { ...remote, after: [approver] },
  );
  return { charge: charge.get("id"), shipment: shipment.get("id"), approver };
});
