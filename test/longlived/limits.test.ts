import { expect, test } from "vitest";
import { whyWaiting } from "../../dist/client/why.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const one = { name: "one", concurrency: 1 };
const hold = (flow, more) => flow.task("hold", {}, async (_, ctx) => { note("hold", ctx.runId, process.pid); await gate(ctx.runId);
  if (ctx.runId === "retrying") throw new Error("later"); }, { limit: one, ...more });
export const holder = workflow("holder", (flow) => hold(flow, { retries: { count: 1, delay: "1h" } }));
export const sleeper = workflow("sleeper", (flow) => [flow.sleep("nap", "1h", { after: [hold(flow)] }), flow.call("child", workflow("waiter", (flow) => flow.signal("never")), undefined)]);
export const keyed = workflow("keyed", (flow, input) => flow.map("m", input, {}, async ([key, cost]) => { note("in", key, cost); await gate("full"); await sleep(30); note("out", key, cost); },
  { limit: { name: "keyed", concurrency: 3, key: (_, [key]) => key, cost: (_, [, cost]) => cost } }));
const limit = { name: "api", rate: "20/s" };
export const [a, b, c] = ["a", "b", "c"].map((name) => workflow(name, (flow, input) => {
  const call = (step, after) => flow.task(step, { input }, ({ input }) => note(Date.now(), name + input, step), { limit, after, on: name });
  return call("second", [call("first", [])]);
}));
export const twice = workflow("twice", (flow, input) => {
  const call = (step, after) => flow.task(step, { input }, ({ input }) => note(input, step), { limit: one, after });
  return call("second", [call("first", [])]);
});
export const blocked = workflow("blocked", (flow, input) => flow.map("m", flow.task("list", { input }, ({ input }) => Array(input).fill(0)), {},
  () => { note("blocked"); return gate("never"); }, { limit: one }));
export const free = workflow("free", (flow) => flow.task("t", {}, () => "free"));`;

describeStores("limits", (store) => {
  test("a limit of 1 is freed whatever becomes of its holder, and nothing that waits holds it", slow, async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const holds = async (workflow, id) => {
      const run = await engine.start(workflow, undefined, { id });
      return [run, Number((await p.noted(`hold ${id}`))[0].split(" ")[2])];
    };
    // Its process is killed, in a pool of its own that nobody resumes.
    const abandoned = p.spawn(["run", "flow.ts", "--workflow", "holder", "--id", "killed", "--slots", "1"]);
    await p.noted("hold killed");
    const queued = await engine.start("holder", undefined, { id: "queued" });
    const [record] = await engine.store.runs.get(["queued"]);
    await until("the wait", async () =>
      (await whyWaiting(engine.store, record)).some(({ text }) =>
        text.includes('waits for the limit "one" (1 at a time)'),
      ),
    );
    await queued.cancel();
    await abandoned.kill();

    const [cancelled] = await holds("holder", "cancelled");
    await cancelled.cancel();
    const [crashed, workerPid] = await holds("holder", "crashed");
    process.kill(workerPid, "SIGKILL");
    p.release("crashed");
    await crashed.result();
    for (const [workflow, id] of [
      ["holder", "retrying"],
      ["sleeper", "sleeping"],
      ["holder", "last"],
    ]) {
      p.release(id);
      await holds(workflow, id);
    }
    expect(p.journal("hold queued")).toEqual([]);
  });

  test("each key has its own concurrency, and a task counts for its cost", async () => {
    const p = project(flows, { store: store() });
    const items = Array.from({ length: 24 }, (_, n) => [n % 2 ? "x" : "y", 1 + (n % 3 === 0)]);
    const run = await (await p.open({ slots: 1 })).start("keyed", items);
    await p.noted("in", 4);
    p.release("full");
    await run.result();
    const [held, most] = [
      { x: 0, y: 0 },
      { x: 0, y: 0, both: 0 },
    ];
    for (const [move, key, cost] of p.journal().map((line) => line.split(" "))) {
      held[key] += move === "in" ? Number(cost) : -cost;
      Object.assign(most, { [key]: Math.max(most[key], held[key]), both: Math.max(most.both, held.x + held.y) });
    }
    expect(Math.max(most.x, most.y)).toBe(3);
    expect(most.both).toBeGreaterThan(3);
  });

  test("three workflows on three nodes share one rate", async () => {
    const p = project(flows, { store: store() });
    await Promise.all(["a", "b", "c"].map((label) => p.open({ slots: 1, labels: [label] })));
    const client = await p.connect();
    const began = Date.now();
    const runs = await Promise.all(["a", "b", "c"].map((name) => client.startMany(name, [0, 1, 2, 3, 4, 5, 6, 7])));
    await Promise.all(runs.flat().map((run) => run.result()));
    // A call can come late, and so close to the next, but the nth can never come early.
    const times = p
      .journal()
      .map((line) => line.split(" ")[0] - began)
      .sort((a, b) => a - b);
    expect(times.filter((at, index) => at < index * 50 - 15)).toEqual([]);
    expect(times).toHaveLength(48);
  });

  test("behind a limit, runs that have started go first", async () => {
    const p = project(flows, { store: store() });
    const runs = await (await p.open({ slots: 1 })).startMany("twice", [0, 1, 2, 3]);
    await Promise.all(runs.map((run) => run.result()));
    expect(p.journal().map((line) => line.split(" ")[1])).toEqual(runs.flatMap(() => ["first", "second"]));
  });
});

test("a task that can run is not held up by 100,000 that cannot", slow, async () => {
  const p = project(flows);
  const engine = await p.open();
  const blocked = await engine.start("blocked", 100_000);
  await until("all to be queued", async () => (await p.json(["status"])).spaces.limited === 99_999);
  expect(await (await engine.start("free")).result()).toBe("free");
  expect([p.journal(), (await blocked.status()).tasks[1].parts]).toEqual([
    ["blocked"],
    { total: 100_000, queued: 99_999, running: 1 },
  ]);
});
