import { describe, expect, test } from "vitest";
import { Random } from "../../src/planner/random.ts";
import { withFasterTasks } from "../../src/streams/replanning/advice.ts";
import { CostTracker } from "../../src/streams/replanning/costs.ts";
import { hasUncountedKeys } from "../../src/streams/replanning/key-bounds.ts";
import { proposePlan } from "../../src/streams/replanning/propose.ts";
import { simulateBounded } from "../../src/streams/replanning/simulate.ts";
import { TargetAdjuster } from "../../src/streams/replanning/target-adjuster.ts";
import { slow } from "../support/needs.ts";
import { range } from "./support.ts";

const ask = (target, env) => proposePlan({ target: { ...target, isUrgent: true }, oneNode: env });

/** Gives the tracker one item every `gapMs`. `costsOf` returns the item's milliseconds in each step. */
function measure(costsOf, { items = 300, gapMs = 20, tracker, from = 0 } = {}) {
  tracker ??= new CostTracker({ steps: costsOf(0).map((_, step) => ({ name: `t${step}` })) }, undefined, true);
  const ones = { count: 1, weight: 1, waitWeight: 1, waitMs: 0, bytes: 0 };
  for (let item = from; item < from + items; item++)
    for (const [step, ms] of costsOf(item).entries())
      tracker.add({ ...ones, step, timeMs: ms, squares: ms ** 2, items: [[item, ms, 0]] }, item * gapMs);
  const tasks = tracker.read().map(([id, { timeMs }]) => ({ id, time: timeMs / 1000 }));
  const edges = tasks.slice(1).map(({ id }, index) => ({ from: tasks[index].id, to: id, time: 1e-4 }));
  const variation = tracker.readVariation((from + items) * gapMs, false);
  return { tracker, env: { graph: { tasks, edges }, variation, processors: 5, overhead: 0.002 } };
}

test("advice waits for the count of keys only if one key would be too slow", () => {
  const graph = { steps: [{ name: "plain" }, { name: "keyed", keyed: {} }] };
  const steps = graph.steps.map(({ name }) => [name, { timeMs: 30, waitMs: 0 }]);
  expect([150, 30, undefined].map((rate) => hasUncountedKeys(graph, { steps }, rate))).toEqual([true, false, false]);
  expect(hasUncountedKeys(graph, { steps, hottestShares: [["keyed", 0.3]] }, 150)).toBe(false);
});

describe("a plan for items of unequal cost", () => {
  const slowEvery =
    (count, at = 3) =>
    (item) =>
      item % count === at ? 210 : 10;
  const both = (costOf) => (item) => [costOf(item), costOf(item)];

  test("keeps all its throughput if the latency cannot be met, and says why", () => {
    const { env } = measure(both(slowEvery(10)));
    const { pace, capacity, unmet } = ask({ latency: 0.3 }, env);
    expect([pace, capacity]).toEqual([undefined, ask({}, env).capacity]);
    expect(unmet.text).toMatch(
      /only 422 ms: 10% of the items take too long by themselves.* A latency of \d+ ms can be met/,
    );
    expect(ask({ latency: unmet.latency }, env).unmet).toBeUndefined();
  });

  test("keeps nearly all its throughput if the latency leaves room for a slow item", () => {
    const { env } = measure(both(slowEvery(10)));
    const { plan, capacity, inFlightMax, unmet } = ask({ latency: 0.6 }, env);
    expect([inFlightMax, unmet]).toEqual([5, undefined]);
    expect(plan.throughput).toBeGreaterThan(0.85 * capacity);
  });

  test("tells steps that are slow for the same items from steps that are slow for different ones", () => {
    const { env } = measure((item) => [slowEvery(10)(item), slowEvery(10, 8)(item)]);
    expect(ask({ latency: 0.3 }, env).unmet).toBeUndefined();
  });

  test("lowers the rate for rare slow items, because later results wait for them", () => {
    const { env } = measure(both(slowEvery(100)));
    const { pace, latency, unmet } = ask({ latency: 0.3 }, env);
    expect([unmet, latency <= 0.3]).toEqual([undefined, true]);
    // Each slow item makes those late that start within 120 ms after it, and 5 of 100 may be late.
    expect(pace).toBeGreaterThan(15);
    expect(pace).toBeLessThan(4 / 0.12 + 10);
    expect(ask({ latency: 0.3, throughput: 100 }, env).unmet.text).toMatch(/wait for a slow item before them/);
  });

  test("ignores one item that met a pause of the machine", () => {
    expect(measure((item) => [item === 50 ? 30 : 10]).env.variation).toBeUndefined();
  });
});

