import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { memoryCage } from "../../bench/tuning/cage.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { map, widest } from "./flows.ts";

function cageOrSkip(bytes, skip) {
  const cage = memoryCage(bytes) ?? skip("needs the right to make a memory cgroup");
  onTestFinished(() => cage.remove());
  return cage;
}

test("runs and a stream stay within maxInFlight together, and both go on", async () => {
  const work = (kind) => `(flow, input) => flow.task("t", { input }, async () => {
    note("+ ${kind}"); await gate("go"); await sleep(20); note("-"); })`;
  const p = project(`export const s = workflow("s", ${work("s")}); export const r = workflow("r", ${work("r")});`);
  const engine = await p.open({ maxInFlight: 2 });
  // The stream has items for as long as the runs take, so they end only if it leaves room to them.
  let haveRunsEnded = false;
  function* items() {
    while (!haveRunsEnded) yield 1;
  }
  const streamed = (async () => {
    for await (const result of engine.stream("s", items())) if (haveRunsEnded) return result;
  })();
  await p.noted("+ s", 2);
  const runs = await engine.startMany("r", [...Array(8).keys()]);
  p.release("go");
  await Promise.all(runs.map((run) => run.result()));
  const journal = p.journal();
  haveRunsEnded = true;
  await streamed;
  expect(widest(journal)).toBe(2);
});

test("a worker that someone kills leaves no mark on the next tasks", slow, async () => {
  const p = project(map(`async (_, __, ctx) => { note("start", ctx.attempt, process.pid); await gate("go"); }`));
  const run = await (await p.open({ slots: 1 })).start("w", 12);
  process.kill(Number((await p.noted("start 1", 12))[0].split(" ")[2]), "SIGKILL");
  await p.noted("start 2", 12);
  p.release("go");
  await run.result();
});

test("tasks that reuse the memory of freed buffers are still measured", slow, async () => {
  const p = project(
    map(`async () => {
      await sleep(100); note("+");
      const held = Array.from({ length: 2000 }, () => Buffer.alloc(5e4, 1));
      await sleep(150); note("-"); return held.length; }`),
  );
  await p.json(["run", "flow.ts", "--input", "24", "--slots", "1", "--memory", "250MB"]);
  expect(widest(p.journal())).toBeLessThanOrEqual(2);
});

/** A first task that takes nothing makes the node start all the others at once. */
const lateFunction = `async (n, _, ctx) => { if (n === 0) return; note("start", ctx.attempt); await sleep(600);
  const held = Buffer.alloc(150e6, 1); await sleep(ctx.attempt === 1 ? 2000 : 0); return held.length; }`;
const lateCommand = `command((n) => ({ argv: ["sh", "-c", n === 0 ? "true" :
  "echo start >> " + here + "/journal; sleep 0.6; (head -c 150000000 /dev/zero; sleep 2) | tail -c 150000000 | wc -c"] }))`;

test.skipIf(!existsSync("/proc/self/stat")).for([
  ["functions", "none", lateFunction],
  ["commands", "none", lateCommand],
  ["functions", "at-least-once", lateFunction],
])("%s that outgrow --memory are killed only if their effect allows it: %s", slow, async ([, effect, fn]) => {
  const p = project(map(fn, `{ effect: "${effect}" }`));
  await p.json(["run", "flow.ts", "--input", "5", "--slots", "1", "--memory", "350MB"]);
  expect(p.journal("start").length > 4).toBe(effect === "none");
});

test.for([
  ["functions", lateFunction],
  ["commands", lateCommand.replace("| wc -c", "> /dev/null")],
])("a run completes although the kernel kills its %s for lack of memory", slow, async ([, fn], { skip }) => {
  const cage = cageOrSkip(650e6, skip);
  await project(map(fn)).json(["run", "flow.ts", "--input", "7", "--slots", "1"], { via: cage.via });
  expect(cage.kills()).toBeGreaterThan(0);
});

test("two runs on different stores share their cgroup's memory", slow, async ({ skip }) => {
  const cage = cageOrSkip(1000e6, skip);
  const fn = `async () => { await sleep(500); const held = Buffer.alloc(200e6, 1); await sleep(300); return held.length; }`;
  const run = () =>
    project(map(fn, `{ resources: { memory: "200MB" } }`)).json(
      ["run", "flow.ts", "--input", "5", "--slots", "1"],
      cage,
    );
  await Promise.all([run(), run()]);
  expect(cage.kills()).toBe(0);
});
