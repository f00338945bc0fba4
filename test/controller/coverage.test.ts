import { expect, test } from "vitest";
import { Coverage } from "../../src/controller/coverage.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { workflow } from "../../src/workflow/workflow.ts";

const work = () => 1;
const withTask = (options = {}, name = "w") => workflow(name, (flow) => flow.task("t", {}, work, options));
const node = (flow, more = {}) => ({ graph: definitionOf(flow).graph, labels: [], ...more });

/** The gaps of the first stored workflow on these nodes. The other stored workflows are its children. */
async function gaps(stored, nodes) {
  const definitions = [stored].flat().map(definitionOf);
  const coverage = new Coverage(nodes, async (hash) => definitions.find((one) => one.hash === hash).graph);
  return (await coverage.gaps(definitions[0].hash)).map(({ kind, text }) => `${kind}: ${text}`);
}

test("a step is served by any code with the same signature, and a plain signal needs no code", async () => {
  expect(await gaps(withTask(), [node(withTask({ retries: 3 }))])).toEqual([]);
  expect(
    await gaps(
      workflow("w", (flow) => flow.signal("go")),
      [],
    ),
  ).toEqual([]);
  const other = workflow("w", { version: 2 }, (flow, input) => flow.task("t", { input }, work));
  expect(await gaps(withTask(), [node(other)])).toEqual([
    'task: no node can serve "t": no node has a task of that name (with no inputs) in the workflow "w"',
  ]);
  expect(await gaps(other, [node(withTask())])).toEqual([
    'task: no node can serve "t": no node has a task of that name (with the inputs input) in the workflow "w", version 2',
  ]);
});

test("a step needs a node with its labels that can start workers", async () => {
  const flow = withTask({ on: "gpu" });
  const sick = node(flow, { labels: ["gpu"], problem: "a cannot start workers" });
  const unlabelled = ['task: no node can serve "t": no node with its code has the labels gpu'];
  expect(await gaps(flow, [node(flow)])).toEqual(unlabelled);
  expect(await gaps(flow, [node(flow, { labels: () => false })])).toEqual(unlabelled);
  expect(await gaps(flow, [node(flow), sick])).toEqual(['task: no node can serve "t": a cannot start workers']);
  expect(await gaps(flow, [sick, node(flow, { labels: ["gpu"] })])).toEqual([]);
});

test("a lost undo is a gap of the child, and of its parent unless the call has an undo of its own", async () => {
  const child = withTask({ undo: work }, "child");
  const parent = (options) => workflow("parent", (flow, input) => flow.call("c", child, input, options));
  const lost = 'no node can serve the undo of "t": the task of that name no longer has an undo';
  const deployed = node(withTask({}, "child"));
  expect(await gaps(child, [deployed])).toEqual([`undo: ${lost}`]);
  expect(await gaps([parent(), child], [deployed])).toEqual([
    `child: in the child of "c": ${lost}`,
    `undo: in the child of "c": ${lost}`,
  ]);
  const undone = parent({ undo: work });
  expect(await gaps([undone, child], [deployed, node(undone)])).toEqual([`child: in the child of "c": ${lost}`]);
});
