// Different work must never share an idempotency key, and the same work must keep its key.
import { copyFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findWorkflow } from "../../dist/client/find-workflow.js";
import { workflow } from "../../dist/index.js";
import { newRun } from "../../dist/store/records.js";
import { testRun } from "../../dist/testing/index.js";
import { encode } from "../../dist/values/codec.js";
import { storedKey } from "../stored/support.ts";
import { outcomes } from "../streams/support.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";

const flows = `
  const key = (...args) => args.at(-1).idempotencyKey;
  export const pay = workflow("pay", (flow, input) => flow.task("pay", { input }, key));
  export const family = workflow("family", (flow, list) =>
    [flow.call("child", pay, list), flow.map("each", list, {}, key), flow.task("flaky", {}, (_, ctx) => {
      note(ctx.runId, ctx.idempotencyKey);
      if (ctx.attempt === 1) throw new Error("once more");
      return ctx.idempotencyKey;
    }, { retries: { count: 1, delay: 1 } })]);
  const noted = (result) => (...args) => (note("order", key(...args)), result(...args));
  export const order = workflow("order", (flow, list) => {
    const held = flow.map("hold", list, {}, noted((items) => items), { batch: 2, undo: noted(() => {}) });
    return flow.task("ship", { held }, noted(() => { if (!released("ship")) throw new Error("no"); }));
  });
  export const batches = workflow("batches", (flow, list) =>
    flow.map("each", list, {}, (items, _, ctx) => items.map(() => ctx.idempotencyKey), { batch: 2 }));`;

const repeated = (keys) => keys.flat(Infinity).filter((key, index, all) => all.indexOf(key) !== index);

test(
  "different work has different keys: under one id, after a prune, in undos, and in a copy of the store",
  slow,
  async () => {
    const p = project(flows);
    const engine = await p.open({ slots: 1 });
    const work = async (engine, id) => [
      await (await engine.start("pay", 0, { id: `${id}/0` })).result(),
      await outcomes(engine.stream("pay", [0, 1], { id })),
      await (await engine.start("family", [0, 0], { id })).result(),
    ];
    const first = await work(engine, "x");
    expect(p.journal("x "), "both attempts").toEqual([`x ${first[2][2]}`, `x ${first[2][2]}`]);
    await p.json(["prune", "--older-than", "0s"]);
    const keys = [first, await work(engine, "x")];

    const order = await engine.start("order", [0, 0, 0]);
    await expect(order.result()).rejects.toThrow("no");
    p.release("ship");
    await order.retry();
    await order.result();
    // Two batches and a shipment ran twice, and each of the three elements was undone once.
    expect([p.journal("order").length, repeated(p.journal("order"))]).toEqual([9, []]);
    expect(new Set((await outcomes(engine.stream("batches", [[0, 0, 0], [0]]))).flat()).size).toBe(3);

    // A run of format 1 has no salt, and the children that it starts later have none either.
    const old = newRun("old", 0, await findWorkflow(engine.store, "family"), encode([0]));
    await engine.store.runs.start([{ ...old, salt: undefined }]);
    expect(await engine.run("family", "old").result()).toEqual([
      storedKey("pay", "old~child", "pay"),
      [storedKey("family", "old", "each", 0)],
      storedKey("family", "old", "flaky"),
    ]);

    const live = async (engine) => (await outcomes(engine.stream("pay", [0], { id: "live", live: true }))).at(-1);
    keys.push(await live(engine));
    await engine.close();
    copyFileSync(p.store, p.path("copy.db"));
    for (const store of [p.store, p.path("copy.db")]) {
      const twin = await p.open({ store, slots: 1 });
      keys.push(await work(twin, "y"), await live(twin));
    }
    expect([keys.flat(Infinity).length, repeated(keys)]).toEqual([31, []]);
  },
);

test("each test run has keys of its own", async () => {
  const pay = workflow("pay", (flow) => flow.task("pay", {}, (_, ctx) => ctx.idempotencyKey));
  expect(await testRun(pay)).not.toBe(await testRun(pay));
});
