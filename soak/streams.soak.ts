import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Random } from "../dist/planner/random.js";
import { endless, follow, range, runningSums } from "../test/streams/support.ts";
import { describeStores } from "../test/support/needs.ts";
import { isAlive, jsonLines, project } from "../test/support/project.ts";
import { startNats, startPostgres } from "../test/support/servers.ts";
import { until } from "../test/support/until.ts";

const MiB = 2 ** 20;

describeStores("a stream", (store) => {
  test("has each result once, in order, while slots, nodes and its owner are killed and frozen", async () => {
    const nats = await startNats();
    onTestFinished(nats.remove);
    const user = project(
      `export default workflow("sums", (flow, input) => {
        const n = flow.task("n", { input }, ({ input }) => (note("worker", process.pid), spin(20), input));
        const sum = flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n }));
        return flow.task("last", { sum }, async ({ sum }) => (await sleep(5), sum));
      });`,
      { store: store() },
    );
    const count = 2000;
    user.write("inputs.jsonl", range(count).join("\n"));
    const startOwner = () =>
      user.spawn(["stream", "flow.ts", "--inputs", "inputs.jsonl", "--id", "s", "--slots", "2", "--nats", nats.url]);
    const startNode = () => user.node(["flow.ts", "--slots", "3", "--nats", nats.url]);
    let [owner, node] = [startOwner(), await startNode()];
    const random = new Random(6);
    const progress = () => owner.stdout.split("\n").length;

    for (const victim of ["worker", "node", "worker", "owner", "frozen", "worker", "node", "owner"]) {
      const goal = Math.max(progress(), user.journal("worker").length / 2) + 100 + random.below(60);
      await until("progress", () => progress() > goal);
      const worker = Number(user.journal("worker").at(-1).split(" ")[1]);
      if (victim === "worker" && isAlive(worker)) process.kill(worker, "SIGKILL");
      if (victim === "node") node = await node.kill().then(startNode);
      if (victim === "owner") owner = await owner.kill().then(startOwner);
      if (victim !== "frozen") continue;
      // Another takes the stream over, and the first wakes to find that nothing it commits is stored.
      const frozen = owner;
      const reached = progress();
      frozen.child.kill("SIGSTOP");
      owner = startOwner();
      await until("the new owner", () => progress() > reached + 50);
      frozen.child.kill("SIGCONT");
      expect(await frozen.ended).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("no longer owns the stream"),
      });
    }
    const { code, stdout } = await owner.ended;
    expect(jsonLines(stdout)).toEqual(runningSums(count).map((output, item) => ({ item, output })));
    expect(code).toBe(0);
  });
});

test("memory stays flat over a million items, and in budget for items of 1 kB to 50 MB behind a slow consumer", async () => {
  const user = project(`export default workflow("echo", (flow, input) =>
    flow.task("echo", { input }, ({ input }) => input, { effect: "none" }));`);
  const engine = await user.open();
  const peakOf = async (inputs, each = async () => {}) => {
    let peak = 0;
    for await (const { item } of engine.stream("echo", inputs)) {
      if (item % 1000 === 0 || item < 1000) peak = Math.max(peak, process.memoryUsage.rss());
      await each();
    }
    return peak;
  };
  const numbers = function* (count) {
    for (let item = 0; item < count; item++) yield item;
  };
  const early = await peakOf(numbers(200_000));
  expect(await peakOf(numbers(1_000_000))).toBeLessThan(early + 64 * MiB);

  const sizes = function* () {
    for (let item = 0; item < 120; item++) yield Buffer.alloc([1e3, 1e6, 50e6][item % 3]);
  };
  // Two gigabytes pass. Beside the budget there are copies on their way to pipes and the store, and garbage.
  expect(await peakOf(sizes(), () => sleep(100))).toBeLessThan(early + 1024 * MiB);
});

test("values that are suddenly far larger than all before them wait for a consumer that has stopped", async () => {
  const user =
    project(`export const swell = workflow("swell", (flow, input) => flow.task("swell", { input }, ({ input }) => {
      if (input >= 300) note("swell");
      return Buffer.alloc(input < 300 ? 1 : 24 * 2 ** 20);
    }, { effect: "none" }));`);
  const engine = await user.open({ slots: 1 });
  const swelling = engine.stream("swell", endless());
  while ((await swelling.next()).value.item < 299);
  await user.noted("swell", 5);
  await until("it to stand still", async () => {
    const made = user.journal("swell").length;
    await sleep(500);
    return swelling.status().waiting?.includes("consumer") && user.journal("swell").length === made;
  });
  expect(user.journal("swell").length).toBeLessThan(16);
  expect((await swelling.next()).value.output).toHaveLength(24 * 2 ** 20);
  await swelling.return();
});

test("a stream says that its store is away, goes on when it is back, and does not keep its engine from closing", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const user = project(
    `export default workflow("sums", (flow, n) => flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n })));`,
    { store: postgres.url },
  );
  const engine = await user.open();
  const { stream, results } = follow(engine.stream("sums", endless(2)));
  for (const last of [false, true]) {
    const reached = results.length;
    await until("results", () => results.length > reached + 100);
    await postgres.down("crash");
    await until("it to say so", () => stream.status().waiting === "its store does not answer");
    if (!last) await postgres.up();
  }
  await engine.close();
  expect(results.map(({ output }) => output)).toEqual(runningSums(results.length));
});
