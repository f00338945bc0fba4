import { EventEmitter, on } from "node:events";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { cancelStream, readStream, readStreamLog } from "../../dist/client/stored-streams.js";
import { ItemError, workflow } from "../../dist/index.js";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { collect, endless, follow, outcomes, range, runningSums } from "./support.ts";

const sums = `export const sums = workflow("sums", (flow, input) => {
  const n = flow.task("n", { input }, ({ input }, ctx) => {
    note("n", input, ctx.idempotencyKey);
    if (input === 2 || input === 5) ctx.log("got\\0", input);
    if (typeof input !== "number") throw new TypeError("no number");
    return input;
  });
  return flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n }));
});
export const other = workflow("other", (flow, input) => flow.task("dir", { input }, (_, ctx) => ctx.dir));`;

describeStores("a stream", (store) => {
  test("yields each item once and in order, and the same id resumes it", async () => {
    const user = project(sums, { store: store() });
    const engine = await user.open({ slots: 1 });
    const inputs = [1, 2, "three", () => {}, 4];
    const results = await collect(engine.stream("sums", inputs, { id: "a" }));
    expect(results).toEqual([
      { item: 0, output: 1 },
      { item: 1, output: 3 },
      { item: 2, error: expect.any(ItemError) },
      { item: 3, error: expect.any(ItemError) },
      { item: 4, output: 7 },
    ]);
    expect(results[2].error).toMatchObject({
      task: "n",
      attempt: 1,
      cause: { name: "TypeError", message: "no number" },
    });
    expect(results[3].error.message).toContain("the input is a function");

    // Stored results come again, the state is carried on, and nothing is computed twice.
    const again = await outcomes(engine.stream("sums", [...inputs, 5], { id: "a" }));
    expect(again).toEqual([1, 3, results[2].error.message, results[3].error.message, 7, 12]);
    expect(user.journal("n")).toHaveLength(5);
    expect(new Set(user.journal("n").map((line) => line.split(" ")[2])).size).toBe(5);

    const log = (await collect(readStreamLog(engine.store, "a", true))).flat();
    expect(log.map(({ item, task, text }) => [item, task, text])).toEqual([
      [1, "n", "got\0 2"],
      [2, "n", "failed: TypeError: no number"],
      [5, "n", "got\0 5"],
    ]);

    const refusal = (...args) => collect(engine.stream(...args)).catch(({ name, message }) => `${name}: ${message}`);
    expect(await refusal("sums", [1, 9], { id: "a" })).toMatch(/InputError.*other inputs: item 1 differs.*new id/);
    expect(await refusal("sums", [1, 2], { id: "a" })).toMatch(/6 inputs stored, and these end after 2/);
    expect(await refusal("other", [1], { id: "a" })).toMatch(/exists and is of the workflow "sums"/);
    expect(await refusal("sums", inputs, { id: "a", live: true })).toMatch(/exists and is not live/);

    // Leaving the loop lets the source and the stream go.
    let closed = false;
    const counting = function* () {
      try {
        for (let item = 0; ; item++) yield item;
      } finally {
        closed = true;
      }
    };
    for await (const { item } of engine.stream("sums", counting(), { id: "b" })) {
      if (item === 0) expect(await refusal("sums", [0], { id: "b" })).toMatch(/running here already/);
      if (item === 3) break;
    }
    expect(closed).toBe(true);
    const resumed = follow(engine.stream("sums", endless(), { id: "b" }));
    await until("more results", () => resumed.results.length > 200);
    expect(await cancelStream(engine.store, "b")).toMatchObject({ state: "stopped" });
    await expect(resumed.end()).rejects.toThrow(
      "was cancelled; its results so far are stored, and the id b resumes it",
    );
    const all = resumed.results;
    expect(all.map(({ output }) => output)).toEqual(runningSums(all.length));

    const [dir] = await outcomes(engine.stream("other", [0], { id: "c" }));
    expect(existsSync(dir)).toBe(true);
    expect(await user.json(["prune", "--older-than", "0s", "--files", "files"])).toMatchObject({ streams: 3 });
    expect(existsSync(dir)).toBe(false);
    expect(await outcomes(engine.stream("sums", [9], { id: "a" }))).toEqual([9]);
  });
});

