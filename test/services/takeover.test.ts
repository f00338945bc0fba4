import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { isAlive, jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { range, runningSums } from "../streams/support.ts";
import { fill, outputs, pidOf, queueSource, statusWhen, sumsService, take } from "./support.ts";

const node = (user) => user.node(["flow.ts", "--slots", "1"]);
const positionsGiven = (user) => user.journal("source").map((line) => line.split(" ")[1]);

/** Each input has had one item number and one idempotency key in all its attempts, and no two share either. */
function expectStableKeys(user, count: number) {
  const lines = [...new Set(user.journal("key"))].map((line) => line.split(" "));
  expect(lines.map(([, input, runId]) => `${input} ${runId}`).sort()).toEqual(
    range(count)
      .map((n) => `${n} sums/${n}`)
      .sort(),
  );
  expect(new Set(lines.map((words) => words[3])).size).toBe(count);
}

describeStores("a service", (store) => {
  test(
    "counts each item once through the death of a worker, of the source's worker and of its owner",
    slow,
    async () => {
      const user = project(sumsService(), { store: store() });
      fill(user, 30);
      const first = await node(user);
      const engine = await user.connect();
      const followed = outputs(engine, "sums", 50);
      process.kill(pidOf((await user.noted("held"))[0]), "SIGKILL");
      await user.noted("held", 2);
      await statusWhen(engine, "sums", "the items before the held one", ({ items }) => items.committed === 20);
      process.kill(pidOf(user.journal("source")[0]), "SIGKILL");
      const sourceWorker = pidOf((await user.noted("source", 2))[1]);

      await node(user);
      await first.kill();
      await user.noted("source", 3);
      await until("the source's worker to end with its node", () => !isAlive(sourceWorker));
      user.release("20");
      fill(user, 50);
      expect(await followed).toEqual(runningSums(50));
      // A restarted source goes on after the last input that was read, and a new owner's after the last result.
      expect(positionsGiven(user)).toEqual(["start", "29", "19"]);
      expectStableKeys(user, 50);
      expect((await engine.services.get("sums")).source.position).toBe(49);
    },
  );

  test("is taken over from a frozen owner, which commits nothing when it wakes", slow, async () => {
    const user = project(sumsService(), { store: store() });
    fill(user, 30);
    const first = await node(user);
    const engine = await user.connect();
    await statusWhen(engine, "sums", "the items before the held one", ({ items }) => items.committed === 20);
    await node(user);
    // On SQLite a process that is frozen inside a transaction blocks all others, so the test tries again.
    await until("a freeze outside a transaction", async () => {
      first.child.kill("SIGSTOP");
      const probe = user.spawn(["services", "dismiss", "sums"]);
      if (await Promise.race([probe.ended, new Promise((resolve) => setTimeout(resolve, 4000))])) return true;
      first.child.kill("SIGCONT");
    });
    await user.noted("source", 2);
    user.release("20");
    fill(user, 40);
    expect(await outputs(engine, "sums", 40)).toEqual(runningSums(40));
    first.child.kill("SIGCONT");
    await first.says("no longer owns the stream sums");
    fill(user, 50);
    expect(await outputs(engine, "sums", 50)).toEqual(runningSums(50));
    expectStableKeys(user, 50);
  });
});

test("a live service gives an input the same key after a crash", slow, async () => {
  const user = project(sumsService(`live: true, latency: "1h"`));
  fill(user, 21);
  const first = await node(user);
  const engine = await user.connect();
  await statusWhen(engine, "sums", "the items before the held one", ({ items }) => items.committed === 20);
  await user.noted("held");
  await first.kill();
  user.release("20");
  await node(user);
  expect(await outputs(engine, "sums", 21)).toEqual(runningSums(21));
  expect(positionsGiven(user)).toEqual(["start", "19"]);
  expectStableKeys(user, 21);
});

test("`flyball stream` runs a service in the foreground, and a node goes on after it", slow, async () => {
  const user = project(sumsService());
  user.release("20");
  fill(user, 5);
  const first = user.spawn(["stream", "flow.ts", "--slots", "1"]);
  await until("five results", () => jsonLines(first.stdout).length === 5);
  expect((await first.kill("SIGINT")).code).toBe(130);
  expect((await user.cli(["why", "sums"])).stdout).toContain("start one with: flyball node FILE");
  expect((await user.cli(["status"])).stdout).toMatch(/Needs a person: 1 stream\n- sums: no node/);

  fill(user, 8);
  const second = user.spawn(["stream", "flow.ts", "--slots", "1"]);
  await until("three more results", () => jsonLines(second.stdout).length === 3);
  expect(jsonLines(second.stdout)).toEqual([5, 6, 7].map((item) => ({ item, output: runningSums(8)[item] })));
  await node(user);
  await second.kill("SIGTERM");
  fill(user, 10);
  expect(await outputs(await user.connect(), "sums", 10)).toEqual(runningSums(10));
  const { stdout } = await user.cli(["results", "sums", "--after", "8"]);
  expect(jsonLines(stdout)).toEqual([{ item: 9, output: 45 }]);
  expect(positionsGiven(user)).toEqual(["start", "4", "7"]);
});

test("a takeover closes no window early, and followers get each closing item once", slow, async () => {
  const user = project(`${queueSource}
    async function* source(after, ctx) {
      ctx.setCaughtUp(false);
      if (after !== undefined) note("connecting"), await gate("connected");
      for await (const item of queue(after, ctx)) {
        yield { ...item, value: { key: item.value % 300, at: item.value } };
        ctx.setCaughtUp(released("connected") && item.value === length() - 1);
      }
    }
    export default workflow("counts", { stream: { source } }, (flow, input) =>
      flow.window("counts", {}, 0, (count) => count + 1, { key: input.get("key"), time: input.get("at"), size: "1h", idle: "200ms" }));`);
  fill(user, 300);
  const first = await node(user);
  const engine = await user.connect();
  const followed = take(engine.results("counts"), 900);
  await statusWhen(engine, "counts", "the first inputs", ({ items }) => items.committed === 300);
  await first.kill();
  await node(user);
  await user.noted("connecting");
  const { updatedAt } = await engine.services.get("counts");
  await statusWhen(engine, "counts", "a time longer than idle", (status) => status.updatedAt - updatedAt > 400);
  fill(user, 600);
  user.release("connected");

  const results = await followed;
  const closed = results.slice(600);
  expect(results.slice(0, 600).map(({ item, closing }) => closing ?? item)).toEqual(range(600));
  expect(closed.map(({ output: [{ key, value }] }) => [key, value]).sort(([a], [b]) => a - b)).toEqual(
    range(300).map((key) => [key, 2]),
  );
  const after = (place) => take(engine.results("counts", { after: place, follow: false }), Infinity);
  expect(await after(598)).toEqual(results.slice(599));
  expect(await after(closed[9])).toEqual(closed.slice(10));
  const { stdout } = await user.cli(["results", "counts", "--after", `599:${closed[298].closing.id}`]);
  expect(jsonLines(stdout)).toEqual([closed[299]]);
});
