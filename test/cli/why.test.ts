import { expect, test } from "vitest";
import { summarizeRun } from "../../src/client/status.ts";
import { whyWaiting } from "../../src/client/why.ts";
import { ownIdentity } from "../../src/store/process-identity.ts";
import { decodeAddress, encodeAddress } from "../../src/store/row-codec.ts";
import { taskAddress } from "../../src/workflow/address.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { signature, undoSignature } from "../../src/workflow/graph.ts";
import { encodeJobBody } from "../../src/workflow/attempt.ts";
import { workflow } from "../../src/workflow/workflow.ts";

test("a queued task and a queued undo each get the reason for the limit of their own task queue", async () => {
  const { graph } = definitionOf(workflow("w", (flow) => flow.task("t", {}, () => 1, { undo: () => {} })));
  const own = signature(graph, graph.steps[1]);
  const lanes = [
    { signature: own, inFlight: 8, limit: 8, reason: "the cores are full" },
    { signature: undoSignature(own), inFlight: 2, limit: 2, reason: "it is refused" },
  ];
  const info = { ...ownIdentity(), name: "n", slots: 1, graphs: ["g"], labels: [] };
  const members = [{ id: 1, pool: 0, seenAt: 0, info, report: { dispatcher: { lanes } } }];
  const store = {
    cluster: { view: async () => ({ now: 0, members }) },
    runs: { graph: async () => graph, scopes: { addresses: async () => (row) => decodeAddress(1, row, graph) } },
    waits: { read: async () => ({ jobs, rows: [], retries: [] }) },
    rivals: { inQueues: async () => ({ priority: 0, hasPeers: false }) },
    deployOrder: { sort: async (served) => served },
    stranded: { firstGaps: async () => new Map() },
    history: { runs: async () => [], quarantineReason: async () => {} },
  };
  const record = { id: "r", workflow: "w", pool: 0, state: "running" };
  const body = encodeJobBody({ attempt: 1 }, []);
  const jobs = ["work", "undo"].map((kind) => ({
    ...encodeAddress(taskAddress(1, 1, undefined, kind)),
    holder: null,
    limitId: null,
    body,
    others: 0,
  }));
  const reasons = await whyWaiting(store, record);
  expect(reasons.map(({ text }) => text)).toEqual([
    '"t" is queued until a node has room; n runs at most 8 at once, because the cores are full',
    'the undo of "t" is queued until a node has room; n runs at most 2 at once, because it is refused',
  ]);
});

test("a run that is being retried is shown as running, without the error of its last try", () => {
  const stopReason = { error: { task: "t", attempt: 1, name: "Error", message: "no" } };
  const record = { id: "r", workflow: "w", createdAt: 0, endedAt: null, stopReason };
  expect(summarizeRun({ ...record, state: "failed" }).error).toEqual(stopReason.error);
  expect(summarizeRun({ ...record, state: "retrying" })).toEqual({
    id: "r",
    workflow: "w",
    state: "running",
    createdAt: new Date(0),
  });
});
