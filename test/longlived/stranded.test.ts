// A run is stranded if no live node has the code and the labels for a step that the run still needs.
import { expect, test } from "vitest";
import { checkDeploy } from "../../dist/client/check-deploy.js";
import { whyWaiting } from "../../dist/client/why.js";
import { workflow } from "../../dist/index.js";
import { definitionOf, withDescendants } from "../../dist/workflow/definition.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { freePort } from "../support/servers.ts";
import { until } from "../support/until.ts";

/** Builds two workflows with a change that a deploy might make. This function's source is also the node's file. */
function build(workflow, change) {
  const undo = (name) => (change.noUndo === name ? {} : { undo: () => {} });
  const task = (flow, name, options = {}) =>
    flow.task(change.rename === name ? "renamed" : name, {}, () => [1, 2], {
      ...options,
      on: change.label === name ? "gpu" : undefined,
    });
  const child = workflow("child", (flow) => {
    const first = task(flow, "first");
    const hold = flow.signal("hold", { after: [first] });
    return task(flow, "last", { after: [hold], ...undo("last") });
  });
  const order = workflow("order", { version: change.version }, (flow, input) => {
    const start = flow.signal("start");
    const list = task(flow, "list", { after: [start] });
    const charges = flow.map("charge", list, {}, () => 1, undo("charge"));
    const paid = flow.signal("paid", { after: [charges] });
    const called = flow.call("call", child, input, { after: [paid] });
    return task(flow, "ship", { after: [flow.signal("end", { after: [called] })] });
  });
  const sums = workflow("sums", (flow, n) =>
    flow.scan(change.scan ?? "sum", { n }, 0, () => ({ state: 1, output: 1 })),
  );
  return { order, sums };
}

const source = (change) => `export const { order, sums } = (${build})(workflow, ${JSON.stringify(change)});`;

describeStores("a check of a deploy", (location) => {
  test("names exactly the runs and streams that could not go on", async () => {
    const p = project(source({}), { store: location() });
    const engine = await p.open({ slots: 1 });
    const { store } = engine;
    const waitsAt = (id, task) =>
      until(`${id} at ${task}`, async () => {
        if ((await store.runs.findMissingIds([id])).length > 0) return false;
        const { tasks } = await engine.run(id.includes("~") ? "child" : "order", id).status();
        return tasks.some(({ name, state }) => name === task && state === "waiting");
      });
    const signals = ["start", "paid", "hold", "end"];
    for (const [reached, id] of ["new", "charged", "calling", "called", "done"].entries()) {
      const run = await engine.start("order", null, { id });
      for (const [index, name] of signals.slice(0, reached + 1).entries()) {
        const [target, runId] = name === "hold" ? ["child", `${id}~call`] : ["order", id];
        await waitsAt(runId, name);
        if (index < reached) await engine.run(target, runId).signal(name, true);
      }
      if (id === "done") await run.result();
    }
    const stream = engine.stream(
      "sums",
      (async function* () {
        yield 1;
        await new Promise(() => {});
      })(),
      { id: "s" },
    );
    await stream[Symbol.asyncIterator]().next();

    const stranded = async (change, options = {}) => {
      const graphs = withDescendants(Object.values(build(workflow, change)).map(definitionOf)).map(
        ({ graph }) => graph,
      );
      const { runs, streams } = await checkDeploy(store, { graphs, ...options }, 99);
      expect([runs.count, streams.count]).toEqual([runs.runs.length, streams.runs.length]);
      return [...runs.runs, ...streams.runs].sort((a, b) => (a.id < b.id ? -1 : 1));
    };
    const ids = async (...args) => (await stranded(...args)).map(({ id }) => id).join(" ");
    expect(await ids({})).toBe("");
    expect(await ids({ rename: "list" })).toBe("new");
    expect(await ids({ rename: "ship" })).toBe("called calling charged new");
    expect(await ids({ rename: "first" })).toBe("charged new");
    expect(await ids({ noUndo: "charge" })).toBe("called calling charged new");
    expect(await ids({ noUndo: "last" })).toBe("called calling calling~call charged new");
    expect(await ids({ version: 2 })).toBe("called calling charged new");
    expect(await ids({ version: 2, scan: "total" }, { workflows: ["sums"] })).toBe("s");
    expect(await ids({ label: "list" }, { labels: ["gpu"] })).toBe("");
    expect(await stranded({ label: "list" })).toEqual([
      { id: "new", workflow: "order", reason: 'no node can serve "list": no node with its code has the labels gpu' },
    ]);
  });
});

test(
  "check exits with 1, and once the files are deployed the run is listed, counted and logged once",
  slow,
  async () => {
    const flow = (task) =>
      `export default workflow("w", (flow) => flow.task("${task}", {}, () => 1, { after: [flow.sleep("nap", "7d")] }));`;
    const p = project(flow("old"));
    p.flow(flow("new"), "new.ts");
    const engine = await p.open({ slots: 1 });
    const run = await engine.start("w", null, { id: "a" });
    await until("its sleep", async () => (await run.status()).tasks[0].state === "waiting");
    await engine.close();
    const reason = 'no node can serve "old": no node has a task of that name (with no inputs) in the workflow "w"';
    expect(await p.cli(["check", "new.ts"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`- a (w): ${reason}`),
    });

    const port = await freePort();
    const node = await p.node(["new.ts", "--slots", "1", "--metrics", `127.0.0.1:${port}`]);
    await node.says(`1 run is stranded: a (${reason})`);
    expect((await p.json(["status"])).attention.stranded).toEqual({
      count: 1,
      runs: [{ id: "a", workflow: "w", reason, command: "flyball why a" }],
    });
    const client = await p.connect();
    const [record] = await client.store.runs.get(["a"]);
    expect((await whyWaiting(client.store, record)).at(-1).text).toBe(`it is stranded: ${reason}`);
    expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain(
      'flyball_runs_needing_attention{reason="stranded"} 1',
    );

    await client.start(
      workflow("unknown", (flow) => flow.task("t", {}, () => 1)),
      null,
      { id: "b" },
    );
    await node.says("2 runs are stranded, among them b (");
    expect(node.stderr.match(/stranded/g)).toHaveLength(2);
  },
);