test("sources of every pace", async () => {
  const user = project(`${sums}
    export const echo = workflow("echo", (flow, input) => flow.task("echo", { input }, ({ input }) => input));
    export const held = workflow("held", (flow, input) => flow.scan("count", { input }, 0, async (count, { input }) => {
      await gate("held");
      return { state: count + 1, output: [input, count] };
    }));`);
  const engine = await user.open({ slots: 1 });

  // A source that waits for each result before it gives the next input, also when it is resumed.
  for (const [count, options] of [
    [10, {}],
    [20, { throughput: "1000/s", latency: "1s" }],
  ]) {
    let answered = () => {};
    const lockstep = async function* () {
      for (const item of range(count)) {
        const answer = new Promise((resolve) => (answered = resolve));
        yield item;
        await answer;
      }
    };
    const outputs = [];
    for await (const { output } of engine.stream("sums", lockstep(), { id: "lockstep", ...options }))
      answered(outputs.push(output));
    expect(outputs).toEqual(runningSums(count));
  }

  expect(await outcomes(engine.stream("echo", []))).toEqual([]);

  // A silent source does not keep its consumer from leaving, whether the stream is new or resumed.
  for (const id of ["silent", "lockstep"]) {
    let asked = false;
    const next = () => ((asked = true), new Promise(() => {}));
    const silent = engine.stream("sums", { [Symbol.asyncIterator]: () => ({ next }) }, { id });
    const pending = silent.next();
    await until("its source to be read", () => asked);
    expect(await Promise.all([pending, silent.return()])).toMatchObject([{ done: true }, { done: true }]);
  }

  // The error of a source that throws comes after the results of what it gave.
  const before = [];
  const broken = async function* () {
    yield* [1, 2];
    throw new Error("the camera fell over");
  };
  const reading = async () => {
    for await (const { output } of engine.stream("echo", broken())) before.push(output);
  };
  await expect(reading()).rejects.toThrow("the camera fell over");
  expect(before).toEqual([1, 2]);

  // An endless source is held back by a consumer that stops.
  let pulled = 0;
  const stalled = engine.stream(
    "echo",
    endless(0, () => pulled++),
  );
  await stalled.next();
  await until(
    "it to wait for its consumer",
    () => stalled.status().waiting?.includes("consumer") && stalled.status().items.inFlight === 0,
  );
  expect(pulled).toBeLessThan(2000);
  await stalled.return();

  // A live source is never held back: its oldest items are dropped, and reported in their place.
  let given = 0;
  const live = follow(
    engine.stream(
      "held",
      endless(1, () => given++),
      { live: true, latency: "20ms" },
    ),
  );
  await until("the source to run ahead", () => given > 200);
  user.release("held");
  await until("it to catch up", () => live.results.length > 220 && !live.results.at(-1).dropped);
  const results = await live.end();
  const kept = results.filter(({ dropped }) => !dropped);
  expect(results.map(({ item }) => item)).toEqual(range(results.length));
  expect(kept.map(({ output }) => output)).toEqual(kept.map(({ item }, count) => [item, count]));
  expect(results[100].error.message).toContain("was dropped");
  expect(live.stream.status().items).toMatchObject({ dropped: results.length - kept.length, failed: 0 });

  const closing = follow(engine.stream("echo", endless(5), { id: "closing" }));
  await until("a result", () => closing.results.length > 0);
  await engine.close();
  await expect(closing.end()).rejects.toThrow("the id closing resumes it");
});

