import fc from "fast-check";
import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { evaluate } from "../../dist/planner/index.js";
import { Random } from "../../dist/planner/random.js";
import { choosePlan } from "../../dist/streams/replanning/choose.js";
import { costGraph } from "../../dist/streams/replanning/costs.js";
import { splitList } from "../../dist/streams/replanning/split-lists.js";
import { testRun } from "../../dist/testing/index.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { enclosingBlocks } from "../../dist/workflow/nesting.js";
import { slow } from "../support/needs.ts";
import { streamInThread } from "./in-thread.ts";
import { evaluateSequentially } from "./sequential.ts";

const stepAt = (depth) =>
  fc.record({
    verb: fc.constantFrom(
      ...["task", "task", "task", "map", "batch"],
      ...(depth === 0 ? ["scan"] : []),
      ...(depth < 3 ? ["each", "branch"] : []),
    ),
    needs: fc.array(fc.nat(), { maxLength: 3 }),
    after: fc.array(fc.nat(), { maxLength: 1 }),
    part: fc.boolean(),
    pure: fc.boolean(),
    waits: fc.boolean(),
    skips: fc.boolean(),
    trouble: fc.constantFrom("none", "none", "none", "retry", "fallback", "fails"),
    inside: depth < 3 ? fc.array(stepAt(depth + 1), { maxLength: 3 }) : fc.constant([]),
  });
const steps = fc.array(stepAt(0), { minLength: 1, maxLength: 7 });
const inputs = Array.from({ length: 8 }, (_, item) => ({ n: item, at: new Date(item) }));
const link = { fixedMs: 0.1, msPerByte: 1e-6 };

const sum = (value) =>
  typeof value === "number"
    ? value
    : Object.values(value ?? {}).reduce((total, part) => (3 * total + sum(part)) % 1009, 1);

/**
 * Returns the body of a workflow. With `hasNoScans`, each scan is a task that keeps its state outside, so the items must
 * go one at a time.
 */
function bodyOf(shapes, { hasNoScans = false, isSync = false, calls = [] } = {}) {
  function addSteps(flow, shapes, outer, prefix) {
    const handles = [...outer];
    for (const [index, shape] of shapes.entries()) handles.push(addStep(flow, shape, handles, `${prefix}${index}`));
    return handles;
  }

  function addStep(flow, { verb, needs, after, part, pure, waits, skips, trouble, inside }, handles, name) {
    const [input] = handles;
    // Small numbers name the latest handles, which inside a block are its own.
    const handleOf = (at) => handles.at(-1 - (at % handles.length));
    const given = Object.fromEntries(
      needs.map((at, key) => [key, part && key === 0 ? handleOf(at).get("n") : handleOf(at)]),
    );
    const work = (extra, values, ctx) => {
      const n = sum([extra, values, name.length, Number(name.at(-1))]);
      calls.push({ verb, pure, key: ctx.idempotencyKey, attempt: ctx.attempt });
      // Nobody else may see this.
      for (const value of Object.values(values)) if (value && typeof value === "object") value.n = -1;
      if (trouble === "retry" ? ctx.attempt === 1 : trouble !== "none" && n % 4 === 0) throw new Error(name);
      return { n, set: new Set([n]), bytes: Buffer.of(n % 256) };
    };
    const later = (fn) => (waits && !isSync ? (...args) => new Promise(setImmediate).then(() => fn(...args)) : fn);
    const options = {
      effect: pure ? "none" : "at-least-once",
      after: after.map(handleOf),
      ...(skips && { when: (values) => sum(values) % 3 > 0 }),
      ...(trouble === "retry" && { retries: { count: 1, delay: 0 } }),
      ...(trouble === "fallback" && { fallback: (error) => ({ n: error.message.length }) }),
    };
    if (verb === "task") {
      const task = (values, ctx) => work(0, values, ctx);
      return flow.task(name, given, later(task), options);
    }
    if (verb === "scan") {
      const scan = (state, values, ctx) => {
        const output = work(state.count++, values, ctx);
        return { state: { count: state.count + output.n }, output };
      };
      if (!hasNoScans) return flow.scan(name, given, { count: 0 }, later(scan), options);
      const task = (values, ctx) => {
        const { state, output } = scan({ count: 0, ...scanStates.get(name) }, values, ctx);
        return (scanStates.set(name, state), output);
      };
      return flow.task(name, given, task, options);
    }
    const body = (flow, ...element) => {
      const inner = addSteps(flow, inside, [...handles, ...element], `${name}.`);
      return part ? inner.at(-1) : { n: inner.at(-1).get("n"), other: handleOf(needs[0] ?? 0), plain: 3 };
    };
    if (verb === "branch") {
      const choose = (values) => (skips ? sum(values) % 2 === 0 : "ab"[sum(values) % 2]);
      const selector = flow.task(`selector ${name}`, { ...given, input }, choose, { effect: "none" });
      return flow.branch(name, selector, skips ? { true: body } : { a: body, default: () => input }, {
        after: options.after,
      });
    }
    // Large elements are cut out of a split list, and small ones are not.
    const elements = ({ input }) =>
      [5, 6, 7].slice(input.n % 4).map((n) => (input.n < 4 ? n : [n, new ArrayBuffer(20_000)]));
    const list = flow.task(`list ${name}`, { input }, elements, { effect: "none" });
    if (verb === "each") {
      // Which of an element's tasks fails first is a matter of timing, so the fallback does not read the error.
      const fallback = trouble === "fallback" || waits ? (_error, element) => ({ n: element }) : undefined;
      return flow.each(name, list, body, { after: options.after, fallback, key: skips ? String : undefined });
    }
    if (verb === "map") return flow.map(name, list, given, later(work), options);
    const batch = (items, values, ctx) => items.map((item) => work(item, structuredClone(values), ctx));
    return flow.map(name, list, given, later(batch), { ...options, batch: 2 });
  }

  const scanStates = new Map();
  return (flow, input) => {
    const handles = addSteps(flow, shapes, [input], "t");
    return { all: handles, part: handles.at(-1).get("n") };
  };
}