test("a mean cost is steady while items vary, and follows a real change within seconds", () => {
  const random = new Random(1);
  const varying = () => [random.next() < 0.1 ? 420 : 20];
  const { tracker } = measure(varying, { items: 500 });
  const meanAfter = (costsOf, from, items) => measure(costsOf, { tracker, from, items }).env.graph.tasks[0].time;
  for (const turn of range(40)) expect(meanAfter(varying, 500 + 25 * turn, 25) / 0.06).toBeCloseTo(1, 0.3);
  expect(meanAfter(() => [300], 1500, 100)).toBeCloseTo(0.3, 2);
});

test.each([
  ["keeps cutting while that helps", [0.9, 0.7, 0.5], [80, 64, 51.2]],
  ["gives the rate back if two cuts do not help", [0.42, 0.42, 0.41, 0.42], [80, 64, Infinity, Infinity]],
])("after a measured miss of the latency, the target %s", (_, latencies, caps) => {
  let p95;
  const meter = { read: () => ({ throughput: 100 }), missedLatency: () => ({ p95 }) };
  const adjuster = new TargetAdjuster({ latency: 0.3 }, meter);
  const targets = latencies.map((latency, turn) => {
    p95 = latency;
    return adjuster.adjust({ now: 4000 * (turn + 1) }, { latency: 0.1 }, 0);
  });
  expect(targets.map(({ rateCap }) => rateCap)).toEqual(caps);
  expect(targets.at(-1).isLatencyOutOfReach).toBe(caps.includes(Infinity));
});

test("advice names a bound that more processors would not lift, and the cores that they need", () => {
  const { env } = measure(() => [100]);
  const bounds = [{ kind: "store", text: "the store", remedy: "Store less", rate: 20 }];
  expect(ask({ throughput: 80 }, { ...env, bounds, machine: { cores: 4, cpuPerItem: 0.1 } }).unmet.text).toBe(
    "can't reach 80/s, only 20/s: the bottleneck is the store. Store less. " +
      "Also, an item is 100 ms of work for 5 processors. Then 10 processors would meet it with 10 cores, and this machine has 4",
  );
});

/** A graph with scans, waits and slow items, on too few processors for its objective as a rule. */
function randomCase(seed) {
  const random = new Random(seed);
  const isSlow = range(100).map(() => random.next() < [0, 0.02, 0.1][seed % 3]);
  const count = 2 + random.below(6);
  const shapes = range(count).map(() => ({ ms: 5 + random.below(80), factor: 1 + 4 * random.below(2) }));
  const { env } = measure((item) => shapes.map(({ ms, factor }) => (isSlow[item] ? factor * ms : ms)), { items: 100 });
  const tasks = env.graph.tasks.map(({ id, time }) => {
    const kind = random.below(8);
    return { id, time, wait: kind === 0 ? time : 0, ordered: kind === 1, duplicable: kind > 5 };
  });
  const edges = tasks
    .slice(1)
    .map(({ id }, index) => ({ from: `t${random.below(index + 1)}`, to: id, time: 0.002 * random.next() }));
  const work = tasks.reduce((sum, { time }) => sum + time, 0);
  const [throughput, latency] = [(1 + 9 * random.next()) / work, (0.4 + random.next()) * work];
  const objective = [{ throughput, latency }, { throughput, latency }, { throughput }, { latency }][random.below(4)];
  return { env: { ...env, graph: { tasks, edges }, processors: 1 + random.below(3) }, objective };
}

/** Returns the kinds of advice that the seeds were given. */
function followAdvice(seeds) {
  const kinds = new Set();
  for (const seed of seeds) {
    const { env, objective } = randomCase(seed);
    const { unmet } = ask(objective, env);
    if (!unmet) continue;
    const { text, processors = env.processors, scanTime, latency = objective.latency } = unmet;
    for (const kind of ["processors", "scanTime", "latency"]) if (unmet[kind]) kinds.add(kind);
    const scans = env.graph.tasks.filter(({ id, ordered }) => ordered && scanTime && text.includes(`"${id}"`));
    const graph = withFasterTasks(
      env.graph,
      scans.filter(({ time }) => time > scanTime),
      scanTime,
    );
    const after = ask({ ...objective, latency }, { ...env, graph, processors });
    const context = `seed ${seed}: ${text}`;
    expect(after.unmet?.text, context).toBeUndefined();
    const { throughput: rate = after.pace } = objective;
    const run = simulateBounded(graph, after.plan, { rate, inFlightMax: after.inFlightMax ?? Infinity }, env.variation);
    expect(after.capacity, context).toBeGreaterThanOrEqual(objective.throughput ?? 0);
    expect(run.latency, context).toBeLessThanOrEqual(latency ?? Infinity);
  }
  return [...kinds].sort();
}

test("following the advice meets the objective", () => {
  expect(followAdvice(range(3))).toContain("processors");
});

test("following the advice meets the objective, for 60 graphs", slow, () => {
  expect(followAdvice(range(60))).toEqual(["latency", "processors", "scanTime"]);
});
