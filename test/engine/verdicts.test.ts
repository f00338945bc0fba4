// What a node does with admission's answers, in runs and in streams. The test gives those answers itself, so that it
// decides when they come. test/tuning/overload.test.ts uses the real ones.
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { TaskLimiter } from "../../dist/admission/task-limiter.js";
import { outcomes } from "../streams/support.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

/** Opens an engine whose tasks call a server that answers the first request for each path with a 503. */
async function start(options = {}) {
  const received = [];
  const server = createServer(({ url }, response) => {
    response.writeHead(received.includes(url) ? 200 : 503).end("text");
    received.push(url);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const origin = `http://127.0.0.1:${server.address().port}`;

  const [verdicts, calls] = [[], []];
  const { end } = TaskLimiter.prototype;
  const spies = [
    vi.spyOn(TaskLimiter.prototype, "admitCall").mockImplementation((_, call, allow) => calls.push({ call, allow })),
    vi.spyOn(TaskLimiter.prototype, "end").mockImplementation(function (grant, result, onVerdict) {
      if (onVerdict) verdicts.push(onVerdict);
      end.call(this, grant, result, onVerdict && (() => {}));
    }),
  ];
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));

  const p = project(`
    const call = http(({ input }) => (note("pid", process.pid, process.ppid), { url: "${origin}/" + input, method: "POST" }));
    export const one = workflow("one", (flow, input) => flow.task("call", { input }, call));
    export const once = workflow("once", (flow, input) => flow.task("call", { input }, call, { effect: "at-most-once", undo: () => note("undone") }));
    export const pair = workflow("pair", (flow, input) => [
      flow.task("call", { input }, call),
      flow.task("other", {}, async () => { await gate("other"); throw Object.assign(new Error("its own fault"), { status: 400 }); }),
    ]);`);
  return {
    p,
    engine: await p.open(options),
    origin,
    received,
    nextCall: () => until("a call", () => calls.shift()),
    nextVerdict: () => until("a failure", () => verdicts.shift()),
    calls,
    verdicts,
  };
}

const ways = {
  run: async (engine, name) => (await engine.start(name, "a")).result().catch(({ message }) => message),
  stream: async (engine, name) => (await outcomes(engine.stream(name, ["a"])))[0],
};

describe.each(Object.entries(ways))("a %s", (_, execute) => {
  test("sends a call when it is allowed, and repeats a failure only if it is excused", async () => {
    const { engine, origin, received, nextCall, nextVerdict } = await start();
    for (const isExcused of [true, false]) {
      received.length = 0;
      const result = execute(engine, "one");
      const { call, allow } = await nextCall();
      expect([call, received]).toEqual([{ destination: origin, mayRepeat: false }, []]);
      allow();
      (await nextVerdict())(isExcused);
      if (isExcused) (await nextCall()).allow();
      expect(await result).toEqual(isExcused ? "text" : expect.stringContaining("answered 503"));
      expect(received).toHaveLength(isExcused ? 2 : 1);
    }
  });

  test("that fails gives up a call that waits, and does not repeat an excused failure", slow, async () => {
    const { p, engine, received, nextCall, nextVerdict } = await start();
    const results = [execute(engine, "pair")];
    await nextCall();
    results.push(execute(engine, "pair"));
    (await nextCall()).allow();
    const giveVerdict = await nextVerdict();
    p.release("other");
    expect(await results[0]).toContain("its own fault");
    giveVerdict(true);
    expect(await results[1]).toContain("its own fault");
    expect(received).toEqual(["/a"]);
  });
});

test("a cancel leaves neither a doubt nor an owed undo for a call that waits", async () => {
  const { p, engine, received, nextCall } = await start();
  const run = await engine.start("once", "a");
  await nextCall();
  await run.cancel();
  await run.result().catch(() => {});
  const [record] = await engine.store.runs.get([run.id]);
  expect(record).toMatchObject({ state: "cancelled", inDoubt: false, owesUndo: false });
  expect([received, p.journal("undone")]).toEqual([[], []]);
});

test(
  "a node that stops gives back a call that waits, and first stores a failure that awaits its verdict",
  slow,
  async () => {
    const { p, engine, received, nextCall, nextVerdict } = await start({ drain: "30s" });
    await engine.start("once", "waits");
    await nextCall();
    const { id } = await engine.start("one", "fails");
    (await nextCall()).allow();
    const giveVerdict = await nextVerdict();
    const closed = engine.close();
    setTimeout(giveVerdict, 100, true);
    await closed;
    expect(received).toEqual(["/fails"]);
    expect((await p.cli(["logs", id])).stdout).toContain("without using a retry");
  },
);

test("with a fixed number in flight, a call does not wait and a failure is not judged", slow, async () => {
  const { engine, calls, verdicts } = await start({ inFlight: 4 });
  expect(await ways.run(engine, "one")).toContain("answered 503");
  expect([calls, verdicts]).toEqual([[], []]);
});

test("a stream goes on when its processor dies while a verdict or a call is awaited", slow, async () => {
  const { p, engine, nextCall, nextVerdict } = await start();
  const killProcessor = () => process.kill(Number(p.journal("pid").at(-1).split(" ")[1]), "SIGKILL");
  const result = ways.stream(engine, "one");
  (await nextCall()).allow();
  const giveVerdict = await nextVerdict();
  killProcessor();
  const late = await nextCall();
  giveVerdict(false);
  killProcessor();
  const { allow } = await nextCall();
  late.allow();
  allow();
  expect(await result).toBe("text");
});

test("a node that loses its lease drops a failure that awaits its verdict, and the task runs again", slow, async () => {
  const { engine, nextCall, nextVerdict } = await start();
  const result = ways.run(engine, "one");
  (await nextCall()).allow();
  const giveVerdict = await nextVerdict();
  const [member] = (await engine.store.cluster.view(0)).members;
  await engine.store.cluster.revokeLease(member, null);
  const { allow } = await nextCall();
  giveVerdict(false);
  allow();
  expect(await result).toBe("text");
});
