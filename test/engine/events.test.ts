import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { testRun } from "../../dist/testing/index.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const block = (name) => { while (!released(name)) spin(5); };
export const talk = workflow("talk", (flow) => flow.task("say", {}, (_, ctx) => {
  ctx.emit("token", "a"); ctx.emit("typed", new Map([[1n, new Date(5)]])); ctx.emit("bare");
  block(ctx.runId);
  ctx.emit("token", "z");
  setTimeout(() => { ctx.emit("late"); note("late"); });
}));
export const flaky = workflow("flaky", (flow, input) => flow.task("try", { input }, async ({ input }, ctx) => {
  ctx.emit("began", ctx.attempt);
  if (ctx.attempt > 1) return;
  if (input === "throw") throw new Error("no");
  if (input === "crash") process.kill(process.pid, "SIGKILL");
  await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
}, { retries: { count: 1, delay: 0 } }));
export const late = workflow("late", (flow) => flow.task("try", {}, (_, ctx) => {
  ctx.emit("began", ctx.attempt);
  if (ctx.attempt === 1) block("never");
}, { retries: { count: 1, delay: 0 }, timeout: "500ms" }));
export const saga = workflow("saga", (flow) => {
  const charge = flow.task("charge", {}, (_, ctx) => ctx.emit("charged"), { undo: (_, __, ctx) => ctx.emit("refunded") });
  return flow.task("ship", { charge }, (_, ctx) => { ctx.progress(0.5); if (!released("ship")) throw new Error("no"); });
});
export const many = workflow("many", (flow, input) => flow.map("m", flow.task("list", {}, () => [0, 1, 2, 3]), { input }, async (_, { input }, ctx) => {
  for (let count = 0; count < input; count++) { ctx.emit("n", count); if (count % 100 === 0) await sleep(1); }
}));
export const twice = workflow("twice", (flow, input) => flow.task("t", { input }, async ({ input }, ctx) => {
  ctx.emit("first"); await gate(ctx.runId); ctx.emit("second");
  if (input) await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
}, { retries: 3 }));
export const parent = workflow("parent", (flow) => flow.call("kid", many, flow.task("n", {}, (_, ctx) => (ctx.emit("own"), 1))));
export const both = workflow("both", (flow, input) => flow.task("t", { input }, ({ input }, ctx) => {
  ctx.emit("seen", input); ctx.progress(1, "done");
  return Math.abs(ctx.now() - Date.now()) < 60000 && input;
}));`;

const brief = ({ id, task, attempt, name, retracted }) => `${id} ${task} #${attempt} ${retracted ? "retracted" : name}`;