test("what streams and runs do not take is refused before anything starts", async () => {
  const user = project(`${sums}
    const child = workflow("child", () => {});
    export const a = workflow("sleeps", (flow) => flow.sleep("nap", "1s"));
    export const b = workflow("waits", (flow) => flow.signal("go"));
    export const c = workflow("calls", (flow, input) => flow.call("sub", child, input));
    export const d = workflow("undoes", (flow) => flow.task("t", {}, () => 1, { undo() {} }));
    export const e = workflow("once", (flow) => flow.task("t", {}, () => 1, { effect: "at-most-once" }));
    export const f = workflow("gpu", (flow) => flow.task("t", {}, () => 1, { on: "gpu" }));`);
  const engine = await user.open();
  const refusals = {
    sleeps: '"nap" is a flow.sleep, and only runs support that',
    waits: '"go" is a flow.signal',
    calls: '"sub" is a flow.call',
    undoes: '"t" has an undo',
    once: 'the effect "at-most-once"',
    gpu: "needs the labels gpu",
    absent: 'has a workflow "absent"',
  };
  for (const [name, message] of Object.entries(refusals)) expect(() => engine.stream(name, [1])).toThrow(message);
  for (const throughput of ["fast", "30", 30, "0/s", "-1/s"])
    expect(() => engine.stream("sums", [], { throughput })).toThrow('throughput must be a rate such as "30/s"');
  expect(() => engine.stream("sums", [], { latency: 0 })).toThrow("latency must be longer than 0");
  expect(() => engine.stream("sums", [], { troughput: "1/s" })).toThrow('did you mean "throughput"');
  expect(() => engine.stream("sums", "abc")).toThrow("the inputs must be an iterable");
  const client = await user.connect();
  expect(() => client.stream("sums", [])).toThrow("needs open()");

  await expect(engine.start("sums", 1)).rejects.toThrow('"sum" is a flow.scan');
  const scanning = (flow) => flow.scan("sum", {}, 0, (state) => ({ state, output: 0 }));
  expect(() => workflow("parent", (flow, input) => flow.call("sub", workflow("scans", scanning), input))).toThrow(
    "is a flow.scan",
  );
  expect(() => workflow("timed", { schedule: { cron: "* * * * *" } }, scanning)).toThrow("is a flow.scan");
  expect(() =>
    workflow("bad", (flow) =>
      flow.scan(
        "sum",
        {},
        () => 0,
        () => 0,
      ),
    ),
  ).toThrow("the initial state is a function");
  expect(user.journal()).toEqual([]);
});

test("stop() waits for the items under way, beyond the time that close() would give them", async () => {
  const p = project(`export default workflow("w", (flow, input) =>
    flow.task("t", { input }, async ({ input }) => (note("begun"), await gate("go"), await sleep(300), input)));`);
  const stream = (await p.open({ drain: 0 })).stream("w", [7]);
  const first = stream.next();
  await p.noted("begun");
  const stopped = stream.stop();
  p.release("go");
  await stopped;
  expect((await first).value).toEqual({ item: 0, output: 7 });
});

test("a completed stream that waits for more is running and can be cancelled, and a closed source has not ended", async () => {
  const engine = await project(`export default workflow("w", (flow, input) => input);`).open();
  await collect(engine.stream("w", [[1]], { id: "s" }));
  const emitter = new EventEmitter();
  const stream = engine.stream("w", on(emitter, "item"), { id: "s" });
  emitter.emit("item", 1);
  await stream.next();
  const waiting = expect(stream.next()).rejects.toThrow("the stream was cancelled");
  expect((await readStream(engine.store, "s")).state).toBe("running");
  await cancelStream(engine.store, "s");
  await waiting;
  expect((await readStream(engine.store, "s")).state).toBe("completed");

  const other = engine.stream("w", on(emitter, "item"), { id: "other" });
  emitter.emit("item", 1);
  await other.next();
  await other.stop();
  expect(await engine.store.streams.get("other")).toMatchObject({ state: "stopped", total: null });
});
