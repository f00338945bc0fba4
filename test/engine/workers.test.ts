// What needs real worker processes. The rules themselves are tested in watchdog.test.ts and placement.test.ts.
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { leaseMs } from "../../src/store/cluster.ts";
import { encodePart } from "../../dist/store/row-codec.js";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { signature } from "../../dist/workflow/graph.js";
import { slow } from "../support/needs.ts";
import { isAlive, jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";

/** Three ways for a task to start a process that forks, ignores SIGTERM and holds stdout open. It notes their ids. */
const forkers = `import { spawn } from "node:child_process"; import { once } from "node:events";
  const args = ({ runId }) => ["-c", 'trap "" TERM; sleep 1000 & echo ' + runId + ' $$ $! $PPID >> ' + here + '/journal; wait'];
  const forkers = {
    command: command((_, ctx) => ({ argv: ["sh", ...args(ctx)] })),
    blocks: async (_, ctx) => { spawn("sh", args(ctx)); await gate("block"); note("blocked"); spin(Infinity); },
    heeds: (_, ctx) => { spawn("sh", args(ctx)); return once(ctx.signal, "abort"); },
  };`;
const pidsIn = (lines) => lines.flatMap((line) => line.split(" ").slice(1).map(Number));
const allEnd = (pids) => until("the processes to end", () => !pids.some(isAlive), 10_000);

describe.concurrent("a worker without a node", () => {
  let p, setup, graph, removeProject;
  const workers = [];

  beforeAll(async () => {
    const source = `${forkers}
      let arrive; const shared = new Promise((resolve) => (arrive = resolve));
      export default workflow("w", (flow) => {
        const add = (name, fn, timeout) => flow.task(name, {}, fn, { timeout });
        add("neighbour", () => sleep(1e9));
        add("loop", () => { for (;;); }, "100ms");
        add("loop-after-await", async () => { await sleep(5); for (;;) await 0; }, "100ms");
        add("native-call", () => spin(Infinity), "100ms");
        add("deaf", () => sleep(1e9), "100ms");
        add("timed", () => sleep(10), "1s");
        add("blocker", () => spin(1200));
        add("segfault", () => { process.kill(process.pid, "SIGSEGV"); spin(1000); });
        add("hog", () => { for (const all = []; ; ) all.push(Array(1e6).fill(1.5)); });
        add("rejects", async () => { await shared; Promise.reject(new Error("mine")); await sleep(100); });
        add("runs-last", async () => { arrive(); await shared; await sleep(100); });
        for (const [name, fn] of Object.entries(forkers)) add(name, fn), add(name + "-timed", fn, "1s");
      });`;
    p = project(source, { atEnd: (remove) => (removeProject = remove) });
    p.release("block");
    setup = { files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] };
    workers.push(new WorkerProcess(setup));
    [{ graph }] = (await workers[0].ready).graphs;
  });
  afterAll(() => (workers.forEach((worker) => worker.kill()), removeProject()));

  /** Runs the named tasks together in a new worker. Each task's run has the task's name as its id. */
  async function run(names, worker = new WorkerProcess(setup)) {
    workers.push(worker);
    worker.onOutput = () => {};
    await worker.ready;
    const ends = {};
    const onEnd = ({ name }, { outcome }) => (ends[name] = outcome.error?.message ?? outcome.reason ?? outcome.kind);
    const handle = new WorkerHandle(worker, { onEnd, onLine() {}, onUsage() {}, onChange() {} });
    const taskOf = (name) => {
      const step = graph.steps.find((other) => other.name === name);
      const body = encodeJobBody({ runId: name, attempt: 1 }, []);
      return { name, signature: signature(graph, step), part: encodePart(undefined), body, timeoutMs: step.timeoutMs };
    };
    handle.start(names.map((name) => [taskOf(name), false]));
    const ended = until("the tasks to end", () => handle.size === 0 && names.map((name) => ends[name]));
    return { worker, handle, ended };
  }

  test.for(["loop", "loop-after-await", "native-call"])(
    "is killed when the task %s outlasts its timeout",
    async (name) => {
      const { ended } = await run(["neighbour", name]);
      expect(await ended).toEqual(["another task blocked its worker", "timed out after 100 ms"]);
    },
  );

  test("is killed when a task that waits ignores its timeout", async () => {
    const { worker, ended } = await run(["deaf"]);
    expect(await ended).toEqual(["timed out after 100 ms"]);
    expect((await worker.exited).cause).toContain("SIGKILL");
  });

  test("does not charge a task for the time in which a neighbour blocked it", async () => {
    expect(await (await run(["timed", "blocker"])).ended).toEqual(["done", "done"]);
  });

  test("says that it was killed by a signal", async () => {
    expect(await (await run(["segfault"])).ended).toEqual(["the process was killed by SIGSEGV"]);
  });

  test("says that it ran out of memory", async () => {
    vi.stubEnv("NODE_OPTIONS", "--max-old-space-size=50");
    const worker = new WorkerProcess(setup);
    vi.unstubAllEnvs();
    expect(await (await run(["hog"], worker)).ended).toEqual([expect.stringContaining("ran out of memory")]);
  });

  test("fails the task that made an unhandled rejection, and not the task that ran last", async () => {
    expect(await (await run(["rejects", "runs-last"])).ended).toEqual(["mine", "done"]);
  });

  test.for(["command", "blocks", "heeds"])("leaves no process of the task %s after its timeout", async (name) => {
    const { ended } = await run([`${name}-timed`]);
    const [shell, child] = pidsIn(await p.noted(`${name}-timed `));
    expect(await ended).toEqual(["timed out after 1 s"]);
    await allEnd([shell, child]);
  });

  test.for(["command", "blocks", "heeds"])("leaves no process of the task %s after a cancel", async (name) => {
    const { handle, ended } = await run([name]);
    const [shell, child] = pidsIn(await p.noted(`${name} `));
    handle.recall(() => true, { reason: "cancelled" });
    expect(await ended).toEqual(["cancelled"]);
    await allEnd([shell, child]);
  });

  test("refuses a question once it has died, so that nobody waits for its answer", async () => {
    const [worker] = workers;
    worker.kill();
    await worker.exited;
    await expect(worker.validateInputs("", [], [])).rejects.toThrow("was killed by SIGKILL");
  });
});

