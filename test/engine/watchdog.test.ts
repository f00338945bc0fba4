// The watchdog's rule, and what a `WorkerHandle` makes of it and of a worker's messages. No process runs here.
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkThread } from "../../src/worker/parent/watchdog.ts";
import { WorkerHandle } from "../../src/worker/parent/worker-handle.ts";
import { initialStatus } from "../../src/worker/thread-status.ts";

test.for([
  ["a task within its timeout", { timeLeftMs: 200 }, 200, undefined, "fine"],
  ["a task past its timeout", { timeLeftMs: 200 }, 250, undefined, "timeout"],
  ["a task that got the thread with little time left", { timeLeftMs: 5 }, 50, undefined, "timeout"],
  ["a late task that has only just got the thread", { timeLeftMs: -100 }, 10, undefined, "fine"],
  ["a late task that has yielded in between", { timeLeftMs: -100, switchCount: 9 }, 5000, undefined, "fine"],
  ["a task with no timeout", {}, 300, undefined, "stuck"],
  ["a stopped task within its time to stop", {}, 100, 100, "fine"],
  ["a stopped task past its time to stop", {}, 150, 100, "stop"],
  ["a task past both deadlines", { timeLeftMs: 100 }, 150, 100, "timeout"],
  ["an idle thread", { activeId: 0 }, 5000, 0, "fine"],
])("the watchdog judges %s", ([, change, laterMs, stopAt, verdict]) => {
  const status = { ...initialStatus, activeId: 1, switchCount: 1 };
  const first = checkThread(undefined, status, 0);
  const { overrun, isStuck } = checkThread(first, { ...status, ...change }, laterMs, stopAt);
  expect(overrun ?? (isStuck ? "stuck" : "fine")).toBe(verdict);
});

test("the watchdog leaves out the time in which the thread has waited for a core", () => {
  const status = { ...initialStatus, activeId: 1, switchCount: 1, timeLeftMs: 200 };
  const first = checkThread(undefined, status, 0, Infinity, 5000);
  const overrunAt = (now) => checkThread(first, status, now, Infinity, 5300).overrun;
  expect([overrunAt(500), overrunAt(501)]).toEqual([undefined, "timeout"]);
});

