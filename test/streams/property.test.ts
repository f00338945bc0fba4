import fc from "fast-check";
import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { evaluate } from "../../dist/planner/index.js";
import { Random } from "../../dist/planner/random.js";
import { choosePlan } from "../../dist/streams/replanning/choose.js";
import { costGraph } from "../../dist/streams/replanning/costs.js";
import { testRun } from "../../dist/testing/index.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { slow } from "../support/needs.ts";
import { streamInThread } from "./in-thread.ts";

const step = fc.record({
  verb: fc.constantFrom("task", "task", "task", "map", "batch", "scan"),
  needs: fc.array(fc.nat(), { maxLength: 3 }),
  after: fc.array(fc.nat(), { maxLength: 1 }),
  part: fc.boolean(),
  pure: fc.boolean(),
  waits: fc.boolean(),
  skips: fc.boolean(),
  trouble: fc.constantFrom("none", "none", "none", "retry", "fallback", "fails"),
});
const steps = fc.array(step, { minLength: 1, maxLength: 7 });
const inputs = Array.from({ length: 8 }, (_, item) => ({ n: item, at: new Date(item) }));
const link = { fixedMs: 0.1, msPerByte: 1e-6 };

const sum = (value) =>
  typeof value === "number"
    ? value
    : Object.values(value ?? {}).reduce((total, part) => (3 * total + sum(part)) % 1009, 1);

/** As runs, each scan is a task that keeps its state outside, and the runs go one at a time. */
function build(shapes, { asRuns = false, calls = [] } = {}) {
  return workflow("random", (flow, input) => {
    const handles = [input];
    for (const [index, { verb, needs, after, part, pure, waits, skips, trouble }] of shapes.entries()) {
      const name = `t${index}`;
      const handleOf = (at) => handles[at % handles.length];
      const given = Object.fromEntries(
        needs.map((at, key) => [key, part && key === 0 ? handleOf(at).get("n") : handleOf(at)]),
      );
      const work = (extra, values, ctx) => {
        const n = sum([extra, values, index]);
        calls.push({ name, pure, key: ctx.idempotencyKey, attempt: ctx.attempt });
        // Nobody else may see this.
        for (const value of Object.values(values)) if (value && typeof value === "object") value.n = -1;
        if (trouble === "retry" ? ctx.attempt === 1 : trouble !== "none" && n % 4 === 0) throw new Error(name);
        return { n, set: new Set([n]), bytes: Buffer.of(n % 256) };
      };
      const later = (fn) => (waits ? (...args) => new Promise(setImmediate).then(() => fn(...args)) : fn);
      const options = {
        effect: pure ? "none" : "at-least-once",
        after: after.map(handleOf),
        ...(skips && { when: (values) => sum(values) % 3 > 0 }),
        ...(trouble === "retry" && { retries: { count: 1, delay: 0 } }),
        ...(trouble === "fallback" && { fallback: (error) => ({ n: error.message.length }) }),
      };
      if (verb === "task")
        handles.push(
          flow.task(
            name,
            given,
            later((values, ctx) => work(0, values, ctx)),
            options,
          ),
        );
      else if (verb === "scan") {
        const scan = (state, values, ctx) => {
          const output = work(state.count++, values, ctx);
          return { state: { count: state.count + output.n }, output };
        };
        let kept = { count: 0 };
        const task = (values, ctx) => {
          const { state, output } = scan({ ...kept }, values, ctx);
          return ((kept = state), output);
        };
        handles.push(
          asRuns ? flow.task(name, given, task, options) : flow.scan(name, given, kept, later(scan), options),
        );
      } else {
        const list = flow.task(`list${index}`, { input }, ({ input }) => [5, 6, 7].slice(input.n % 4), {
          effect: "none",
        });
        const batch = (items, values, ctx) => items.map((item) => work(item, structuredClone(values), ctx));
        handles.push(
          verb === "map"
            ? flow.map(name, list, given, later(work), options)
            : flow.map(name, list, given, later(batch), { ...options, batch: 2 }),
        );
      }
    }
    return { all: handles, part: handles.at(-1).get("n") };
  });
}

function costsOf(flow, random) {
  const { graph } = definitionOf(flow);
  const cost = () => ({ timeMs: random.pick([0.1, 1, 10]), waitMs: 0, bytes: random.pick([10, 2e7]) });
  return costGraph(graph, { steps: graph.steps.map(({ name }) => [name, cost()]), link });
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
  const scans = shapes.some(({ verb }) => verb === "scan");
  const lastScan = shapes.findLastIndex(({ verb }) => verb === "scan");
  if (!scans) return shapes;
  // A failure that does not follow every scan directly becomes a fallback.
  return shapes.map((shape, index) => {
    const follows = index > lastScan;
    const after = shapes.flatMap(({ verb }, at) => (verb === "scan" ? [at + 1] : []));
    return shape.trouble !== "fails" ? shape : follows ? { ...shape, after } : { ...shape, trouble: "fallback" };
  });
}

async function compareRunsWithStreams(lossChance, numRuns) {
  let duplicated = 0;
  const property = fc.asyncProperty(steps.map(deterministic), fc.nat(), async (shapes, seed) => {
    const random = new Random(seed);
    const asRuns = build(shapes, { asRuns: true });
    const expected = [];
    for (const [item, input] of inputs.entries())
      expected.push(
        await testRun(asRuns, input).then(
          (output) => ({ item, output }),
          () => ({ item, failed: expect.any(String) }),
        ),
      );

    const calls = [];
    const flow = build(shapes, { calls });
    const costs = costsOf(flow, random);
    let losses = 3;
    const { results, heldBytes } = await streamInThread(flow, inputs, {
      plan: () => randomPlan(costs, random),
      nextFault: () => (random.chance(lossChance) && losses-- > 0 ? "lose" : random.chance(2 * lossChance) && "replan"),
      pick: (choices) => random.pick(choices),
    });
    expect(results).toEqual(expected);
    expect(heldBytes).toBe(0);

    if (lossChance > 0) return;
    const single = calls.filter(({ name }) => shapes[name.slice(1)].verb !== "batch");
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
  const title = `random workflows give the same results as runs and as streams under ${plans}`;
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
    for (const { name, effect, verb } of definitionOf(flow).graph.steps) {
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
