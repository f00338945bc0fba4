import { expect, test } from "vitest";
import { listDecisions, readCluster } from "../../dist/client/overview.js";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";

/** Returns the nodes as `flyball status` shows them, without the cost of starting a process. */
const nodesOf = async (client) => (await readCluster(client.store, 1)).nodes;

describeStores("a cluster", (store) => {
  test("labels and versions decide where a task runs, and why names what is missing", slow, async () => {
    const source = (version) => `export default workflow("w", { version: ${version} }, (flow) =>
      [flow.task("any", {}, () => ${version}), flow.task("train", {}, () => process.ppid, { on: "gpu" })]);`;
    const p = project(source(1), { store: store() });
    p.flow(source(2), "next.ts");
    await p.node();
    const id = (await p.cli(["start", "w"])).stdout.trim();
    const run = (await p.connect()).run("w", id);
    await until("the first task", async () => (await run.status()).tasks[0].state === "done");
    const newer = await p.node(["next.ts", "--label", "gpu"]);
    expect(await p.json(["start", "w", "--wait"])).toEqual([2, newer.pid]);
    expect((await p.cli(["why", id])).stdout).toContain(
      'no node can serve "train": no node with its code has the labels gpu',
    );
    const labelled = await p.node(["flow.ts", "--label", "big,gpu"]);
    expect(await run.result()).toEqual([1, labelled.pid]);
  });

  test("as nodes join and leave under a fixed split, roles move and each task runs once", slow, async () => {
    const p = project(
      `export default workflow("w", (flow, input) => {
        const step = (name, n) => flow.task(name, { n }, async ({ n }, ctx) => { note(ctx.runId, name, process.ppid); await sleep(100); return n + 1; });
        return step("d", flow.task("hold", { n: step("b", step("a", input)) }, ({ n }) => n, { after: [flow.signal("go")] }));
      });`,
      { store: store() },
    );
    const args = ["flow.ts", "--slots", "1", "--split", "2:1"];
    const first = await p.node(args);
    const inputs = Array.from({ length: 40 }, (_, n) => n);
    const waiting = p.spawn(["start", "w", "--inputs", "-", "--id", "job", "--wait"], { stdin: inputs.join("\n") });
    await p.noted("");
    await Promise.all([p.node(args), p.node(args)]);
    const client = await p.connect();
    const roles = async () =>
      (await nodesOf(client))
        .map(({ shards, dispatchers }) => `${shards}/${dispatchers}`)
        .sort()
        .join(" ");
    await until("two navigators and a dispatcher", async () => (await roles()) === "0/1 32/0 32/0");

    const [{ code }] = await Promise.all([
      first.kill("SIGTERM"),
      ...inputs.map((n) => client.run("w", `job/${n}`).signal("go")),
    ]);
    expect(code).toBe(0);
    expect(jsonLines((await waiting.ended).stdout)).toEqual(inputs.map((item) => ({ item, output: item + 3 })));
    expect(new Set(p.journal().map((line) => line.split(" ", 2).join())).size).toBe(120);
    expect(p.journal()).toHaveLength(120);
    const kinds = new Set((await listDecisions(client.store, 50)).map(({ kind }) => kind));
    expect([...kinds]).toEqual(
      expect.arrayContaining(["start-navigator", "move-shards", "start-dispatcher", "stop-dispatcher"]),
    );
    expect(kinds).not.toContain("heal");
  });
});

test.each([
  ["idempotent", "killed and repeated", 2],
  ["at-least-once", "left to finish", 1],
])("when its dispatcher stops, an %s task is %s", async (effect, _, attempts) => {
  const p = project(`export default workflow("w", (flow) =>
    flow.task("t", {}, async (_, ctx) => { note(ctx.attempt); await gate("go"); return ctx.attempt; }, { effect: "${effect}" }));`);
  const args = ["flow.ts", "--slots", "1", "--split", "1:1"];
  const first = await p.node(args);
  const client = await p.connect();
  const run = await client.start("w");
  await p.noted("1");
  await p.node(args);
  await until(
    "the first node to stop dispatching",
    async () => (await nodesOf(client)).find(({ pid }) => pid === first.pid).dispatchers === 0,
  );
  await p.noted(String(attempts));
  p.release("go");
  expect(await run.result()).toBe(attempts);
});
