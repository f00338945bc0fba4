import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { endless, follow, outcomes, range } from "./support.ts";

/** Answers after a moment, and refuses what is beyond its capacity. It keeps the most that each path had at once. */
async function service(capacity = Infinity) {
  const seen = { now: {}, most: {}, times: [], hold: false };
  const server = createServer(async ({ url }, response) => {
    if ((seen.now[url] ?? 0) >= capacity) return response.writeHead(429).end();
    seen.times.push(Date.now());
    seen.most[url] = Math.max(seen.most[url] ?? 0, (seen.now[url] = (seen.now[url] ?? 0) + 1));
    await new Promise((resolve) => setTimeout(resolve, 10));
    await until("the test to let it answer", () => !seen.hold);
    seen.now[url]--;
    response.end("ok");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return Object.assign(seen, { url: `http://127.0.0.1:${server.address().port}` });
}

describeStores("a limit", (store) => {
  test("holds across streams, runs and nodes, starves neither, and outlives its holder", slow, async () => {
    const api = await service();
    const user = project(
      `const call = (name, limit) => workflow(name, (flow, input) =>
        flow.task("call", { input }, http(({ input }) => ({ url: "${api.url}/" + limit.name + input % 2 })), { limit }));
      const keyed = { name: "keyed", concurrency: 2, key: ({ input }) => input % 2 };
      export default call("streamed", keyed);
      export const run = call("run", keyed);
      export const paced = call("paced", { name: "paced", rate: "40/s" });`,
      { store: store() },
    );
    user.write("many.jsonl", range(100_000).join("\n"));
    const other = user.spawn(["stream", "flow.ts", "--inputs", "many.jsonl", "--slots", "1"]);
    const engine = await user.open({ slots: 1 });
    await until("the other node's stream", () => other.stdout);
    const runs = await engine.startMany("run", range(12));
    const [streamed] = await Promise.all([
      outcomes(engine.stream("streamed", range(12))),
      ...runs.map((run) => run.result()),
    ]);
    expect(streamed).toEqual(Array(12).fill("ok"));
    expect(api.most).toEqual({ "/keyed0": 2, "/keyed1": 2 });

    api.hold = true;
    await until("every permit to be held", () => api.now["/keyed0"] + api.now["/keyed1"] === 4);
    await other.kill();
    api.hold = false;
    expect(await outcomes(engine.stream("streamed", range(4)))).toHaveLength(4);

    const began = Date.now();
    const paced = await engine.startMany("paced", range(10));
    await Promise.all([outcomes(engine.stream("paced", range(11))), ...paced.map((run) => run.result())]);
    expect(api.times.at(-1) - began).toBeGreaterThan(20 * 25 - 15);
    await until("no permit to be left", async () =>
      Object.values(await engine.store.history.poolCounts()).every((size) => size === 0),
    );
  });
});

test(
  "waiting tasks free their processor, a service that refuses is not flooded, and runs keep a share",
  slow,
  async () => {
    const api = await service(4);
    const user = project(`
    export const waits = workflow("waits", (flow, input) => flow.task("wait", { input }, () => (note("waits", process.pid), gate("all"))));
    export const calls = workflow("calls", (flow, input) => flow.task("call", { input }, http(() => ({ url: "${api.url}/" }))));
    export const busy = workflow("busy", (flow, input) => flow.task("spin", { input }, () => void spin(20)));`);
    const engine = await user.open({ slots: 2 });
    const waiting = outcomes(engine.stream("waits", range(12)));
    const pids = await user.noted("waits", 12);
    expect(new Set(pids).size).toBeLessThanOrEqual(2);
    user.release("all");
    await waiting;

    // While the service holds its four calls no success can raise the limit, so the limit must settle at exactly four.
    api.hold = true;
    const calls = engine.stream("calls", range(20));
    const answers = outcomes(calls);
    const reason = '"call" runs 4 at a time, because the service was overloaded and refused calls';
    await until("the limit to fall to what the service holds", () => calls.status()?.waiting === reason);
    api.hold = false;
    expect(await answers).toEqual(Array(20).fill("ok"));

    const busy = follow(engine.stream("busy", endless()));
    const processors = (count) => until(`${count} processors`, () => busy.stream.status()?.processors === count);
    await processors(2);
    const runs = await engine.startMany("busy", range(150));
    await processors(1);
    const before = busy.results.length;
    await Promise.all(runs.map((run) => run.result()));
    expect(busy.results.length).toBeGreaterThan(before);
    await processors(2);
    await busy.end();
  },
);
