// How many elements a processor's task tracker begins. The tests end its tasks by hand.
import { expect, test } from "vitest";
import { workflow } from "../../src/index.ts";
import { assignmentsOf, safePlan } from "../../src/streams/core/assignments.ts";
import { TaskTracker } from "../../src/streams/processor/task-tracker.ts";
import { decode, encode } from "../../src/values/codec.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { range } from "./support.ts";

function track(body, input) {
  const definition = definitionOf(workflow("tracked", body));
  const [ready, outputs] = [[], []];
  const tracker = new TaskTracker(definition, {
    send: ([kind], blob) => kind === "output" && outputs.push(decode(blob)),
    onReady: (task) => ready.push(task),
    onDrop() {},
    onResult() {},
  });
  const [{ plannedSteps }] = assignmentsOf(definition.graph, safePlan(definition.graph, 1));
  tracker.assign(1, { plannedSteps, isPaced: false });
  tracker.admit(0, 1, 0, undefined, encode(input));
  return { tracker, ready, outputs };
}

const same = ({ n }) => n;

test("elements that wait make room for more, up to a bound that nested blocks share", () => {
  const { tracker, ready, outputs } = track(
    (flow, list) =>
      flow.each("outer", list, (flow) => flow.each("inner", list, (flow, n) => flow.task("same", { n }, same))),
    range(80),
  );
  expect(ready.length).toBe(64 * 64);
  for (const task of ready) tracker.markWaiting(task);
  // Each of the other 16 outer elements may always have one inner element.
  expect(ready.length).toBe(4096 + 16);
  for (const task of ready) tracker.finishTask(task, task.args[0]);
  expect(outputs).toEqual([range(80).map(() => range(80))]);
  expect(tracker.bytes).toBe(0);
});

test("no element begins while those under way hold 64 MiB", () => {
  const { tracker, ready } = track(
    (flow, list) => flow.each("rows", list, (flow, n) => flow.task("use", { n: flow.task("make", { n }, same) }, same)),
    range(100),
  );
  const begun = () => ready.filter(({ group }) => group.planned.step === 3).length;
  const large = Buffer.alloc(2 ** 25);
  for (const task of ready.slice(0, 2)) tracker.finishTask(task, large);
  for (const task of ready.slice(2)) tracker.markWaiting(task);
  expect(begun()).toBe(64);
  tracker.finishTask(ready.at(-1), encode(0));
  expect(begun()).toBe(100);
});
