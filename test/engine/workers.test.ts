import { describe, expect, test } from "vitest";
import { leaseMs } from "../../src/store/cluster.ts";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { until } from "../support/until.ts";

describe("a task that holds the thread", () => {
  test("runs once although it outlasts three lease periods beside another node", slow, async () => {
    const p = project(
      `export default workflow("w", (flow) => flow.task("t", {}, () => { note("spin"); spin(${3 * leaseMs + 500}); return 1; }));`,
    );
    await p.node();
    expect(await (await (await p.open()).start("w")).result()).toBe(1);
    expect(p.journal()).toEqual(["spin"]);
  });

  test.each([
    ["an endless loop", "for (;;);"],
    ["an endless loop after an await", "await sleep(50); for (;;) await 0;"],
    ["a blocking native call", "spin(Infinity);"],
    ["a wait that ignores its signal", "await sleep(1e9);"],
  ])("%s ends at its timeout, and its neighbours finish", async (_, hang) => {
    const p = project(`export default workflow("w", (flow, input) => flow.map("m", input, {}, async (n) => {
      if (n === 5) { note("hang", process.pid); ${hang} } await sleep(300); return n; }, { timeout: "2s", fallback: (error) => error.message }));`);
    const run = await (await p.open({ slots: 1 })).start("w", [1, 2, 3, 4, 5, 6, 7]);
    expect(await run.result()).toEqual([1, 2, 3, 4, "timed out after 2 s", 6, 7]);
    expect(p.journal()).toHaveLength(1);
    await until("its process to end", () => !isAlive(Number(p.journal()[0].split(" ")[1])));
  });

  test("is neither killed for a neighbour's timeout, nor makes that neighbour time out", async () => {
    const p = project(`export default workflow("w", (flow) => [
      flow.task("blocker", {}, async () => { await gate("go"); note("block"); spin(3000); return 1; }),
      flow.task("timed", {}, async () => { fs.writeFileSync(here + "/released-go", ""); await sleep(100); await sleep(100); return 2; }, { timeout: "2s" })]);`);
    expect(await (await (await p.open({ slots: 1 })).start("w")).result()).toEqual([1, 2]);
    expect(p.journal()).toEqual(["block"]);
  });

  test("is not charged for the time in which a neighbour held it", slow, async () => {
    const p = project(`let arrived = 0;
      export default workflow("w", (flow, input) => flow.map("m", input, {}, async (n) => {
        for (arrived++; arrived < 2; ) await sleep(10); await sleep(10); spin(4000); return n; }, { timeout: "7500ms" }));`);
    expect(await (await (await p.open({ slots: 1 })).start("w", [1, 2])).result()).toEqual([1, 2]);
  });
});

test.each([
  ["exits", "process.exit(7);", "exited with code 7"],
  ["segfaults", 'process.kill(process.pid, "SIGSEGV"); spin(1000);', "was killed by SIGSEGV"],
  ["exhausts memory", "for (const all = []; ; ) all.push(Array(1e6).fill(1.5));", "ran out of memory"],
])("when one task in 1,000 %s, it alone fails, with the cause", async (_, crash, cause) => {
  const p = project(`export default workflow("w", (flow, input) => flow.task("t", { input }, async ({ input }) => {
    await sleep(input % 7); if (input === 500) { note("crash"); ${crash} } return input; }, { retries: 9 }));`);
  const stdin = Array.from({ length: 1000 }, (_, n) => n).join("\n");
  const { code, stdout } = await p.cli(["run", "flow.ts", "--inputs", "-"], {
    stdin,
    env: { NODE_OPTIONS: "--max-old-space-size=100" },
  });
  const lines = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(code).toBe(1);
  expect(lines.filter(({ item, output }) => output !== item)).toMatchObject([
    { item: 500, error: { task: "t", message: expect.stringContaining(cause) } },
  ]);
  expect(lines).toHaveLength(1000);
  expect(p.journal().length).toBeLessThanOrEqual(4);
});

