// The pure rules by which a loop moves to new code. test/longlived/moves.test.ts has them on real nodes.
import { expect, test } from "vitest";
import { definitionOf } from "../../src/workflow/definition.ts";
import type { WorkflowGraph } from "../../src/workflow/graph.ts";
import { mergeLoop } from "../../src/workflow/loop-merge.ts";
import { NewCode } from "../../src/workflow/new-code.ts";
import { workflow } from "../../src/workflow/workflow.ts";

const fn = () => {};
/** The loop is step 2 after the outer step "setup", unless `outer` names more. */
const graphOf = (body, options = {}, outer = ["setup"]) =>
  definitionOf(
    workflow("w", (flow) => {
      const handles = Object.fromEntries(outer.map((name) => [name, flow.task(name, {}, fn)]));
      const loop = flow.loop("loop", 0, (flow, state) => body(flow, state, handles), options);
      return flow.task("end", { loop }, fn);
    }),
  ).graph;
const chain =
  (...names) =>
  (flow, state) =>
    names.reduce((value, name) => flow.task(name, { value }, fn, name.startsWith("pay") ? { undo: fn } : {}), state);
const stored = (graph) => JSON.parse(JSON.stringify(graph));
const merge = (from, to, loop = 2) => mergeLoop(from, loop, to) as { graph?: WorkflowGraph; refusal?: string };

test("a new body is appended, and its outer steps are found by name", () => {
  const old = stored(graphOf(chain("a")));
  const body = (flow, state, { setup }) => flow.task("b", { state, setup }, fn);
  const { graph } = merge(old, graphOf(body, { every: "1s", keep: 3 }, ["extra", "setup"]));
  expect(graph.steps.slice(0, 6)).toEqual(old.steps.with(2, { ...old.steps[2], bodies: [3, 6], loop: { keep: 3 } }));
  expect(graph.steps.slice(6)).toMatchObject([
    { verb: "body", block: 2, body: 6, output: { ref: { step: 7 } } },
    {
      name: "b",
      body: 6,
      needs: [
        ["setup", { step: 1 }],
        ["state", { step: 6 }],
      ],
    },
    { role: "pause", sleepMs: 1000, body: 6 },
  ]);
});

test("an equal body changes nothing, and rollbacks add no steps", () => {
  const [one, two] = [graphOf(chain("a")), graphOf(chain("a", "b"))];
  let graph = stored(one);
  expect(merge(graph, graphOf(chain("a"), {}, ["extra", "setup"])).graph).toBe(graph);
  for (let deploy = 0; deploy < 5; deploy++) graph = stored(merge(graph, deploy % 2 ? one : two).graph);
  expect([graph.steps.length, graph.steps[2].bodies]).toEqual([9, [3, 6]]);
});

test("a loop inside a loop moves by itself, after which the outer loop is up to date", () => {
  const nested = (name) => graphOf((flow, state) => flow.loop("inner", state, chain(name), { until: fn }));
  const { graph } = merge(nested("a"), nested("b"), 4);
  expect(graph.steps[4].bodies).toEqual([5, 9]);
  expect(merge(graph, nested("b")).graph).toBe(graph);
  expect(merge(graph, nested("c")).graph.steps[13]).toMatchObject({ name: "inner", bodies: [14] });
});

test("finished iterations that are final stay final", () => {
  const kept = graphOf(chain("a"), { keep: 1 });
  expect(merge(kept, graphOf(chain("a"))).graph.steps[2].loop.keep).toBe(2e9);
  expect(merge(kept, graphOf(chain("pay"), { undo: "all" })).refusal).toContain("final");
  const all = graphOf(chain("pay"), { undo: "all" });
  expect(merge(graphOf(chain("pay"), { undo: "iteration" }), all).refusal).toContain("final");
  expect(merge(all, kept).graph.steps[2].loop).toEqual({ keep: 1, undo: "all" });
});

test("a move is refused for an outer step that the run lacks, and at the limit on steps", () => {
  const usesExtra = graphOf((flow, _, { extra }) => flow.task("a", { extra }, fn), {}, ["extra"]);
  expect(merge(graphOf(chain("a")), usesExtra).refusal).toContain('uses "extra"');
  const wide = (prefix) =>
    graphOf((flow) => void Array.from({ length: 9000 }, (_, n) => flow.task(prefix + n, {}, fn)));
  expect(merge(wide("a"), wide("b")).refusal).toContain("16,384 steps");
});

test.each([
  ["a task is renamed", ["a", "b"], ["a", "c"], "b", "b"],
  ["a task is removed", ["a", "b"], ["b"], "a", ""],
  ["a task with an undo is removed", ["pay", "b"], ["b"], "pay", "pay"],
  ["the undo of a task would lack its argument", ["a", "pay"], ["a", "b", "pay"], "", "pay"],
])("a transfer when %s", (_, before, after, replaced, blockers) => {
  const [graph, code] = [before, after].map((names) => graphOf(chain(...names), { undo: "iteration" }));
  const transfer = new NewCode({ hash: "", graph: code }).transferOf(graph, 3);
  const names = (steps) => [...steps].map((step) => graph.steps[step].name).join();
  expect([names(transfer.replaced), names(transfer.blockers.done)]).toEqual([replaced, blockers]);
});
