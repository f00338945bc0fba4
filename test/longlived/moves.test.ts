// Deploys under live loops, on real nodes and both stores. test/workflow/loop-merge.test.ts has the pure rules.
import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { startUi } from "../ui/support.ts";

/** In each workflow, the task `NAME` is what a deploy renames. */
const flows = (name, { outer = "setup" } = {}) => `
const work = (flow, name, needs, options) => flow.task(name, needs, ({ n }, ctx) => (note(name, n), ctx.log("work", name, n), n), options);
const count = (flow, n, after) => flow.task("count", { n }, ({ n }) => n + 1, { after });
export const chat = workflow("chat", (flow) => flow.loop("turns", 0, (flow, n) => {
  const ask = flow.task("ask", { n }, ({ n }) => (note("ask", n), new Uint8Array(3000)));
  const heard = flow.race("wait", { user: (flow) => flow.receive("say"), idle: (flow) => flow.sleep("week", "7d") }, { after: [ask] });
  const answer = flow.task("${name}", { heard, ask }, ({ heard, ask }) => note("${name}", heard.value, ask.length));
  return count(flow, n, [answer]);
}, { until: (n) => n === 3, keep: 1 }));

export const sync = workflow("sync", (flow) => flow.loop("pages", 0, (flow, n) => {
  const rows = flow.each("rows", flow.task("list", {}, () => [0, 1, 2]), (flow, n) => {
    const read = flow.task("read", { n }, ({ n }) => (note("read", n), n));
    return work(flow, "${name}", { n: read }, { limit: { name: "db", concurrency: 1 }, on: ["${name}"] });
  });
  return flow.task("pass", { rows }, ({ rows }) => rows);
}, { until: () => true }));

const months = (workflowName, checkName) => workflow(workflowName, (flow) => flow.loop("months", 0, (flow, n) => {
  const charge = work(flow, "charge", { n }, { undo: (n) => note("refund", n) });
  const month = flow.receive("month", { after: [charge] });
  const check = flow.task(checkName, { n }, ({ n }) => { if (n === 2 && !released("fixed")) throw new Error("broken"); }, { after: [month] });
  return count(flow, n, ["${name}" === "old" ? check : work(flow, "${name}", { n }, { after: [check] })]);
}, { until: (n) => n === 4, undo: "all" }));
export const added = months("added", "check");
export const renamed = months("renamed", "${name}Check");

const billing = (workflowName, { mail = "mail", next = "next", lengthOf, more = {} }) => workflow(workflowName, (flow) => {
  const fixed = flow.task("length", {}, () => "7d");
  return flow.loop("months", 0, (flow, n) => {
    const charge = flow.task("charge", { n }, ({ n }) => (note("charge", n), released("short") ? 1 : "7d"),
      { undo: (_, { n }, ctx) => note("refund", n, ctx.idempotencyKey) });
    const sent = flow.task(mail, { n, charge }, ({ n }) => note(mail, n));
    const end = flow.race("end", { ...more, go: (flow) => flow.receive("go"),
      due: (flow) => flow.sleep("month", lengthOf === "charge" ? charge : fixed) }, { after: [sent] });
    return flow.task(next, { n, end }, ({ n, end }) => {
      note(next, end.name);
      if (released("broken") && !released("fixed")) throw new Error("broken");
      return n + 1;
    });
  }, { until: (n) => n === 1, undo: "iteration" });
});
const more = "${name}" === "old" ? {} : { stop: (flow) => flow.receive("stop") };
export const fixed = billing("fixed", { next: "${name}" });
export const priced = billing("priced", { next: "${name}", lengthOf: "charge", more });
export const mailed = billing("mailed", { mail: "${name}", more });

export const poll = workflow("poll", (flow) =>
  flow.loop("polls", 0, (flow, n) => count(flow, n, [work(flow, "${name}", { n })]), { every: "50ms", keep: 5 }));

export const nested = workflow("nested", (flow) => flow.loop("outer", 0, (flow, n) => {
  const sum = flow.loop("inner", 0, (flow, sum) => flow.task("add", { sum, more: flow.receive("more") }, ({ sum, more }) =>
    (note("add", more), sum + more)), { until: (sum) => sum >= 6 });
  return work(flow, "${name}", { n: sum });
}, "${name}" === "old" ? { until: () => false } : { until: () => true }));

export const tick = workflow("tick", (flow) => {
  const setup = flow.task("${outer}", {}, () => 0);
  return flow.loop("ticks", 0, (flow, n) => {
    const first = work(flow, "${name}-first", { n }, { after: [setup] });
    return count(flow, n, [work(flow, "${name}-second", { n }, { after: [flow.receive("tick", { after: [first] })] })]);
  });
});`;

async function setUp(store, workflow) {
  const p = project(flows("old"), { store });
  const next = p.flow(flows("new"), "new.ts");
  const old = await p.open();
  const client = await p.connect();
  const run = await client.start(workflow, undefined, { id: "r" });
  const why = async () => JSON.stringify(await p.json(["why", "r"]));
  return { p, old, run, client, why, deploy: (more = {}) => p.open({ workflows: [next], ...more }) };
}

