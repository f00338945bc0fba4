import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { isAlive, jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { collect, endless, follow, outcomes, range, runningSums } from "../streams/support.ts";
import { fill, outputs, pidOf, statusWhen, sumsService } from "./support.ts";

const sums = `export default workflow("sums", (flow, n) => {
  const dir = flow.task("dir", { n }, ({ n }, ctx) => {
    if (n === "bad") throw new Error("not a number");
    ctx.log("saw", n);
    return note("dir", ctx.dir), n;
  });
  return flow.scan("sum", { dir }, 0, (sum, { dir }) => ({ state: sum + dir, output: sum + dir }));
});`;

/** The numbers below `end`, whose positions are values that JSON could not hold. */
const numbers = (end: number, calls = []) =>
  function* (after) {
    calls.push(after);
    for (let n = Number(after?.offset ?? -1) + 1; n < end; n++) yield { value: n, position: { offset: BigInt(n) } };
  };

describeStores("a source with positions", (store) => {
  test("is resumed from its last position, and `retain` trims what it has committed", async () => {
    const user = project(sums, { store: store() });
    const engine = await user.open();
    const calls = [];
    expect(await outcomes(engine.stream("sums", numbers(5, calls), { id: "s" }))).toEqual(runningSums(5));
    expect(await outcomes(engine.stream("sums", numbers(8, calls), { id: "s" }))).toEqual(runningSums(8).slice(5));
    expect(calls).toEqual([undefined, { offset: 4n }]);
    expect(await outcomes(engine.results("s"))).toEqual(runningSums(8));
    expect(await outcomes(engine.results("s", { after: 5 }))).toEqual(runningSums(8).slice(6));
    await expect(collect(engine.stream("sums", [0], { id: "s" }))).rejects.toThrow("takes its inputs from a source");

    const { key } = await engine.store.streams.get("s");
    const chunks = (kind) => engine.store.streamHistory.oldest(key, kind, 0, 10);
    expect(await chunks("inputs")).toEqual([]);
    const folders = user.journal("dir").map((line) => line.slice(4));
    expect(folders.every(existsSync)).toBe(true);
    const waiting = follow(engine.stream("sums", () => new Promise(() => {}), { id: "s", retain: "1ms" }));
    await until("the trim", async () => !folders.some(existsSync) && (await chunks("log")).length === 0);
    expect(await chunks("results")).toEqual([]);
    await expect(collect(engine.results("s", { after: 2 }))).rejects.toMatchObject({
      code: "NOT_FOUND",
      oldestItem: 8,
    });
    await waiting.end();
    expect(await outcomes(engine.stream("sums", numbers(9), { id: "s" }))).toEqual([36]);
    expect(await outcomes(engine.results("s"))).toEqual([36]);
  });

  test("has failed items that can be found, with their positions", async () => {
    const engine = await project(sums, { store: store() }).open();
    const source = () => [1, "bad", 2, () => {}, 3].map((value, index) => ({ value, position: `p${index}` }));
    await collect(engine.stream("sums", source, { id: "s" }));
    const failed = await collect(engine.results("s", { failed: true }));
    expect(failed.map(({ item, position, error }) => [item, position, error.task])).toEqual([
      [1, "p1", "dir"],
      [3, "p3", "(input)"],
    ]);
    expect(await collect(engine.results("s", { failed: true, after: 3 }))).toEqual([]);
  });
});

test("an iterable whose first results are trimmed resumes with the rest", slow, async () => {
  const engine = await project(sums).open();
  const first = follow(engine.stream("sums", endless(5), { id: "s", retain: "100ms" }));
  await until("a trim", async () => (await engine.store.streams.get("s"))?.trimmed > 0);
  await first.end();
  const { trimmed, stored } = await engine.store.streams.get("s");
  const again = await outcomes(engine.stream("sums", range(stored + 3), { id: "s" }));
  expect(again).toEqual(runningSums(stored + 3).slice(trimmed));
});

test("a service's source is called again when it throws or crashes, and its gaps need a person", slow, async () => {
  const user = project(`export default workflow("feed", { stream: { async *source(after, ctx) {
    note("call", after);
    if (!released("connect")) throw new Error("no route to the queue");
    if (after === undefined) { yield { value: "a", position: 1 }; process.exit(3); }
    if (after === 1) {
      ctx.reportGap("2 and 3 expired", { missing: 2 });
      if (!released("gap")) throw new Error("lost the connection");
      console.log("reading on");
      yield { value: "d", position: 4 };
      setTimeout(() => { throw new Error("stray"); });
      await sleep(60_000);
    }
    yield { value: "e", position: 5 };
    spin(60_000);
  } } }, (flow, input) => flow.task("same", { input }, ({ input }) => input));
  export const other = workflow("other", (flow) => flow.task("one", {}, () => 1));`);
  const engine = await user.open();
  const hasProblem = (text) => statusWhen(engine, "feed", text, ({ problems }) => problems?.join().includes(text));
  await hasProblem("times in a row");
  expect((await user.cli(["why", "feed"])).stdout).toMatch(
    /its source failed \d+ times in a row.*no route to the queue/,
  );
  user.release("connect");
  await user.noted("call 1", 2);
  user.release("gap");
  expect(await outputs(engine, "feed", 3)).toEqual(["a", "d", "e"]);
  const { source } = await hasProblem("has blocked its process");
  expect(source).toMatchObject({ position: 5, gaps: 1, missing: 2 });
  expect(await (await engine.start("other")).result()).toBe(1);

  expect((await user.cli(["status"])).stdout).toMatch(/Needs a person: 1 stream[^]*1 gap .*: 2 and 3 expired/);
  expect((await user.json(["services", "dismiss", "feed"])).problems.join()).not.toContain("gap");
  const { stdout } = await user.cli(["logs", "feed", "--task", "(source)"]);
  for (const text of ["exited with code 3", "has a gap: 2 and 3 expired", "reading on", "Error: stray"])
    expect(stdout).toContain(text);
});

test("a source is read only a bounded way ahead", slow, async () => {
  const user = project(`export default workflow("slow", { stream: { *source() {
    for (let n = 0; ; n++) { if (n % 500 === 0) note("read", n); yield { value: n, position: n }; }
  } } }, (flow, input) => flow.scan("hold", { input }, 0, async () => (note("held"), await gate("never"))));`);
  const engine = await user.open();
  await user.noted("held");
  const { updatedAt } = await engine.services.get("slow");
  await statusWhen(engine, "slow", "a later report", (status) => status.updatedAt - updatedAt > 1500);
  expect(user.journal("read").length).toBeLessThan(20);
});

test("a paused service is still trimmed, and a reset leaves it paused and refuses old places", slow, async () => {
  const user = project(sumsService('retain: "5s"'));
  fill(user, 5);
  const engine = await user.open();
  await outputs(engine, "sums", 5);
  await engine.services.pause("sums");
  const record = () => engine.store.streams.get("sums");
  await until("the pause", async () => (await record()).owner === null);
  await until("the trim", async () => (await record()).trimmed === 5);
  expect(await record()).toMatchObject({ isPaused: true, owner: null });
  expect((await user.cli(["services", "reset", "sums"])).stdout).toContain("flyball services resume sums");
  await expect(collect(engine.results("sums", { after: 4 }))).rejects.toThrow("it may have been reset");
});

test("a service whose source ends is completed, is not pruned, and goes on when it is resumed", slow, async () => {
  const user = project(`export default workflow("once", { stream: {
    source: (after = 0) => [1, 2].map((n) => ({ value: after + n, position: after + n })),
  } }, (flow, input) => input);`);
  const engine = await user.open();
  expect(await outcomes(engine.results("once"))).toEqual([1, 2]);
  expect((await user.cli(["why", "once"])).stdout).toContain("its source has ended");
  expect((await user.json(["prune", "--older-than", "0s"])).streams).toBeUndefined();
  expect((await user.cli(["prune", "once"])).stderr).toContain("would start it again");
  await engine.services.resume("once");
  expect(await outcomes(engine.results("once", { after: 1 }))).toEqual([3, 4]);
  await engine.close();
  expect((await user.json(["prune", "once"])).streams).toBe(1);
});

test(
  "printing a finished stream keeps its objective, and `why` gives the whole command that resumes one",
  slow,
  async () => {
    const user = project(
      `export default workflow("w", (flow, n) => flow.task("t", { n }, async ({ n }) => (note("t"), await gate("t"), n)));`,
    );
    user.write("in.jsonl", "1\n2");
    const args = ["stream", "flow.ts", "--id", "s", "--inputs", "in.jsonl", "--latency", "1h", "--retain", "1d"];
    const first = user.spawn(args);
    await user.noted("t");
    await first.kill();
    expect((await user.cli(["why", "s"])).stdout).toContain(`resume with: flyball ${args.join(" ")}`);
    user.release("t");
    await user.cli(args);
    for (const again of [args.slice(0, 4), args.slice(0, 6)]) {
      const { stdout, code } = await user.cli(again);
      expect([code, jsonLines(stdout).length]).toEqual([0, 2]);
      expect((await user.json(["show", "s"])).objective).toEqual({ latency: 3600 });
    }
  },
);

test(
  "a node with one slot runs several services and runs, and sources that are slow to stop end with it",
  slow,
  async () => {
    const service = (name) => `export const ${name} = workflow("${name}", { stream: { async *source() {
    note("source", process.pid);
    yield { value: "${name}", position: 0 };
    await sleep(600_000);
  } } }, (flow, input) => flow.task("same", { input }, ({ input }) => input));`;
    const names = ["a", "b", "c", "d"];
    const user = project(
      `${names.map(service).join("\n")} export const run = workflow("run", (flow) => flow.task("one", {}, () => 1));`,
    );
    const engine = await user.open({ slots: 1 });
    for (const name of names) expect(await outputs(engine, name, 1)).toEqual([name]);
    expect(await (await engine.start("run")).result()).toBe(1);
    await engine.services.pause("a");
    await until(
      "the paused source's worker to end",
      () => user.journal("source").map(pidOf).filter(isAlive).length === 3,
    );
    await engine.close();
    expect(user.journal("source").map(pidOf).filter(isAlive)).toEqual([]);
  },
);