const build = (shapes, options) => workflow("random", bodyOf(shapes, options));

function costsOf(flow, random) {
  const { graph } = definitionOf(flow);
  const cost = () => ({ timeMs: random.pick([0.1, 1, 10]), waitMs: 0, bytes: random.pick([10, 2e7]) });
  return costGraph(graph, { steps: graph.steps.map(({ name }) => [name, cost()]), link });
}

/** Splits about half of the maps and `each` blocks. */
function withRandomSplits(flow, costs, random) {
  return definitionOf(flow)
    .graph.steps.filter(({ list, body }) => list && body === undefined && random.chance(0.6))
    .map(({ name }) => ({ name, partsMax: 3, partSeconds: 0.001, resultBytes: 0, link }))
    .reduce((graph, list) => splitList(graph, list, 2 + random.below(3)), costs);
}

/** The planner's own `evaluate` refuses a placement that is not valid, and gives it a timetable. */
function randomPlan(costs, random) {
  const clusters = Array.from({ length: 1 + random.below(4) }, () => new Set());
  for (const task of costs.tasks) {
    random.pick(clusters).add(task);
    while (task.duplicable && random.chance(0.4)) random.pick(clusters).add(task);
  }
  const used = clusters.filter(({ size }) => size > 0).map((tasks) => [...tasks]);
  const replicas = (tasks) => (tasks.some(({ ordered }) => ordered) ? 1 : 1 + random.below(3));
  return evaluate(costs, { clusters: used.map((tasks) => ({ replicas: replicas(tasks), tasks })) }, { throughput: 1 });
}

/** Which of two failures is met first, and so whether a run gets as far as a scan beside them, is a matter of timing. */
function deterministic(shapes) {
  const lastScan = shapes.findLastIndex(({ verb }) => verb === "scan");
  // A failure that does not follow every scan directly becomes a fallback.
  const withFallbacks = (shape) => ({
    ...shape,
    trouble: shape.trouble === "fails" ? "fallback" : shape.trouble,
    inside: shape.verb === "each" && shape.waits ? shape.inside : shape.inside.map(withFallbacks),
  });
  return shapes.map((shape, index) => {
    if (index <= lastScan) return withFallbacks(shape);
    const after = shapes.flatMap(({ verb }, at) => (verb === "scan" ? [index - 1 - at] : []));
    return lastScan < 0 ? shape : { ...shape, after };
  });
}

/** Evaluates the items one after another. `failed` stands for the name of the task that has failed. */
async function resultsOf(evaluate, failed) {
  const results = [];
  for (const [item, input] of inputs.entries())
    results.push(
      await evaluate(input).then(
        (output) => ({ item, output }),
        () => ({ item, failed }),
      ),
    );
  return results;
}

