import { expect, onTestFinished, test } from "vitest";
import { listDecisions } from "../../dist/client/overview.js";
import { explainRuns } from "../../dist/client/run-views.js";
import { describeStores, describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { isBatchWith, startProxy } from "../support/proxy.ts";
import { postgresPassword, sql } from "../support/servers.ts";
import { until } from "../support/until.ts";

const flows = `
const held = (name) => async (_, ctx) => { note(name, ctx.attempt, process.ppid); await gate("go"); return process.ppid; };
export default workflow("w", (flow) => { const a = flow.task("a", {}, held("a")); return flow.task("b", { a }, ({ a }) => a); });
export const once = workflow("once", (flow) => flow.task("pay", {}, held("pay"), { effect: "at-most-once" }));
export const nap = workflow("nap", (flow) => flow.task("after", {}, () => {}, { after: [flow.sleep("nap", "1s")] }));`;

const oneSlot = ["flow.ts", "--slots", "1"];

/** Stops the node between two of its writes. On SQLite nothing else can write while a stopped process holds the lock. */
async function freeze(node, client) {
  for (;;) {
    node.child.kill("SIGSTOP");
    const wrote = client.start("nap").then(() => true);
    if (await Promise.race([wrote, new Promise((resolve) => setTimeout(resolve, 1000, false))])) return;
    node.child.kill("SIGCONT");
    await wrote;
  }
}

describeStores("healing", (store) => {
  test(
    "a killed controller's work goes on elsewhere, and an at-most-once task in doubt waits for a person",
    slow,
    async () => {
      const p = project(flows, { store: store() });
      const first = await p.node(oneSlot);
      const client = await p.connect();
      const [run, once] = [await client.start("w"), await client.start("once")];
      await Promise.all([p.noted("a"), p.noted("pay")]);
      const second = await p.node(oneSlot);
      await first.kill();
      p.release("go");
      expect(await run.result()).toBe(second.pid);
      await until("the doubt", async () => (await once.status()).state === "in-doubt");

      const [status, [why], decisions] = await Promise.all([
        p.json(["status"]),
        explainRuns(client.store, once.id),
        listDecisions(client.store, 50),
      ]);
      expect(status.nodes).toMatchObject([{ pid: second.pid, state: "up", controller: true, shards: 64 }]);
      expect(why.reasons).toMatchObject([{ kind: "in-doubt", task: "pay" }]);
      expect(decisions.filter(({ kind }) => kind === "heal")).toMatchObject([{ figures: { tasks: 2 } }]);
      expect(p.journal("pay")).toHaveLength(1);
      await once.retry({ repeat: "pay" });
      expect([await once.result(), p.journal("pay").length]).toEqual([second.pid, 2]);
    },
  );

  test("a node that is frozen past its lease has its result refused when it wakes, and joins again", slow, async () => {
    const p = project(flows, { store: store() });
    const frozen = await p.node();
    const client = await p.connect();
    const run = await client.start("w");
    await p.noted("a");
    const other = await p.node();
    await freeze(frozen, client);
    await p.noted("a 2");
    // Both attempts now return. The first result waits in a pipe, because its node is frozen.
    p.release("go");
    expect(await run.result()).toBe(other.pid);
    frozen.child.kill("SIGCONT");
    await frozen.says("joining again");
    await other.kill("SIGTERM");
    expect([await run.result(), await (await client.start("w")).result()]).toEqual([other.pid, frozen.pid]);
  });

  test("a run whose node was killed can be cancelled with no node alive", async () => {
    const p = project(flows, { store: store() });
    const node = await p.node(oneSlot);
    const run = await (await p.connect()).start("w");
    await p.noted("a");
    await node.kill();
    await run.cancel();
    expect(await run.status()).toMatchObject({
      state: "cancelled",
      tasks: [{ state: "stopped" }, { state: "pending" }],
    });
  });
});

describeWith(postgres, "healing across machines", () => {
  test("a node that is frozen inside a transaction does not block its own healing", slow, async () => {
    const p = project(flows, { store: postgresStore() });
    const proxy = await startProxy(p.store);
    onTestFinished(() => proxy.close());
    const frozen = await p.node(["flow.ts", "--store", proxy.url]);
    const run = await (await p.connect()).start("w");
    await p.noted("a");
    const other = await p.node();
    proxy.intercept = (_, bytes, link) => {
      if (!isBatchWith(bytes, "finished")) return link.forward(bytes);
      // Forward all but the closing Sync message, so the batch is applied but its transaction keeps its locks.
      link.forward(bytes.subarray(0, -5));
      link.mute();
      frozen.child.kill("SIGSTOP");
    };
    p.release("go");
    expect(await run.result()).toBe(other.pid);
  });

  test("nodes whose clocks are five minutes off keep their leases and their timers", slow, async () => {
    const p = project(flows, { store: postgresStore() });
    const skewed = (ms) => {
      const code = `const Real = Date; globalThis.Date = class extends Real { constructor(...a) { super(...(a.length ? a : [Real.now() + ${ms}])); } static now() { return Real.now() + ${ms}; } };`;
      return p.node(["flow.ts", "--split", "2:2"], {
        env: { NODE_OPTIONS: `--import ${p.write(`skew${ms}.mjs`, code)}` },
      });
    };
    await Promise.all([skewed(300_000), skewed(-300_000)]);
    const runs = await (await p.connect()).startMany("nap", Array(12).fill(null));
    await Promise.all(runs.map((run) => run.result()));
    for (const { createdAt, endedAt } of await Promise.all(runs.map((run) => run.status())))
      expect(endedAt - createdAt).toBeGreaterThanOrEqual(1000);
    expect((await p.json(["status"])).nodes.map(({ state }) => state)).toEqual(["up", "up"]);
    expect((await p.json(["why"])).decisions.filter(({ kind }) => kind === "heal")).toEqual([]);
  });

  test("the password reaches no output and no table", slow, async () => {
    const p = project(flows, { store: postgresStore() });
    const cli = p.spawn(["run", "flow.ts", "--id", "r", "--store", p.store]);
    await p.noted("a");
    const node = await p.node(oneSlot);
    const [status] = [await p.cli(["status"]), await cli.kill("SIGKILL")];
    const why = await p.cli(["why", "r"]);
    expect(why.stdout).toContain("--store 'postgres://flyball@127.0.0.1");
    const { searchParams, href } = new URL(p.store);
    const [{ dump }] = await sql(href, "SELECT schema_to_xml($1, true, false, '')::text AS dump", [
      searchParams.get("schema"),
    ]);
    expect(dump).toContain("flyball run flow.ts");
    expect([dump, status.stdout, why.stdout, cli.stderr, node.stderr].join()).not.toContain(postgresPassword);
  });
});
