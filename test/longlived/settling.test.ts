// The rules for unknown outcomes, doubts and signals, on a real navigator and store. The test says how each attempt ends.
import { describe, expect, test } from "vitest";
import { cancelRun } from "../../src/client/cancel.ts";
import { RunError } from "../../src/client/errors.ts";
import { retryRun, retryRuns } from "../../src/client/retry.ts";
import { sendSignal } from "../../src/client/signal.ts";
import { readStatus } from "../../src/client/status.ts";
import { whyWaiting } from "../../src/client/why.ts";
import { timeoutOutcome } from "../../src/workflow/attempt.ts";
import { workflow } from "../../src/index.ts";
import { decode, elementsOf, ranFlagOf } from "../../src/values/codec.ts";
import { nothing, scriptedNode } from "../support/scripted-node.ts";

const done = { kind: "done" };
const threw = { kind: "failed", error: { name: "Error", message: "no" } };
const lost = { kind: "lost", reason: "its node was lost" };
const returned = { kind: "returned" };
const timeout = timeoutOutcome(1000);
const unstorable = { ...threw, final: true, unknown: true };
const once = { effect: "at-most-once" };
const undo = nothing;

const stateOf = async (r, id = "r") => (await r.record(id)).state;
const flagsOf = async (r, id = "r") => [(await r.record(id)).inDoubt, (await r.record(id)).owesUndo];
const lastArgument = (r) => decode(r.jobs.at(-1).decoded.args.at(-1));
/** Step 1 has the options, and step 2 runs beside it. */
const pair = (options) =>
  scriptedNode((flow) => [flow.task("charge", {}, nothing, options), flow.task("other", {}, nothing)]);
/** Step 2 has the options, and uses the result of step 1, which has an undo. */
const chain = async (options) => {
  const r = await scriptedNode((flow) =>
    flow.task("charge", { a: flow.task("hold", {}, nothing, { undo }) }, nothing, options),
  );
  await r.end("r", 1);
  return r;
};

