import { expect, test, vi } from "vitest";
import { z } from "zod";
import { Fatal, workflow } from "../../src/index.ts";
import { FailureLog } from "../../src/node/failure-log.ts";
import { fake, testRun } from "../../src/testing/index.ts";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

const fail = (message: string) => () => {
  throw new RangeError(message);
};

test("under testRun it runs after the undos, for a child and then its parent, and not on a cancel or a success", async () => {
  const order = [];
  const onFailure = ({ runId, input, error }, ctx) => {
    order.push([
      runId.replace(/^[^~]*/, "R"),
      input,
      error.name,
      error.message,
      error.task,
      !!error.runId,
      ctx.attempt,
    ]);
    return () => "a result that cannot be stored";
  };
  const child = workflow("child", { input: z.number(), onFailure }, (flow, n) =>
    flow.task("work", { n }, ({ n }) => n > 1 || fail("no")()),
  );
  const parent = workflow("parent", { onFailure }, (flow, input) => {
    const held = flow.task("hold", {}, () => 1, { undo: () => void order.push("undo") });
    return flow.call("call", child, input, { after: [flow.sleep("wait", "1h", { after: [held] })] });
  });
  await expect(testRun(parent, 1)).rejects.toThrow(/"work" .* RangeError: no$/);
  expect(order.splice(0)).toEqual([
    ["R~call", 1, "RangeError", "no", "work", false, 1],
    "undo",
    ["R", 1, "RangeError", "no", "work", true, 1],
  ]);
  await expect(testRun(parent, "x")).rejects.toThrow("does not fit");
  expect(order.splice(0)[0]).toEqual(["R~call", "x", "InputError", expect.any(String), "(input)", false, 1]);
  await expect(testRun(parent, 1, { cancelAt: "1m" })).rejects.toThrow("was cancelled");
  expect(await testRun(parent, 2)).toBe(true);
  await expect(testRun(child, 1, { fakes: [fake(onFailure, () => order.push("fake"))] })).rejects.toThrow("no");
  expect(order).toEqual(["undo", "fake"]);
});

test.each([
  [new Error("down"), 6],
  [new Fatal("down"), 1],
])("its own failure is retried under one key, and does not hide the run's error: %s", async (thrown, attempts) => {
  const keys = [];
  const onFailure = (_, ctx) => {
    keys.push(ctx.idempotencyKey);
    throw thrown;
  };
  const failing = workflow("w", { onFailure }, (flow) => flow.task("work", {}, fail("no")));
  const error = await testRun(failing).catch((error) => error);
  expect(error).toMatchObject({ task: "work", cause: { message: "no" }, unsettled: [] });
  expect(error.message).toMatch(/RangeError: no; then the onFailure function failed on attempt \d: .*down/);
  expect([keys.length, new Set(keys).size]).toEqual([attempts, 1]);
});

const flows = `import { Fatal } from "flyball";
  const onFailure = async ({ runId, input, error }, ctx) => {
    note("called", runId, error.name, error.task, input.text?.length, ctx.idempotencyKey);
    ctx.log("alerting");
    await gate(input.gate ?? "open");
    if (input.breaks) throw new Fatal("pager is down");
    note("finished", runId);
  };
  export default workflow("fails", { onFailure }, (flow, input) =>
    flow.task("work", { input }, ({ input }) => { throw new RangeError(input.message ?? "no"); }));
  export const charge = workflow("charge", { onFailure }, (flow) => [
    flow.task("charge", {}, () => released("bank") || process.exit(1), { effect: "at-most-once" }),
    flow.task("later", { go: flow.signal("go") }, () => note("later")),
  ]);
  export const caller = workflow("caller", { onFailure }, (flow, input) => flow.call("c", charge, input));`;

const wordsOf = (lines: string[], index: number) => lines.map((line) => line.split(" ")[index]);

