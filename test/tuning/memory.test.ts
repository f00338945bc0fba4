import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { spawnSync } from "node:child_process";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Account } from "../../src/admission/budget.ts";
import { Neighbours } from "../../src/admission/neighbours.ts";
import { TaskProfiles } from "../../src/node/task-profiles.ts";
import { crashOutcome, fullHeapCause } from "../../src/policy/crash.ts";
import { chooseForMemory } from "../../src/runs/dispatcher/memory-relief.ts";
import { project } from "../support/project.ts";
import { createBudget } from "./budget.ts";

const MB = 1e6;
const done = { kind: "done" };
const killed = crashOutcome("was killed by SIGKILL", 2, false);

function useVirtualTime() {
  vi.useFakeTimers({ toFake: ["setTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
}

/** Endless tasks of one name, whose number only the budget limits. */
function tasks(budget, { name = "t", account = new Account("runs"), ...step } = {}) {
  const queue = { signature: name, workflow: "w", inFlight: 0, step: { name, verb: "task", ...step } };
  const limiter = budget.admission.limiter(queue);
  limiter.updateLimit = () => Infinity;
  const grants = [];
  const self = {
    limiter,
    account,
    fill() {
      const [{ count }] = budget.allocate(account, { slots: 4, heldBytes: 0 }, [{ queue, rank: 0, available: 1e6 }]);
      for (let left = count; left > 0; left--) grants.push(budget.begin(account, queue));
      return queue.inFlight;
    },
    end(count, outcome = done, onVerdict = undefined) {
      for (const grant of grants.splice(0, count)) budget.end(account, queue, grant, { outcome, ms: 1 }, onVerdict);
    },
    /** Time passes, and a worker reports on it. */
    report(ms, usage = {}) {
      vi.advanceTimersByTime(ms);
      limiter.recordUsage({ activeMs: ms, threadMs: 0, endedCount: 0, ...usage });
    },
    succeed: (mb, ms = 5000) => self.report(ms, { endedCount: 1, peakBytesSum: mb * MB, peakBytesMax: mb * MB }),
  };
  return self;
}

describe("tasks whose peak is unknown", () => {
  test("start at a steady rate, up to a number that an hour of waiting does not raise", () => {
    useVirtualTime();
    const { fill, report } = tasks(createBudget({ memoryBytes: 500 * MB }));
    expect([1000, 1000, 1000, 1000, 4000, 3_600_000].map((ms) => (report(ms), fill()))).toEqual([1, 3, 5, 7, 14, 14]);
  });

  test("may start faster and without that bound if the user has limited their rate", () => {
    useVirtualTime();
    const { fill, report } = tasks(createBudget({ memoryBytes: 500 * MB }), { limit: { name: "a", perSecond: 1 } });
    expect([1000, 9000].map((ms) => (report(ms), fill()))).toEqual([7, 74]);
  });

  test("are hundreds on a large machine, and thousands once one has succeeded, but not once one has failed", () => {
    useVirtualTime();
    const { fill, report, succeed } = tasks(createBudget({ freeBytes: 24_000 * MB }));
    report(10_000);
    expect(fill()).toBe(699);
    report(100, { endedCount: 1, failedCount: 1 });
    expect(fill()).toBe(699);
    succeed(0.1);
    expect(fill()).toBeGreaterThan(8000);
  });

  test("leave room for a first task of another name, and half of the memory to tasks of a known size", () => {
    useVirtualTime();
    const budget = createBudget({ memoryBytes: 1000 * MB });
    const waiting = tasks(budget);
    const other = tasks(budget, { name: "other", account: waiting.account });
    waiting.report(60_000);
    expect([waiting.fill(), other.fill()]).toEqual([29, 1]);
    other.succeed(90);
    expect(other.fill()).toBe(5);
  });
});

describe("an estimate", () => {
  const estimates = (sizes, ms = 5000) => {
    useVirtualTime();
    const { succeed, limiter } = tasks(createBudget());
    return sizes.map((mb) => (succeed(mb, ms), limiter.estimate.bytes / MB));
  };

  test.each([
    [2000, 10],
    [2000, 600_000],
    [40, 5000],
  ])("forgets an outlier of %d MB after five tasks of %d ms", (mb, ms) => {
    expect(estimates([1, mb, 1, 1, 1, 1, 1], ms)).toEqual([1, mb, mb, mb, mb, mb, 1]);
  });

  test("keeps a size that comes again and again", () => {
    const sizes = Array.from({ length: 100 }, (_, index) => (index % 20 === 0 ? 900 : 1));
    expect(new Set(estimates(sizes).slice(20))).toEqual(new Set([900]));
  });

  test("rises as soon as a running task grows, but only a finished task's size is stored", () => {
    useVirtualTime();
    const { succeed, report, limiter } = tasks(createBudget());
    succeed(10);
    report(100, { peakBytesMax: 700 * MB });
    expect([limiter.estimate.bytes, limiter.profile.bytes]).toEqual([700 * MB, 10 * MB]);
  });

  test.each([
    [{ bytes: 70 * 2 ** 40 }, 0],
    [{ bytes: 900 * MB }, 0],
    [{ bytes: 70 * 2 ** 40, bytesMeasured: true }, 0],
    [{ bytes: 900 * MB, bytesMeasured: true }, 900 * MB],
  ])("starts from the stored %j only if that was measured and is possible", async (stored, bytes) => {
    const queue = { signature: "t", step: { verb: "task" } };
    const entry = { key: "t", at: Date.now(), value: { cores: 0, thread: 0, limit: 9, tight: false, ...stored } };
    const { admission } = await TaskProfiles.load({ keyValues: () => ({ list: async () => [entry] }) }, [queue]);
    expect(admission.limiter(queue).estimate.bytes).toBe(bytes);
  });
});

describe("when a process dies", () => {
  /** Twenty tasks of 50 MB fill the machine. */
  function full() {
    useVirtualTime();
    const kernel = { kills: 3 };
    const running = tasks(createBudget({ freeBytes: 1060 * MB, machine: { oomKills: () => kernel.kills } }));
    running.succeed(50);
    expect(running.fill()).toBe(20);
    vi.advanceTimersByTime(50);
    return { ...running, kernel };
  }

  test.each([
    ["a SIGKILL that the kernel did not send", killed],
    ["a remote error", { kind: "failed", error: { name: "Error", message: `out of memory: ${fullHeapCause}` } }],
  ])("%s changes no estimate", (_, outcome) => {
    const { end, fill } = full();
    end(20, outcome);
    expect(fill()).toBe(20);
  });

  test("an earlier kill of another process is no evidence", () => {
    const { end, fill, kernel } = full();
    kernel.kills++;
    for (let count = 0; count < 3; count++) {
      vi.advanceTimersByTime(1000);
      fill();
    }
    end(20, killed);
    expect(fill()).toBe(20);
  });

  test("the kernel's kill halves the tasks once, is not stored, and is forgotten after five small tasks", () => {
    const { end, fill, succeed, kernel, limiter } = full();
    kernel.kills++;
    end(20, killed);
    expect([fill(), limiter.memory.hasRunOut, limiter.profile.bytes]).toEqual([10, true, 50 * MB]);
    for (let count = 0; count < 5; count++) succeed(50);
    expect([fill(), limiter.memory.hasRunOut]).toEqual([20, false]);
  });

  test("a full heap needs no evidence from the kernel", () => {
    const { end, fill } = full();
    end(20, crashOutcome(`${fullHeapCause} and was killed by SIGABRT`, 20, false));
    expect(fill()).toBe(10);
  });

  test("a command that the kernel killed is excused, unless it ran alone", () => {
    const { end, kernel } = full();
    const error = { name: "Error", message: "convert was killed by SIGKILL" };
    const verdicts = [];
    kernel.kills++;
    end(20, { kind: "failed", error, overload: { kind: "unrecognized", mayRepeat: true } }, (is) => verdicts.push(is));
    // The last failure is judged like any other, which may take a second.
    vi.advanceTimersByTime(1000);
    expect(verdicts).toEqual([...Array(19).fill(true), false]);
  });
});

test("memory that short tasks hold between two samples is not taken for another program's", () => {
  useVirtualTime();
  let usedBytes = 0;
  const { fill, end, succeed } = tasks(createBudget({ freeBytes: () => 1100 * MB - usedBytes }));
  for (let round = 0; round < 100; round++) {
    succeed(100, 50);
    end(5);
    expect(fill()).toBe(10);
    usedBytes = 500 * MB;
  }
});

test("the youngest tasks that may be killed give up their memory, but never the last task", () => {
  const holder = (sentAt, more = {}) => ({ sentAt, bytes: 100 * MB, count: 1, mayKill: true, ...more });
  const victims = (holders, mb) => chooseForMemory(holders, mb * MB).map(({ sentAt }) => sentAt);
  const holders = [holder(1), holder(2), holder(3), holder(4, { mayKill: false }), holder(5, { bytes: MB })];
  expect(victims(holders, 150)).toEqual([3, 2]);
  expect(victims(holders.slice(0, 3), 900)).toEqual([3, 2]);
  expect(victims([holder(1, { count: 5 })], 50)).toEqual([1]);
});

describe("nodes on one machine", () => {
  const reservation = { reservedBytes: 5, knownBytes: 5, heldBytes: 0, cores: 0, memoryScopes: [""] };
  function nodes(steps, { folder = project().path("nodes"), scopes = [], ...settings } = {}) {
    useVirtualTime();
    return steps.map((step, index) => {
      const scope = scopes[index];
      const memory = () => ({ totalBytes: 2200 * MB, freeBytes: 2200 * MB, scope });
      const machine = { memory, memoryScopes: scope ? [scope] : [], coreScope: "", neighbours: new Neighbours(folder) };
      const budget = createBudget({ machine, ...settings });
      return { budget, ...tasks(budget, step) };
    });
  }
  const sized = (mb) => ({ resources: { memoryBytes: mb * MB } });

  test("do not both take what neither uses yet, and come to equal shares", () => {
    const [a, b] = nodes([sized(500), sized(500)]);
    expect([a.fill(), b.fill()]).toEqual([4, 0]);
    expect(b.budget.sharingNote(b.account, "memory")).toBe(" (shared with 1 other node on this machine)");
    vi.advanceTimersByTime(200);
    a.end(4);
    expect(a.fill()).toBe(2);
    vi.advanceTimersByTime(200);
    expect(b.fill()).toBe(2);
  });

  test("see a reservation that was made after their last reading", () => {
    const [a, b] = nodes([sized(500), sized(500)]);
    b.budget.recordHeld(b.account, 0);
    expect([a.fill(), b.fill()]).toEqual([4, 0]);
  });

  test("take turns with tasks of which only one fits", () => {
    const [a, b] = nodes([sized(1500), sized(1500)]);
    const step = () => (vi.advanceTimersByTime(200), [a.fill(), b.fill()]);
    expect([step(), step()].at(-1)).toEqual([1, 0]);
    a.end(1);
    expect([step(), step()].at(-1)).toEqual([0, 1]);
    b.end(1);
    expect([step(), step()].at(-1)).toEqual([1, 0]);
  });

  test("lose at most an equal share to a guess", () => {
    const [a, b] = nodes([{}, sized(100)]);
    for (const node of [a, b]) node.report(60_000);
    expect([a.fill(), b.fill()]).toEqual([62, 10]);
  });

  test("share nothing across cgroups, and keep their own setting", () => {
    const caged = nodes([sized(500), sized(500)], { scopes: ["/a", "/b"] });
    expect(caged.map(({ fill }) => fill())).toEqual([4, 4]);
    const limited = nodes([sized(500), sized(500)], { memoryBytes: 1000 * MB });
    expect(limited.map(({ fill }) => fill())).toEqual([2, 2]);
  });

  test("divide the cores, unless their slots were given", () => {
    const computing = { resources: { cpus: 1, memoryBytes: 1 } };
    const folder = project().path("nodes");
    const [a, b] = nodes([computing, computing], { folder });
    const [fixed] = nodes([computing], { folder, hasFixedSlots: true });
    a.report(100, { threadMs: 100 });
    expect(a.fill()).toBe(4);
    vi.advanceTimersByTime(200);
    expect([b.fill(), fixed.fill()]).toEqual([2, 4]);
  });

  test("the files of dead and frozen nodes, and damaged files, count for nothing and are removed", () => {
    useVirtualTime();
    const folder = project().path("nodes");
    const [own, other] = [new Neighbours(folder), new Neighbours(folder)];
    other.publish(reservation);
    const entry = JSON.parse(readFileSync(`${folder}/${readdirSync(folder)[0]}`, "utf8"));
    writeFileSync(
      `${folder}/dead`,
      JSON.stringify({ ...entry, process: { ...entry.process, pid: spawnSync("true").pid } }),
    );
    writeFileSync(`${folder}/damaged`, JSON.stringify({ ...entry, reservedBytes: "all" }));
    expect([own.read().length, other.read().length, readdirSync(folder).length]).toEqual([1, 0, 2]);
    vi.advanceTimersByTime(60_000);
    expect([own.read(), readdirSync(folder)]).toEqual([[], []]);
  });

  test.each(["file/nodes", "link", "public"])("a folder that cannot be used or trusted is left alone: %s", (name) => {
    const p = project();
    p.write("file", "");
    for (const folder of ["target", "public"]) mkdirSync(p.path(folder));
    symlinkSync(p.path("target"), p.path("link"));
    chmodSync(p.path("public"), 0o777);
    new Neighbours(p.path(name)).publish(reservation);
    expect([new Neighbours(p.path(name)).read(), readdirSync(p.path("target")), readdirSync(p.path("public"))]).toEqual(
      [[], [], []],
    );
  });
});