describeStores("a deploy", (store) => {
  test("reaches an iteration that waits for a message, which keeps its results", async () => {
    const { p, old, run, client, deploy } = await setUp(store(), "chat");
    await run.send("say", "a");
    await p.noted("ask 1");
    await until("the wait", async () => (await client.store.sql.query("SELECT 1 FROM flyball.queue")).length === 0);
    await old.close();
    expect(await p.json(["check", "new.ts"])).toMatchObject({ runs: { count: 0 }, unmoved: { count: 0 } });
    await deploy();
    for (const text of ["b", "c"]) await run.send("say", text);
    expect(await run.result()).toBe(3);
    expect(p.journal()).toEqual(["ask 0", "old a 3000", "ask 1", "new b 3000", "ask 2", "new c 3000"]);
    expect((await p.cli(["show", "r"])).code).toBe(0);
    expect(await client.store.sql.query("SELECT 1 FROM flyball.events WHERE type = 'timer'")).toEqual([]);
  });

  test("takes back the queued jobs of a task that is gone, in the middle of an each", slow, async () => {
    const { p, old, run, client, deploy } = await setUp(store(), "sync");
    const permits = () => client.store.sql.query("SELECT 1 FROM flyball.permits");
    await until("three jobs that no node takes", async () => (await permits()).length === 3);
    await old.close();
    await deploy({ labels: ["new"] });
    expect(await run.result()).toEqual([0, 1, 2]);
    expect(p.journal().sort()).toEqual(["new 0", "new 1", "new 2", "read 0", "read 1", "read 2"]);
    expect(await permits()).toEqual([]);
  });

  test("transfers an iteration whose inner loop is under way, while the node has the run in memory", slow, async () => {
    const { p, run, client, deploy } = await setUp(store(), "nested");
    await run.send("more", 1);
    await p.noted("add 1");
    await deploy();
    // The old node learns of the deploy with a heartbeat, and a message of 0 leaves the sum as it is.
    const [{ graph }] = await client.store.runs.get(["r"]);
    await until(
      "the move",
      async () => (await run.send("more", 0), (await client.store.runs.get(["r"]))[0].graph !== graph),
    );
    for (const more of [2, 3]) await run.send("more", more);
    expect(await run.result()).toBe(6);
    expect(p.journal().filter((line) => line !== "add 0")).toEqual(["add 1", "add 2", "add 3", "new 6"]);
  });

  test.each([
    ["added", ["new 2", "new 3"]],
    ["renamed", ["new 1", "new 2", "new 3"]],
  ])("with a task %s is crossed by undos and a retry, and old iterations keep their body", async (name, added) => {
    const { p, old, run, deploy } = await setUp(store(), name);
    await run.send("month", null);
    await p.noted("charge 1");
    await until("the wait", async () => JSON.stringify(await p.json(["why", "r"])).includes("months[1]/month"));
    await old.close();
    await deploy();
    for (let month = 1; month < 4; month++) await run.send("month", null);
    await expect(run.result()).rejects.toThrow("broken");
    expect(p.journal("refund")).toEqual(["refund 2", "refund 1", "refund 0"]);
    p.release("fixed");
    await run.retry();
    expect(await run.result()).toBe(4);
    expect([p.journal("charge").length, p.journal("new")]).toEqual([7, added]);
  });

  test("leaves every view able to show the iterations of both bodies", slow, async () => {
    const { p, old, run, why, deploy } = await setUp(store(), "renamed");
    await run.send("month", null);
    await until("the wait", async () => (await why()).includes("months[1]/month"));
    await old.close();
    await deploy();
    await run.send("month", null);
    await until("the next wait", async () => (await why()).includes("months[2]/month"));
    const ui = await startUi(p);
    const read = (route, label, rest = "") => ui.read(`/runs/r/${route}/${encodeURIComponent(label)}${rest}`);

    const bodies = { 0: "charge month oldCheck count", 1: "charge month newCheck new count" };
    for (const [index, names] of Object.entries(bodies)) {
      for (const { tasks } of [await run.status(`months[${index}]`), await read("blocks", `months[${index}]`)])
        expect(tasks.map(({ name, state }) => state === "done" && name).join(" ")).toBe(names);
    }
    for (const label of ["months[0]/oldCheck", "months[0]/charge", "months[1]/charge", "months[1]/new"]) {
      expect(await read("tasks", label)).toMatchObject({ label, state: "done" });
      expect((await read("tasks", label, "/values")).inputs).toMatchObject([{ name: "n" }]);
    }
    expect((await read("tasks", "months", "/elements")).elements.map(({ state }) => state)).toEqual([
      "waiting",
      "done",
      "done",
    ]);
    expect((await p.cli(["show", "r", "months[0]"])).stdout).toMatch(/^oldCheck +done/m);
    expect(await p.cli(["show", "r", "months[0]/new"])).toMatchObject({ code: 2 });
    const logs = async (task) => (await p.cli(["logs", "r", "--task", task])).stdout.match(/work \w+ \d/g);
    expect(await logs("charge")).toEqual(["work charge 0", "work charge 1", "work charge 2"]);
    expect(await logs("months[0]")).toEqual(["work charge 0"]);
    expect(await logs("months[1]")).toEqual(["work charge 1", "work new 1"]);
    expect(await logs("months[1]/charge")).toEqual(["work charge 1"]);
  });

  test.each(["fixed", "priced"])("moves an iteration with an undo and a race (%s)", slow, async (name) => {
    const { p, old, run, why, deploy } = await setUp(store(), name);
    await until("the wait", async () => (await why()).includes("months[0]/go"));
    await old.close();
    expect(await p.json(["check", "new.ts"])).toMatchObject({ runs: { count: 0 } });
    await deploy();
    p.release("broken");
    await run.send("go");
    await expect(run.result()).rejects.toThrow("broken");
    p.release("fixed");
    await run.retry();
    expect(await run.result()).toBe(1);
    // The race keeps the message that it took.
    expect([p.journal("charge").length, p.journal("new")]).toEqual([2, ["new go", "new go"]]);
  });

  test("runs a retried iteration in the new body", async () => {
    const { p, old, run, why, deploy } = await setUp(store(), "mailed");
    await until("the wait", async () => (await why()).includes("months[0]/go"));
    await old.close();
    await deploy();
    for (const charges of [1, 2]) {
      await run.cancel();
      await expect(run.result()).rejects.toThrow("cancelled");
      await run.retry();
      await p.noted("new", charges);
    }
    await run.send("stop");
    expect(await run.result()).toBe(1);
    expect([p.journal("charge").length, p.journal("old"), p.journal("next")]).toEqual([3, ["old 0"], ["next stop"]]);
    // The two refunds have different idempotency keys.
    expect(new Set(p.journal("refund")).size).toBe(2);
  });

  test("that could repeat a task, or needs an outer step that the run lacks, is reported", slow, async () => {
    const { p, old, run, why, deploy } = await setUp(store(), "tick");
    await until("the wait", async () => (await why()).includes("ticks[0]/tick"));
    const renamed = await p.cli(["check", "new.ts"]);
    expect(renamed).toMatchObject({ code: 1, stdout: expect.stringContaining('no node can serve "old-second"') });
    const reason = 'cannot move to the new code, because "old-first" has run, and the new "new-first" may repeat';
    expect(renamed.stdout).toContain(reason);
    const other = p.flow(flows("old", { outer: "other" }), "other.ts");
    const refusal = 'the loop "ticks" cannot move to the new code: its new body uses "other"';
    expect(await p.cli(["check", "other.ts"])).toMatchObject({ code: 0, stdout: expect.stringContaining(refusal) });
    await old.close();
    const otherNode = await p.open({ workflows: [other] });
    expect(await why()).toContain(JSON.stringify(refusal).slice(1, -1));
    await otherNode.close();
    await deploy();
    await run.send("tick");
    await until("the job", async () => (await why()).includes("unserved"));
    for (const command of [["why", "r"], ["status"]]) expect((await p.cli(command)).stdout).toContain(reason);
  });

  test("beside old nodes moves a loop once, and after a crash of the new node it moves back", slow, async () => {
    const { p, client } = await setUp(store(), "poll");
    await p.noted("old", 3);
    const node = await p.node(["new.ts"]);
    await p.noted("new");
    const oldCount = p.journal("old").length;
    await p.node(["flow.ts"]);
    await p.noted("new", p.journal("new").length + 20);
    expect(p.journal("old")).toHaveLength(oldCount);
    await node.kill();
    await p.noted("old", oldCount + 3);
    // No iteration is left out. The crash may repeat one.
    const numbers = [...new Set(p.journal().map((line) => Number(line.split(" ")[1])))];
    expect(numbers).toEqual([...numbers.keys()]);
    const [{ graph }] = await client.store.runs.get(["r"]);
    expect((await client.store.runs.graph(graph)).steps.filter(({ verb }) => verb === "body")).toHaveLength(2);
  });
});

test(
  "a new body that needs the whole of a list which was too large to store fails, and gets no empty value",
  slow,
  async () => {
    const source = (needs) => `export default workflow("big", (flow) => {
    const parts = flow.map("parts", flow.task("list", {}, () => [1, 2, 3]), {}, () => new Uint8Array(25e6));
    const turn = (flow) => flow.task("use", ${needs}, ({ parts }) => note("use", typeof parts), { after: [flow.receive("go")] });
    return flow.loop("turns", undefined, turn, { after: [parts] });
  });`;
    const p = project(source("{}"));
    const old = await p.open();
    const run = await (await p.connect()).start("big");
    await run.send("go");
    await p.noted("use");
    await old.close();
    await p.open({ workflows: [p.flow(source("{ parts }"), "new.ts")] });
    await run.send("go");
    await expect(run.result()).rejects.toThrow('the list of results of "parts" is larger than 64 MiB');
    expect(p.journal("use")).toHaveLength(1);
  },
);
