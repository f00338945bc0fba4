// Blocks that are too large for one batch, on a real navigator and store.
import { expect, onTestFinished, test } from "vitest";
import { cancelRun } from "../../src/client/cancel.ts";
import { deleteRuns } from "../../src/client/prune.ts";
import { retryRun } from "../../src/client/retry.ts";
import { scopeCostBytes } from "../../src/runs/navigator/scopes.ts";
import { eagerNode } from "./eager-node.ts";

const count = 120;
const numbers = [...Array(count).keys()];
/** A batch has room for about ten scopes. */
const limits = { cacheBytes: 0, batchBytes: 10 * scopeCostBytes, batchRows: Infinity };

const blocks = {
  loop: (flow, _, charge) =>
    flow.loop("months", 0, (flow, n) => charge(flow, n), { until: (n) => n === count, undo: "all" }),
  each: (flow, input, charge) => flow.each("rows", input, charge),
};

/** Runs the block, and then a task that fails the first time, so that the whole block is undone. */
async function failedAfter(kind) {
  const [charged, undone] = [[], []];
  const charge = (flow, n) =>
    flow.task("charge", { n }, ({ n }) => (charged.push(n), n + 1), { undo: (_, { n }) => undone.push(n) });
  const last = () => {
    if (charged.length === count) throw new Error("down");
  };
  const body = (flow, input) => flow.task("last", { block: blocks[kind](flow, input, charge) }, last);
  const node = await eagerNode(body, numbers, limits);
  onTestFinished(() => node.store.close());
  await node.settle();
  expect([(await node.record()).state, undone]).toEqual(["failed", numbers.toReversed()]);
  await retryRun(node.store, await node.record());
  return { node, charged, undone };
}

test.each(Object.keys(blocks))("a retry resets a large %s over many batches", async (kind) => {
  const { node, charged } = await failedAfter(kind);
  expect(await node.settle()).toBeLessThan(count / 2);
  expect([(await node.record()).state, charged]).toEqual(["completed", [...numbers, ...numbers]]);
});

test.each(Object.keys(blocks))("a cancel during the reset of a large %s undoes nothing twice", async (kind) => {
  const { node, charged, undone } = await failedAfter(kind);
  await node.settle(4);
  expect((await node.record()).stopReason.reset).toBeDefined();
  await cancelRun(node.store, await node.record());
  await node.settle();
  expect([(await node.record()).state, charged.length, undone.length]).toEqual(["cancelled", count, count]);
  await retryRun(node.store, await node.record());
  await node.settle();
  expect([(await node.record()).state, charged.length]).toEqual(["completed", 2 * count]);
});

test("a loop whose steps need no job gives way after each batch, and can be cancelled", async () => {
  const spin = (flow, state) => flow.branch("again", state, { true: () => true });
  const node = await eagerNode((flow) => flow.loop("spin", true, spin), undefined, limits);
  onTestFinished(() => node.store.close());
  expect(await node.settle(10)).toBeGreaterThan(10);
  await cancelRun(node.store, await node.record());
  await node.settle();
  expect((await node.record()).state).toBe("cancelled");
});

test("a prune keeps a run that shows as failed while a retry waits for it", async () => {
  const { node } = await failedAfter("each");
  node.db.sql("UPDATE runs SET state = 'failed', ended_at = 1").run();
  await deleteRuns(node.store, `${import.meta.dirname}/no-files`, [await node.record()]);
  await node.settle();
  expect((await node.record()).state).toBe("completed");
});