describe("a task with an undo whose outcome is unknown", () => {
  test.each([
    ["is lost while the run is failing", (r) => r.end("r", 2, threw).then(() => r.end("r", 1, lost))],
    [
      "was lost earlier, and is waiting in the queue when the run fails",
      async (r) => {
        await r.end("r", 1, lost);
        await r.end("r", 2, threw);
        await r.end("r", 1, returned);
      },
    ],
  ])("is repeated and then undone if it %s", async (_, play) => {
    const r = await pair({ undo });
    await play(r);
    expect(r.jobs.at(-1).decoded.spec).toMatchObject({ attempt: 2, forUndo: true, round: undefined });
    await r.end("r", 1, done, { value: "receipt" });
    expect([r.jobs.at(-1).step, lastArgument(r)]).toEqual([-1, "receipt"]);
    await r.end("r", -1);
    expect([await stateOf(r), await flagsOf(r), await r.unsettled()]).toEqual(["failed", [false, false], []]);
  });

  test.each([
    ["times out", { undo }, [timeout]],
    ["returns what cannot be stored", { undo }, [unstorable]],
    ["is lost, and throws when it is repeated", { undo }, [lost, threw]],
    ["times out, and throws on its retry", { undo, retries: { count: 1, delay: 0 } }, [timeout, threw]],
  ])("is owed if it %s, and holds back no other undo", async (_, options, outcomes) => {
    const r = await chain(options);
    for (const outcome of outcomes) await r.end("r", 2, outcome);
    await r.end("r", -1);
    expect(r.started()).not.toContain("r -2");
    expect([await stateOf(r), await flagsOf(r), await r.unsettled()]).toEqual([
      "failed",
      [false, true],
      ["owed-undo charge"],
    ]);
    expect((await readStatus(r.store, await r.record())).tasks.map((task) => task.undo)).toEqual(["done", "owed"]);
  });

  test("is owed, and not started again, after a cancel", async () => {
    const r = await pair({ undo });
    await r.perform(cancelRun, "r");
    await r.end("r", 1, lost);
    await r.end("r", 2, lost);
    expect([await stateOf(r), r.started(), await r.unsettled()]).toEqual([
      "cancelled",
      ["r 1", "r 2"],
      ["owed-undo charge"],
    ]);
    const [{ text }] = await whyWaiting(r.store, await r.record());
    for (const flag of ["assume", "repeat", "dismiss"]) expect(text).toContain(`flyball retry r --${flag} charge`);

    await r.perform(retryRun, "r", { repeat: "charge" });
    await r.end("r", 1);
    await r.end("r", -1);
    expect([await stateOf(r), r.started().slice(2), await r.unsettled()]).toEqual(["cancelled", ["r 1", "r -1"], []]);
  });

  test("is owed after its fallback only if the run then fails", async () => {
    for (const [outcome, state, unsettled] of [
      [done, "completed", []],
      [threw, "failed", ["owed-undo charge"]],
    ]) {
      const r = await pair({ undo, fallback: nothing });
      await r.end("r", 1, timeout);
      await r.end("r", 1);
      expect(await r.unsettled()).toEqual([]);
      await r.end("r", 2, outcome);
      expect([await stateOf(r), await r.unsettled()]).toEqual([state, unsettled]);
      if (state === "completed") continue;
      await expect(r.perform(retryRun, "r", { repeat: true })).rejects.toThrow("cannot be repeated");
      await r.perform(retryRun, "r", { assume: { task: "charge", value: "found" } });
      expect([r.jobs.at(-1).step, lastArgument(r)]).toEqual([-1, "found"]);
    }
  });

  test("goes forward under its old key on a retry, unless its input was undone", async () => {
    const alone = await pair({ undo });
    await alone.end("r", 2);
    await alone.end("r", 1, timeout);
    await alone.perform(retryRun, "r");
    expect(alone.jobs.at(-1).decoded.spec).toMatchObject({ attempt: 2, round: undefined });
    await alone.end("r", 1);
    expect([await stateOf(alone), await flagsOf(alone)]).toEqual(["completed", [false, false]]);

    const r = await chain({ undo });
    await r.end("r", 2, timeout);
    await r.end("r", -1);
    await r.perform(retryRun, "r");
    await r.end("r", 2);
    await r.end("r", -2);
    expect([await stateOf(r), r.started(), await r.unsettled()]).toEqual([
      "failed",
      ["r 1", "r 2", "r -1", "r 2", "r -2"],
      [],
    ]);
  });

  test("gets a new key after it was dismissed, since the person may have undone it", async () => {
    const r = await pair({ undo });
    await r.end("r", 2);
    await r.end("r", 1, timeout);
    await r.perform(retryRun, "r", { dismiss: "charge" });
    expect([await stateOf(r), await flagsOf(r), r.started()]).toEqual(["failed", [false, false], ["r 1", "r 2"]]);
    await r.perform(retryRun, "r");
    expect(r.jobs.at(-1).decoded.spec.round).toBe(1);
  });
});

test("after a retry, a task waits for an undone task although a finished step stands between them", async () => {
  const r = await scriptedNode((flow) => {
    const pause = flow.sleep("pause", 0, { after: [flow.task("charge", {}, nothing, { undo })] });
    return flow.task("ship", {}, nothing, { after: [pause] });
  });
  await r.end("r", 1);
  await r.end("r", 3, threw);
  await r.end("r", -1);
  await r.perform(retryRun, "r");
  expect(r.started().slice(3)).toEqual(["r 1"]);
  await r.end("r", 1);
  expect(r.started().slice(3)).toEqual(["r 1", "r 3"]);
});