async function compareRunsWithStreams(lossChance, numRuns) {
  let duplicated = 0;
  const property = fc.asyncProperty(steps.map(deterministic), fc.nat(), async (shapes, seed) => {
    const random = new Random(seed);
    const body = bodyOf(shapes, { hasNoScans: true, isSync: true });
    const expected = await resultsOf(async (input) => evaluateSequentially(body, input), expect.any(String));
    const asRuns = build(shapes, { hasNoScans: true, isSync: true });
    if (!definitionOf(asRuns).graph.steps.some(({ bodies }) => bodies))
      expect(await resultsOf((input) => testRun(asRuns, input), "some task")).toEqual(expected);

    const calls = [];
    const flow = build(shapes, { calls });
    const costs = costsOf(flow, random);
    let losses = 3;
    const { results, heldBytes } = await streamInThread(flow, inputs, {
      plan: () => randomPlan(withRandomSplits(flow, costs, random), random),
      nextFault: () => (random.chance(lossChance) && losses-- > 0 ? "lose" : random.chance(2 * lossChance) && "replan"),
      pick: (choices) => random.pick(choices),
    });
    expect(results).toEqual(expected);
    expect(heldBytes).toBe(0);

    if (lossChance > 0) return;
    const single = calls.filter(({ verb }) => verb !== "batch");
    const seen = new Set();
    for (const { key, attempt, pure } of single) {
      if (!seen.has(key + attempt)) seen.add(key + attempt);
      else if (pure) duplicated++;
      else throw new Error("a task with an effect ran twice for one item");
    }
  });
  await fc.assert(property, { seed: 6, numRuns });
  if (lossChance === 0) expect(duplicated).toBeGreaterThan(0);
}

for (const [plans, lossChance, few, many] of [
  ["random valid plans", 0, 20, 40],
  ["plans that change, and processors that are lost", 0.03, 15, 30],
]) {
  const title = `random workflows give the results of a sequential evaluation, as runs and as streams under ${plans}`;
  test(`${few} ${title}`, () => compareRunsWithStreams(lossChance, few));
  test(`${many} ${title}`, slow, () => compareRunsWithStreams(lossChance, many));
}

function checkDuplicates(numRuns) {
  let duplicated = 0;
  const property = fc.property(steps, fc.nat(), (shapes, seed) => {
    const flow = build(shapes);
    const graph = costsOf(flow, new Random(seed));
    const { plan } = choosePlan({ graph, processors: 6, overhead: 0 }, { throughput: 5, isUrgent: true });
    const ids = plan.clusters.flatMap(({ tasks }) => tasks.map(({ id }) => id));
    const { steps } = definitionOf(flow).graph;
    for (const [index, { effect, verb }] of steps.entries()) {
      // A step inside a block is duplicated with that block.
      const { name } = steps[enclosingBlocks(steps, index)[0] ?? index];
      if (ids.indexOf(name) === ids.lastIndexOf(name)) continue;
      duplicated++;
      expect([effect, verb]).toEqual(["none", expect.not.stringMatching("scan")]);
    }
  });
  fc.assert(property, { seed: 6, numRuns });
  expect(duplicated).toBeGreaterThan(0);
}

const duplicatesTitle = 'the plans of %i streams duplicate tasks, and only those with the effect "none"';
test.each([4])(duplicatesTitle, checkDuplicates);
test.each([8])(duplicatesTitle, slow, checkDuplicates);

test("a scan counts an item that fails beside it or after it, and not one that fails before it or in it", async () => {
  const failAt =
    (bad) =>
    async ({ input }) => {
      if (input === bad) throw new Error("bad");
      for (let turns = 0; turns < 5; turns++) await new Promise(setImmediate);
      return input;
    };
  const flow = workflow("sums", (flow, input) => {
    flow.task("beside", { input }, ({ input }) => (input === 2 ? Promise.reject(new Error("bad")) : input));
    const before = flow.task("before", { input }, failAt(1));
    const seen = flow.scan("scan", { before }, [], (state, { before }) => {
      state.push(before);
      if (before === 3) throw new Error("bad");
      return { state, output: state };
    });
    flow.task("after", { input, seen }, failAt(4));
    return seen;
  });
  for (let seed = 0; seed < 10; seed++) {
    const random = new Random(seed);
    const plan = () => randomPlan(costsOf(flow, random), random);
    const { results } = await streamInThread(flow, [0, 1, 2, 3, 4, 5], {
      plan,
      nextFault() {},
      pick: (all) => random.pick(all),
    });
    expect(results.map(({ failed, output }) => failed ?? output)).toEqual([
      [0],
      "before",
      "beside",
      "scan",
      "after",
      [0, 2, 4, 5],
    ]);
  }
});
