// The start options together with lost replies, outages, quarantine and a clock that is set back.
import { expect, inject, onTestFinished, test } from "vitest";
import { cancelRun } from "../../src/client/cancel.ts";
import { newRun } from "../../src/store/records.ts";
import { encode } from "../../src/values/codec.ts";
import { describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { nothing, scriptedNode } from "../support/scripted-node.ts";
import { flows } from "./flows.ts";

const hourMs = 3_600_000;

/** A scripted node, and a function that starts more runs of its workflow. */
async function scripted() {
  const node = await scriptedNode((flow) => flow.task("t", {}, nothing));
  const { graph: hash } = await node.record();
  const workflow = { hash, graph: await node.store.runs.graph(hash) };
  const start = async (id, rules) => {
    await node.store.runs.start([{ ...newRun(id, 0, workflow, encode(id)), rules }]);
    await node.advance();
  };
  return {
    ...node,
    start,
    begun: () =>
      node
        .started()
        .slice(1)
        .map((text) => text.split(" ")[0]),
  };
}

test("when the clock is set back, a duration and a debounce keep their length, and a date stays", async () => {
  const node = await scripted();
  await node.advance(10 * hourMs);
  const debounce = { key: "k", waitMs: hourMs };
  await node.start("duration", { delayMs: hourMs });
  await node.start("date", { at: (await node.store.clock.now()) + hourMs });
  await node.start("debounce", { debounce });
  await node.advance(-5 * hourMs);
  await node.store.clock.moveWaitsBack(0, 5 * hourMs);
  await node.advance(hourMs / 2);
  await node.start("joins", { debounce });
  const begun: string[][] = [];
  for (const ms of [hourMs / 2 - 1, 1, hourMs / 2, 4.5 * hourMs - 1, 1])
    begun.push((await node.advance(ms), node.begun()));
  expect(begun.map((ids) => ids.join())).toEqual([
    "",
    "duration",
    "duration,debounce",
    "duration,debounce",
    "duration,debounce,date",
  ]);
});

test("a run in quarantine keeps its keys until it is cancelled", async () => {
  const node = await scripted();
  await node.start("first", { serial: "k" });
  await node.start("damaged", { serial: "k", unique: "u" });
  await node.start("next", { serial: "k" });
  node.db.sql("UPDATE runs SET graph = 'missing' WHERE id = 'damaged'").run();
  await node.end("first", 1, undefined, { value: 1 });
  await node.start("duplicate", { unique: "u" });
  expect([node.faults(), node.begun()]).toEqual([1, ["first"]]);
  await node.perform(cancelRun, "damaged");
  await node.start("successor", { unique: "u" });
  expect(node.begun()).toEqual(["first", "next", "successor"]);
});

describeWith(
  postgres,
  "starts through a connection that fails",
  () => {
    async function setUp() {
      const proxy = await startProxy(inject("postgres"));
      onTestFinished(() => proxy.close());
      const store = postgresStore();
      const app = project(flows, { store });
      const engine = await app.open();
      return { app, proxy, engine, client: await app.connect({ store: proxy.url + new URL(store).search }) };
    }

    test("a start whose reply is lost makes no second run and no conflict", async () => {
      const { app, proxy, engine, client } = await setUp();
      const debounce = { key: "k", wait: "1h" };
      let losses = 0;
      const start = (name, options) => {
        proxy.intercept = (text, bytes, link) => {
          if (text.includes("COMMIT") || (text.includes("try_start") && !options.unique && !options.debounce)) {
            proxy.intercept = (_, bytes, link) => link.forward(bytes);
            link.loseReply();
            losses++;
          }
          link.forward(bytes);
        };
        return client.start("job", { name }, options);
      };
      const runs = [await start("unique", { unique: "u" }), await start("serial", { serial: "k" })];
      expect(await Promise.all(runs.map((run) => run.result()))).toEqual(["unique", "serial"]);
      const [first, second] = [await start("a", { debounce }), await start("b", { debounce })];
      expect([second.id, losses]).toEqual([first.id, 4]);
      expect(await engine.store.history.runs({}, 10)).toHaveLength(3);
      expect(app.journal("begin")).toHaveLength(2);
    });

    test("a signal ends the wait for a store that is away, and the run is not stored later", async () => {
      const { proxy, engine, client } = await setUp();
      const run = await client.start("talk");
      const { intercept } = proxy;
      proxy.intercept = (_, __, link) => link.cut();
      const signal = AbortSignal.timeout(200);
      const calls = [client.start("job", {}, { id: "late", signal }), run.result({ signal })];
      for (const { reason } of await Promise.allSettled(calls)) expect(reason).toBe(signal.reason);
      proxy.intercept = intercept;
      await (await client.start("job", { name: "a" })).result();
      expect(await engine.store.runs.get(["late"])).toEqual([]);
    });
  },
  slow,
);
