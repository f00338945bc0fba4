import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { readOverview } from "../../dist/client/overview.js";
import { whyWaiting } from "../../dist/client/why.js";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { freePort } from "../support/servers.ts";
import { until } from "../support/until.ts";

/**
 * A node's workers fail to load this source while a marker file names that node. The task returns the process ids of
 * its node and its worker.
 */
const source = `if (fs.existsSync(here + "/broken-" + process.ppid)) throw new Error("a module is missing");
  const where = () => ({ node: process.ppid, worker: process.pid });
  export const w = workflow("w", (flow) => flow.task("t", {}, async () => (await sleep(20), where()), { effect: "none" }));
  export const once = workflow("once", (flow) => flow.task("t", {}, where, { effect: "at-most-once" }));
  export const held = workflow("held", (flow) => flow.task("t", {}, async () => (note("held"), await gate("held"), where())));`;

const nodesOf = async ({ store }) => (await readOverview(store, {}, 1)).nodes;

test("a node that cannot start workers gives its tasks to another, says why, and recovers", slow, async () => {
  const p = project(source);
  const port = await freePort();
  const sick = await p.node(["flow.ts", "--slots", "1", "--metrics", `127.0.0.1:${port}`]);
  const client = await p.connect();
  const { worker } = await (await client.start("w")).result();
  const marker = p.write(`broken-${sick.pid}`, "");
  const stateIs = (state) => until(state, async () => (await nodesOf(client))[0].state === state);

  // The node keeps using its existing worker, and releases a task that needs a new worker.
  const held = await client.start("held");
  await p.noted("held");
  const once = await client.start("once");
  await stateIs("unhealthy");
  p.release("held");
  expect([await held.result(), await once.result()]).toEqual(Array(2).fill({ node: sick.pid, worker }));

  process.kill(worker, "SIGKILL");
  await until(
    "the worker's end",
    async () => (await client.store.cluster.view(0)).members[0].report.unhealthy.workers === 0,
  );
  const runs = await client.startMany("once", [1, 2, 3]);
  const [record] = await client.store.runs.get([runs[0].id]);
  expect((await whyWaiting(client.store, record)).map(({ text }) => text).join()).toMatch(
    /cannot start workers: .*a module is missing/s,
  );
  expect((await p.cli(["status"])).stdout).toMatch(/ unhealthy [^]*cannot start workers: [^]*a module is missing/);
  const answer = await fetch(`http://127.0.0.1:${port}/healthz`);
  expect([answer.status, await answer.json()]).toMatchObject([
    503,
    { status: "unhealthy", problem: expect.stringContaining("a module is missing") },
  ]);

  const healthy = await p.open({ slots: 1 });
  for (const run of runs) {
    expect((await run.result()).node).toBe(process.pid);
    expect((await run.status()).tasks[0].attempt).toBe(1);
  }
  await until(
    "the slots to move",
    async () => (await nodesOf(client)).map(({ dispatchers }) => dispatchers).join() === "0,1",
  );

  rmSync(marker);
  await stateIs("up");
  await healthy.close();
  expect((await (await client.start("w")).result()).node).toBe(sick.pid);
  expect(sick.stderr.match(/this node can(not)? start workers/g)).toEqual([
    "this node cannot start workers",
    "this node can start workers",
  ]);
});