async function readAll(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

const tried = ["1 try #1 began", "2 try #1 retracted", "3 try #2 began"];

describeStores("emitted events", (store) => {
  test("they reach readers while the task blocks its thread, resume after an id, and end with the run", async () => {
    const p = project(flows, { store: store() });
    const [engine, client] = [await p.open(), await p.connect()];
    const run = await engine.start("talk", undefined, { id: "r" });
    const origin = { task: "say", attempt: 1 };
    const early = [
      { id: 1, name: "token", value: "a", ...origin },
      { id: 2, name: "typed", value: new Map([[1n, new Date(5)]]), ...origin },
      { id: 3, name: "bare", value: undefined, ...origin },
    ];
    for (const handle of [run, client.run("talk", "r")]) {
      const seen = [];
      for await (const event of handle.events()) if (seen.push(event) === 3) break;
      expect(seen).toStrictEqual(early);
    }
    const stop = new AbortController();
    const aborted = readAll(run.events({ after: 3, signal: stop.signal }));
    const closing = await p.connect();
    const closed = closing.run("talk", "r").events({ after: 2 });
    await closed.next();
    const rest = [readAll(closed), aborted];
    stop.abort();
    await closing.close();
    expect(await Promise.all(rest)).toEqual([[], []]);

    const readers = Array.from({ length: 200 }, (_, index) => client.run("talk", "r").events({ after: index % 4 }));
    const reading = Promise.all(readers.map(readAll));
    p.release("r");
    const all = [...early, { id: 4, name: "token", value: "z", ...origin }];
    expect(await reading).toEqual(readers.map((_, index) => all.slice(index % 4)));
    await p.noted("late");
    expect(await readAll(run.events())).toEqual(all);
    await expect(readAll(run.events({ after: -1 }))).rejects.toThrow("events: after must be a whole number from 0");
    await expect(readAll(client.run("talk", "other").events())).rejects.toThrow("there is no run other");

    // A child keeps its own events, and a stream drops them.
    expect((await readAll((await engine.start("parent", undefined, { id: "p" })).events())).map(brief)).toEqual([
      "1 n #1 own",
    ]);
    expect(await readAll(engine.run("many", "p~kid").events())).toHaveLength(4);
    expect(await readAll(engine.stream("both", [7]))).toMatchObject([{ output: 7 }]);
  });

  test("an attempt that fails, crashes, times out or is cancelled is retracted before the next one", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    for (const [workflow, input] of [["flaky", "throw"], ["flaky", "crash"], ["late"]]) {
      const events = await readAll((await engine.start(workflow, input)).events());
      expect(events.map(brief)).toEqual(tried);
      expect(events[1]).toStrictEqual({ id: 2, retracted: true, task: "try", attempt: 1 });
    }

    const cancelled = await engine.start("flaky", "wait");
    const seen = [];
    for await (const event of cancelled.events()) if (seen.push(brief(event)) === 1) await cancelled.cancel();
    await cancelled.retry();
    expect(seen).toEqual(tried.slice(0, 2));
    expect((await readAll(cancelled.events({ after: 2 }))).map(brief)).toEqual(tried.slice(2));

    // A task that only shows progress has nothing to retract, an undo has a label of its own, and a task that
    // was undone counts its attempts from 1 again.
    const saga = await engine.start("saga");
    await expect(saga.result()).rejects.toThrow("no");
    p.release("ship");
    await saga.retry();
    expect((await readAll(saga.events())).map(brief)).toEqual([
      "1 charge #1 charged",
      "2 charge (undo) #1 refunded",
      "3 charge #1 charged",
    ]);
    expect(await engine.store.sql.query("SELECT run FROM flyball.reporting_attempts")).toEqual([]);
  });

  test("a task fails if its run is full, whether it has returned or still runs, and a prune deletes all", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const { sql } = engine.store;
    for (const [id, goesOn] of Object.entries({ returns: false, runs: true })) {
      const run = await engine.start("twice", goesOn, { id });
      const events = run.events();
      await events.next();
      // The store does not count the events again for as long as this time is near.
      await sql.query("UPDATE flyball.emit_counters SET event_count = 1000000, counted_at = flyball.now_ms() + 4000");
      p.release(id);
      await expect(run.result()).rejects.toThrow("ctx.emit: a run can hold at most 1,000,000 events");
      expect((await readAll(events)).map(brief)).toEqual(["2 t #1 retracted"]);
    }
    // A reader is told of deleted events, also if they are the last ones.
    await sql.query("DELETE FROM flyball.emitted_events WHERE id = 1 OR run = (SELECT min(key) FROM flyball.runs)");
    expect(await readAll(engine.run("twice", "returns").events())).toEqual([{ id: 2, missed: 2 }]);
    expect(await readAll(engine.run("twice", "runs").events())).toMatchObject([{ id: 2, missed: 1 }]);
    const slowReader = (await engine.start("many", 200)).events();
    await slowReader.next();
    await until("the runs to end", async () => (await engine.store.history.runs({ unfinished: true }, 1)).length === 0);
    await p.json(["prune", "--older-than", "0s"]);
    expect((await readAll(slowReader)).length).toBeLessThan(256);
    for (const table of ["emitted_events", "emit_counters"])
      expect(await sql.query(`SELECT run FROM flyball.${table}`)).toEqual([]);
  });

  test("the events of a killed node are retracted once, and two nodes write one sequence", slow, async () => {
    const p = project(flows, { store: store() });
    const first = await p.node(["flow.ts", "--slots", "1"]);
    const client = await p.connect();
    const events = (await client.start("flaky", "wait")).events();
    const { value: began } = await events.next();
    await first.kill();
    await Promise.all([1, 2].map(() => p.node(["flow.ts", "--slots", "1", "--in-flight", "2"])));
    expect([began, ...(await readAll(events))].map(brief)).toEqual(tried);

    const all = await readAll((await client.start("many", 10_000)).events());
    expect(all.map(({ id }) => id)).toEqual(Array.from({ length: 40_000 }, (_, index) => index + 1));
    for (const part of [0, 1, 2, 3]) {
      const values = all.filter(({ task }) => task === `m[${part}]`).map(({ value }) => value);
      expect(values).toEqual(Array.from({ length: 10_000 }, (_, index) => index));
    }
  });
});

test("testRun shows events, retractions and progress to its observer, and gives tasks the virtual time", async () => {
  const dated = workflow("dated", (flow) => {
    const before = flow.task("before", {}, (_, ctx) => ctx.now());
    const body = ({ before }, { emit, progress, now, attempt }) => {
      emit("days", Math.floor((now() - before) / 86_400_000));
      if (attempt === 1) throw new Error("no");
      progress(1 + 1e-12, "all");
    };
    return flow.task("try", { before }, body, { retries: 1, after: [flow.sleep("week", "7d")] });
  });
  const seen = [];
  await testRun(dated, undefined, { observe: ({ emitted, progress }) => seen.push(emitted ?? progress) });
  expect(seen.filter(Boolean)).toEqual([
    { id: 1, name: "days", value: 7, task: "try", attempt: 1 },
    { id: 2, retracted: true, task: "try", attempt: 1 },
    { id: 3, name: "days", value: 7, task: "try", attempt: 2 },
    { fraction: 1, note: "all" },
  ]);
});

test.each([
  ["the name must be text of 1 to 100 characters", (ctx) => ctx.emit("a\nb")],
  ["the name must be text", (ctx) => ctx.emit({ token: 1 })],
  ['the value of "big" is larger than 256 KiB', (ctx) => ctx.emit("big", "x".repeat(256 * 1024))],
  ['the value of "f"', (ctx) => ctx.emit("f", { call() {} })],
  ["at most 100,000 events", (ctx) => Array.from({ length: 100_001 }, () => ctx.emit("n"))],
  ["the fraction must be a number from 0 to 1", (ctx) => ctx.progress(50)],
  ["the fraction must be a number from 0 to 1", (ctx) => ctx.progress(NaN)],
  ["the note must be text", (ctx) => ctx.progress(0, 7)],
])("a bad report fails its task with no retry: %s", async (message, report) => {
  const bad = workflow("bad", (flow) => flow.task("t", {}, (_, ctx) => void report(ctx), { retries: 2 }));
  await expect(testRun(bad)).rejects.toMatchObject({ message: expect.stringContaining(message), attempt: 1 });
});
