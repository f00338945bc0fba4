// Different work must never share an idempotency key, and the same work must keep its key.
import { copyFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findWorkflow } from "../../dist/client/catalog.js";
import { workflow } from "../../dist/index.js";
import { newRun } from "../../dist/space/records.js";
import { testRun } from "../../dist/testing/index.js";
import { encode } from "../../dist/values/codec.js";
import { keyOfFormat1 } from "../stored/support.ts";
import { outcomes } from "../stream/support.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

const flows = `
  const key = (...args) => args.at(-1).idempotencyKey;
  export const pay = workflow("pay", (flow, input) => flow.task("pay", { input }, key));
  export const family = workflow("family", (flow, list) =>
    [flow.call("child", pay, list), flow.map("each", list, {}, key), flow.task("flaky", {}, (_, ctx) => {
      note(ctx.runId, ctx.idempotencyKey);
      if (ctx.attempt === 1) throw new Error("once more");
      return ctx.idempotencyKey;
    }, { retries: { count: 1, delay: 1 } })]);`;

const repeated = (keys) => keys.flat(Infinity).filter((key, index, all) => all.indexOf(key) !== index);

describeStores("idempotency keys", (store) => {
  test("differ between a stream and runs with one id, and after a prune, but not between attempts", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const round = async () => [
      await (await engine.start("pay", 0, { id: "x/0" })).result(),
      await outcomes(engine.stream("pay", [0, 1], { id: "x" })),
      await (await engine.start("family", [0, 0], { id: "f" })).result(),
    ];
    const first = await round();
    expect(p.journal("f ")).toEqual([`f ${first[2][2]}`, `f ${first[2][2]}`]);
    expect(await round()).toEqual(first);
    await p.json(["prune", "--older-than", "0s"]);
    const keys = [first, await round()].flat(Infinity);
    expect([keys.length, repeated(keys)]).toEqual([14, []]);

    // A run of format 1 has no salt, and neither have the children that it starts later.
    const old = newRun("old", 0, await findWorkflow(engine.space, "family"), encode([0]));
    await engine.space.runs.start([{ ...old, salt: undefined }]);
    expect(await engine.run("family", "old").result()).toEqual([
      keyOfFormat1("pay", "old~child", "pay"),
      [keyOfFormat1("family", "old", "each", 0)],
      keyOfFormat1("family", "old", "flaky"),
    ]);
  });
});

test("a store and its copy give new runs, streams and the items of a resumed live stream keys of their own", async () => {
  const p = project(flows);
  const live = async (engine) => (await outcomes(engine.stream("pay", [0], { id: "live", live: true }))).at(-1);
  const original = await p.open({ slots: 1 });
  const keys = [await live(original)];
  await original.close();
  copyFileSync(p.store, p.path("copy.db"));
  for (const store of [p.store, p.path("copy.db")]) {
    const engine = await p.open({ store, slots: 1 });
    keys.push(await (await engine.start("pay", 0, { id: "r" })).result());
    keys.push(...(await outcomes(engine.stream("pay", [0], { id: "s" }))), await live(engine));
  }
  expect([keys.length, repeated(keys)]).toEqual([7, []]);
});

test("each test run has keys of its own", async () => {
  const pay = workflow("pay", (flow) => flow.task("pay", {}, (_, ctx) => ctx.idempotencyKey));
  expect(await testRun(pay)).not.toBe(await testRun(pay));
});
