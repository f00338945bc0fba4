import { expect, onTestFinished, test, vi } from "vitest";
import { describeStores } from "../support/needs.ts";
import { isAlive, jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { endless, follow, outcomes, range, runningSums } from "./support.ts";

const sums = `export default workflow("sums", (flow, input) => {
  const n = flow.task("n", { input }, async ({ input }, ctx) => {
    if (input % 7 === 0 && ctx.attempt === 1) throw new Error("once");
    if (input === 20) note("held", process.pid), await gate("20");
    return input;
  }, { retries: { count: 1, delay: 5 } });
  return flow.scan("sum", { n }, 0, (sum, { n }) => (note("sum", n), { state: sum + n, output: sum + n }));
});`;

describeStores("a scan", (store) => {
  test("counts each item once, in order, through retries and the death of its worker and of its owner", async () => {
    const user = project(sums, { store: store() });
    user.write("inputs.jsonl", range(40).join("\n"));
    const args = ["stream", "flow.ts", "--inputs", "inputs.jsonl", "--id", "s", "--slots", "1"];
    const first = user.spawn(args);
    const pidOf = (line) => Number(line.split(" ")[1]);
    process.kill(pidOf((await user.noted("held"))[0]), "SIGKILL");
    const worker = pidOf((await user.noted("held", 2))[1]);
    await until("the items before it", () => jsonLines(first.stdout).length === 20);
    await first.kill();
    await until("its worker to end with it", () => !isAlive(worker));

    user.release("20");
    const scanned = user.journal("sum").length;
    const { code, stdout } = await user.cli(args);
    expect(jsonLines(stdout)).toEqual(runningSums(40).map((output, item) => ({ item, output })));
    expect(code).toBe(0);
    expect(user.journal("sum").slice(scanned)).toEqual(range(20).map((item) => `sum ${20 + item}`));
  });
});

test("a task that crashes or blocks its worker fails its own item and no other", async () => {
  const user = project(`export default workflow("poison", (flow, input) => {
    const risky = flow.task("risky", { input }, ({ input }) => (input === 3 ? process.exit(7) : input));
    const slow = flow.task("slow", { risky }, ({ risky }) => (risky === 5 && spin(60_000), risky), {
      timeout: "1s",
      fallback: (error) => error.name,
    });
    return flow.scan("seen", { slow }, [], (seen, { slow }) => ({ state: [...seen, slow], output: [...seen, slow] }));
  });`);
  const engine = await user.open({ slots: 1 });
  const results = await outcomes(engine.stream("poison", range(7)));
  expect(results[3]).toMatch(/task "risky" failed.*crashed its process 3 times: the process exited with code 7/);
  expect(results[6]).toEqual([0, 1, 2, 4, "TimeoutError", 6]);
});

test("a stream waits, and says why, while the system will start no process", async () => {
  const user = project(`export default workflow("same", (flow, n) => flow.task("n", { n }, ({ n }) => n));`);
  const engine = await user.open({ slots: 1 });
  // The first stream takes the only process that there is.
  const first = follow(engine.stream("same", endless(20)));
  await until("a result", () => first.results.length > 0);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("TMPDIR", user.path("missing"));
  const second = engine.stream("same", range(3));
  const results = outcomes(second);
  await until("it to say so", () => second.status()?.waiting?.includes("this node cannot start workers: ENOENT"));
  vi.unstubAllEnvs();
  expect(await results).toEqual(range(3));
  await first.end();
});