test("an assumed batch is undone only for the elements that `when` let through", async () => {
  const options = { batch: 3, when: nothing, undo };
  const r = await scriptedNode((flow) => flow.map("charge", flow.task("list", {}, nothing), {}, nothing, options));
  await r.end("r", 1, done, { value: [0, 1, 2] });
  await r.end("r", 2, { kind: "precheck", key: "", cost: 1, selection: { skipped: [1], failed: [] } });
  await r.end("r", 2, timeout);
  const assume = (value) => r.perform(retryRun, "r", { assume: { task: "charge[0]", value } });
  await expect(assume(["a"])).rejects.toThrow("a list of 2");
  for (const value of [
    ["a", "c"],
    ["a", null, "c"],
  ]) {
    await assume(value);
    const result = r.jobs.at(-1).decoded.args.at(-1);
    expect([elementsOf(result).map(ranFlagOf), decode(result)[2]]).toEqual([[true, false, true], "c"]);
    await r.end("r", -2, threw);
  }
});

test("a task that threw, or that never began, owes nothing", async () => {
  const r = await scriptedNode((flow) => ["a", "b"].map((name) => flow.task(name, {}, nothing, { undo })));
  await r.end("r", 1, threw);
  await r.end("r", 2, returned);
  expect([await stateOf(r), r.started(), await flagsOf(r)]).toEqual(["failed", ["r 1", "r 2"], [false, false]]);
});