describeStores("onFailure", (store) => {
  test("is called for each failure and each doubt, with its own key, and a cancel stops it", async () => {
    const p = project(flows, { store: store() });
    p.release("open");
    const engine = await p.open();
    const run = await engine.start("fails", { text: "x".repeat(5000) }, { id: "r" });
    await expect(run.result()).rejects.toThrow(/RangeError: no$/);
    expect(p.journal("finished")).toEqual(["finished r"]);
    await run.retry();
    await expect(run.result()).rejects.toThrow(/RangeError: no$/);
    expect(p.journal("called r RangeError work 5000 ")).toHaveLength(2);
    expect(new Set(wordsOf(p.journal("called"), 5)).size).toBe(2);

    const doubted = await engine.start("charge", {}, { id: "d" });
    await p.noted("finished d");
    await doubted.signal("go");
    await p.noted("later");
    await doubted.retry({ repeat: true });
    await p.noted("finished d", 2);
    p.release("bank");
    await doubted.retry({ repeat: true });
    await doubted.result();
    expect(p.journal("called d InDoubt charge ")).toHaveLength(2);

    const stuck = await engine.start("fails", { gate: "never" }, { id: "c" });
    await p.noted("called c");
    expect((await stuck.status()).state).toBe("failing");
    await stuck.cancel();
    await expect(stuck.result()).rejects.toMatchObject({ state: "cancelled" });
    expect(p.journal("called c")).toHaveLength(1);
  });

  test("goes on under the same key after its node is killed", slow, async () => {
    const p = project(flows, { store: store() });
    const [node, engine] = [await p.node(), await p.connect()];
    const run = await engine.start("fails", { gate: "go" }, { id: "r" });
    await p.noted("called r");
    expect((await p.cli(["why", "r"])).stdout).toContain("- the onFailure function is running on");
    await node.kill();
    p.release("go");
    await p.node();
    await expect(run.result()).rejects.toThrow(/RangeError: no$/);
    expect([new Set(p.journal("called")).size, p.journal("finished")]).toEqual([1, ["finished r"]]);
  });
});

test("flyball run waits for it, its failure shows everywhere, and a stream refuses it", slow, async () => {
  const p = project(flows);
  p.release("open");
  const run = await p.cli(["run", "flow.ts", "--id", "r", "--input", '{"breaks":true}']);
  expect(run.code).toBe(1);
  expect(run.stderr).toMatch(/RangeError: no[^]*then the onFailure function failed on attempt 1: .*pager is down/);
  const doubt = await p.cli(["run", "flow.ts", "--workflow", "caller", "--id", "d", "--input", "{}"]);
  expect([doubt.code, p.journal("finished").sort()]).toEqual([1, ["finished d", "finished d~c"]]);
  const commands = [["show", "r"], ["why", "r"], ["status"], ["logs", "r"], ["stream", "flow.ts", "--inputs", "-"]];
  const [show, why, status, logs, stream] = await Promise.all(commands.map((args) => p.cli(args)));
  for (const { stdout } of [show, why])
    expect(stdout).toMatch(/RangeError: no[^]*he onFailure function failed .*pager is down/);
  expect(status.stdout).toContain("(onFailure failed) work: no");
  expect(status.stdout).toMatch(/Needs a person: 1 left with a failed onFailure\n- r \(/);
  expect(logs.stdout).toMatch(/\(onFailure\).*alerting/);
  expect([stream.code, stream.stderr]).toEqual([2, expect.stringContaining("option onFailure, and only runs support")]);
  const ui = await startUi(p);
  expect(await ui.read("/runs/r")).toMatchObject({ error: { task: "work" }, onFailureError: { task: "(onFailure)" } });
  expect(JSON.stringify(await ui.read("/runs/r/logs"))).toContain("alerting");
});

test.each([[[]], [["--logs", "json"]]])(
  "a node logs a failed run once, on one harmless line: %j",
  slow,
  async (flags) => {
    const p = project(flows);
    p.release("open");
    const [node, engine] = [await p.node(["flow.ts", ...flags]), await p.connect()];
    const message = "bad\nflyball: forged\r\u001b[2J\u009b\u2028";
    await engine.start("fails", { message }, { id: "r" });
    await node.says(flags.length > 0 ? "run failed" : "run r of");
    const { stderr } = await node.kill("SIGTERM");
    expect(stderr).not.toMatch(/^flyball: forged|[^\P{Cc}\n]|\u2028/mu);
    if (flags.length === 0)
      expect(
        stderr.match(/run r of "fails" failed: task "work" failed on attempt 1: RangeError: bad\\nflyball/g),
      ).toHaveLength(1);
    else
      expect(jsonLines(stderr).filter(({ level }) => level === "error")).toMatchObject([
        { runId: "r", workflow: "fails", task: "work", error: `RangeError: ${message}` },
      ]);
  },
);

test("a flood of failed runs is summed up, and later runs get their lines again", () => {
  const lines = [];
  const log = new FailureLog((line) => lines.push(line));
  const error = { task: "t", attempt: 1, name: "Error", message: "\u001b[2Jx".repeat(1000) };
  const add = (index) =>
    log.add({ id: `r${index}`, workflow: index % 4 ? "a" : "b", state: "failed", stopReason: { error } });
  vi.useFakeTimers();
  try {
    for (let index = 0; index < 2100; index++) add(index);
    vi.advanceTimersByTime(10_000);
    add(0);
    log.flush();
  } finally {
    vi.useRealTimers();
  }
  expect(lines).toHaveLength(102);
  expect(lines[100]).toMatch(/^2,000 more runs failed \(1,500 of "a", 500 of "b"\).* The last: run r2099 of "a"/);
  expect(lines.filter((line) => line.length > 1500 || line.includes("\u001b"))).toEqual([]);
});