describe.each([
  ["a command", 'command(() => ({ argv: ["sh", "-c", script] }))'],
  ["a function that starts a process and blocks", '() => { spawn("sh", ["-c", script]); spin(Infinity); }'],
  [
    "a function that starts a process and heeds its signal",
    '(_, { signal }) => { spawn("sh", ["-c", script]); return once(signal, "abort"); }',
  ],
])("%s, which forks, ignores SIGTERM and holds stdout open, leaves nothing", (_, work) => {
  async function begin(options) {
    const p = project(`import { spawn } from "node:child_process"; import { once } from "node:events";
      const script = 'trap "" TERM; sleep 1000 & echo $$ $! $PPID >> ' + here + '/journal; wait';
      export default workflow("w", (flow) => flow.task("t", {}, ${work}, ${options}));`);
    const cli = p.spawn(["run", "flow.ts", "--id", "r"]);
    const pids = (await p.noted(""))[0].split(" ").map(Number);
    return { p, cli, gone: () => until("its processes to end", () => !pids.some(isAlive), 10_000) };
  }

  test("after a timeout", async () => {
    const { cli, gone } = await begin('{ timeout: "1s" }');
    expect(await cli.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("timed out after 1 s") });
    await gone();
  });

  test("after a cancel", async () => {
    const { p, cli, gone } = await begin("{}");
    await (await p.connect()).run("w", "r").cancel();
    expect(await cli.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("run r was cancelled") });
    await gone();
  });

  test("after SIGKILL of the engine", async () => {
    const { cli, gone } = await begin("{}");
    await cli.kill();
    expect(await gone()).toBe(true);
  });
});

test("the processes of a task that timed out end while the engine lives on", async () => {
  const p = project(`import { spawn } from "node:child_process"; import { once } from "node:events";
    const argv = ["sh", "-c", 'trap "" TERM; sleep 1000 & echo $$ $! >> ' + here + '/journal; wait'];
    const options = { timeout: "1s", fallback: () => 0 };
    export default workflow("w", (flow) => [flow.task("c", {}, command(() => ({ argv })), options),
      flow.task("f", {}, (_, { signal }) => { spawn(argv[0], argv.slice(1)); return once(signal, "abort"); }, options)]);`);
  expect(await (await (await p.open()).start("w")).result()).toEqual([0, 0]);
  const pids = p.journal().flatMap((line) => line.split(" ").map(Number));
  expect(pids).toHaveLength(4);
  await until("the processes to end", () => !pids.some(isAlive), 10_000);
});

test("an at-most-once task shares no slot with a task that crashes", async () => {
  const p = project(`export default workflow("w", (flow) => [
    flow.task("once", {}, async () => { note("once"); await gate("crashed"); return 1; }, { effect: "at-most-once" }),
    flow.task("crash", {}, async (_, { attempt }) => { await gate("go"); if (attempt === 1) process.exit(1); fs.writeFileSync(here + "/released-crashed", ""); return attempt; })]);`);
  const run = await (await p.open({ slots: 1 })).start("w");
  await p.noted("once");
  p.release("go");
  expect([await run.result(), p.journal()]).toEqual([[1, 2], ["once"]]);
});

test("a rejection that nobody handles fails the task that made it, not the one that ran last", async () => {
  const p = project(`let arrived = 0; const shared = (async () => { while (arrived < 2) await sleep(20); })();
    export default workflow("w", (flow, input) => flow.map("m", input, {}, async (n) => {
      arrived++; await shared; if (n === 1) Promise.reject(new Error("mine")); await sleep(100); return n;
    }, { fallback: (error) => error.message }));`);
  expect(await (await (await p.open({ slots: 1 })).start("w", [1, 2])).result()).toEqual(["mine", 2]);
});

test("a task that has started a process and used up the descriptors still ends, and its slot lives", async () => {
  const p = project(`import { execFile } from "node:child_process";
    export default workflow("w", (flow) => flow.task("t", {}, async (_, ctx) => {
      await new Promise((resolve) => execFile("true", resolve)); await sleep(30);
      try { for (;;) fs.openSync("/dev/null"); } catch {}
      spin(5); await sleep(30); return ctx.attempt; }));`);
  expect(await p.json(["run", "flow.ts"], { via: ["/bin/sh", "-c", 'ulimit -n 512 && exec "$@"', "sh"] })).toBe(1);
});

test("a slot that has died refuses a question, so that nobody waits for its answer", async () => {
  const p = project(`export default workflow("w", () => {});`);
  const slot = new WorkerProcess({ files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] });
  await slot.ready;
  slot.kill();
  await slot.exited;
  await expect(slot.validateInputs("", [], [])).rejects.toThrow("was killed by SIGKILL");
});