describe("an at-most-once task", () => {
  test.each([
    ["times out with no retries", {}, timeout],
    ["times out and has a fallback", { fallback: nothing }, timeout],
    ["returns what cannot be stored", { retries: 2 }, unstorable],
    ["is lost", {}, lost],
  ])("is in doubt if it %s, and only an explicit choice repeats it", async (_, options, outcome) => {
    const r = await pair({ ...once, ...options });
    await r.end("r", 1, outcome);
    expect([await stateOf(r), await flagsOf(r)]).toEqual(["running", [true, false]]);
    await r.end("r", 2);
    await expect(r.perform(retryRun, "r")).rejects.toThrow(/needs a decision first.*--repeat charge.*--assume charge/);
    await expect(r.perform(retryRun, "r", { dismiss: "charge" })).rejects.toThrow("still needs the task's result");
    expect([await stateOf(r), r.started()]).toEqual(["in-doubt", ["r 1", "r 2"]]);
    await r.perform(retryRun, "r", { repeat: "charge" });
    await r.end("r", 1);
    expect([await stateOf(r), await flagsOf(r)]).toEqual(["completed", [false, false]]);
  });

  test("is repeated once for a decision that is stored twice", async () => {
    const r = await pair(once);
    await r.end("r", 1, lost);
    await retryRun(r.store, await r.record(), { repeat: true });
    const body = r.db.sql("SELECT body FROM events WHERE type = 'retry'").pluck().get();
    await r.advance();
    await r.end("r", 1, lost);
    await r.store.runs.postEvent(["r"], { type: "retry", body }, ["running"]);
    await r.advance();
    expect([r.started(), await r.unsettled()]).toEqual([["r 1", "r 2", "r 1"], ["doubt charge"]]);
  });

  test("that a cancel left in doubt is still in doubt after a retry", async () => {
    const r = await scriptedNode((flow) => flow.task("charge", {}, nothing, once));
    await r.perform(cancelRun, "r");
    await r.end("r", 1, lost);
    expect(await stateOf(r)).toBe("cancelled");
    await r.perform(retryRun, "r");
    expect([await stateOf(r), r.started()]).toEqual(["in-doubt", ["r 1"]]);
  });

  test("is not run anew by a retry that runs its undone input again", async () => {
    const r = await chain(once);
    await r.perform(cancelRun, "r");
    await r.end("r", 2, lost);
    await r.end("r", -1);
    await expect(r.perform(retryRun, "r")).rejects.toThrow("needs a decision first");
    expect(await retryRuns(r.store, [await r.record()])).toMatchObject({ retried: [], skipped: ["needsDecision"] });
    // The navigator keeps the rule too, for a retry that was checked against an older state of the run.
    await r.store.runs.postEvent(["r"], { type: "retry" }, ["cancelled"]);
    await r.advance();
    expect([await stateOf(r), r.started(), await r.unsettled()]).toEqual([
      "cancelled",
      ["r 1", "r 2", "r -1"],
      ["doubt charge"],
    ]);
  });

  test.each(["assume", "repeat", "dismiss"])(
    "does not restart a cancelled run when it is settled by %s",
    async (how) => {
      const r = await scriptedNode((flow) => [
        flow.task("charge", {}, nothing, { undo }),
        flow.task("mail", {}, nothing, once),
      ]);
      await r.end("r", 1);
      await r.perform(cancelRun, "r");
      await r.end("r", 2, lost);
      await r.end("r", -1);
      expect((await whyWaiting(r.store, await r.record()))[0].text).toMatch(/--dismiss mail.*--assume mail/);
      await r.perform(retryRun, "r", { [how]: how === "assume" ? { task: "mail" } : "mail" });
      expect([await stateOf(r), await flagsOf(r), r.started()]).toEqual([
        "cancelled",
        [false, false],
        ["r 1", "r 2", "r -1"],
      ]);
      await r.perform(retryRun, "r");
      expect(r.started().slice(3)).toEqual(how === "assume" ? ["r 1"] : ["r 1", "r 2"]);
    },
  );

  test("has an undo that is in doubt when that is cut short, and a retry does not repeat it", async () => {
    const r = await pair({ ...once, undo });
    await r.end("r", 1);
    await r.end("r", 2, threw);
    await r.end("r", -1, lost);
    expect([await flagsOf(r), await r.unsettled()]).toEqual([[true, true], ["undo-in-doubt charge"]]);
    await expect(r.perform(retryRun, "r")).rejects.toThrow("needs a decision first");
    await r.perform(retryRun, "r", { dismiss: "charge" });
    expect([await stateOf(r), await flagsOf(r), r.started()]).toEqual([
      "failed",
      [false, false],
      ["r 1", "r 2", "r -1"],
    ]);
  });

  test("takes a second assumed result in place of a wrong one, and its dependents run again", async () => {
    const r = await scriptedNode((flow) => {
      const charge = flow.task("charge", {}, nothing, once);
      return flow.task("mail", { text: flow.task("format", { charge }, nothing) }, nothing);
    });
    const assume = (value) => r.perform(retryRun, "r", { assume: { task: "charge", value } });
    await r.end("r", 1, lost);
    await assume("wrong");
    await expect(assume("right")).rejects.toThrow("that result is in use");
    await r.end("r", 2);
    await r.end("r", 3, threw);
    await expect(r.perform(retryRun, "r", { assume: { task: "format", value: 1 } })).rejects.toThrow(
      "no task of the run r",
    );
    await assume("right");
    expect([r.started(), lastArgument(r)]).toEqual([["r 1", "r 2", "r 3", "r 2"], "right"]);
  });

  test("takes a corrected result for an undo that failed on the wrong one", async () => {
    const r = await scriptedNode((flow) =>
      flow.map("charge", flow.task("list", {}, nothing), {}, nothing, { ...once, undo }),
    );
    const assume = (value) => r.perform(retryRun, "r", { assume: { task: "charge[1]", value } });
    await r.end("r", 1, done, { value: [1, 2] });
    await r.perform(cancelRun, "r");
    await r.end("r", 2, returned, { part: 0 });
    await r.end("r", 2, lost, { part: 1 });
    await assume("wrong");
    await r.end("r", -2, threw);
    expect((await whyWaiting(r.store, await r.record()))[0].text).toContain("that you assumed is wrong");
    await assume("right");
    expect(lastArgument(r)).toBe("right");
    await r.end("r", -2);
    expect([await stateOf(r), await flagsOf(r)]).toEqual(["cancelled", [false, false]]);
  });
});

