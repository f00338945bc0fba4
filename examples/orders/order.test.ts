import { testRun, type TestOptions } from "flyball/testing";
import { expect, test, vi } from "vitest";
import order from "./order.ts";

const input = { sku: "lamp", cents: 4900 };
const tasks = { reserve: () => ({ id: "r1" }), charge: () => ({ id: "c1" }), ship: () => ({ id: "s1" }) };

/** Runs an order that must fail, and gives its error and what was undone, in order. */
async function failure(options: TestOptions): Promise<[string, string[]]> {
  const undone: string[] = [];
  const undo = ({ id }: { id: string }) => undone.push(id);
  const error = await testRun(order, input, { tasks, undos: { reserve: undo, charge: undo }, ...options }).catch(
    (error) => error,
  );
  return [error.message, undone];
}

test("an order that is approved in time is shipped", async () => {
  const signals = [{ name: "approval", value: { approved: true, by: "sales" }, at: "47h" }];
  expect(await testRun(order, input, { tasks, signals })).toEqual({ charge: "c1", shipment: "s1", approver: "sales" });
});

test("after two days without approval it is refunded and released", async () => {
  expect(await failure({})).toEqual([expect.stringContaining("did not come within 2 days"), ["c1", "r1"]]);
});

test("a carrier that keeps failing is tried three times, and then the order is refunded", async () => {
  const ship = vi.fn(() => Promise.reject(new Error("no van")));
  const signals = { approval: { approved: true, by: "sales" } };
  expect(await failure({ tasks: { ...tasks, ship }, signals })).toEqual([
    expect.stringContaining("no van"),
    ["c1", "r1"],
  ]);
  expect(ship).toHaveBeenCalledTimes(3);
});

test("a charge that fails releases the stock and refunds nothing", async () => {
  const charge = () => Promise.reject(new Error("card declined"));
  expect(await failure({ tasks: { ...tasks, charge } })).toEqual([expect.stringContaining("card declined"), ["r1"]]);
});
