// What real workers do with tasks that are cut short: undos, doubts and permits.
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { whyWaiting } from "../../dist/client/why.js";
import { workflow } from "../../dist/index.js";
import { testRun } from "../../dist/testing/index.js";
import { describeStores, slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { until } from "../support/until.ts";

const range = (count) => [...Array(count).keys()];
const source = `const list = (flow, count) => flow.task("list", {}, () => [...Array(count).keys()]);
const refund = (name) => ({ undo: (result) => note("refund", name, result) });
export const order = workflow("order", (flow) => [
  flow.map("charge", list(flow, 8), {}, async (i) => { note("charge", i); await gate("answer"); return i; },
    { when: (_, i) => !fs.existsSync(here + "/journal") || !fs.readFileSync(here + "/journal", "utf8").includes("charge " + i), ...refund("order") }),
  flow.task("reserve", {}, async () => { await gate("fail"); throw new Error("no stock"); })]);
export const slow = workflow("slow", (flow, url) => [
  flow.task("late", {}, async (_, { signal }) => { note("begun"); await new Promise((resolve) => (signal.onabort = resolve)); note("aborted"); await gate("late"); return "late"; }, refund("late")),
  flow.task("threw", {}, (_, { signal }) => new Promise((_, reject) => { note("begun"); signal.onabort = () => reject(signal.reason); }), refund("threw")),
  flow.task("request", { url }, http(({ url }) => ({ url, json: 1 })), refund("request"))]);
export const deaf = workflow("deaf", (flow) => flow.task("deaf", {}, async () => { note("pid", process.pid); await gate("never"); }, refund("deaf")));
export const mail = workflow("mail", (flow) => flow.map("send", list(flow, 300), {}, async (i) => { note("send", i); if (i >= 100) await gate("sent"); }, { effect: "at-most-once" }));
export const unstorable = workflow("unstorable", (flow) => flow.task("charge", {}, () => () => {}, { effect: "at-most-once" }));
const write = (wait) => async (i) => { note("enter", i); await wait(i); note("leave", i); };
const mutex = (name) => ({ limit: { name, concurrency: 1 }, timeout: "100ms", fallback: () => "timed out" });
export const stray = workflow("stray", (flow, input) => flow.map("write", input, {}, write(() => sleep(600)), mutex("stray")));
export const hung = workflow("hung", (flow, input) => flow.map("write", input, {}, async (i) => { note("hung", process.pid); if (i === 0) await gate("never"); return i; }, mutex("hung")));
export const neighbour = workflow("neighbour", (flow) => flow.task("wait", {}, async () => { note("neighbour"); await gate("neighbour"); }));`;

describeStores("a kill -9", (store) => {
  test("while the run is failing is followed by a refund for each charge", async () => {
    const p = project(source, { store: store() });
    const args = ["run", "flow.ts", "--workflow", "order", "--id", "x", "--slots", "1"];
    const first = p.spawn(args);
    await p.noted("charge", 8);
    p.release("fail");
    const run = (await p.connect()).run("order", "x");
    await until("the failure", async () => (await run.status()).state === "failing");
    await first.kill();
    p.release("answer");
    expect((await p.cli(args)).code).toBe(1);
    expect(p.journal("refund").sort()).toEqual(range(8).map((i) => `refund order ${i}`));
    expect((await run.status()).unsettled).toEqual([]);
  });
});

test("one crash puts at most 16 tasks in doubt, and why names the bound", slow, async () => {
  const p = project(source);
  const first = p.spawn(["run", "flow.ts", "--workflow", "mail", "--id", "x", "--slots", "1"]);
  await p.noted("send", 116);
  const { store } = await p.connect();
  const [record] = await store.runs.get(["x"]);
  await until("the reason", async () =>
    (await whyWaiting(store, record)).some(({ text }) => text.includes("--max-in-doubt")),
  );
  await first.kill();
  p.release("sent");
  const run = (await p.open({ slots: 1 })).run("mail", "x");
  const result = run.result();
  await until("the doubt", async () => (await run.status()).state === "in-doubt");
  expect((await run.status()).unsettled).toHaveLength(16);
  expect(p.journal("send")).toHaveLength(300);
  await run.retry({ repeat: "send" });
  expect(await result).toHaveLength(300);
  expect(p.journal("send")).toHaveLength(316);
});

test("a cancel waits for results to undo, and a task that throws owes nothing", async () => {
  const answers = [];
  const server = createServer((_, response) => answers.push(response)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  const p = project(source);
  const engine = await p.open({ slots: 1, drain: "1m" });
  const run = await engine.start("slow", `http://127.0.0.1:${server.address().port}/`);
  await p.noted("begun", 2);
  await until("the request", () => answers.length > 0);
  await run.cancel();
  await p.noted("aborted");
  // This is longer than the time that a task without an undo gets to react to its signal.
  await new Promise((resolve) => setTimeout(resolve, 1300));
  p.release("late");
  answers[0].end("paid");
  await expect(run.result()).rejects.toMatchObject({ state: "cancelled", unsettled: [] });
  expect(p.journal("refund").sort()).toEqual(["refund late late", "refund request paid"]);
});

test("a cancel kills a task that outlasts drain and shows it as owed, and a result that cannot be stored is a doubt", async () => {
  const p = project(source);
  const engine = await p.open({ slots: 1, drain: "100ms" });
  const run = await engine.start("deaf", undefined, { id: "d" });
  const [line] = await p.noted("pid");
  await run.cancel();
  await expect(run.result()).rejects.toThrow('run d was cancelled; the undo of "deaf" is owed');
  await until("the kill", () => !isAlive(Number(line.split(" ")[1])));
  expect((await p.cli(["show", "d"])).stdout).toMatch(/deaf +stopped .*undo owed[^]*flyball retry d --assume deaf/);
  expect((await p.cli(["retry", "d", "--assume", "deaf", "--value", "7"])).stdout).toContain(
    "runs its remaining undos",
  );
  await expect(run.result()).rejects.toMatchObject({ state: "cancelled", unsettled: [] });
  expect(p.journal("refund")).toEqual(["refund deaf 7"]);

  const other = await engine.start("unstorable");
  await until("the doubt", async () => (await other.status()).state === "in-doubt");
  expect((await other.status()).unsettled).toMatchObject([
    { kind: "doubt", cause: expect.stringContaining("function") },
  ]);
});

describe.each(["run", "stream"])("the permit of a task that ignores its timeout, in a %s", (mode) => {
  const outputOf = async (engine, name, input) => {
    if (mode === "run") return (await engine.start(name, input)).result();
    for await (const { output, error } of engine.stream(name, [input])) return error ?? output;
  };

  test("is held until the task returns, or until its process has been killed", slow, async () => {
    const p = project(source);
    const engine = await p.open();
    const neighbour = await engine.start("neighbour");
    await p.noted("neighbour");
    expect(await outputOf(engine, "stray", range(3))).toEqual(["timed out", "timed out", "timed out"]);
    const entries = p.journal().filter((line) => /^(enter|leave)/.test(line));
    // A task that was killed never leaves, but none leaves after the next has entered.
    for (const [index, line] of entries.entries())
      if (line.startsWith("leave")) expect(entries[index - 1]).toBe(line.replace("leave", "enter"));
    expect(p.journal("enter")).toHaveLength(3);

    expect(await outputOf(engine, "hung", range(2))).toEqual(["timed out", 1]);
    const [first, second] = p.journal("hung").map((line) => Number(line.split(" ")[1]));
    expect(second).not.toBe(first);
    await until("the kill", () => !isAlive(first));
    p.release("neighbour");
    await neighbour.result();
    expect(p.journal("neighbour")).toHaveLength(1);
  });
});

describe.each([undefined, 3])("with batch %s", (batch) => {
  const over = (flow, one, options) =>
    flow.map(
      "charge",
      flow.task("list", {}, () => range(7)),
      {},
      batch ? (items) => items.map(one) : one,
      { batch, ...options },
    );
  const fail = (flow, after) => flow.task("ship", {}, () => Promise.reject(new Error("no stock")), { after });

  test("exactly the elements that ran are undone, whatever `when` would say afterwards", async () => {
    const [charged, refunds] = [new Set([2]), []];
    const when = (_, i) => {
      if (i === 4) throw new Error("bad");
      return !charged.has(i);
    };
    const charge = (i) => (charged.add(i), i === 0 ? undefined : i);
    const flow = workflow("w", (flow) =>
      fail(flow, [over(flow, charge, { when, fallback: () => "fallback", undo: (i) => refunds.push(i) })]),
    );
    await expect(testRun(flow)).rejects.toThrow(/no stock$/);
    expect(refunds.sort()).toEqual([1, 3, 5, 6, undefined]);
  });

  test("an element whose `when` throws falls back alone", async () => {
    const when = (_, i) => (i === 1 ? Promise.reject(new Error("bad")) : i !== 2);
    for (const undo of [undefined, () => {}]) {
      const options = { when, retries: 1, fallback: (error) => error.message, undo };
      const output = await testRun(workflow("w", (flow) => over(flow, (i) => i, options)));
      expect(output).toEqual([0, "bad", undefined, 3, 4, 5, 6]);
    }
  });

  test("an undo that throws does not keep the other elements from being undone", async () => {
    const refunds = [];
    const undo = (i) => (i === 4 ? Promise.reject(new Error("down")) : refunds.push(i));
    const failed = testRun(workflow("w", (flow) => fail(flow, [over(flow, (i) => i, { undo })])));
    await expect(failed).rejects.toMatchObject({ unsettled: [{ kind: "failed-undo", cause: "down" }] });
    expect(refunds.sort()).toEqual([0, 1, 2, 3, 5, 6]);
  });
});

test("testRun shows an owed undo and a doubt", async () => {
  const hang = () => new Promise(() => {});
  const timed = (options) => workflow("w", (flow) => flow.task("charge", {}, hang, { timeout: 5, ...options }));
  const states = [];
  const observe = ({ undo, state }) => state && states.push(`${undo ? "undo " : ""}${state}`);
  await expect(testRun(timed({ undo() {} }), undefined, { observe })).rejects.toThrow('the undo of "charge" is owed');
  expect(states).toEqual(["undo owed", "failed"]);
  await expect(testRun(timed({ effect: "at-most-once" }))).rejects.toThrow(
    '"charge" waits for a person, since it is in doubt',
  );
});
