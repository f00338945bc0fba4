import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { Navigator } from "../../src/runs/navigator/navigator.ts";
import { workflow } from "../../src/index.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { newRun } from "../../src/store/records.ts";
import { openStore } from "../../src/store/store.ts";
import { startEvent } from "../../src/store/start-event.ts";
import { encode } from "../../src/values/codec.ts";
import { definitionOf } from "../../src/workflow/definition.ts";

const child = workflow("child", (_, input) => input);

test.each([
  ["calls", (flow, input, name) => flow.call(name, child, input)],
  ["calls that ask first", (flow, input, name) => flow.call(name, child, input, { when: () => true })],
  ["maps", (flow, input, name) => flow.map(name, input, {}, () => 1)],
])("a large value that goes to many %s does not go into one batch many times", async (_, add) => {
  const definition = definitionOf(
    workflow("w", (flow, input) => [..."abcdefgh"].map((name) => add(flow, input, name))),
  );
  const store = await openStore(project().store);
  const run = newRun("r", 0, definition, encode(["x".repeat(100_000)]));
  await store.runs.saveGraphs([definition]);
  await store.runs.start([run]);
  const navigator = new Navigator(store.runs, 0, { cacheBytes: 1e9, batchBytes: 250_000, batchRows: 1e9 });
  navigator.setShards([...Array(64).keys()]);
  const copies = [];
  for (let events = [startEvent(1, 1, run)]; events.length > 0; navigator.recordCommit()) {
    const changes = emptyChanges();
    await navigator.navigate(events, [], changes, 0);
    copies.push(changes.children.length + changes.blobs.length);
    expect(changes.jobs.filter(({ body }) => body.length > 1000)).toEqual([]);
    events = changes.events;
  }
  await store.close();
  expect(copies).toEqual([3, 3, 2]);
});

test("a call's large input reaches its when, its child, its fallback and its undo", async () => {
  const p = project(`const child = workflow("child", (flow, input) =>
      flow.task("t", { input }, ({ input }) => { if (input[0] === "b") throw new Error("no"); return input.length; }));
    const seen = (where) => (input) => (note(where, input[0], input.length), true);
    const options = { when: seen("when"), fallback: (_, input) => seen("fallback")(input), undo: (_, input) => seen("undo")(input) };
    export default workflow("w", (flow, input) => {
      const calls = [flow.call("one", child, input.get("one"), options), flow.call("each", child, input.get("list"), { ...options, each: true })];
      return flow.task("end", { one: calls[0], each: calls[1] }, (values) => { throw new Error(JSON.stringify(values)); });
    });`);
  const run = await (await p.open()).start("w", { one: "a".repeat(5000), list: ["b".repeat(6000), "c".repeat(7000)] });
  await expect(run.result()).rejects.toThrow('{"each":[true,7000],"one":5000}');
  expect(p.journal().sort()).toEqual([
    "fallback b 6000",
    "undo a 5000",
    "undo c 7000",
    "when a 5000",
    "when b 6000",
    "when c 7000",
  ]);
});