describe("a task that holds the thread", () => {
  test("runs once although it outlasts three lease periods beside another node", slow, async () => {
    const p = project(
      `export default workflow("w", (flow) => flow.task("t", {}, () => { note("spin"); spin(${3 * leaseMs + 500}); return 1; }));`,
    );
    await p.node();
    expect(await (await (await p.open()).start("w")).result()).toBe(1);
    expect(p.journal()).toEqual(["spin"]);
  });

  test("ends at its timeout, and its neighbours finish", async () => {
    const p = project(`export default workflow("w", (flow, input) => flow.map("m", input, {}, async (n) => {
      if (n === 5) { note("hang", process.pid); spin(Infinity); } await sleep(300); return n; }, { timeout: "2s", fallback: (error) => error.message }));`);
    const run = await (await p.open({ slots: 1 })).start("w", [1, 2, 3, 4, 5, 6, 7]);
    expect(await run.result()).toEqual([1, 2, 3, 4, "timed out after 2 s", 6, 7]);
    expect(p.journal()).toHaveLength(1);
    await allEnd(pidsIn(p.journal()));
  });

  test("is not charged for the time in which a neighbour held it", slow, async () => {
    const p = project(`let arrived = 0;
      export default workflow("w", (flow, input) => flow.map("m", input, {}, async (n) => {
        for (arrived++; arrived < 2; ) await sleep(10); await sleep(10); spin(4000); return n; }, { timeout: "7500ms" }));`);
    expect(await (await (await p.open({ slots: 1 })).start("w", [1, 2])).result()).toEqual([1, 2]);
  });
});

test("when one task in 1,000 crashes its worker, it alone fails, with the cause", slow, async () => {
  const p = project(`export default workflow("w", (flow, input) => flow.task("t", { input }, async ({ input }) => {
    await sleep(input % 7); if (input === 500) { note("crash"); process.exit(7); } return input; }, { retries: 9 }));`);
  const stdin = Array.from({ length: 1000 }, (_, n) => n).join("\n");
  const { code, stdout } = await p.cli(["run", "flow.ts", "--inputs", "-"], { stdin });
  const lines = jsonLines(stdout);
  expect(code).toBe(1);
  expect(lines.filter(({ item, output }) => output !== item)).toMatchObject([
    { item: 500, error: { task: "t", message: expect.stringContaining("exited with code 7") } },
  ]);
  expect(lines).toHaveLength(1000);
  expect(p.journal().length).toBeLessThanOrEqual(4);
});

describe("no worker and no process that a task started is left", () => {
  async function begin() {
    const p = project(`${forkers}
      export default workflow("w", (flow) => Object.entries(forkers).map(([name, fn]) => flow.task(name, {}, fn)));`);
    const cli = p.spawn(["run", "flow.ts", "--id", "r"]);
    const pids = pidsIn(await p.noted("r ", 3));
    p.release("block");
    await p.noted("blocked");
    return { p, cli, pids };
  }

  test("after the run is cancelled", async () => {
    const { p, cli, pids } = await begin();
    await (await p.connect()).run("w", "r").cancel();
    expect(await cli.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("run r was cancelled") });
    await allEnd(pids);
  });

  test("after SIGKILL of the engine", async () => {
    const { cli, pids } = await begin();
    await cli.kill();
    expect(await allEnd(pids)).toBe(true);
  });
});

test("an at-most-once task shares no worker with a task that crashes", async () => {
  const p = project(`export default workflow("w", (flow) => [
    flow.task("once", {}, async () => { note("once"); await gate("crashed"); return 1; }, { effect: "at-most-once" }),
    flow.task("crash", {}, async (_, { attempt }) => { await gate("go"); if (attempt === 1) process.exit(1); fs.writeFileSync(here + "/released-crashed", ""); return attempt; })]);`);
  const run = await (await p.open({ slots: 1 })).start("w");
  await p.noted("once");
  p.release("go");
  expect([await run.result(), p.journal()]).toEqual([[1, 2], ["once"]]);
});

test("a task that has started a process and used up the descriptors still ends, and its worker lives", async () => {
  const p = project(`import { execFile } from "node:child_process";
    export default workflow("w", (flow) => flow.task("t", {}, async (_, ctx) => {
      await new Promise((resolve) => execFile("true", resolve)); await sleep(30);
      try { for (;;) fs.openSync("/dev/null"); } catch {}
      spin(5); await sleep(30); return ctx.attempt; }));`);
  expect(await p.json(["run", "flow.ts"], { via: ["/bin/sh", "-c", 'ulimit -n 512 && exec "$@"', "sh"] })).toBe(1);
});
