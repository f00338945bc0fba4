// The rules in src/policy, each by itself. The navigator's transcripts show them at work in a run.
import { describe, expect, test } from "vitest";
import { countCrash, crashOutcome } from "../../src/policy/crash.ts";
import { firstMode, limitOf } from "../../src/policy/limit.ts";
import * as maps from "../../src/policy/map.ts";
import { logLineOf, nextAttempt } from "../../src/policy/retry.ts";
import { decode, encode, encodeList, withRanFlag } from "../../src/values/codec.ts";
import { limits } from "../../src/values/limits.ts";

const error = { name: "Error", message: "no" };
const threw = { kind: "failed", error };
const overloaded = (retryAfterMs) => ({ kind: "overloaded", error, retryAfterMs });
const retries = { count: 2, delayMs: 1000, factor: 3, delayMsMax: 60_000 };
const next = (step, spec, outcome, now = 0, part = 0) =>
  nextAttempt(step, { step: 1, part }, { runId: "r", attempt: 1, ...spec }, outcome, now);

describe("after a failure", () => {
  test.each([
    ["a retry is left", { retries }, { failures: 1 }, threw, "retry"],
    ["no retry is left", { retries }, { failures: 2 }, threw, "fail"],
    ["no retry is left, with a fallback", { retries, fallback: true }, { failures: 2 }, threw, "fallback"],
    ["another attempt would fail alike", { retries, fallback: true }, {}, { ...threw, final: true }, "fallback"],
    ["a precheck threw", { retries }, { mode: "precheck" }, threw, "retry"],
    ["an undo has a retry left", { retries, fallback: true }, { mode: "undo" }, threw, "retry"],
    ["an undo has no retry left", { fallback: true }, { mode: "undo" }, threw, "fail"],
    ["the fallback threw", { retries, fallback: true }, { mode: "fallback" }, threw, "fail"],
    ["a schema refused the value", { retries, fallback: true }, { mode: "check" }, threw, "fail"],
  ])("the next action is right when %s", (_, step, spec, outcome, action) => {
    expect(next(step, spec, outcome)).toMatchObject({ action, error });
  });

  test("the pause grows by the factor, has up to a quarter of jitter, and stops at the maximum", () => {
    const pauses = (failures) =>
      Array.from(
        { length: 200 },
        (_, part) => next({ retries: { ...retries, count: 9999 } }, { failures }, threw, 0, part).delayMs,
      );
    for (const [failures, ms] of [1000, 3000, 9000].entries()) {
      expect(Math.min(...pauses(failures))).toBeGreaterThanOrEqual(ms);
      expect(Math.max(...pauses(failures))).toBeLessThanOrEqual(1.25 * ms);
      expect(new Set(pauses(failures)).size).toBeGreaterThan(100);
    }
    expect(new Set(pauses(5000))).toEqual(new Set([60_000]));
  });

  test("the fallback keeps the attempt's number, and none of the task's setbacks", () => {
    const setbacks = { strikes: 1, crashes: 2, losses: 3, overloads: 4, overloadedSince: 5, excuses: 6 };
    const { spec } = next(
      { fallback: true },
      { attempt: 7, ...setbacks, alone: true, once: true, unsure: true },
      threw,
    );
    expect(spec).toEqual({ runId: "r", attempt: 7, mode: "fallback", error });
  });

  test("the log promises another try only if one will come", () => {
    const retry = next({ retries: { ...retries, delayMsMax: 1000 } }, {}, threw);
    expect(logLineOf(retry, true)).toBe("failed: Error: no; trying again in 1 s");
    expect(logLineOf(retry, false)).toBe("failed: Error: no");
    expect(logLineOf(next({ fallback: true }, {}, threw), true)).toBe("failed: Error: no");
    expect(logLineOf(next({}, { mode: "fallback" }, threw), true)).toBe("the fallback failed: Error: no");
  });
});

