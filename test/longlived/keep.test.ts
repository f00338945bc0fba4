// A loop's `keep` on real stores, and the pure plan of what it deletes.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { planTrim } from "../../dist/runs/trim-plan.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const child = workflow("child", (flow, input) => flow.task("echo", { input }, ({ input }, ctx) => (ctx.log("child"), input)));
const turn = (flow, n, options) => {
  const say = flow.task("say", { n }, ({ n }, ctx) => {
    ctx.log("turn", n);
    ctx.emit("turn", n);
    fs.writeFileSync(ctx.dir + "/file", "");
    return new Uint8Array(3000);
  }, options);
  const rows = flow.each("rows", flow.task("list", {}, () => [1, 2]), (flow, row) =>
    flow.branch("case", flow.task("yes", {}, () => true), { true: (flow) => flow.call("call", child, row) }));
  return flow.task("next", { n, say, rows }, ({ n }) => {
    if (n === 6 && !released("fixed")) throw new Error("broken");
    return n + 1;
  });
};
export const chat = workflow("chat", (flow) =>
  flow.loop("turns", 0, (flow, n) => flow.task("sum", { n: turn(flow, n), m: flow.receive("go") }, ({ n }) => n), { keep: 2 }));
export const saga = workflow("saga", (flow) => flow.loop("turns", 0,
  (flow, n) => turn(flow, n, { undo: (value, { n }) => note("undo", n, value.length) }),
  { keep: 1, undo: "all", until: (n) => n === 8 }));
export const quiet = workflow("quiet", (flow) => flow.loop("turns", 0,
  (flow, n) => flow.task("say", { n }, ({ n }, ctx) => (n < 3 && ctx.emit("turn"), n + 1)), { keep: 1, until: (n) => n === 6 }));
export const fast = workflow("fast", (flow, input) => flow.each("polls", input, (flow, count) =>
  flow.loop("tries", { n: 0, count }, (flow, state) =>
    flow.task("try", { state }, ({ state }, ctx) => (ctx.emit("try"), { ...state, n: state.n + 1 })),
  { keep: 0, until: ({ n, count }) => n === count })));`;

async function countRows({ store }, ...tables) {
  const counts = {};
  for (const table of tables)
    counts[table] = Number((await store.sql.query(`SELECT count(*) AS n FROM flyball.${table}`))[0].n);
  return counts;
}

const trimmed = (engine) =>
  until("the trimmer", async () => (await countRows(engine, "trim_requests")).trim_requests === 0);

describeStores("keep", (store) => {
  test("a sleeping loop holds only its last iterations, through a crash and a retry", slow, async () => {
    const p = project(flows, { store: store() });
    const args = ["flow.ts", "--files", p.path("files")];
    const node = await p.node(args);
    const client = await p.connect();
    const run = await client.start("chat");
    for (let turn = 0; turn < 20; turn++) await run.send("go", turn, { id: `m${turn}` });
    await expect(run.result()).rejects.toThrow("broken");
    await node.kill();
    await p.node(args);
    p.release("fixed");
    await run.retry();
    const events = run.events();
    await until("turn 20", async () => (await events.next()).value.value === 20);
    await until(
      "its children",
      async () => (await client.store.runs.getFinished([`${run.id}~turns~20~rows~1~call`]))[0],
    );
    await trimmed(client);

    // Two finished iterations are left, and the one that waits.
    const tables = ["runs", "blobs", "logs", "emitted_events", "messages", "scope_ranges", "pruned"];
    const counts = { runs: 7, blobs: 3, logs: 9, emitted_events: 3, messages: 2, scope_ranges: 10, pruned: 0 };
    expect(await countRows(client, ...tables)).toEqual(counts);
    expect((await countRows(client, "tasks")).tasks).toBeLessThan(90);
    const [runDir] = readdirSync(p.path("files")).filter((name) => !name.startsWith("."));
    expect(readdirSync(p.path(`files/${runDir}`))).toHaveLength(3);
    expect((await run.events().next()).value).toEqual({
      id: 19,
      missed: 18,
      name: "turn",
      value: 18,
      task: "turns[18]/say",
      attempt: 1,
    });
    expect((await run.events({ after: 5 }).next()).value).toMatchObject({ id: 19, missed: 13 });
    // The id of a deleted message is free again.
    await run.send("go", 0, { id: "m0" });
    await until("turn 21", async () => (await events.next()).value.value === 21);
  });

  test("a reader learns of deleted events that no event follows", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const run = await engine.start("quiet", undefined, { id: "r" });
    await run.result();
    await trimmed(engine);
    const read = async (after) => {
      const events = [];
      for await (const event of run.events({ after })) events.push(event);
      return events;
    };
    expect(await Promise.all([0, 1, 3].map(read))).toEqual([[{ id: 3, missed: 3 }], [{ id: 3, missed: 2 }], []]);
    expect((await p.cli(["events", "r"])).stdout).toBe("(a loop's keep has deleted 3 events here)\n");
  });

  test("with undo: all, the results stay for the undos and a retry, and the logs and events go", async () => {
    const p = project(flows, { store: store() });
    const first = await p.open();
    await expect((await first.start("saga", undefined, { id: "s" })).result()).rejects.toThrow("broken");
    expect(p.journal("undo")).toEqual([6, 5, 4, 3, 2, 1, 0].map((n) => `undo ${n} 3000`));
    await first.close();
    const engine = await p.open();
    expect(await countRows(engine, "blobs", "emitted_events")).toEqual({ blobs: 7, emitted_events: 2 });
    p.release("fixed");
    await engine.run("saga", "s").retry();
    expect(await engine.run("saga", "s").result()).toBe(8);
  });

  test(
    "flyball run deletes the iterations of loops in an each before it exits, and a live reader misses nothing",
    slow,
    async () => {
      const p = project(flows, { store: store() });
      const client = await p.connect();
      const running = p.cli(["run", "flow.ts", "--workflow", "fast", "--id", "f", "--input", "[100,40,1]"]);
      await until("the run", async () => (await client.store.runs.get(["f"]))[0]);
      const ids = [];
      for await (const { id } of client.run("fast", "f").events()) ids.push(id);
      expect(ids).toEqual(Array.from({ length: 141 }, (_, index) => index + 1));
      expect(await running).toMatchObject({ code: 0 });
      // The input, the each with its three parts, and for each element its value and its loop.
      expect(await countRows(client, "tasks", "emitted_events", "trim_requests")).toEqual({
        tasks: 11,
        emitted_events: 0,
        trim_requests: 0,
      });
    },
  );
});

test("the plan leaves out open iterations, and follows a retry back", () => {
  const range = (firstScope, firstIndex, count, trimmedCount) => ({
    run: 1,
    firstScope,
    firstIndex,
    count,
    trimmedCount,
  });
  const ranges = [range(1, 0, 16, 2), range(101, 16, 16, 0)];
  const open = (scope, state) => ({ run: 1, scope, state });
  const plan = planTrim({ ranges, open: [open(6, "ended"), open(111, "running")], keep: 3, finishedCount: 24 });
  expect(plan).toMatchObject({ currentIndex: 26, spentRanges: [] });
  expect(plan.scopes.join(" ")).toBe("1,3,5 1,7,16 1,101,105");
  expect(planTrim({ ranges, open: [], keep: 3, finishedCount: 24 }).spentRanges).toEqual([ranges[0]]);
  expect(planTrim({ ranges, open: [open(2, "running")], keep: 3, finishedCount: 24 })).toMatchObject({
    scopes: [],
    changedRanges: [{ firstScope: 1, trimmedCount: 0 }],
  });
});
