import { expect, onTestFinished, test } from "vitest";
import { encode } from "../../dist/values/codec.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { signature } from "../../dist/workflow/graph.js";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { createBudget } from "./budget.ts";
import { map } from "./flows.ts";

test("if tasks of microseconds turn into calls, a worker begins 64 of 1,000, and the node's limit becomes 16", async () => {
  const p = project(map(`() => (note("+"), new Promise(() => {}))`));
  const worker = new WorkerProcess({ files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] });
  onTestFinished(() => (worker.kill(), worker.exited));
  const [{ graph }] = (await worker.ready).graphs;
  const step = graph.steps.find(({ name }) => name === "each");
  const queue = { signature: signature(graph, step), step };
  // The clock stands still, so slow start cannot raise the limit however long the test takes.
  const limiter = createBudget({ now: () => 0 }).admission.limiter(queue);
  limiter.recordUsage({ activeMs: 50_000, threadMs: 50_000, endedCount: 5_000_000 });
  expect([limiter.estimate.isBrief, limiter.updateLimit()]).toEqual([true, Infinity]);

  const outcomes = [];
  worker.onProgress = ({ ends, usage }) => {
    outcomes.push(...ends.map(({ outcome }) => outcome.kind));
    for (const one of usage) limiter.recordUsage(one);
  };
  const tasks = Array.from({ length: 1000 }, (_, part) => [part + 1, queue.signature, part, true]);
  worker.send({ type: "start", tasks }, Array(1000).fill(encodeJobBody({ runId: "r", attempt: 1 }, [encode(0)])));

  await until("each task to begin or go back", () => p.journal().length + outcomes.length === 1000);
  expect(outcomes).toEqual(Array(1000 - 64).fill("returned"));
  expect(limiter.estimate.isBrief).toBe(false);
  await until("the node to learn that they wait", () => limiter.updateLimit() < Infinity);
  expect(limiter.updateLimit()).toBe(16);
});