describe("a child", () => {
  const parentOf = (options, callOptions = {}) => {
    const inner = workflow("inner", (flow) => flow.task("charge", {}, nothing, options));
    const middle = workflow("middle", (flow) => flow.call("b", inner, undefined));
    return scriptedNode((flow) => [flow.call("a", middle, undefined, callOptions), flow.task("other", {}, nothing)]);
  };

  test("shows its doubt on its ancestors, which take the decision for it", async () => {
    const r = await parentOf(once);
    await r.end("r", 2);
    await r.end("r~a~b", 1, lost);
    expect([await stateOf(r), await stateOf(r, "r~a"), await flagsOf(r)]).toEqual([
      "in-doubt",
      "in-doubt",
      [true, false],
    ]);
    expect((await whyWaiting(r.store, await r.record())).filter(({ kind }) => kind === "in-doubt")).toEqual([
      expect.objectContaining({
        kind: "in-doubt",
        run: "r~a~b",
        text: expect.stringContaining("retry r~a~b --repeat"),
      }),
    ]);
    await r.perform(retryRun, "r", { repeat: "charge" });
    expect([await stateOf(r), await flagsOf(r)]).toEqual(["running", [false, false]]);
    await r.end("r~a~b", 1);
    expect(await stateOf(r)).toBe("completed");
  });

  test("finishes its running task when its parent fails, and a retry does not run that task again", async () => {
    const r = await parentOf(once);
    await r.end("r", 2, threw);
    expect(await stateOf(r, "r~a~b")).toBe("cancelling");
    expect((await r.record("r~a~b")).stopReason).toEqual({ cancelled: true, repeats: true });
    await r.end("r~a~b", 1);
    expect(await stateOf(r)).toBe("failed");
    await r.perform(retryRun, "r");
    await r.end("r", 2);
    await r.advance();
    expect([await stateOf(r), r.started().sort()]).toEqual(["completed", ["r 2", "r 2", "r~a~b 1"]]);
  });

  test("whose undo fails is the parent's to show and to retry, and no fallback hides it", async () => {
    const saga = workflow("saga", (flow) => flow.task("last", { b: flow.task("b", {}, nothing, { undo }) }, nothing));
    const r = await scriptedNode((flow) => {
      const first = flow.task("first", {}, nothing, { undo });
      return flow.call("saga", saga, undefined, { after: [first], fallback: nothing });
    });
    await r.end("r", 1);
    await r.end("r~saga", 1);
    await r.end("r~saga", 2, threw);
    await r.end("r~saga", -1, threw);
    expect(new RunError(await r.record()).message).toContain(
      'then the undo of "b" of the child run r~saga failed on attempt 1: no',
    );
    await r.perform(retryRun, "r");
    await r.end("r~saga", -1);
    await r.end("r", -1);
    expect(r.started().slice(3)).toEqual(["r~saga -1", "r~saga -1", "r -1"]);
    expect(new RunError(await r.record()).message).toMatch(/"last" of the child run r~saga failed on attempt 1: no$/);

    await r.perform(retryRun, "r");
    await r.end("r", 1);
    const [again] = r.started().at(-1).split(" ");
    await r.end(again, 1);
    await r.end(again, 2);
    expect(await stateOf(r)).toBe("completed");
  });

  test("that was undone refuses a signal, and names the child that has taken its place", async () => {
    const kid = workflow("kid", (flow) => flow.task("t", { ok: flow.signal("ok") }, nothing, { undo }));
    const r = await scriptedNode((flow) => flow.task("last", { kid: flow.call("kid", kid, undefined) }, nothing));
    await r.perform(sendSignal, "r~kid", "ok", 1);
    await r.end("r~kid", 2);
    await r.end("r", 2, threw);
    await r.end("r~kid", -2);
    await r.perform(retryRun, "r");
    await expect(r.perform(sendSignal, "r~kid", "ok", 1)).rejects.toThrow("its call now runs as r~kid~again1");
  });

  test("repeats and undoes a task that is lost while its parent is failing", async () => {
    const r = await parentOf({ undo });
    await r.end("r", 2, threw);
    await r.end("r~a~b", 1, lost);
    await r.end("r~a~b", 1);
    await r.end("r~a~b", -1);
    await r.advance();
    expect([await stateOf(r), await r.unsettled()]).toEqual(["failed", []]);
  });

  test.each([
    ["has undos", { undo }, {}],
    ["is undone by the undo of a call above it", {}, { undo }],
  ])("that %s is retried only through its parent", async (_, options, callOptions) => {
    const r = await parentOf(options, callOptions);
    await r.end("r", 2);
    await r.end("r~a~b", 1, threw);
    await expect(r.perform(retryRun, "r~a~b")).rejects.toThrow("retry the parent: flyball retry r");
    await r.perform(retryRun, "r");
    await r.end("r~a~b", 1);
    expect(await stateOf(r)).toBe("completed");
  });

  test("whose failed undo is settled lets its parent finish undoing, and does not go forward", async () => {
    const r = await parentOf({ undo });
    await r.end("r~a~b", 1);
    await r.end("r", 2, threw);
    await r.end("r~a~b", -1, threw);
    expect([await flagsOf(r), await r.unsettled()]).toEqual([[false, true], ["failed-undo charge"]]);
    await r.perform(retryRun, "r~a~b");
    await r.end("r~a~b", -1);
    expect([await stateOf(r), await flagsOf(r), await stateOf(r, "r~a~b")]).toEqual([
      "failed",
      [false, false],
      "cancelled",
    ]);
    await expect(r.perform(retryRun, "r~a~b")).rejects.toThrow("retry the parent");
  });
});

