// What a stream stores of the costs of its cached tasks, for the plan of the next stream.
import { expect, test } from "vitest";
import { costsKey, costStore } from "../../dist/streams/replanning/costs.js";
import { slow } from "../support/needs.ts";
import { cacheProject, collect } from "./support.ts";

test("cache hits leave a stream's stored costs as they were", slow, async () => {
  const p = cacheProject(`const work = async ({ n }) => (await sleep(30), n);
    export default workflow("w", { version: "1" }, (flow, n) => ({
      task: flow.task("task", { n }, work, { cache: true }),
      block: flow.each("block", flow.task("list", { n }, ({ n }) => [-n]), (flow, n) => flow.task("inner", { n }, work, { cache: true })),
    }));`);
  const engine = await p.open();
  const costsAfter = async (inputs) => {
    await collect(engine.stream("w", inputs));
    const { steps } = await costStore(engine.store).get(costsKey({ name: "w", version: "1" }));
    return steps.filter(([name]) => name === "task" || name === "block");
  };
  const inputs = [1, 2, 3, 4, 5, 6];
  const measured = await costsAfter(inputs);
  expect(measured).toHaveLength(2);
  expect(await costsAfter(inputs)).toEqual(measured);
  for (const [, { timeMs, waitMs }] of await costsAfter([...inputs, ...inputs, ...inputs, 7, 8, 9, 10, 11, 12]))
    expect(timeMs + waitMs).toBeGreaterThan(25);
});
