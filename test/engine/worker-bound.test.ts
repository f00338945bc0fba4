// The bound on a node's workers, with real processes. The rules themselves are tested in placement.test.ts.
import { expect, test } from "vitest";
import { slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { until } from "../support/until.ts";

/** Every worker notes its id as it loads. A task waits until the test releases "end", which outlasts its neighbours. */
const source = `import { spawn } from "node:child_process";
  note("load", process.pid);
  export const model = Buffer.alloc(released("large") ? 2 ** 27 : 0, 1);
  const wait = async ({ input }) => { note("begun", input); await gate("end"); return input; };
  const one = (name, fn, options) => workflow(name, (flow, input) => flow.task(name, { input }, fn, options));
  const timed = { timeout: "100ms", fallback: () => "timed out" };
  export const long = one("long", wait);
  export const patient = one("patient", wait, { timeout: "1h" });
  export const hangs = one("hangs", () => sleep(1e9), timed);
  export const blocks = one("blocks", async () => { await sleep(10); spin(Infinity); }, timed);
  const fork = () => spawn("sh", ["-c", "sleep 1000 & echo forked $! >> " + here + "/journal; wait"]);
  export const forks = one("forks", async () => { fork(); await gate("again"); note("late", fork().pid); await sleep(1e9); });
  export const items = workflow("items", (flow, input) => [
    flow.task("wait", { input }, wait), flow.task("hangs", {}, () => sleep(1e9), { ...timed, timeout: "300ms", fallback: () => note("gave up") })]);
  export const permit = workflow("permit", (flow, input) => [
    flow.task("wait", { input }, wait), flow.task("hangs", {}, () => sleep(1e9), { ...timed, limit: { name: "p", concurrency: 1 } })]);`;

const lastWords = (lines) => lines.map((line) => Number(line.split(" ").at(-1)));
const workerCount = (p) => lastWords(p.journal("load")).filter(isAlive).length;
const range = (count) => [...Array(count).keys()];

test.for([
  ["hangs", "long"],
  ["blocks", "patient"],
])("timeouts of a task that %s neither pile up workers nor repeat the %s tasks", slow, async ([timed, long]) => {
  const p = project(source);
  const engine = await p.open({ slots: 1 });
  const runs = [];
  for (const n of range(5)) {
    runs.push(await engine.start(long, n));
    await p.noted("begun", n + 1);
    expect(await (await engine.start(timed)).result()).toBe("timed out");
    expect(workerCount(p)).toBeLessThanOrEqual(4);
  }
  p.release("end");
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(range(5));
  expect(p.journal("begun")).toHaveLength(5);
});

test("cancels beside long tasks pile up no workers, and those workers end once they are idle", slow, async () => {
  const p = project(source);
  const engine = await p.open({ slots: 1 });
  const runs = [];
  for (const n of range(5)) {
    runs.push(await engine.start("long", n));
    const cancelled = await engine.start("long", -1);
    await p.noted("begun", 2 * n + 2);
    await cancelled.cancel();
    await expect(cancelled.result()).rejects.toThrow("cancelled");
  }
  expect(workerCount(p)).toBeLessThanOrEqual(3);
  expect(p.journal("begun")).toHaveLength(10);
  const [first] = lastWords(p.journal("load"));
  p.release("end");
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(range(5));
  await until("the first worker to end", () => !isAlive(first));
});

test("timeouts in a stream pile up no processors, and repeat no long task", slow, async () => {
  const p = project(source);
  const engine = await p.open({ slots: 1 });
  async function* inputs() {
    for (const n of range(6)) {
      yield n;
      await p.noted("gave up", n + 1);
    }
    expect(workerCount(p)).toBeLessThanOrEqual(3);
    p.release("end");
  }
  const outputs = [];
  for await (const { output } of engine.stream("items", inputs())) outputs.push(output[0]);
  expect([outputs, p.journal("begun").length]).toEqual([range(6), 6]);
});

test("a stream's task that hangs with a permit does not make a running task start again", slow, async () => {
  const p = project(source);
  const engine = await p.open({ slots: 1 });
  const first = engine.stream("permit", [0])[Symbol.asyncIterator]().next();
  await p.noted("begun");
  // A task may keep its permit for five seconds.
  const end = performance.now() + 6500;
  await until("the permit to be overdue", () => performance.now() > end);
  expect(p.journal("begun")).toHaveLength(1);
  p.release("end");
  expect((await first).value.output).toEqual([0, "timed out"]);
});

test.runIf(process.platform === "linux")(
  "a cancelled task's processes end while its worker has to stay",
  slow,
  async () => {
    const p = project(source);
    p.release("large");
    // Only one worker fits, so the two tasks share it.
    const engine = await p.open({ slots: 1, memory: "300MB" });
    const long = await engine.start("long", 1);
    const forks = await engine.start("forks");
    const [grandchild] = lastWords(await p.noted("forked"));
    await p.noted("begun");
    await forks.cancel();
    await until("the grandchild to end", () => !isAlive(grandchild));
    p.release("again");
    const [late] = lastWords(await p.noted("late"));
    await until("the process that began after the cancel to end", () => !isAlive(late));
    p.release("end");
    expect([await long.result(), p.journal("begun").length, p.journal("load").length]).toEqual([1, 1, 1]);
  },
);

test.runIf(process.platform === "linux")("`why` says that tasks wait because no more workers fit", slow, async () => {
  const p = project(`export const model = Buffer.alloc(2 ** 27, 1);
    export default workflow("w", (flow, input) =>
      flow.map("m", input, {}, () => { while (!released("end")) spin(10); }, { resources: { memory: "1MB" } }));`);
  const engine = await p.open({ slots: 2, memory: "250MB" });
  const run = await engine.start("w", [1, 2], { id: "r" });
  const why = /no worker yet for 1 such task, because each worker process takes .* of memory, and no more fit/;
  await until("the reason", async () => why.test((await p.cli(["why", "r"])).stdout));
  p.release("end");
  await run.result();
});