describe("a worker's handle", () => {
  beforeEach(() => {
    vi.useFakeTimers();
    return () => vi.useRealTimers();
  });

  /** Sends the tasks, which get the ids 1, 2 and so on, to a pretended worker whose status the test sets. */
  function send(tasks, status) {
    const process = { lastTaskId: 0, status: { ...initialStatus, switchCount: 1, ...status }, sent: [], end: "none" };
    Object.assign(process, {
      send: (message) => process.sent.push(message),
      kill: () => (process.end = "killed"),
      shutDown: () => (process.end = "shut down"),
      measureOwnBytes() {},
      withdrawTasks: () => process.status.lastStartedId,
    });
    const outcomes = {};
    const onEnd = ({ name }, { outcome }) => (outcomes[name] = outcome);
    const handle = new WorkerHandle(process, { onEnd, onLine() {}, onUsage() {}, onChange() {} });
    handle.start(Object.entries(tasks).map(([name, task]) => [{ name, ...task }, false]));
    onTestFinished(() => process.onExit({ cause: "", status: process.status }));
    return {
      process,
      handle,
      outcomes,
      endAfter: (ms) => (vi.advanceTimersByTime(ms), process.end),
      report: (end) => process.onProgress({ ends: [end], lines: [], calls: [], usage: [], heldBytes: 0 }, []),
      exit: () => (process.onExit({ cause: "exited with code 7", status: process.status }), outcomes),
    };
  }

  const done = { kind: "done" };
  const cancelled = { kind: "lost", reason: "cancelled" };
  const blocked = { kind: "lost", reason: "another task blocked its worker" };

  test("kills a worker that a task blocks past its timeout, and blames only that task", () => {
    const tasks = { waiting: {}, blocker: { timeoutMs: 1000 }, queued: {} };
    const { endAfter, exit } = send(tasks, { activeId: 2, lastStartedId: 2, timeLeftMs: 400 });
    expect([endAfter(450), endAfter(50)]).toEqual(["none", "killed"]);
    expect(exit()).toEqual({
      waiting: blocked,
      blocker: {
        kind: "failed",
        timedOut: true,
        killed: true,
        error: { name: "TimeoutError", message: "timed out after 1 s" },
      },
      queued: { kind: "returned", delayMs: 0 },
    });
  });

  test("does not kill a worker for the timeout of a task that is not the one that blocks it", () => {
    const { endAfter } = send({ timed: { timeoutMs: 100 }, blocker: {} }, { activeId: 2, lastStartedId: 2 });
    expect(endAfter(60_000)).toBe("none");
  });

  test.for([
    ["a second", false, 1000],
    ["the wait for its result, if it has an undo", true, 5000],
  ])("gives a cancelled task that blocks its worker %s", ([, hasResultToUndo, graceMs]) => {
    const { handle, endAfter, exit } = send({ t: { hasResultToUndo }, other: {} }, { activeId: 1, lastStartedId: 2 });
    handle.recall(({ name }) => name === "t", { reason: "cancelled", undoWaitMs: 5000 });
    expect([endAfter(graceMs), endAfter(50)]).toEqual(["none", "killed"]);
    expect(exit()).toEqual({ t: cancelled, other: blocked });
  });

  test("kills a worker in which a stopped task may still run once the other tasks have ended", () => {
    const { handle, report, endAfter, outcomes } = send({ stopped: {}, other: {} }, { lastStartedId: 2 });
    report({ id: 1, outcome: cancelled, leftover: "code" });
    expect([outcomes, handle.leftover, endAfter(60_000)]).toEqual([{ stopped: cancelled }, "code", "none"]);
    report({ id: 2, outcome: done });
    expect(endAfter(0)).toBe("killed");
  });

  test("kills it sooner if the stopped task blocks it for a second", () => {
    const { report, endAfter, exit } = send({ stopped: {}, other: {} }, { activeId: 1, lastStartedId: 2 });
    report({ id: 1, outcome: cancelled, leftover: "code" });
    expect([endAfter(1000), endAfter(50), exit()]).toEqual(["none", "killed", { stopped: cancelled, other: blocked }]);
  });

  test("reports a stopped task that holds a permit only when its worker has exited", () => {
    const { process, report, outcomes, exit } = send({ holder: {}, other: {} }, { lastStartedId: 2 });
    process.onOverdue(1, cancelled);
    expect(process.end).toBe("none");
    report({ id: 2, outcome: done });
    expect([process.end, { ...outcomes }]).toEqual(["killed", { other: done }]);
    expect(exit()).toEqual({ holder: cancelled, other: done });
  });

  test("keeps a worker whose stopped task has returned its permit after all", () => {
    const { process, handle, report } = send({ holder: {}, other: {} }, { lastStartedId: 2 });
    process.onOverdue(1, cancelled);
    expect(handle.leftover).toBe("urgent");
    report({ id: 1, outcome: cancelled });
    report({ id: 2, outcome: done });
    expect([handle.leftover, process.end]).toEqual([undefined, "none"]);
  });

  test("gives back the tasks that are queued behind one which keeps the thread", () => {
    const { handle, endAfter, outcomes } = send({ blocker: {}, queued: {} }, { activeId: 1, lastStartedId: 1 });
    const isStuckAfter = (ms) => (endAfter(ms), handle.checkStuck(), handle.isStuck);
    expect([isStuckAfter(0), isStuckAfter(299), isStuckAfter(1)]).toEqual([false, false, true]);
    expect([outcomes, endAfter(0)]).toEqual([{ queued: { kind: "returned" } }, "none"]);
  });

  test("kills a worker that is stuck in code which an ended task left behind", () => {
    const { handle, report, endAfter } = send({ ended: {}, queued: {} }, { activeId: 1, lastStartedId: 1 });
    report({ id: 1, outcome: done });
    handle.checkStuck();
    endAfter(300);
    handle.checkStuck();
    expect(endAfter(0)).toBe("killed");
  });

  test("recalls a task only once if asked to, and lets a retired worker exit normally", () => {
    const { process, handle, report } = send({ t: {} }, {});
    for (let times = 0; times < 2; times++) handle.recall(() => true, { skipRecalled: true });
    expect(process.sent.map(({ type }) => type)).toEqual(["start", "recall"]);
    handle.retire();
    report({ id: 1, outcome: { kind: "returned" } });
    expect(process.end).toBe("shut down");
  });

  test.for([
    [0, 0, [100, 100, 100]],
    [0, 1, ["alone", 0, 0]],
    [2, 2, ["bystander", "running", 0]],
  ])(
    "after a crash in task %i with %i begun, the tasks get the blame or the delay %j",
    ([activeId, lastStartedId, ends]) => {
      const outcomes = send({ a: {}, b: {}, c: {} }, { activeId, lastStartedId }).exit();
      expect(Object.values(outcomes).map(({ blame, delayMs }) => blame ?? delayMs)).toEqual(ends);
    },
  );
});
