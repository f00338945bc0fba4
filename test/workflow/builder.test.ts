import { expect, test } from "vitest";
import { z } from "zod";
import { command, workflow } from "../../src/index.ts";
import { definitionOf } from "../../src/workflow/definition.ts";

const noop = () => {};
const task = (options) => (flow) => flow.task("t", {}, noop, options);

test("the graph is plain data, and the same code gives the same graph", () => {
  const drawn = { n: z.number(), maybe: z.number().nullable(), any: z.any(), either: z.union([z.number(), z.date()]) };
  const fields = Object.entries({ ...drawn, default: z.number(), properties: z.any() });
  const make = () =>
    workflow(
      "w",
      { input: z.object(Object.fromEntries(fields.map(([name, kind]) => [name, kind.default(Math.random)]))) },
      (flow, input) => {
        const a = flow.task("a", { n: input.get("n") }, noop, { timeout: "2s" });
        return { b: flow.task("b", {}, command(noop), { after: [a] }) };
      },
    );
  const { graph, hash } = definitionOf(make());
  expect(JSON.parse(JSON.stringify(graph))).toEqual(graph);
  expect(graph.steps.slice(1)).toMatchObject([
    { name: "a", needs: [["n", { step: 0, path: ["n"] }]], timeoutMs: 2000, effect: "at-least-once" },
    { name: "b", after: [1], via: "command" },
  ]);
  expect(Object.keys(graph.steps[0].schema.properties)).toEqual(fields.map(([name]) => name));
  expect(definitionOf(make()).hash).toBe(hash);
});

test.each([
  ["a repeated name", (flow) => [task()(flow), task()(flow)], 'two tasks are named "t"'],
  ["a bad duration", task({ timeout: "soon" }), 'task "t": timeout must be a duration'],
  ["a misspelled option", task({ retry: 3 }), 'no option "retry"; did you mean "retries"?'],
  ["an option of another verb", task({ batch: 2 }), 'no option "batch"'],
  ["an unknown effect", task({ effect: "pure" }), 'effect must be one of "none"'],
  ["negative retries", task({ retries: -1 }), "retries must be a whole number from 0"],
  ["a limit that limits nothing", task({ limit: { name: "api" } }), "needs a concurrency, a rate or both"],
  ["a value among the needs", (flow) => flow.task("t", { n: 5 }, noop), '"n" must be a handle'],
  ["a bare handle as the needs", (flow, input) => flow.task("t", input, noop), "must be an object of handles"],
  ["a handle in a string", (_, input) => `${input.get("path")}`, '"input.path" is a handle'],
  ["a loop over a handle", (_, input) => [...input], '"input" is a handle'],
  ["a value as the output", () => ({ total: 5 }), "output.total must be a handle"],
  ["an async body", async () => {}, "cannot be async"],
  [
    "a handle as a timeout",
    (flow, input) => flow.receive("m", { timeout: input }),
    /timeout takes no handle.*flow.race/,
  ],
  [
    "a handle as a pause",
    (flow, input) => flow.loop("l", 0, task(), { every: input }),
    /every takes no handle.*flow.sleep/,
  ],
  ["a handle as another option", (flow, input) => task({ effect: input })(flow), 'not the handle "input"'],
  [
    "a race of steps that were made outside it",
    (flow) => {
      const message = flow.receive("m");
      return flow.race("r", { a: () => ({ message }), b: (flow) => flow.sleep("s", "1s") });
    },
    /the body "a" adds no step, and only returns "m".*Create the step inside the body/,
  ],
  ["a signal's fallback with no timeout", (flow) => flow.signal("s", { fallback: noop }), "a fallback needs a timeout"],
])("%s is refused at load", (_, body, message) => {
  expect(() => workflow("w", body)).toThrow(message);
});

test("a handle of another workflow is refused", () => {
  let foreign;
  workflow("a", (_, input) => void (foreign = input));
  expect(() => workflow("b", (flow) => flow.task("t", { foreign }, noop))).toThrow("a handle of another workflow");
});

test("two definitions of a limit must agree, also across a call", () => {
  const child = workflow("child", task({ limit: { name: "api", rate: "1/s" } }));
  const parent = (rate) =>
    workflow("parent", (flow, input) => [flow.call("c", child, input), task({ limit: { name: "api", rate } })(flow)]);
  expect(parent("60/min").name).toBe("parent");
  expect(() => parent("2/s")).toThrow(
    'the limit "api" has one concurrency or rate in task "t" of "parent" and another in task "t" of "child"',
  );
});

test("calls nest 16 deep and no deeper", () => {
  const nest = (depth) =>
    workflow(`w${depth}`, depth === 0 ? noop : (flow, input) => flow.call("c", nest(depth - 1), input));
  expect(definitionOf(nest(16)).depth).toBe(16);
  expect(() => nest(17)).toThrow("calls nest at most 16 deep");
});

test.each([
  [{ cron: "61 * * * *" }, "not a valid cron line"],
  [{ cron: "every day" }, "not a valid cron line"],
  [{ cron: "0 0 31 2 *" }, "no date matches it"],
  [{ cron: "0 6 * * *", timezone: "Mars/Olympus" }, "timezone must be a time zone"],
])("the schedule %j is refused", (schedule, message) => {
  expect(() => workflow("w", { schedule }, noop)).toThrow(message);
});

test("two workflows of one name are refused although their graphs are alike", () => {
  const scale = (factor) => workflow("scale", (flow, n) => flow.task("t", { n }, ({ n }) => n * factor));
  const both = (a, b) => workflow("both", (flow, n) => [flow.call("a", a, n), flow.call("b", b, n)]);
  const double = scale(2);
  expect(both(double, double).name).toBe("both");
  expect(() => both(double, scale(3))).toThrow('two workflows are named "scale"');
});
