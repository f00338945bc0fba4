import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

const flows = `
const everyKind = () => ({ at: new Date(5), big: 2n ** 70n, bytes: Buffer.from("é"), floats: new Float32Array([1.5]), none: undefined,
  map: new Map([[1, new Set([-0])]]), text: "\\0\\ud800", large: Buffer.alloc(100_000, 1) });
export const values = workflow("values", (flow, input) => {
  const made = flow.task("make", {}, everyKind);
  const spoiled = flow.task("spoil", { made, input }, ({ made, input }) => { made.large.fill(9); made.map.clear(); input.at.setTime(0); });
  return [flow.task("read", { made, input }, (values) => values, { after: [spoiled] }), flow.task("part", { large: made.get("large") }, ({ large }) => large[7])];
});
export const unstorable = workflow("unstorable", (flow, input) =>
  flow.task("make", { input }, ({ input }) => (note("make"), input === "large" ? Buffer.alloc(65 * 2 ** 20) : { deep: [new URL("http://a")] }), { retries: 5 }));
export const options = workflow("options", (flow, input) => {
  const flaky = flow.task("flaky", {}, (_, ctx) => { note("flaky", ctx.attempt, ctx.idempotencyKey); if (ctx.attempt < 3) throw new Error("no"); return "ok"; },
    { retries: { count: 2, delay: "1ms" } });
  const skipped = flow.task("skipped", { input }, () => note("skipped"), { when: ({ input }) => input > 5 });
  const rescued = flow.task("rescued", { input }, () => { throw Object.assign(new TypeError("bad"), { code: "E" }); },
    { fallback: (error, { input }) => [error.name, error.message, error.code, input] });
  flow.task("unused", { skipped }, ({ skipped }, ctx) => note("unused", String(skipped), ctx.idempotencyKey), { after: [flaky] });
  return { flaky, skipped, rescued };
});
export const maps = workflow("maps", (flow, input) => {
  const odd = flow.map("odd", input, {}, async (n) => { await sleep(10 - n); return n * 10; }, { when: (_, n) => n % 2 === 1 });
  const batched = flow.map("batched", input, { odd }, (many, { odd }) => { note("batch", many); if (many.includes(5)) throw new Error("five"); return many.map((n) => n + odd.length); },
    { batch: 2, when: (_, n) => n !== 2, fallback: (_error, _values, n) => -n });
  return { odd, batched };
});
export const wide = workflow("wide", (flow, input) => flow.map("m", input, {}, (text, _, { attempt }) => attempt > 1 ? text.length : Promise.reject(new Error("again")), { retries: { count: 1, delay: 0 } }));
export const once = workflow("once", (flow, input) => flow.map("send", input, {}, (many) => many.includes(1) ? (note("send"), sleep(1e6)) : many,
  { batch: 2, effect: "at-most-once", timeout: "1s", retries: 2 }));
export const short = workflow("short", (flow, input) => flow.map("m", input, {}, (many) => many.slice(1), { batch: 2 }));
export const failing = workflow("failing", (flow) => {
  const slow = flow.task("slow", {}, async () => { note("slow"); await gate("slow"); return 1; });
  const bad = flow.task("bad", {}, async (_, ctx) => { await gate("bad"); note("bad", ctx.attempt); if (!released("fixed")) throw new RangeError("out of range"); return 2; });
  return flow.task("next", { slow }, () => note("next"));
});
export const dirs = workflow("dirs", (flow) => flow.task("t", {}, (_, ctx) => {
  fs.writeFileSync(ctx.dir + "/file", "kept", { flag: "wx" }); note(ctx.dir); if (ctx.attempt === 1) throw new Error("again"); return ctx.dir; }, { retries: 1 }));
export const uncaught = workflow("uncaught", (flow) => [
  flow.task("thrower", {}, () => new Promise(() => setTimeout(() => { throw new Error("from a callback"); }, 30)), { fallback: (error) => error.message }),
  flow.task("bystander", {}, async (_, ctx) => { await sleep(200); return ctx.attempt; })]);`;

const run = async (engine, name, input) => (await engine.start(name, input)).result();

