import { expect, onTestFinished, test } from "vitest";
import { workflow } from "../../src/index.ts";
import { Navigator } from "../../src/runs/navigator/navigator.ts";
import { Batcher } from "../../src/runs/batcher.ts";
import { newRun } from "../../src/store/records.ts";
import { openStore } from "../../src/store/store.ts";
import { encode } from "../../src/values/codec.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

describeStores("a run's start event", (location) => {
  async function node() {
    const store = await openStore(location() ?? project().store);
    onTestFinished(() => store.close());
    const definition = definitionOf(workflow("w", (flow, input) => flow.task("t", { input }, () => 1)));
    await store.runs.saveGraphs([definition]);
    await store.cluster.join(1, 0, {});
    const batcher = new Batcher(0, 1, new Navigator(store.runs, 0), undefined);
    batcher.requestShards([...Array(64).keys()]);
    const turn = async (pick = (events) => events) => {
      const batch = await batcher.buildBatch(0);
      batcher.clearHints();
      const reply = await store.commit(batch);
      await batcher.handleReply(batch, { ...reply, events: pick(reply.events) }, 0);
      return { batch, reply };
    };
    await turn();
    const start = (id, input) => store.runs.start([newRun(id, 0, definition, encode(input))]);
    return { store, batcher, turn, start };
  }

  test("holds all that the first step needs, with a large input as a pointer", async () => {
    const { store, turn, start } = await node();
    await Promise.all([start("small", 1), start("large", "x".repeat(5000))]);
    store.runs.load = () => Promise.reject(new Error("it was read"));
    await turn();
    const { batch } = await turn();
    expect(batch.jobs.map(({ decoded }) => decoded.spec.fetchBytes > 5000).sort()).toEqual([false, true]);
  });

  test.each([false, true])(
    "reaches a navigator in the same process once, even while a batch is in flight: %s",
    async (across) => {
      const { store, batcher, turn, start } = await node();
      onTestFinished(store.watch((hint) => batcher.onHint(hint)));
      const before = across && (await batcher.buildBatch(0));
      await start("a", 1);
      if (before) await batcher.handleReply(before, await store.commit(before), 0);
      const batches = [(await turn()).batch, (await turn()).batch];
      expect(batches.map(({ jobs, consumed }) => [jobs.length, consumed.length])).toEqual([
        [1, 1],
        [0, 0],
      ]);
    },
  );

  test("that cannot be read delays its run by a second, and delays no other run", async () => {
    const { turn, start } = await node();
    await Promise.all([start("a", 1), start("b", 2)]);
    await turn(([first, second]) => [{ ...first, body: Buffer.from("torn") }, second]);
    const { batch } = await turn();
    expect(batch).toMatchObject({ jobs: [{}], consumed: [1, 2], events: [{ type: "fault", delayMs: 1000 }] });
  });

  test("is consumed with a later event that arrives first, so that the run does not begin twice", async () => {
    const { store, turn, start } = await node();
    await start("a", 1);
    await store.runs.postEvent(["a"], { type: "wake" }, ["running"]);
    await turn((events) => events.filter(({ type }) => type !== "start"));
    const { batch, reply } = await turn();
    expect([batch.jobs.length, reply.events]).toEqual([1, []]);
  });
});

const nothing = { events: [], claimed: [], stopRequests: [], queueHeads: [] };

test("claimed jobs do not start once the lease has ended, or after a slow reply unless the lease is renewed", async () => {
  const taken = [];
  const batcher = new Batcher(0, 1, { recordCommit() {} }, { acceptJobs: ([job]) => taken.push(job.run) });
  const receive = (run, waitedMs, renewed) =>
    batcher.handleReply({ jobs: [] }, { ...nothing, claimed: [{ run }] }, waitedMs, async () => renewed);
  expect([await receive(1, 10, false), await receive(2, 4000, true), await receive(3, 4000, false)]).toEqual([
    true,
    true,
    false,
  ]);
  batcher.end();
  expect([await receive(4, 10, true), taken]).toEqual([false, [1, 2]]);
});

test("a start event that arrives while a reply is being handled causes another poll", async () => {
  const batcher = new Batcher(0, 1, { shards: new Set([3]), recordCommit() {} }, undefined);
  batcher.clearHints();
  const renew = async () => (batcher.onHint({ shards: [3], start: { pool: 0, event: {} } }), true);
  await batcher.handleReply({ jobs: [] }, nothing, 4000, renew);
  expect(batcher.shouldPoll).toBe(true);
});

test("many new runs are briefly delayed while batches are full, but a few new runs never are", async () => {
  let ended = [];
  let stepped;
  const navigate = async (events) => ((stepped = events.length), { consumed: [], unhandled: [] });
  const dispatcher = { takeFinished: () => ({ finished: ended }), chooseClaims: () => [], acceptJobs() {} };
  const batcher = new Batcher(0, 1, { navigate, recordCommit() {} }, dispatcher);
  const turn = async (now, starts, finished, runs = 200) => {
    const events = [{ type: "signal" }, ...Array(starts).fill({ type: "start" })];
    await batcher.handleReply({ jobs: [] }, { ...nothing, events }, 0);
    ended = Array.from({ length: finished }, (_, index) => ({ job: { run: index % runs }, result: {} }));
    await batcher.buildBatch(now);
    return stepped - 1;
  };
  const full = [await turn(0, 256, 2000), await turn(100, 256, 2000), await turn(200, 5, 2000)];
  expect([...full, await turn(600, 256, 2000), await turn(700, 256, 100)]).toEqual([256, 0, 5, 256, 256]);
  // A single large map must not delay new runs.
  expect(await turn(800, 256, 2000, 1)).toBe(256);
});

test("a node polls the store only after a hint about its own shards or task queues", async () => {
  const batcher = new Batcher(
    0,
    1,
    { shards: new Set([3]), recordCommit() {} },
    { servesQueue: (queueId) => queueId < 9, acceptJobs() {} },
  );
  const shouldPoll = (hint) => (batcher.clearHints(), batcher.onHint(hint), batcher.shouldPoll);
  await batcher.handleReply({ jobs: [] }, { ...nothing, queueHeads: [{ queueId: 7, isLimited: false }] }, 0);
  expect([undefined, { shards: [3] }, { queueIds: [8] }].map(shouldPoll)).toEqual([true, true, true]);
  expect([{ ended: true }, { shards: [4] }, { queueIds: [7, 9] }].map(shouldPoll)).toEqual([false, false, false]);
});
