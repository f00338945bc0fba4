// The time that does not count towards a timeout: first the rules, and then real workers.
import { availableParallelism } from "node:os";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { encodePart } from "../../dist/store/row-codec.js";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { signature } from "../../dist/workflow/graph.js";
import { LoopLag, lostToOthersMs, QueueTime } from "../../src/worker/child/queue-time.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { map } from "../tuning/flows.ts";
import { until } from "../support/until.ts";

describe("a task's queue time", () => {
  /** The task begins at time 0 and waits at once. */
  function begin() {
    const lag = new LoopLag();
    const time = new QueueTime(lag, 0);
    time.leave(0);
    let now = 0;
    return {
      time,
      total: () => time.totalMs(now),
      othersRun(turns, ms) {
        for (; turns > 0; turns--, lag.endTurn()) {
          lag.recordRun(ms);
          now += ms;
        }
      },
      idle: (ms) => (now += ms),
      resume: (readyAt) => (time.resume(now, readyAt), time.leave(now)),
    };
  }

  test("is zero while no other task runs", () => {
    const task = begin();
    task.idle(500);
    task.resume();
    expect(task.total()).toBe(0);
  });

  test("adds up short waits for the thread", () => {
    const task = begin();
    for (let times = 0; times < 100; times++) {
      task.idle(1);
      task.othersRun(1, 5);
      task.resume();
    }
    expect(task.total()).toBe(500);
  });

  test("stays at the lag of two turns for a task that hangs", () => {
    const task = begin();
    task.othersRun(10_000, 15);
    expect(task.total()).toBe(30);
  });

  test("keeps a long stall after the loop has become quick again", () => {
    const task = begin();
    task.othersRun(1, 3000);
    task.othersRun(100, 1);
    expect(task.total()).toBe(3001);
  });

  test("has only the lateness of a timer", () => {
    const task = begin();
    task.othersRun(1, 800);
    task.resume(750);
    expect(task.total()).toBe(50);
  });

  test("has the time in which an idle thread waited for a core", () => {
    const task = begin();
    task.time.resume(task.idle(100), undefined, 30);
    expect(task.total()).toBe(30);
  });

  test("leaves a millisecond of each turn to a task that polls", () => {
    const task = begin();
    for (let times = 0; times < 100; times++) {
      task.othersRun(1, 15);
      task.resume();
    }
    expect(task.total()).toBe(1400);
  });

  test("counts waits that overlap once", () => {
    const task = begin();
    task.othersRun(1, 100);
    task.time.addWait(80, 100);
    task.time.addCoreWait(70, 100);
    expect(task.total()).toBe(100);
  });

  test.for([
    ["one thread that shares its core", 25, 75, 75],
    ["one thread that mostly sleeps", 5, 10, 10],
    ["eight threads that have both cores to themselves", 200, 600, 0],
    ["eight threads that get one of the cores", 100, 700, 50],
  ])("of %s in 100 ms on two cores", ([, runMs, waitMs, lostMs]) => {
    expect(lostToOthersMs(runMs, waitMs, 100, 2)).toBe(lostMs);
  });
});

