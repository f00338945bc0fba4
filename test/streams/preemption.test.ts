// Killing the tasks of runs for a stream. The controller's transcripts test the rule that weighs a kill.
import { describe, expect, onTestFinished, test } from "vitest";
import { slotHoldersIn } from "../../src/runs/dispatcher/slot-holders.ts";
import { usableMsOf } from "../../src/streams/backlog.ts";
import { describeWith, slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { startNats } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { endless, follow, range } from "./support.ts";

test.each([
  ["a known list needs the time of its items", {}, 10_000],
  ["inputs of unknown length add twice the time that the stream has been behind", { openEndedMs: 3000 }, 16_000],
  ["no item waits", { waitingItems: 0, openEndedMs: 3000 }, 0],
  ["the processors mostly wait", { itemMs: 5 }, 0],
  ["no item has finished", { throughput: 0 }, 0],
  ["no processor is ready", { processors: 0 }, 0],
  ["the throughput is as asked", { isFastEnough: true }, 0],
])("the time for which a stream could use its slots: %s", (_, changes, usableMs) => {
  const backlog = { waitingItems: 1000, throughput: 100, itemMs: 20, processors: 2, isFastEnough: false };
  expect(usableMsOf({ ...backlog, ...changes })).toBe(usableMs);
});

describe("the tasks that hold a slot", () => {
  const task = ({ cores = 1, measuredCores = cores, spec = {}, run = 1, usualMs, timeoutMs, ...step } = {}) => ({
    queue: { step: { effect: "none", ...step }, usualMs, estimate: { cores, measuredCores } },
    job: { run },
    sentAt: 6000,
    spec,
    timeoutMs,
  });
  const context = { now: 10_000, estimateOf: ({ estimate }) => estimate, isStopping: (run) => run === 2 };
  const holders = (tasks, isStuck = false) => slotHoldersIn({ tasks, isStuck }, context);

  test("are not those that wait, even with reserved cores, nor those that are being killed", () => {
    const reserved = task({ via: "command", resources: { cpus: 2 }, cores: 2, measuredCores: 0.01 });
    expect(holders([task({ cores: 0.01 }), task({ via: "http" }), reserved])).toEqual([]);
    expect(holders([{ ...task(), preemptedFor: "a reason" }], true)).toEqual([]);
    expect(holders([task({ cores: 0.01 })], true)).toMatchObject([{ slots: 1, mayKill: true }]);
  });

  test("are single commands, or all tasks in the worker of a function", () => {
    const [wide, unsafe] = [task({ via: "command", cores: 2 }), task({ via: "command", effect: "at-least-once" })];
    expect(holders([wide, unsafe])).toMatchObject([
      { slots: 2, lostMs: 8000, mayKill: true },
      { slots: 1, lostMs: 4000, mayKill: false },
    ]);
    expect(holders([task(), task({ cores: 0.01 })])).toMatchObject([{ lostMs: 8000, mayKill: true }]);
    expect(holders([task(), task({ cores: 0.01, effect: "at-least-once" })])).toMatchObject([{ mayKill: false }]);
  });

  test("end at their usual duration, at their timeout, or after twice their age", () => {
    const remaining = [{ usualMs: 60_000 }, { usualMs: 60_000, timeoutMs: 5000 }, {}, { usualMs: 3000 }].map(
      (options) => holders([task(options)])[0].remainingMs,
    );
    expect(remaining).toEqual([56_000, 1000, 8000, 2000]);
  });

  test.each([
    { effect: "at-most-once" },
    { spec: { once: true } },
    { spec: { preempted: "a reason" } },
    { spec: { mode: "undo" } },
    { spec: { forUndo: true } },
    { run: 2 },
  ])("may not be killed with %j", (options) => {
    expect(holders([task(options)])).toMatchObject([{ slots: 1, mayKill: false }]);
  });
});

const flows = `
  const crunch = ({ input }, ctx) => {
    note("start", input, ctx.attempt, process.pid);
    while (!released(input)) spin(20);
    return ctx.attempt;
  };
  export const safe = workflow("safe", (flow, input) => flow.task("crunch", { input }, crunch, { effect: "none" }));
  export const unsafe = workflow("unsafe", (flow, input) => flow.task("crunch", { input }, crunch));
  export const waits = workflow("waits", (flow, input) =>
    flow.task("wait", { input }, (_, ctx) => (note("waits"), gate("waits").then(() => ctx.attempt)), { effect: "none" }));
  export const items = workflow("items", (flow, input) => flow.task("item", { input }, () => (spin(20), process.ppid)));`;

/** The process id that a task noted when it began. */
const pidOf = async (user, prefix) => Number((await user.noted(prefix))[0].split(" ").at(-1));
const killsOf = async (user) => (await user.json(["why"])).decisions.filter(({ kind }) => kind === "preempt");

test("a stream with a backlog gets the slot of a function that may be repeated, but only once", slow, async () => {
  const user = project(flows);
  const engine = await user.open({ slots: 2 });
  const waits = await engine.start("waits", null);
  await user.noted("waits");
  const [unsafe, safe] = [await engine.start("unsafe", "u"), await engine.start("safe", "s", { id: "victim" })];
  const [unsafePid, safePid] = [await pidOf(user, "start u 1"), await pidOf(user, "start s 1")];

  // A stream that keeps up with its inputs has no use for a kill.
  const idle = follow(engine.stream("items", endless(100)));
  await until("the idle stream's results", () => idle.results.length >= 25);
  await idle.end();
  expect(isAlive(safePid)).toBe(true);

  const busy = follow(engine.stream("items", range(100_000)));
  await until("the task to be killed", () => !isAlive(safePid));
  await until("why to explain the wait", async () =>
    (await user.cli(["why", "victim"])).stdout.includes("was killed, because a stream needed its slot"),
  );
  await busy.end();

  // The task runs again when the stream has gone. A new stream leaves it alone, long after a kill would have repaid.
  await user.noted("start s 2");
  const again = follow(engine.stream("items", range(100_000)));
  await until("the second stream's results", () => again.results.length >= 150);
  await again.end();
  expect(isAlive(unsafePid)).toBe(true);
  for (const name of ["u", "s", "waits"]) user.release(name);
  expect(await Promise.all([unsafe.result(), safe.result(), waits.result()])).toEqual([1, 2, 1]);
  expect((await killsOf(user)).map(({ text }) => text)).toEqual([
    expect.stringMatching(/killed "crunch" of run victim to run again later, because streams need the slot/),
  ]);
  expect((await user.cli(["logs", "victim"])).stdout).toContain(
    "killed, because a stream needed its slot; trying again",
  );
});

test("a killed command leaves no process, keeps no permit, gives no result and is undone once", slow, async () => {
  // The command answers a SIGTERM with success, and has a child process.
  const user = project(`${flows}
    const script = 'trap "echo partial; exit 0" TERM; sleep 600 >/dev/null 2>&1 & echo "start $0 $!" >>journal; while [ ! -e released-$0 ]; do :; done; echo whole';
    export const saga = workflow("saga", (flow, input) => {
      const made = flow.task("make", { input }, command(({ input }) => ({ argv: ["sh", "-c", script, input], cwd: here })), {
        effect: "idempotent",
        limit: { name: "one", concurrency: 1 },
        undo: (result) => note("undo", result.trim()),
      });
      return flow.task("fail", { made }, () => { throw new Error("no"); });
    });`);
  const engine = await user.open({ slots: 2 });
  await engine.start("unsafe", "u");
  await user.noted("start u");
  const saga = await engine.start("saga", "c");
  const childPid = await pidOf(user, "start c");
  const busy = follow(engine.stream("items", endless()));
  await until("the command's child to be killed", () => !isAlive(childPid));
  await busy.end();
  await user.noted("start c", 2);
  user.release("c");
  await expect(saga.result()).rejects.toThrow("no");
  expect(user.journal("undo")).toEqual(["undo whole"]);
  expect(await killsOf(user)).toHaveLength(1);
});

describeWith({ "nats-server": "nats-server" }, "on two nodes", () => {
  test("a node kills a task for another node's stream, and the task finishes elsewhere", slow, async () => {
    const nats = await startNats();
    onTestFinished(nats.remove);
    const user = project(flows);
    const host = await user.node(["flow.ts", "--slots", "2", "--nats", nats.url]);
    const client = await user.connect();
    const runs = await client.startMany("safe", ["a", "b"]);
    const pids = [await pidOf(user, "start a 1"), await pidOf(user, "start b 1")];

    const owner = await user.open({ slots: 1, nats: nats.url });
    const busy = follow(owner.stream("items", range(100_000)));
    await user.noted("start", 3);
    expect(pids.filter(isAlive)).toHaveLength(1);
    await until("a result from the other node", () => busy.results.some(({ output }) => output === host.pid));
    user.release("a");
    user.release("b");
    expect((await Promise.all(runs.map((run) => run.result()))).sort()).toEqual([1, 2]);
    expect((await busy.end()).map(({ item }) => item)).toEqual(range(busy.results.length));
    expect((await killsOf(user)).map(({ text }) => text)).toEqual([expect.stringContaining(`:${host.pid} killed`)]);
  });
});
