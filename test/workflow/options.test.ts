// The options of steps and actions, the features that only runs or only streams have, and messages about changed code.
import { expect, test } from "vitest";
import { command, http, Overloaded } from "../../src/workflow/actions.ts";
import { describeCode, describeCodeChange } from "../../src/workflow/code-change.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { hasLabels } from "../../src/workflow/graph.ts";
import { checkRunnable, checkStreamable, hasNoEffects } from "../../src/workflow/modes.ts";
import { nameWithVersion } from "../../src/workflow/versions.ts";
import { workflow } from "../../src/workflow/workflow.ts";

const fn = () => {};
const graphOf = (body, options = {}) => definitionOf(workflow("w", options, body)).graph;
const task = (options) => (flow) => flow.task("t", {}, fn, options);
const scan = (flow) => flow.scan("sum", {}, 0, fn, { effect: "none" });

test("options are stored in the graph's own units", () => {
  const limit = { name: "api", rate: "30/min", key: "acme", cost: 2 };
  const [, step] = graphOf(task({ limit, resources: { cpus: 0.5, memory: "2KiB" }, on: "gpu" })).steps;
  expect(step).toMatchObject({
    limit: { name: "api", perSecond: 0.5, key: "acme", cost: 2, computed: undefined },
    resources: { cpus: 0.5, memoryBytes: 2048 },
    on: ["gpu"],
  });
  expect([hasLabels(step, ["big", "gpu"]), hasLabels(step, ["big"]), hasLabels({}, [])]).toEqual([true, false, true]);
  expect([graphOf(fn, { version: 2 }), graphOf(fn)].map(nameWithVersion)).toEqual(["w (version 2)", "w"]);
});

test.each([
  ["the options must be an object", task([])],
  ["timeout must be longer than 0", task({ timeout: 0 })],
  ["resources.cpus must be a number above 0", task({ resources: { cpus: 0 } })],
  ["when must be a function", task({ when: true })],
  ["after must be a list of handles", (flow, input) => task({ after: input })(flow)],
  ["the work must be a function, command", (flow) => flow.task("t", {}, "ls")],
  ["the work must be a function that returns { state, output }", (flow) => flow.scan("s", {}, 0, command(fn))],
  ["the child must be a workflow", (flow) => flow.call("c", fn)],
  ["schema must be a Standard Schema", (flow) => flow.signal("s", { schema: {} })],
  ["the key of a handle must be text or a number", (_, input) => input.get(null)],
  ['"input" is a handle', (_, input) => JSON.stringify(input)],
  ['"input" is a handle', (_, input) => input.toString()],
  ["at most 10000 tasks", (flow) => Array.from({ length: 10_001 }, (_, index) => flow.task(`t${index}`, {}, fn))],
  ["the first argument of http must be a function", () => http("https://example.com")],
  ['http: response must be one of "auto", "bytes"', () => http(fn, { response: "text" })],
  ["command: okExitCodes must be a list", () => command(fn, { okExitCodes: { grep: [256] } })],
  ["pass it to flow.task or flow.map instead of calling it", () => command(fn)()],
  ["retryAfter must be a duration", () => new Overloaded("busy", { retryAfter: "soon" })],
])("a mistake is refused with: %s", (message, body) => {
  expect(() => graphOf(body)).toThrow(message);
});

test("a step cannot be added after the body has returned", () => {
  let kept;
  graphOf((flow) => void (kept = flow));
  expect(() => task()(kept)).toThrow("was added after the workflow's body returned");
});

test.each([
  ["is a flow.sleep", (flow) => flow.sleep("t", 1)],
  ['has the effect "at-most-once"', task({ effect: "at-most-once" })],
  ["has an undo", task({ undo: fn })],
])("a workflow with a step that %s can be a run but not a stream", (reason, body) => {
  expect(() => checkRunnable(graphOf(body))).not.toThrow();
  expect(() => checkStreamable(graphOf(body))).toThrow(`"w" cannot be a stream: "t" ${reason}`);
});

test("a workflow with a scan can be a stream, but not a run or a schedule", () => {
  expect(() => checkStreamable(graphOf(scan))).not.toThrow();
  expect(() => graphOf(scan, { schedule: { cron: "0 6 * * *" } })).toThrow('"w" cannot be a run: "sum" is a flow.scan');
  expect([hasNoEffects(graphOf(scan)), hasNoEffects(graphOf(task()))]).toEqual([true, false]);
});

test("a change of code is reported only if both digests are known and differ", () => {
  const describe = (digests, current, isFinal) => describeCodeChange("the run a", digests, current, isFinal);
  expect([describe({ code: "1" }, "1"), describe({}, "1"), describe({ code: "1" })].filter(Boolean)).toEqual([]);
  expect(describe({ code: "1", lastCode: "2" }, "1")).toMatch(/\(from 2 to 1\)\. Results that are stored stay/);
  expect(describe({ code: "1" }, "2", true)).toMatch(/\(from 1 to 2\)\..*choose a new id$/);
  expect([{}, { code: "1" }, { code: "1", lastCode: "2" }].map(describeCode)).toEqual([
    undefined,
    "Code: 1",
    "Code: 1 at the start, and 2 later",
  ]);
});