describe("an acknowledged signal", () => {
  const schema = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } };
  const approval = (options = {}) =>
    scriptedNode((flow) => [flow.task("work", {}, nothing), flow.signal("ok", { schema, ...options })]);
  const large = "y".repeat(5000);

  test.each([
    [
      "arrives with the failure",
      async (r, value) => {
        await sendSignal(r.store, await r.record(), "ok", value);
        await r.end("r", 1, threw);
      },
    ],
    [
      "is waiting for its check",
      async (r, value) => {
        await r.perform(sendSignal, "r", "ok", value);
        await r.end("r", 1, threw);
        await r.end("r", 2, returned);
      },
    ],
  ])("is kept for a retry if it %s", async (_, play) => {
    for (const value of ["small", large]) {
      const r = await approval();
      await play(r, value);
      expect(await stateOf(r)).toBe("failed");
      await r.perform(retryRun, "r");
      expect(decode(r.jobs.findLast(({ step }) => step === 2).decoded.args[0])).toBe(value);
      await expect(r.perform(sendSignal, "r", "ok", "other")).rejects.toThrow("with another value");
      await r.end("r", 2, done, { value });
      await r.end("r", 1, done, { value: 1 });
      expect(decode(await r.store.runs.output((await r.record()).key))).toEqual([1, value]);
    }
  });

  test("may be sent again before any navigator has seen it, but not with another value", async () => {
    const r = await approval();
    const send = async (by) => sendSignal(r.store, await r.record(), "ok", { by });
    for (const by of ["ann", "ann"]) await send(by);
    await expect(send("bo")).rejects.toThrow("has been sent already, with another value");
  });

  test("is one of two that are sent together, and the other is refused", async () => {
    const r = await approval();
    const record = await r.record();
    const answers = await Promise.allSettled(["ann", "bo"].map((by) => sendSignal(r.store, record, "ok", by)));
    expect(answers.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
  });

  test("is not one that comes after its timeout, even if no navigator has seen the timeout yet", async () => {
    const r = await approval({ timeout: "1s", fallback: nothing });
    r.db.sql("UPDATE events SET due = due - 1000 WHERE type = 'timer'").run();
    await expect(sendSignal(r.store, await r.record(), "ok", 1)).rejects.toThrow("has timed out");
  });
});

test("a child that a person settles just as its parent is retried still answers the parent's new call", async () => {
  const child = workflow("child", (flow) => flow.task("charge", {}, nothing, { undo }));
  const r = await scriptedNode((flow, input) => flow.call("kid", child, input));
  await r.perform(cancelRun, "r");
  await r.end("r~kid", 1, lost);
  expect([await stateOf(r), await r.unsettled()]).toEqual(["cancelled", ["owed-undo charge"]]);

  await retryRun(r.store, await r.record("r~kid"), { dismiss: "charge" });
  await r.perform(retryRun, "r");
  await r.end("r~kid", 1);
  expect([await stateOf(r), await stateOf(r, "r~kid")]).toEqual(["completed", "completed"]);
});
