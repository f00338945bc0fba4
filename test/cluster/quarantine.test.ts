// A navigator quarantines a run whose step throws, and tries the run again later. These tests cause that by corrupting
// the run's stored values.
import { expect, test } from "vitest";
import { cancelRun } from "../../src/client/cancel.ts";
import { retryRun } from "../../src/client/retry.ts";
import { sendSignal } from "../../src/client/signal.ts";
import { whyWaiting } from "../../src/client/why.ts";
import { workflow } from "../../src/index.ts";
import { nothing, scriptedNode } from "../support/scripted-node.ts";

const failure = { kind: "failed", error: { name: "Error", message: "no" } };

test("a later event does not overtake the events of a quarantined run", async () => {
  const r = await scriptedNode((flow) => [flow.task("large", {}, nothing), flow.signal("go", { timeout: "30s" })]);
  await r.end("r", 1);
  r.corruptValues();
  await r.perform(sendSignal, "r", "go", 1);
  for (let second = 0; second < 40; second++) await r.advance(1000);
  expect([(await r.record()).state, r.faults()]).toEqual(["running", 1]);
  r.repairValues();
  await r.advance(60_000);
  expect([(await r.record()).state, r.faults()]).toEqual(["completed", 0]);
});

/** A map whose undo needs its list, which the navigator must read from the store. */
const undoable = (flow) => flow.map("m", flow.task("list", {}, nothing), {}, nothing, { undo: nothing });

test("a cancel ends a quarantined run at once, and a retry resumes its undos and repeats no task that had ended", async () => {
  const r = await scriptedNode((flow) => {
    const after = [undoable(flow)];
    return [...after, flow.task("once", {}, nothing, { effect: "at-most-once", after })];
  });
  for (const step of [1, 2]) await r.end("r", step);
  r.corruptValues();
  await r.end("r", 3);
  await r.perform(cancelRun, "r");
  expect(await r.record()).toMatchObject({ state: "cancelled", stopReason: { undoError: { task: "(engine)" } } });
  r.repairValues();
  await r.perform(retryRun, "r");
  await r.end("r", -2);
  await r.perform(retryRun, "r");
  await r.end("r", 2);
  expect([(await r.record()).state, r.started()]).toEqual(["completed", ["r 1", "r 2", "r 3", "r -2", "r 2"]]);
});

const child = workflow("child", (flow) => void flow.task("last", {}, nothing, { after: [undoable(flow)] }));
const parent = (flow, input) => [flow.call("c", child, input), flow.task("sibling", {}, nothing)];

test("a parent that stops a quarantined child waits for the child's undos", async () => {
  const r = await scriptedNode(parent);
  for (const step of [1, 2]) await r.end("r~c", step);
  r.corruptValues();
  await r.end("r", 2, failure);
  await r.end("r~c", 3);
  await r.advance(60_000);
  expect([(await r.record()).state, r.faults()]).toEqual(["failing", 1]);
  r.repairValues();
  await r.advance(60_000);
  await r.end("r~c", -2);
  expect((await r.record()).stopReason).toEqual({ error: expect.objectContaining({ task: "sibling" }) });
});

test("a finished child that cannot be undone tells its parent so at each retry", async () => {
  const r = await scriptedNode(parent);
  for (const step of [1, 2, 3]) await r.end("r~c", step);
  r.corruptValues();
  await r.end("r", 2, failure);
  const stuck = { state: "failed", stopReason: { undoError: { runId: "r~c", task: "(engine)" } } };
  expect(await r.record()).toMatchObject(stuck);
  await r.perform(retryRun, "r");
  expect(await r.record()).toMatchObject(stuck);
  r.repairValues();
  await r.perform(retryRun, "r");
  await r.end("r~c", -2);
  expect((await r.record()).stopReason.undoError).toBeUndefined();
});

