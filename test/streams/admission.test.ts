import { expect, onTestFinished, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { TaskGrants } from "../../dist/streams/task-grants.js";
import { logLinesIn, PendingLog } from "../../dist/streams/pending-log.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { signature } from "../../dist/workflow/graph.js";
import { createBudget } from "../tuning/budget.ts";
import { range } from "./support.ts";

const GiB = 2 ** 30;
const { graph } = definitionOf(
  workflow("two", (flow, input) => flow.task("b", { a: flow.task("a", { input }, () => 1) }, () => 2)),
);

function fakeProcessor() {
  const messages = [];
  const granted = () => messages.flatMap(([kind, requestId]) => (kind === "grant" ? [requestId] : []));
  return {
    host: {},
    outbox: { add: (message) => messages.push(message) },
    granted,
  };
}

function openGrants(caps = {}) {
  const processor = fakeProcessor();
  const grants = new TaskGrants(graph, { budget: createBudget(caps) }, () => [processor]);
  onTestFinished(() => grants.releaseAll(processor));
  return {
    grants,
    processor,
    request: (requestId, step, waits = true) => {
      grants.receive(processor, ["request", requestId, requestId, step, waits, null]);
      grants.answer();
    },
    release: (requestId) => grants.receive(processor, ["release", requestId, { kind: "done" }, 10]),
  };
}

test("tasks are admitted within the memory that they were seen to take, and one that needs more than all runs alone", () => {
  for (const [bytes, fitting, size] of [
    [GiB, 3, "1 GiB"],
    [5 * GiB, 1, "5 GiB"],
  ]) {
    const { grants, processor, request, release } = openGrants({ memoryBytes: 3.5 * GiB });
    const usage = { activeMs: 100, threadMs: 1, endedCount: 1, peakBytesSum: bytes, peakBytesMax: bytes };
    grants.recordUsage(processor, [{ signature: signature(graph, graph.steps[1]), ...usage }], 0);
    for (const requestId of range(6)) request(requestId, 1);
    expect(processor.granted()).toEqual(range(fitting));
    expect(grants.wait?.reason).toBe(
      `"a" runs ${fitting} at a time, because each task takes ${size} of memory, and no more fit`,
    );
    release(0);
    expect(processor.granted()).toEqual(range(fitting + 1));
  }
});

test("under the node's most in flight, items end before others begin", () => {
  const { processor, request, release } = openGrants({ inFlightMax: 2 });
  [1, 1, 1, 2].forEach((step, requestId) => request(requestId, step));
  release(0);
  expect(processor.granted()).toEqual([0, 1, 3]);
});

test("only a task that leaves its processor free makes room for another item, whether or not it asked first", () => {
  const { grants, processor, request, release } = openGrants();
  request(0, 1, false);
  expect(grants.waitingItems).toBe(0);
  for (const requestId of [0, 1]) grants.receive(processor, ["waiting", requestId, requestId, 1]);
  expect([grants.waitingItems, processor.granted()]).toEqual([2, [0]]);
  [0, 1].forEach(release);
  expect(grants.waitingItems).toBe(0);
});

test("a log that cannot be stored stops growing, and says so", () => {
  const log = new PendingLog();
  const line = { item: 0, task: "a", attempt: 1, source: "log", at: 0, text: "x".repeat(10_000) };
  for (let count = 0; count < 5000; count++) log.add(line);
  expect(log.isDue).toBe(true);
  const data = log.take();
  expect(data.length).toBeLessThan(17 * 2 ** 20);
  expect(logLinesIn(data).at(-1).text).toContain("lines from here on are missing");
  log.add(line);
  expect(logLinesIn(log.take())).toHaveLength(1);
});
