import { closeSync, openSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { encode } from "../../dist/values/codec.js";
import { JobRunner } from "../../dist/worker/child/job-runner.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { signature } from "../../dist/workflow/graph.js";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { createBudget } from "./budget.ts";

test("when tasks of microseconds turn into calls, a worker begins 64 of 1,000, and the node starts again from 16", async () => {
  const calls = [];
  const call = () => new Promise((resolve) => calls.push(resolve));
  const definition = definitionOf(workflow("w", (flow, input) => flow.map("each", input, {}, call)));
  const step = definition.graph.steps.find(({ name }) => name === "each");
  const queue = { signature: signature(definition.graph, step), step };
  const limiter = createBudget({ now: () => 0 }).admission.limiter(queue);
  limiter.recordUsage({ activeMs: 50_000, threadMs: 50_000, endedCount: 5_000_000 });
  expect([limiter.estimate.isBrief, limiter.updateLimit()]).toEqual([true, Infinity]);

  const p = project();
  const statusFd = openSync(p.write("status", Buffer.alloc(256)), "r+");
  const ends = [];
  const onMessage = (message) => {
    ends.push(...(message.ends ?? []));
    for (const usage of message.usage ?? []) limiter.recordUsage(usage);
  };
  const runner = new JobRunner([definition], p.dir, onMessage, statusFd);
  onTestFinished(async () => {
    for (const resolve of calls) resolve();
    await until("the calls to end", () => ends.length === 1000);
    runner.close();
    closeSync(statusFd);
  });
  const requests = Array.from({ length: 1000 }, (_, part) => [part + 1, queue.signature, part, true]);
  runner.enqueue(requests, Array(1000).fill(encodeJobBody({ runId: "r", attempt: 1 }, [encode(0)])));

  await until("each task to begin or go back", () => calls.length + ends.length === 1000);
  expect(calls).toHaveLength(64);
  expect(new Set(ends.map(({ outcome }) => outcome.kind))).toEqual(new Set(["returned"]));
  await until("the node to learn that they wait", () => limiter.updateLimit() < Infinity);
  expect([limiter.estimate.isBrief, limiter.updateLimit()]).toEqual([false, 16]);
});
