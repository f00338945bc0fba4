import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { workerFlags } from "../../dist/worker/node-flags.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { encode } from "../../dist/values/codec.js";
import { signature } from "../../dist/workflow/graph.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

test.each([
  [["--max-old-space-size=99", "--import", "./a.mjs"], undefined, ["--max-old-space-size=99", "--import", "./a.mjs"]],
  [["--input-type=module", "-e", "code", "-C", "dev"], undefined, ["-C", "dev"]],
  [["--watch", "--watch-path", "src", "--env-file=.env", "--test"], undefined, []],
  [["--inspect-brk=0.0.0.0:9229"], "ws://0.0.0.0:9229/id", ["--no-inspect-brk", "--inspect=0.0.0.0:0"]],
])("for a parent with %j, a worker gets the flags that apply to it", (given, debuggerUrl, flags) => {
  expect(workerFlags(given, debuggerUrl)).toEqual(flags);
});

test("workers get the flags of the program, and run their exit hooks after runs and after streams", async () => {
  const p = project(`import { getHeapStatistics } from "node:v8"; import { url } from "node:inspector";
    import * as planner from "flyball/planner"; import { shared } from "./preload.mjs";
    const buffer = [];
    setInterval(() => {}, 60_000);
    process.on("beforeExit", async () => { await sleep(20); for (const line of buffer) note("beforeExit", line); });
    process.on("exit", () => buffer.forEach((line) => note("exit", line)));
    export default workflow("w", (flow, input) => flow.task("t", { input }, ({ input }) => (buffer.push(input), {
      heapGB: Math.round(getHeapStatistics().heap_size_limit / 2 ** 30), preloadedOnce: shared === globalThis.preloaded,
      port: new URL(url()).port, hasPlanner: Object.keys(planner).length > 0 })));`);
  p.write("preload.mjs", "export const shared = {}; globalThis.preloaded ??= shared;");
  const program = `import { open } from "flyball"; import { url } from "node:inspector";
    const engine = await open({ workflows: ["flow.ts"], slots: 1 });
    for await (const result of engine.stream("w", ["item"]));
    console.log(JSON.stringify([await (await engine.start("w", "run")).result(), new URL(url()).port]));
    await engine.close();`;
  const flags = ["--import", "./preload.mjs", "--inspect=127.0.0.1:0", "--input-type=module", "-e", program];
  const { stdout } = await p.cli(flags, { script: "--max-old-space-size=12288" });
  const [seen, parentPort] = JSON.parse(stdout);
  expect(seen).toEqual({ heapGB: 12, preloadedOnce: true, port: expect.stringMatching(/^\d+$/), hasPlanner: true });
  expect(seen.port).not.toBe(parentPort);
  expect(p.journal().sort()).toEqual(["beforeExit item", "beforeExit run", "exit item", "exit run"]);
});

test("a run whose output is no terminal survives SIGHUP, and a task cannot move the others with chdir", async () => {
  const p = project(`process.on("beforeExit", () => note("ended by itself"));
    export default workflow("w", (flow) => {
      const moved = flow.task("move", {}, () => process.chdir("/"), { fallback: (error) => error.message });
      return flow.task("look", { moved }, async ({ moved }) => (note("begun"), await gate("go"), [moved, process.cwd()])); });`);
  const run = p.spawn(["run", "flow.ts", "--slots", "1"]);
  await p.noted("begun");
  run.child.kill("SIGHUP");
  p.release("go");
  expect(JSON.parse((await run.ended).stdout)).toEqual([expect.stringContaining("cannot call process.chdir()"), p.dir]);
  expect(p.journal()).toContain("ended by itself");
});

test("a callback on a connection that another task opened neither logs to that task nor fails it", async () => {
  const server = createServer((socket) => socket.on("error", () => {}).pipe(socket)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const p = project(`import { connect } from "node:net"; import { spawn } from "node:child_process";
    let socket; const waiting = [];
    const query = (callback) => {
      socket ??= connect(${server.address().port}, "127.0.0.1").on("data", (data) => data.forEach(() => waiting.shift()()));
      waiting.push(callback); socket.write("?"); };
    export default workflow("w", (flow, who) => flow.task("t", { who }, async ({ who }) => {
      await new Promise((resolve) => query(() => {
        console.log("callback of", who);
        if (who === "C") throw new Error("a bug in C");
        resolve(); }));
      console.log("awaited by", who);
      if (who === "B") await new Promise((resolve) =>
        spawn("echo", ["child of B"]).on("close", resolve).stdout.on("data", (text) => process.stdout.write(text)));
      if (who === "A") { note("opened"); await gate("never"); } }));`);
  const worker = new WorkerProcess({ files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] });
  onTestFinished(() => worker.kill());
  const [{ graph }] = (await worker.ready).graphs;
  const said = { A: "", B: "", C: "", nobody: "" };
  const outcomes = {};
  worker.onOutput = (text) => (said.nobody += text);
  const handle = new WorkerHandle(worker, {
    onLine: (work, _, text) => (said[work?.who ?? "nobody"] += text),
    onEnd: ({ who }, { outcome }) => (outcomes[who] = outcome),
    onUsage() {},
    onChange() {},
  });
  const start = (who) => {
    const body = encodeJobBody({ runId: who, attempt: 1 }, [encode(who)]);
    handle.start([[{ who, signature: signature(graph, graph.steps[1]), part: -1, body }, false]]);
  };
  start("A");
  await p.noted("opened");
  start("B");
  await until("B to end", () => outcomes.B);
  start("C");
  await worker.exited;
  expect(said).toMatchObject({ A: "callback of A\nawaited by A\n", B: "awaited by B\nchild of B\n", C: "" });
  for (const text of ["callback of B", "owner is uncertain", "a bug in C"]) expect(said.nobody).toContain(text);
  // A bystander of a crash runs again, and spends no retry.
  expect(outcomes).toMatchObject({ A: { blame: "bystander" }, B: { kind: "done" }, C: { blame: "bystander" } });
});