describe("an excused failure", () => {
  const excused = (overload) => ({ ...threw, excused: true, overload: { kind: "busy", mayRepeat: true, ...overload } });

  /** The decisions for a task that always ends in the same way. */
  function decisionsFor(step, outcome) {
    const all = [next(step, {}, outcome)];
    while (all.at(-1).action === "retry") all.push(next(step, all.at(-1).spec, outcome));
    return all;
  }

  test("is tried again ten times after growing pauses, and then fails with its own error", () => {
    const all = decisionsFor({}, excused());
    expect(all.pop()).toMatchObject({ action: "fail", error, spec: { attempt: 11 } });
    all.forEach(({ delayMs, spec, error }, index) => {
      expect([spec.failures, error]).toEqual([undefined, undefined]);
      expect(delayMs).toBeGreaterThanOrEqual(Math.min(1000, 25 * 2 ** index));
      expect(delayMs).toBeLessThanOrEqual(Math.min(1000, 32 * 2 ** index));
    });
  });

  test("leaves the task all its retries, and has one bound for all of them", () => {
    const failures = decisionsFor({ retries }, excused()).map(({ spec }) => spec.failures ?? 0);
    expect(failures).toEqual([...Array(10).fill(0), 1, 2, 2]);
  });

  test("is tried again only twice if it is a timeout", () => {
    expect(decisionsFor({}, excused({ kind: "timeout" })).map(({ action }) => action)).toEqual([
      "retry",
      "retry",
      "fail",
    ]);
  });

  test("waits for Retry-After, as an ordinary retry does, unless that is too far off", () => {
    const asks = (retryAfterMs, isExcused) => ({ ...excused({ retryAfterMs }), excused: isExcused });
    expect(next({}, {}, asks(5000, true))).toMatchObject({ action: "retry", delayMs: 5000 });
    expect(next({ retries }, {}, asks(5000))).toMatchObject({ delayMs: 5000, spec: { failures: 1 } });
    expect(next({}, {}, asks(5000)).action).toBe("fail");
    expect(next({}, {}, asks(limits.overloadedMs + 1, true)).action).toBe("fail");
    expect(next({ retries }, {}, asks(limits.overloadedMs + 1, true)).delayMs).toBeLessThanOrEqual(1250);
  });

  test("is explained in the log, unless no attempt will follow", () => {
    const retry = next({}, {}, excused({ retryAfterMs: 1000 }));
    expect(logLineOf(retry, true)).toBe(
      "failed: Error: no; too many tasks were probably running, so Flyball lowered the concurrency and is trying again in 1 s without using a retry",
    );
    expect(logLineOf(retry, false)).toBe("failed: Error: no");
  });
});

describe("an overload", () => {
  test("waits as long as the service asks, but never not at all, and spends no retry", () => {
    expect(next({}, {}, overloaded(5000), 7)).toEqual({
      action: "retry",
      spec: { runId: "r", attempt: 2, overloads: 1, overloadedSince: 7 },
      delayMs: 5000,
      reason: "overloaded: no",
    });
    expect(next({}, {}, overloaded(0)).delayMs).toBeGreaterThanOrEqual(25);
    expect(next({}, { overloads: 2 }, overloaded()).delayMs).toBeGreaterThanOrEqual(800);
  });

  test("becomes a failure when it would last over 15 minutes, and the retry starts a new period", () => {
    const at = (now) => next({ retries }, { overloads: 1, overloadedSince: 0 }, overloaded(1000), now);
    expect(at(limits.overloadedMs - 1000).error).toBeUndefined();
    expect(at(limits.overloadedMs - 999).error.message).toBe("no (the overload would last over 15 min)");
    expect(at(limits.overloadedMs - 999).spec).toEqual({ runId: "r", attempt: 2, failures: 1 });
  });
});

test("a precheck and an attempt that never began are not counted or logged", () => {
  const precheck = { key: "k", cost: 2 };
  expect(next({}, { mode: "precheck" }, { kind: "precheck", ...precheck })).toEqual({
    action: "retry",
    spec: { runId: "r", attempt: 1, precheck },
    delayMs: 0,
  });
  const returned = next({}, {}, { kind: "returned", delayMs: 100 });
  expect([returned.spec.attempt, returned.delayMs, logLineOf(returned, true)]).toEqual([1, 100, undefined]);
});

test("a task fails when it is lost for the 100th time, whatever retries it has", () => {
  const lost = (losses) => next({ retries }, { losses }, { kind: "lost", reason: "its node was lost" });
  expect(lost(98)).toMatchObject({ action: "retry", spec: { losses: 99 }, delayMs: 0 });
  expect(lost(99)).toMatchObject({
    action: "fail",
    error: { message: "it was cut short 100 times, last because its node was lost" },
  });
});

