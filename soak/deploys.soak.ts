// The checks of deploys and unhealthy nodes that need many processes or many runs.
import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { readOverview } from "../dist/client/overview.js";
import { readAttention } from "../dist/controller/attention.js";
import { workflow } from "../dist/index.js";
import { endless, follow } from "../test/streams/support.ts";
import { describeStores, describeWith } from "../test/support/needs.ts";
import { project } from "../test/support/project.ts";
import { startNats } from "../test/support/servers.ts";
import { until } from "../test/support/until.ts";

describeStores("real nodes", (store) => {
  test("roll a deploy back only when the last new node has stopped", async () => {
    const source = (task) => `export default workflow("w", (flow) => flow.task("${task}", {}, () => "${task}"));`;
    const p = project(source("old"), { store: store() });
    p.flow(source("new"), "new.ts");
    const old = await p.node();
    const fresh = await p.node(["new.ts"]);
    await old.kill();
    await p.node();
    expect(await p.json(["start", "w", "--wait"])).toBe("new");
    expect((await p.cli(["check", "flow.ts"])).code).toBe(0);
    await fresh.kill();
    expect(await p.json(["start", "w", "--wait"])).toBe("old");
  });
});

describeStores("with no node up", (store) => {
  test("every unfinished run is counted once, however many pages they fill, and only some are listed", async () => {
    const client = await project(undefined, { store: store() }).connect();
    const idle = workflow("idle", () => {});
    await client.startMany(idle, Array(5010), { id: "r" });
    const reason = "no node is serving it";
    expect((await readAttention(client.store, [], 2)).stranded).toEqual({
      count: 5010,
      runs: ["r/5009", "r/5008"].map((id) => ({ id, workflow: "idle", reason })),
    });
  });
});

describeWith({ "nats-server": "nats-server" }, "a stream across nodes", () => {
  test.each([
    ["owner", {}],
    ["host", { throughput: "15/s" }],
  ])("goes on without its %s while that cannot start workers", async (role, objective) => {
    const nats = await startNats();
    onTestFinished(nats.remove);
    const p = project(`if (fs.existsSync(here + "/broken-" + process.ppid)) throw new Error("a module is missing");
      export default workflow("w", (flow) => flow.task("t", {}, () => (spin(100), { node: process.ppid, worker: process.pid })));`);
    const [engine, host] = await Promise.all([
      p.open({ slots: 1, nats: nats.url }),
      p.node(["flow.ts", "--slots", "1", "--nats", nats.url]),
    ]);
    const [unhealthy, healthy] = role === "owner" ? [process.pid, host.pid] : [host.pid, process.pid];
    const { results, end } = follow(engine.stream("w", endless(role === "owner" ? 300 : 0), objective));
    const resultFrom = (pid) => {
      const from = results.length + 5;
      return until(`a result from ${pid}`, () => results.slice(from).find(({ output }) => output.node === pid));
    };
    const { output } = await resultFrom(unhealthy);
    const marker = p.write(`broken-${unhealthy}`, "");
    process.kill(output.worker, "SIGKILL");
    await until("the node to be unhealthy", async () =>
      (await readOverview(engine.store, {}, 1)).nodes.some(
        ({ pid, state }) => pid === unhealthy && state === "unhealthy",
      ),
    );
    await resultFrom(healthy);
    rmSync(marker);
    await resultFrom(unhealthy);
    await end();
    expect(results.map(({ item, error }) => [item, error])).toEqual(results.map((_, item) => [item, undefined]));
  });
});