describe("in a worker", () => {
  let setup, graph, removeProject;

  beforeAll(async () => {
    // Each task that computes is given in CPU time or in rounds, so that it needs more time when it shares a core.
    const source = `import { pbkdf2, pbkdf2Sync } from "node:crypto"; import { execFile } from "node:child_process";
      import { promisify } from "node:util"; import { gzip } from "node:zlib";
      const hash = (rounds) => promisify(pbkdf2)("a", "b", rounds, 32, "sha256");
      const cpuMs = () => process.cpuUsage().user / 1000;
      const compute = (ms) => { for (const end = cpuMs() + ms; cpuMs() < end; ) pbkdf2Sync("a", "b", 100, 32, "sha256"); };
      let perMs; const rounds = (ms) => {
        if (!perMs) { const before = cpuMs(); pbkdf2Sync("a", "b", 1e5, 32, "sha256"); perMs = 1e5 / (cpuMs() - before); }
        return Math.ceil(ms * perMs); };
      const burn = [process.execPath, "-e", "for (let used; (used = process.cpuUsage()).user + used.system < 3e5; );"];
      export default workflow("w", (flow) => {
        const add = (name, fn, timeout) => flow.task(name, {}, fn, { timeout });
        add("turns", async () => { for (let i = 0; i < 4; i++) { await sleep(20); spin(5); await fs.promises.access("/"); } }, "400ms");
        add("busy", async () => { for (;;) { spin(10); await new Promise(setImmediate); } });
        add("hangs", () => new Promise(() => {}), "200ms");
        add("polls", async () => { for (;;) await sleep(5); }, "200ms");
        add("calibrate", () => rounds(1));
        add("fills-pool", () => Promise.all(Array.from({ length: 8 }, () => hash(rounds(200)))));
        add("zips", () => promisify(gzip)("text").then(() => {}), "150ms");
        add("reads", () => fs.promises.access("/"), "150ms");
        add("floods", async () => { for (;;) await Promise.all(Array.from({ length: 16 }, () => hash(rounds(5)))); }, "200ms");
        add("blocks-pool", async () => { await promisify(execFile)("mkfifo", [here + "/fifo"]); await hash(1);
          const opened = Array.from({ length: 4 }, () => fs.promises.open(here + "/fifo")); fs.writeFileSync(here + "/released-pool", ""); await Promise.all(opened); });
        add("behind-blocked", async () => { await gate("pool"); await hash(1); }, "1s");
        add("command", command(() => ({ argv: burn })), "1s");
        add("computes", () => compute(300), "600ms");
      });`;
    const p = project(source, { atEnd: (remove) => (removeProject = remove) });
    setup = { files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] };
    const first = new WorkerProcess(setup);
    [{ graph }] = (await first.ready).graphs;
    first.kill();
  });
  afterAll(() => removeProject());

  /** Starts a worker. The result runs the named tasks in it, and gives the distinct ends of those with a timeout. */
  async function startWorker() {
    const worker = new WorkerProcess(setup);
    onTestFinished(() => worker.kill());
    await worker.ready;
    const ends = [];
    const onEnd = ({ timeoutMs }, { outcome }) => timeoutMs && ends.push(outcome.error?.name ?? outcome.kind);
    const handle = new WorkerHandle(worker, { onEnd, onLine() {}, onUsage() {}, onChange() {} });
    return async (...names) => {
      const tasks = names.map((name) => {
        const step = graph.steps.find((other) => other.name === name);
        const body = encodeJobBody({ runId: name, attempt: 1 }, []);
        return { signature: signature(graph, step), part: encodePart(undefined), body, timeoutMs: step.timeoutMs };
      });
      handle.start(tasks.map((task) => [task, false]));
      await until("the tasks to end", () => ends.length === tasks.filter(({ timeoutMs }) => timeoutMs).length);
      return [...new Set(ends)];
    };
  }
  const run = async (...names) => (await startWorker())(...names);
  const crowd = 5 * availableParallelism();

  test("tasks that take short turns on the thread don't time out behind each other", async () => {
    expect(await run(...Array(40).fill("turns"))).toEqual(["done"]);
  });

  test("tasks that hang time out although another keeps the thread busy for ever", async () => {
    expect(await run("busy", "hangs", "polls")).toEqual(["TimeoutError"]);
  });

  test("tasks don't time out behind another's jobs in the thread pool", slow, async () => {
    expect(await run("calibrate", "fills-pool", "zips", "reads")).toEqual(["done"]);
  });

  test("a task that fills the thread pool with its own jobs times out", slow, async () => {
    expect(await run("calibrate", "floods")).toEqual(["TimeoutError"]);
  });

  test("a task times out behind jobs in the thread pool that never end", slow, async () => {
    expect(await run("blocks-pool", "behind-blocked")).toEqual(["TimeoutError"]);
  });

  test("commands don't time out while they wait for a core", slow, async () => {
    expect(await run(...Array(crowd).fill("command"))).toEqual(["done"]);
  });

  test("neither the worker nor the watchdog ends a computation that waits for a core", slow, async () => {
    const workers = await Promise.all(Array.from({ length: Math.min(crowd, 10) }, startWorker));
    expect(new Set((await Promise.all(workers.map((run) => run("computes")))).flat())).toEqual(new Set(["done"]));
  });
});

test.for(["run", "stream"])("no task of a %s times out when tasks that waited start to compute", slow, async (mode) => {
  const fn = `async (n) => { await sleep(50); if (n >= 1500) spin(8); await sleep(1); return true; }`;
  const engine = await project(map(fn, `{ timeout: "500ms", fallback: () => false }`)).open({ slots: 1 });
  const outputs = mode === "run" ? await (await engine.start("w", 1800)).result() : [];
  if (mode === "stream") for await (const { output } of engine.stream("w", [1800])) outputs.push(...output);
  expect(outputs).toEqual(Array(1800).fill(true));
});