describeStores("tasks", (store) => {
  test("values come back as they went in, and a task that changes its input affects no other", async () => {
    const engine = await project(flows, { store: store() }).open();
    const [{ made, input }, part] = await run(engine, "values", { at: new Date(7) });
    expect([input, part]).toEqual([{ at: new Date(7) }, 1]);
    expect(made).toStrictEqual({
      ...{ at: new Date(5), big: 2n ** 70n, bytes: Buffer.from("é"), floats: new Float32Array([1.5]), none: undefined },
      ...{ map: new Map([[1, new Set([-0])]]), text: "\0\ud800", large: Buffer.alloc(100_000, 1) },
    });
  });

  test("a map's large elements reach their tasks", async () => {
    const engine = await project(flows, { store: store() }).open();
    expect(await run(engine, "wide", ["x".repeat(5000), "y", "z".repeat(9000)])).toEqual([5000, 1, 9000]);
  });

  test("when one fails, nothing new starts, running tasks are stored, and a retry keeps them", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const failing = await engine.start("failing");
    await p.noted("slow");
    p.release("bad");
    await expect.poll(async () => (await failing.status()).state, { timeout: 60_000 }).toBe("failing");
    p.release("slow");
    const error = await failing.result().catch((error) => error);
    expect(error).toMatchObject({
      name: "RunError",
      task: "bad",
      attempt: 1,
      message: 'task "bad" failed on attempt 1: RangeError: out of range',
    });
    const line = flows.split("\n").findIndex((text) => text.includes("new RangeError")) + 1;
    expect(error.cause.stack.replace(/:\d+$/, "")).toBe(
      `RangeError: out of range\n    at ${p.path("flow.ts")}:${line}`,
    );
    expect((await failing.status()).tasks.map(({ state }) => state)).toEqual(["done", "failed", "pending"]);

    p.release("fixed");
    await failing.retry();
    await failing.result();
    expect(p.journal().sort()).toEqual(["bad 1", "bad 2", "next", "slow"]);
    await expect(failing.retry()).rejects.toThrow("has completed; only a run that failed");
    await expect(failing.cancel()).rejects.toThrow("nothing to cancel");
  });
});

test("retries, when, after and fallback; every task runs, and a key is one for each task", async () => {
  const p = project(flows);
  expect(await run(await p.open(), "options", 3)).toEqual({
    flaky: "ok",
    skipped: undefined,
    rescued: ["TypeError", "bad", "E", 3],
  });
  const lines = p.journal().map((line) => line.split(" "));
  expect(lines.map((words) => words.slice(0, 2).join(" "))).toEqual([
    "flaky 1",
    "flaky 2",
    "flaky 3",
    "unused undefined",
  ]);
  expect(new Set(lines.map((words) => words[2])).size).toBe(2);
});

test("a map keeps the order, and applies its options to each element, also in batches", async () => {
  const p = project(flows);
  const engine = await p.open();
  expect(await run(engine, "maps", [1, 2, 3, 4, 5])).toEqual({
    odd: [10, undefined, 30, undefined, 50],
    batched: [6, undefined, 8, 9, -5],
  });
  expect(p.journal().sort()).toEqual(["batch 1", "batch 3,4", "batch 5"]);
  expect(await run(engine, "maps", [])).toEqual({ odd: [], batched: [] });
  await expect(run(engine, "maps", "text")).rejects.toThrow(`the list of "odd" must be an array, not 'text'`);
  await expect(run(engine, "short", [1, 2])).rejects.toThrow("got a batch of 2 and returned a list of 1");
});

test("a value that cannot be stored fails its task once, by name and path", async () => {
  const p = project(flows);
  const engine = await p.open();
  await expect(run(engine, "unstorable", "url")).rejects.toThrow(
    'the result of "make" holds, at deep[0], an instance of URL',
  );
  await expect(run(engine, "unstorable", "large")).rejects.toThrow('the result of "make" is larger than 64 MiB');
  expect(p.journal()).toEqual(["make", "make"]);
  await expect(engine.start("unstorable", { f() {} })).rejects.toThrow("the input holds, at f, a function");
});

test("each attempt has a fresh folder, and a retry removes that of the failed attempt", async () => {
  const p = project(flows);
  const kept = await run(await p.open(), "dirs");
  expect(p.journal().map((dir) => existsSync(dir))).toEqual([false, true]);
  expect(readFileSync(`${kept}/file`, "utf8")).toBe("kept");
});

test("an error thrown from a callback fails the task that caused it and no other", async () => {
  expect(await run(await project(flows).open(), "uncaught")).toEqual(["from a callback", 1]);
});

test("an at-most-once task that times out is in doubt and not retried, and its assumed result must fit its batch", async () => {
  const p = project(flows);
  const once = await (await p.open()).start("once", [1, 2, 3]);
  await expect.poll(async () => (await once.status()).state, { timeout: 60_000 }).toBe("in-doubt");
  await expect(once.retry({ assume: { task: "send[0]", value: ["a"] } })).rejects.toThrow("must be a list of 2");
  await once.retry({ assume: { task: "send[0]", value: ["a", "b"] } });
  expect([await once.result(), p.journal()]).toEqual([["a", "b", 3], ["send"]]);
});
