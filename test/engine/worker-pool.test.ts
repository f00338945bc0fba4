import { rmSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { WorkerPool } from "../../dist/worker/parent/worker-pool.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { signature } from "../../dist/workflow/graph.js";
import { isAlive, project } from "../support/project.ts";
import { until } from "../support/until.ts";

/** A pool of real workers. A worker hangs or throws while it loads if the test has released "hang" or "throw". */
async function openPool(slots = 2, timers = []) {
  const p = project(`if (released("hang")) spin(600_000); if (released("throw")) throw new Error("a module is missing");
    export default workflow("w", () => {});`);
  const first = new WorkerProcess({ files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] });
  await first.ready;
  first.startMs = 100;
  if (timers.length > 0) vi.useFakeTimers({ toFake: timers });
  const notices = [];
  const memory = { capBytes: Infinity };
  const freeBytes = () => memory.capBytes - pool.bytes;
  const pool = new WorkerPool(first, { slots, freeBytes, notice: (text) => notices.push(text), onOutput() {} });
  onTestFinished(() => (vi.useRealTimers(), pool.close()));
  return { p, pool, first, notices, memory };
}

test("requests are served in order by released workers, and start no more workers at once than the slots", async () => {
  const { pool, first } = await openPool(3);
  expect([pool.acquire(), pool.acquire()]).toEqual([first, undefined]);
  const served = [];
  const cancels = [0, 1, 2, 3, 4].map((n) => pool.request((worker) => served.push([n, worker.pid])));
  cancels[0]();
  await undefined;
  expect(pool.starting).toBe(3);
  pool.release(first);
  cancels[1]();
  await undefined;
  expect(served).toEqual([[2, first.pid]]);
});

test("only a stream's first worker starts above the maximum, and the surplus ends when it is released", async () => {
  const { pool } = await openPool(1);
  const served = [];
  for (let count = 0; count < 5; count++) pool.request((worker) => served.push(worker));
  await until("four workers", () => served.length === 4);
  expect([pool.starting, pool.room]).toEqual([0, 0]);
  expect(pool.shortage).toBe("no more worker processes may start (a node has at most 4 for 1 slot)");
  const essential = await new Promise((resolve) => pool.request(resolve, () => true));
  pool.release(essential);
  await essential.exited;
  expect(served).toHaveLength(4);
  served[0].kill();
  await until("the fifth request", () => served.length === 5);
});

test.runIf(process.platform === "linux")(
  "workers start only while their own memory fits, unless they are essential",
  async () => {
    const { pool, first, memory } = await openPool(4);
    memory.capBytes = 2.5 * first.loadedBytes;
    pool.grow(4);
    expect([pool.starting, pool.bytes]).toEqual([1, 2 * first.loadedBytes]);
    expect(pool.shortage).toMatch(/^each worker process takes .* MiB of memory, and no more fit$/);
    pool.grow(4, 2);
    expect(pool.starting).toBe(2);
  },
);

test("an idle worker that dies leaves the pool", async () => {
  const { pool, first } = await openPool();
  first.kill();
  await first.exited;
  expect(pool.acquire()).toBeUndefined();
});

test("an idle worker ends after 10 s, or ten times its start, unless it is needed as the spare", async () => {
  const { pool, first } = await openPool(2, ["setInterval", "clearInterval", "performance"]);
  const idleAfter = (ms) => (vi.advanceTimersByTime(ms), pool.idle);
  pool.needsSpare = () => true;
  expect(idleAfter(60_000)).toBe(1);
  pool.needsSpare = () => false;
  pool.release(pool.acquire());
  expect(idleAfter(9000)).toBe(1);
  pool.startMs = 2000;
  expect([idleAfter(10_000), idleAfter(1000)]).toEqual([1, 0]);
  expect((await first.exited).cause).toBe("exited with code 0");
});

test("a worker that hangs while it loads is killed, and makes its node unhealthy", async () => {
  const { p, pool } = await openPool(2, ["setTimeout", "clearTimeout"]);
  p.release("hang");
  pool.grow(1);
  vi.advanceTimersByTime(20_000);
  expect([pool.health.problem, pool.starting]).toEqual(["a new worker did not load the files within 20 s", 0]);
});

test("after a failed start only trials start, with growing pauses, and the first that loads serves a request", async () => {
  const { p, pool, first, notices } = await openPool(2, ["setTimeout", "clearTimeout"]);
  const nextHealthChange = () => new Promise((resolve) => pool.health.subscribe(resolve));
  const startingAfter = (ms) => (vi.advanceTimersByTime(ms), pool.starting);
  pool.acquire();
  vi.stubEnv("TMPDIR", p.path("missing"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const served = new Promise((resolve) => pool.request(resolve));
  await nextHealthChange();
  vi.unstubAllEnvs();
  expect(pool.health.problem).toContain("ENOENT");

  p.release("throw");
  pool.grow(2);
  expect([startingAfter(999), startingAfter(1)]).toEqual([0, 1]);
  await nextHealthChange();
  expect(pool.health.problem).toContain("a module is missing");

  rmSync(p.path("released-throw"));
  expect([startingAfter(1999), startingAfter(1)]).toEqual([0, 1]);
  expect((await served).pid).not.toBe(first.pid);
  expect(pool.health.problem).toBeUndefined();
  expect(notices).toEqual([expect.stringContaining("cannot start workers"), "this node can start workers again"]);
});

test("closing lets a loaded worker exit normally, kills one that is loading, and starts no more", async () => {
  const { p, pool, first } = await openPool();
  p.release("hang");
  pool.grow(1);
  await pool.close();
  pool.grow(1);
  expect([(await first.exited).cause, pool.starting, pool.health.problem]).toEqual([
    "exited with code 0",
    0,
    undefined,
  ]);
});

test("one worker serves a run, then a stream, and then a run again", async () => {
  const p = project(`export default workflow("w", (flow) => flow.task("t", {}, () => process.pid));`);
  const engine = await p.open({ slots: 1 });
  const pids = [await (await engine.start("w")).result()];
  for await (const { output } of engine.stream("w", [0])) pids.push(output);
  pids.push(await (await engine.start("w")).result());
  expect(pids).toEqual(Array(3).fill(pids[0]));
  await engine.close();
  await until("the worker to end", () => !isAlive(pids[0]));
});

test("the memory that a stream left in a worker is not charged to the next task of a run", async () => {
  const p = project(`export default workflow("w", (flow) => flow.task("t", {}, () => void spin(10)));`);
  p.write(
    "plugin.mjs",
    `export const kept = Buffer.alloc(2 ** 27, 1);
    export const createPlugin = () => ({ setReceiving() {}, close() {} });`,
  );
  const worker = new WorkerProcess({ files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] });
  onTestFinished(() => worker.kill());
  const [{ graph }] = (await worker.ready).graphs;
  await worker.loadPlugin(pathToFileURL(p.path("plugin.mjs")));
  worker.send({ type: "unload-plugin" });

  const body = encodeJobBody({ runId: "r", attempt: 1 }, []);
  const task = { signature: signature(graph, graph.steps.at(-1)), part: -1, body };
  const [usage] = await new Promise((onUsage) =>
    new WorkerHandle(worker, { onUsage, onEnd() {}, onLine() {}, onChange() {} }).start([[task, false]]),
  );
  expect(usage.peakBytesMax ?? 0).toBeLessThan(2 ** 26);
});