test.each([
  ["was a bystander", 3, false, {}, { strikes: 1 }],
  ["was a bystander again", 3, false, { strikes: 1 }, { strikes: 2, alone: true }],
  ["had the thread", 3, true, { crashes: 2 }, { strikes: 1, alone: true }],
  ["was alone, waiting", 1, false, { strikes: 9 }, { crashes: 1, alone: true }],
  [
    "was alone for the third time",
    1,
    true,
    { crashes: 2 },
    { name: "Crash", message: "it crashed its process 3 times: the process exited" },
  ],
])("a crash is counted against a task that %s", (_, startedCount, hadThread, counts, expected) => {
  expect(countCrash(counts, crashOutcome("exited", startedCount, hadThread))).toEqual(expected);
});

describe("a limit", () => {
  test("counts a task's cost against its rate if it has one, and else against its concurrency", () => {
    expect(limitOf({})).toBeUndefined();
    expect(limitOf({ limit: { name: "a", concurrency: 8, cost: 3 } })).toMatchObject({
      weight: 3,
      capacity: 8,
      gapMs: 0,
    });
    expect(limitOf({ limit: { name: "a", concurrency: 8, perSecond: 10 } }, { key: "", cost: 3 })).toMatchObject({
      weight: 1,
      capacity: 8,
      gapMs: 300,
    });
  });

  test("is shared by name and key, whether the key is fixed or computed", () => {
    const idOf = (name, key, precheck) => limitOf({ limit: { name, key, concurrency: 1 } }, precheck).id;
    expect(idOf("a", "x")).toBe(idOf("a", undefined, { key: "x", cost: 5 }));
    expect(new Set([idOf("a", "x"), idOf("a", "y"), idOf("b", "x"), idOf("a")]).size).toBe(4);
  });

  test.each([
    [{ limit: {} }, undefined],
    [{ when: true }, undefined],
    [{ undo: true }, undefined],
    [{ limit: { computed: true } }, "precheck"],
    [{ limit: {}, when: true }, "precheck"],
    [{ undo: true, when: true }, "precheck"],
    [{ verb: "input" }, "check"],
  ])("the first attempt of %j has the mode %s", (step, mode) => expect(firstMode(step)).toBe(mode));
});

describe("a map", () => {
  const step = { name: "m" };

  test("takes only an array, of at most a million elements", () => {
    expect(maps.checkList(step, new Array(limits.mapElements))).toHaveLength(limits.mapElements);
    expect(() => maps.checkList(step, new Set())).toThrow('the list of "m" must be an array');
    expect(() => maps.checkList(step, new Array(limits.mapElements + 1))).toThrow(
      'the list of "m" has 1000001 elements; the limit is 1000000',
    );
  });

  test.each([
    [undefined, [1, 2, 3]],
    [1, [[1], [2], [3]]],
    [2, [[1, 2], [3]]],
    [5, [[1, 2, 3]]],
  ])("with batch %s has the parts %j", (batch, parts) => {
    expect(maps.countParts({ batch }, [1, 2, 3])).toBe(parts.length);
    expect(parts.map((_, part) => decode(maps.partArgument({ batch }, [1, 2, 3], part)))).toEqual(parts);
  });

  test("gathers one result for each element, without the flags that an undo needs", () => {
    expect(decode(maps.gatherResults(step, [encode([1]), encode(undefined)]))).toEqual([[1], undefined]);
    const parts = [[withRanFlag(encode(1), true), withRanFlag(encode(undefined), false)], [encode([3])]];
    expect(decode(maps.gatherResults({ batch: 2 }, parts.map(encodeList)))).toEqual([1, undefined, [3]]);
  });

  test("fails as soon as its results are too large to be one value", () => {
    expect(() => maps.checkResultBytes(step, limits.valueBytes - 9, 2)).not.toThrow();
    expect(() => maps.checkResultBytes(step, limits.valueBytes - 8, 2)).toThrow('the list of results of "m"');
  });

  test("leaves out the elements that `when` skipped or threw for", () => {
    expect(maps.leftOutBy({ skipped: [0, 3], failed: [[1, error]] })).toEqual(new Set([0, 1, 3]));
  });
});