test("a cancel reaches the children of a quarantined run", async () => {
  const waits = workflow("waits", (flow) => flow.signal("never"));
  const r = await scriptedNode((flow, input) => {
    const [list, gate] = [flow.task("list", {}, nothing), flow.task("gate", {}, nothing)];
    return [flow.call("c", waits, input), flow.map("m", list, {}, nothing, { after: [gate] })];
  });
  await r.end("r", 1);
  r.corruptValues();
  await r.end("r", 2);
  await r.perform(cancelRun, "r");
  expect([(await r.record()).state, (await r.record("r~c")).state]).toEqual(["cancelled", "cancelled"]);
});

/** Returns a run that was quarantined when its step 3 ended, and cannot undo step 2. Steps 4 and 5 have started. */
async function stuck() {
  const r = await scriptedNode((flow) => {
    const list = flow.task("list", {}, nothing);
    const first = flow.map("first", list, {}, nothing, { undo: nothing });
    const gate = flow.task("gate", {}, nothing);
    const others = [flow.task("other", {}, nothing), flow.signal("go", { timeout: "1h", fallback: nothing })];
    return [first, ...others, flow.map("second", list, {}, nothing, { after: [gate] })];
  });
  for (const step of [1, 2]) await r.end("r", step);
  r.corruptValues();
  for (const step of [3, 4]) await r.end("r", step);
  return r;
}

test("a quarantined run's events are written once, however often it is tried, and do not count as timers", async () => {
  const r = await stuck();
  const parked = r.outcomes();
  for (let minute = 0; minute < 3; minute++) await r.advance(60_000);
  expect([parked.length, r.outcomes(), r.faults()]).toEqual([2, parked, 1]);
  await r.perform(cancelRun, "r");
  await r.advance(3_600_000);
  expect([r.outcomes(), (await r.sizes()).timers]).toEqual([parked, 0]);
});

test("a signal's fallback does not run in a run that was cancelled while it was quarantined", async () => {
  const r = await stuck();
  await r.perform(cancelRun, "r");
  r.repairValues();
  await r.perform(retryRun, "r");
  await r.end("r", -2);
  await r.advance(3_600_000);
  expect((await r.record()).state).toBe("cancelled");
  expect(r.started()).not.toContain("r 5");
});

test("a run with an event from a newer release keeps that event and later ones until a node understands it", async () => {
  const r = await scriptedNode((flow) => flow.task("t", {}, nothing, { undo: nothing }));
  await r.store.runs.postEvent(["r"], { type: "future" }, ["running"]);
  await r.advance();
  await r.end("r", 1);
  await r.perform(cancelRun, "r");
  await r.advance(120_000);
  expect((await r.record()).state).toBe("running");
  expect(await whyWaiting(r.store, await r.record())).toEqual([
    {
      kind: "fault",
      text: expect.stringMatching(/the event "future", which only a newer .* upgrade the older nodes/),
    },
  ]);

  r.db.sql("UPDATE events SET type = 'wake' WHERE type = 'future'").run();
  await r.advance(120_000);
  await r.end("r", -1);
  expect([(await r.record()).state, r.started(), r.faults()]).toEqual(["cancelled", ["r 1", "r -1"], 0]);
});

test("a run with a verb from a newer release starts no task, and is not ended by a cancel", async () => {
  const r = await scriptedNode((flow) => flow.task("t", {}, nothing));
  const graph = await r.store.runs.graph((await r.record()).graph);
  const newer = { ...graph, steps: graph.steps.map((step, index) => (index ? { ...step, verb: "future" } : step)) };
  await r.store.runs.saveGraphs([{ hash: "newer", graph: newer }]);
  await r.store.runs.start([{ id: "new", pool: 0, workflow: "w", graph: "newer", input: Buffer.from("0") }]);
  await r.advance();
  await r.perform(cancelRun, "new");
  const record = await r.record("new");
  expect([record.state, r.started()]).toEqual(["running", ["r 1"]]);
  expect(await r.store.history.quarantineReason(record.key)).toContain('the verb "future"');
  expect((await r.store.history.events(record.key)).map(({ type }) => type).sort()).toEqual(["cancel", "fault"]);
});
