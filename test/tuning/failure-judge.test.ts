// Which failures a limiter blames on its own concurrency. The clock is virtual, and the tasks are only grants.
import { expect, test } from "vitest";
import { Clock } from "../../sim/clock.ts";
import { Admission } from "../../src/admission/admission.ts";

function node() {
  const clock = new Clock();
  const admission = new Admission(new Map(), { now: () => clock.now, after: (ms, action) => clock.after(ms, action) });
  const step = { name: "task", verb: "map", needs: [], after: [], effect: "at-least-once" };
  const limiter = admission.limiter({ signature: "task", step });
  const verdicts = [];
  const wait = (ms) => {
    let isOver = false;
    clock.after(ms, () => (isOver = true));
    clock.runUntil(() => isOver);
  };
  const begin = (count) => Array.from({ length: count }, () => limiter.begin());
  const succeed = (grants) => {
    wait(100);
    for (const grant of grants) limiter.end(grant, { outcome: { kind: "done" }, ms: 100 });
  };
  const fail = (grants, sign, message = "no licence 7") => {
    const outcome = { kind: "failed", error: { name: "Error", message }, overload: { mayRepeat: true, ...sign } };
    for (const grant of grants) limiter.end(grant, { outcome, ms: 100 }, (verdict) => verdicts.push(verdict));
  };
  return { limiter, verdicts, wait, begin, succeed, fail };
}

const unrecognized = { kind: "unrecognized" };

test("refusals beyond a capacity are excused, and the limit becomes that capacity", () => {
  const { limiter, verdicts, begin, fail } = node();
  fail(begin(16).slice(10), { kind: "refused" });
  expect(verdicts).toEqual(Array(6).fill(true));
  expect(limiter.updateLimit()).toBe(10);
});

test("the refusal of a single call that nothing came before is not excused", () => {
  const { verdicts, begin, fail } = node();
  fail(begin(1), { kind: "refused" });
  expect(verdicts).toEqual([false]);
});

test("a service that goes down is given five seconds", () => {
  const { verdicts, wait, begin, succeed, fail } = node();
  succeed(begin(16));
  for (let second = 0; second < 7; second++) {
    fail(begin(1), { kind: "busy" });
    wait(1000);
  }
  expect(verdicts).toEqual([true, true, true, true, true, false, false]);
});

test("an unrecognized error is excused if it fails every call beyond some number", () => {
  const { limiter, verdicts, begin, succeed, fail } = node();
  succeed(begin(16));
  fail(begin(64).slice(40), unrecognized);
  expect(verdicts).toEqual(Array(24).fill(true));
  expect(limiter.updateLimit()).toBe(40);
});

test("an unrecognized error that fails scattered calls is their own, and is reported within a second", () => {
  const { limiter, verdicts, wait, begin, succeed, fail } = node();
  succeed(begin(16));
  const grants = begin(64);
  fail([grants[20], grants[35], grants[60]], unrecognized);
  wait(1000);
  expect(verdicts).toEqual([false, false, false]);
  expect(limiter.updateLimit()).toBe(64);
});

test("an unrecognized error that fails every call is their own", () => {
  const { verdicts, wait, begin, fail } = node();
  fail(begin(16), unrecognized);
  wait(1000);
  expect(verdicts).toEqual(Array(16).fill(false));
});

test("failures in a row at a load that has long been clean are the tasks' own", () => {
  const { verdicts, begin, succeed, fail } = node();
  for (let round = 0; round < 12; round++) succeed(begin(64));
  fail(begin(64).slice(40), unrecognized);
  expect(verdicts).toEqual(Array(24).fill(false));
});

test("an idempotent task is tried again, until it has failed four times at a clean load", () => {
  const { verdicts, begin, succeed, fail } = node();
  succeed(begin(64));
  for (const excuses of [undefined, 1, 2, 3, undefined]) {
    const grants = begin(32);
    fail(grants.splice(20, 1), { ...unrecognized, isIdempotent: true, excuses });
    succeed(grants);
  }
  expect(verdicts).toEqual([true, true, true, false, false]);
});

test("a task that always hangs among healthy ones is excused once", () => {
  const { limiter, verdicts, wait, begin, succeed } = node();
  succeed(begin(64));
  for (const excuses of [undefined, 4]) {
    const [hanging, ...others] = begin(32).reverse();
    succeed(others);
    for (let round = 0; round < 9; round++) succeed(begin(31));
    const outcome = { kind: "failed", error: { name: "TimeoutError" }, overload: { kind: "timeout", excuses } };
    limiter.end(hanging, { outcome, ms: 1000 }, (verdict) => verdicts.push(verdict));
    wait(25);
  }
  expect(verdicts).toEqual([true, false]);
});

test("an error that once failed a lone task, or that names an id, is still excused when the load causes it", () => {
  const { verdicts, begin, succeed, fail } = node();
  fail(begin(1), unrecognized, "no licence for job a1");
  succeed(begin(16));
  for (const [index, grant] of begin(64).slice(40).entries())
    fail([grant], unrecognized, `no licence for job ${"abc"[index % 3]}${index}`);
  expect(verdicts).toEqual([false, ...Array(24).fill(true)]);
});

test.each(["refused", "timeout"])("one lone call that fails as %s does not lower the limit", (kind) => {
  const { limiter, begin, succeed, fail } = node();
  for (const count of [16, 64, ...Array(600).fill(1)]) succeed(begin(count));
  const before = limiter.updateLimit();
  fail(begin(1), { kind });
  expect([before > 64, limiter.updateLimit()]).toEqual([true, before]);
});
