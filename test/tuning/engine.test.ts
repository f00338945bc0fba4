import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { memoryCage } from "../../bench/tuning/cage.ts";
import { startService } from "../../bench/tuning/service.ts";
import { strategyNames } from "../../dist/index.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { map, widest } from "./flows.ts";

const queueReports = async (client) =>
  (await client.store.cluster.view(0)).members.flatMap(({ report }) => report?.dispatcher.lanes ?? []);
const linux = existsSync("/proc/self/stat");

describeStores("admission", (store) => {
  test("waits that never end are admitted gently, then all, and the next engine starts where this one left off", async () => {
    const p = project(map(`async (_, __, ctx) => { note("+", ctx.runId); await gate(ctx.runId); }`), {
      store: store(),
    });
    const first = await p.open();
    const run = await first.start("w", 28, { id: "a" });
    await p.noted("+ a", 28);
    p.release("a");
    await run.result();
    await first.close();

    const second = await p.open();
    const [{ value }] = (await second.store.keyValues("admission").list()).toSorted(
      (a, b) => b.value.limit - a.value.limit,
    );
    expect(value.limit).toBeGreaterThanOrEqual(28);
    await second.start("w", 1, { id: "b" });
    const [{ limit }] = await until(
      "a report",
      async () => (await queueReports(second)).length > 0 && queueReports(second),
    );
    // That is three quarters of the stored limit. Without a profile, it would be 16.
    expect(limit).toBeGreaterThanOrEqual(21);
  });
});

test(
  "a service that queues and then refuses is seldom refused, and why says what holds the calls back",
  slow,
  async () => {
    const service = await startService({ capacity: () => 5, workMs: 40 });
    onTestFinished(() => service.close());
    const p = project(map(`http(() => ({ url: "${service.url}" }))`));
    expect(await p.json(["run", "flow.ts", "--input", "1800"])).toHaveLength(1800);
    expect(service.counts.refused).toBeLessThan(0.08 * 1800);
    expect((await p.cli(["why"])).stdout).toMatch(
      /admits \d+ tasks? "each" of "w" at once.*, and no more, because .*(the service was overloaded and refused calls|the tasks slowed to)/,
    );
  },
);

test("undos are admitted like any other calls", slow, async () => {
  const service = await startService({ capacity: () => 10, workMs: 10 });
  onTestFinished(() => service.close());
  const p = project(`export default workflow("w", (flow) => {
    const undo = async () => { if ((await fetch("${service.url}")).status === 429) throw new Overloaded("full"); };
    const each = flow.map("each", flow.task("list", {}, () => [...Array(2000).keys()]), {}, (n) => n, { undo });
    flow.task("fail", { each }, () => { throw new Error("no"); });
  });`);
  expect((await p.cli(["run", "flow.ts"])).code).toBe(1);
  expect(service.counts.served).toBe(2000);
  expect(service.counts.refused).toBeLessThan(0.1 * 2000);
});

test("waits with many different names share a few processes", async () => {
  const p = project(`export default workflow("w", (flow) => {
    for (let n = 0; n < 40; n++) flow.task("t" + n, {}, () => (note("+", process.pid), gate("never")));
  });`);
  await (await p.open({ slots: 2 })).start("w");
  expect(new Set(await p.noted("+", 40)).size).toBeLessThanOrEqual(6);
});

test("a node holds no more tasks that compute than it has slots, even if they began as tasks of microseconds", async () => {
  const p = project(map(`(n) => { if (n >= 3000) { note("slow"); spin(150); } }`));
  const engine = await p.open();
  await engine.start("w", 6000);
  await p.noted("slow");
  await until("the prefetched tasks to go back", async () => (await engine.store.history.poolCounts(0)).running <= 4);
  expect(p.journal().length).toBeLessThan(500);
});

