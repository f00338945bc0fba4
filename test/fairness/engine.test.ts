// Priorities and tenants on real nodes. The tests compare the order in which tasks begin, and no times.
import { expect, test } from "vitest";
import { whyWaiting } from "../../dist/client/why.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const hold = async ({ input }) => { note("begin", input); await gate(input); };
const one = (name, fn, options) => workflow(name, (flow, input) => flow.task("t", { input }, fn, options));
const cpu = { resources: { cpus: 1 } };
const api = { limit: { name: "api", concurrency: 1 } };
const all = [one("slot", hold, cpu), one("slot2", hold, cpu), one("limit", hold, api), one("limit2", hold, api),
  one("keyed", hold, { ...cpu, limit: { name: "host", concurrency: 5, key: ({ input }) => input } })];
export const [slot, slot2, limit, limit2, keyed] = all;
export const chain = workflow("chain", (flow, input) => flow.task("u", { input }, hold, { ...cpu, after: [flow.task("t", { input }, hold, cpu)] }));
export const parent = workflow("parent", (flow, input) => flow.call("child", slot, input));
const burn = (ms) => { for (const end = performance.now() + ms; performance.now() < end;); };
export const brief = one("brief", ({ input }) => { note("begin", input); burn(2); });
const endless = ({ input }, { attempt }) => { note("begin", input, attempt); while (attempt === 1 && !released(input)); };
export const killable = one("killable", endless, { effect: "idempotent" });
export const unkillable = one("unkillable", endless, { effect: "at-most-once" });`;

async function setUp(store, options = {}) {
  const p = project(flows, { store });
  const engine = await p.open({ slots: 1, ...options });
  const reasons = async ({ id }) => whyWaiting(engine.store, (await engine.store.runs.get([id]))[0]);
  /** Starts the runs, and waits until the last has a task that waits for a slot or a permit. */
  const queue = async (workflow, input, count, labels = {}) => {
    const runs = await engine.startMany(workflow, Array(count).fill(input), labels);
    await until("a queued task", async () =>
      (await reasons(runs.at(-1))).some(({ kind }) => kind === "queued" || kind === "limit"),
    );
    return runs;
  };
  const order = async (count) => (await p.noted("begin", count)).slice(0, count).map((line) => line.split(" ")[1]);
  return { p, engine, queue, order, why: async (run) => (await reasons(run)).map(({ text }) => text).join("\n") };
}

test("a start passes another tenant's many starts in the same process, unless they share a key", async () => {
  const { engine } = await setUp(undefined);
  const many = engine.startMany("slot", Array(2000).fill("large"), { tenant: "large", id: "large", serial: "one" });
  while ((await engine.store.runs.get(["large/0"])).length === 0) await new Promise(setImmediate);
  const later = { small: { tenant: "small" }, serial: { tenant: "other", serial: "one" }, same: { tenant: "large" } };
  await Promise.all([
    many,
    ...Object.entries(later).map(([id, options]) => engine.start("slot", id, { id, ...options })),
  ]);
  const records = await engine.store.runs.get(["large/1999", ...Object.keys(later)]);
  expect(records.sort((a, b) => a.key - b.key).map(({ id }) => id)).toEqual(["small", "large/1999", "serial", "same"]);
});

describeStores("priorities and tenants", (store) => {
  test.for(["slot", "limit"])(
    "a freed %s goes to the highest priority, and then to the tenant that has had least",
    async (name) => {
      const { p, engine, queue, order, why } = await setUp(store());
      await engine.start(name, "first", { tenant: "large" });
      await p.noted("begin first");
      const [late] = await queue(name, "late", 1, { priority: -1 });
      const [large] = await queue(name, "large", 300, { tenant: "large" });
      await queue(`${name}2`, "small", 1, { tenant: "small" });
      await queue(name, "plain", 1);
      expect(await why(large)).toContain('the tenant "large" takes turns with the other tenants');
      await queue(`${name}2`, "high", 2, { tenant: "large", priority: 1 });
      await queue(name, "top", 1, { priority: 2 });
      expect(await why(late)).toContain("tasks with the priority 2 wait too, and go before this run's priority -1");
      for (const gate of ["late", "large", "small", "plain", "high", "top", "first"]) p.release(gate);
      const [, ...begun] = await order(7);
      expect([begun.slice(0, 3), begun.slice(3, 5).sort(), begun[5]]).toEqual([
        ["top", "high", "high"],
        ["plain", "small"],
        "large",
      ]);
    },
  );

  test("a run's next task does not overtake another tenant, and a child has its parent's priority", async () => {
    const { p, engine, queue, order } = await setUp(store());
    const chain = await engine.start("chain", "chain");
    await p.noted("begin chain");
    await queue("slot", "other", 1, { tenant: "other" });
    await queue("parent", "child", 1, { priority: 1 });
    for (const gate of ["other", "child", "chain"]) p.release(gate);
    await chain.result();
    expect(await order(4)).toEqual(["chain", "child", "other", "chain"]);
  });

  test("the keys of a limit take turns with no tenant", async () => {
    const { p, engine, queue, order, why } = await setUp(store());
    await engine.start("keyed", "a");
    await p.noted("begin a");
    await queue("keyed", "a", 100);
    const [other] = await queue("keyed", "b", 1);
    await until("its precheck", async () => (await why(other)).includes('for the key "b"'));
    for (const gate of ["b", "a"]) p.release(gate);
    expect(await order(3)).toEqual(["a", "b", "a"]);
  });

  test("jobs from before a deploy added a keyed limit are still admitted one by one", slow, async () => {
    const source = (options) => `export const w = workflow("w", (flow, input) => flow.task("t", { input },
      async ({ input }) => { note("in"); await gate(input); await sleep(5); note("out"); }, { resources: { cpus: 1 }, ${options} }));`;
    const p = project(source(""), { store: store() });
    const before = await p.node(["flow.ts", "--slots", "1"]);
    const engine = await p.connect();
    const runs = await engine.startMany("w", Array(20).fill("go"), { tenant: "a" });
    await until("the jobs", async () => (await engine.store.history.poolCounts()).waiting === 19);
    await p.noted("in");
    await before.kill();
    p.flow(source('limit: { name: "l", concurrency: 9, key: ({ input }) => input }'));
    await p.node(["flow.ts", "--slots", "1"]);
    p.release("go");
    await Promise.all(runs.map((run) => run.result()));
    expect(p.journal().slice(1)).toEqual(runs.flatMap(() => ["in", "out"]));
  });

  test("every run of many tenants and priorities runs once, while others overtake prefetched tasks", slow, async () => {
    const { p, engine } = await setUp(store());
    const backlog = await Promise.all(
      Array.from({ length: 300 }, (_, index) => engine.start("brief", `low${index}`, { tenant: index % 100 })),
    );
    await p.noted("begin", 50);
    for (let priority = 1; priority < 6; priority++)
      await (await engine.start("brief", `high${priority}`, { priority })).result();
    await Promise.all(backlog.map((run) => run.result()));
    expect([p.journal().length, new Set(p.journal()).size]).toEqual([305, 305]);
  });

  test("a higher priority kills a long task once, unless its effect forbids that", slow, async () => {
    const { p, engine, queue } = await setUp(store(), { slots: 2 });
    const kept = await engine.start("unkillable", "kept");
    await p.noted("begin kept");
    const victim = await engine.start("killable", "victim");
    await p.noted("begin victim");
    const [urgent] = await queue("slot", "urgent", 1, { priority: 3 });
    await p.noted("begin urgent");
    for (const gate of ["urgent", "kept"]) p.release(gate);
    await Promise.all([urgent, victim, kept].map((run) => run.result()));
    expect(p.journal()).toEqual(["begin kept 1", "begin victim 1", "begin urgent", "begin victim 2"]);
    expect((await p.cli(["logs", victim.id])).stdout).toContain(
      "killed, because a task with the priority 3 needed its slot",
    );
  });

  test("a job that one node stores gets its turn on another, also after that one's crash", slow, async () => {
    const p = project(flows, { store: store() });
    const engine = await p.connect();
    const crashing = await p.node(["flow.ts", "--slots", "1"]);
    await engine.start("limit", "first");
    await p.noted("begin first");
    await p.node(["flow.ts", "--slots", "1"]);
    await engine.startMany("limit", Array(100).fill("large"));
    await engine.start("limit2", "high", { priority: 1 });
    await until("all to wait", async () => (await engine.store.history.poolCounts()).limited === 101);
    await crashing.kill();
    expect((await p.noted("begin", 2))[1]).toBe("begin high");
  });
});