describe.runIf(linux)("work outside the worker's thread", () => {
  test("commands that sleep run side by side", async () => {
    const p = project(map(`command(() => ({ argv: ["sh", "-c", "echo + >> " + here + "/journal; sleep 600"] }))`));
    await (await p.open({ slots: 1 })).start("w", 10);
    expect(await p.noted("+", 10)).toHaveLength(10);
  });

  test.each([
    [
      "a command's children",
      `command(() => ({ argv: ["sh", "-c", "echo + >> " + here + "/journal; sh -c 'while :; do :; done' & wait"] }))`,
    ],
    [
      "the thread pool",
      `async () => {
        const { pbkdf2 } = await import("node:crypto");
        await new Promise((resolve) => (pbkdf2("a", "b", 1e9, 8, "sha256", resolve), note("+")));
      }`,
    ],
  ])("the CPU of %s counts", async (_, fn) => {
    const p = project(map(fn));
    const engine = await p.open({ slots: 1 });
    await engine.start("w", 1);
    await p.noted("+");
    // A new task is assumed to compute for its first 0.4 s, so only a later report shows what was measured.
    const beat = async () => (await engine.store.cluster.view(0)).members[0].heartbeats;
    const first = await beat();
    await until("the task to be measured", async () => (await beat()) > first + 2);
    // A task that only waits has the limit 16. The exact counts depend on the machine's load, so budget.test.ts has them.
    await until("the limit to follow the measured cores", async () => (await queueReports(engine))[0].limit <= 4);
  });
});

describe("memory", () => {
  const large = map(
    `async () => { note("+"); const held = Buffer.alloc(150e6, 1); await sleep(300); note("-"); return held.length; }`,
  );

  test("tasks stay within the budget that is given", slow, async () => {
    const p = project(large);
    await p.json(["run", "flow.ts", "--input", "6", "--slots", "1", "--memory", "400MB"]);
    expect(widest(p.journal())).toBeLessThanOrEqual(2);
  });

  test("tasks stay within the process's cgroup, and none dies", async ({ skip }) => {
    const cage = memoryCage(600e6);
    if (!cage) return skip("needs the right to make a memory cgroup");
    onTestFinished(() => cage.remove());
    const p = project(large);
    await p.json(["run", "flow.ts", "--input", "8", "--slots", "4"], { via: cage.via });
    expect([cage.kills(), p.journal("+").length]).toEqual([0, 8]);
  });
});

test("a pinned count is kept exactly, and a cap is never passed", async () => {
  const source = map(`async () => { note("+"); await gate("go"); note("-"); }`);
  for (const [options, count] of [
    [{ inFlight: 40 }, 40],
    [{ maxInFlight: 3 }, 3],
  ]) {
    const p = project(source);
    const run = await (await p.open(options)).start("w", 80);
    await p.noted("+", count);
    p.release("go");
    await run.result();
    expect(widest(p.journal())).toBe(count);
  }
});

describe("strategies", () => {
  test("one from a file decides, and its reason reaches why", async () => {
    const p = project(map("(n) => n"));
    p.write(
      "own.ts",
      `export default { optimize: () => ({ target: { navigators: 1, dispatchers: 3, reasons: { dispatchers: "I say so" } } }) };`,
    );
    await p.json(["run", "flow.ts", "--input", "1", "--slots", "5", "--optimization", "./own.ts"]);
    expect((await p.cli(["why"])).stdout).toContain("started to use 3 slots for tasks, because I say so");
  });

  test("each is chosen by name or given as an object", async () => {
    const asked = new Set();
    const selection = { cost: ({ role }) => (asked.add(role), 0) };
    const engine = await project(map("(n) => n")).open({
      optimization: strategyNames.optimization[1],
      slots: 1,
      information: "measured",
      selection,
    });
    expect(await (await engine.start("w", 2)).result()).toEqual([0, 1]);
    expect([...asked]).toEqual(["navigator", "dispatcher"]);
  });

  test.each([
    [
      { optimization: "modle" },
      /optimization must be "model", "balance", "fixed" or a strategy with the method optimize/,
    ],
    [{ optimization: "fixed" }, /"fixed" needs open: split or open: inFlight/],
    [{ optimization: "balance", inFlight: 3 }, /optimization can only be "fixed"/],
    [{ split: { navigators: 0, dispatchers: 1 } }, /split.navigators must be a whole number from 1/],
    [{ memory: 2 }, /memory must be a size with its unit/],
  ])("%j is refused", async (options, message) => {
    await expect(project(map("(n) => n")).open(options)).rejects.toThrow(message);
  });
});
