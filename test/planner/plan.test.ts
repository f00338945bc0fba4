import { describe, expect, it } from "vitest";
import { randomGraph } from "../../bench/planner/graphs.ts";
import { type Plan, plan, tradeOff, UnmetObjective } from "../../src/planner/index.ts";
import { InputError } from "../../src/values/errors.ts";
import { FORK, graph, LOW, workOf } from "./fixtures.ts";

const copiesOf = (found: Plan, id: string): number =>
  found.clusters.filter(({ tasks }) => tasks.some((task) => task.id === id)).length;

function unmet(search: () => unknown): UnmetObjective {
  try {
    search();
  } catch (error) {
    if (error instanceof UnmetObjective) return error;
    throw error;
  }
  throw new Error("the objective was met");
}

describe("least latency at a rate", () => {
  it("duplicates a cheap task to save a slow transfer", () => {
    const found = plan(FORK, { processors: 4 }, { throughput: 0.05 }, LOW);
    expect(found).toMatchObject({ latency: 13, processors: 2, bounds: { latency: 13 } });
    expect(copiesOf(found, "load")).toBe(2);
  });

  it("does not duplicate a task that must run once", () => {
    const once = { ...FORK, tasks: FORK.tasks.map((task) => ({ ...task, duplicable: false })) };
    const found = plan(once, { processors: 4 }, { throughput: 0.05 }, LOW);
    expect(found).toMatchObject({ latency: 22, processors: 2, transfers: [] });
  });

  it("replicates a task that is longer than the period, and no more than it needs", () => {
    const found = plan(graph({ a: 25 }), { processors: 4096 }, { throughput: 0.1 }, LOW);
    expect(found.clusters).toMatchObject([{ replicas: 3, utilisation: expect.closeTo(25 / 30) }]);
  });

  it("runs other items during a wait", () => {
    const remote = graph({ ask: { time: 1, wait: 100 }, use: 1 }, { "ask use": 5 });
    expect(plan(remote, { processors: 8 }, { throughput: 0.5 }, LOW)).toMatchObject({ latency: 102, processors: 1 });
  });

  it("keeps an ordered task on one processor and replicates the rest", () => {
    const scan = graph({ a: 30, count: { time: 9, ordered: true }, b: 30 }, { "a count": 1, "count b": 1 });
    const found = plan(scan, { processors: 7 }, { throughput: 0.1 }, LOW);
    expect(found.clusters.find(({ tasks }) => tasks.some(({ id }) => id === "count"))?.replicas).toBe(1);
    expect(found.latency).toBe(71);
  });

  it("packs ordered tasks that fill the machine exactly, where longest-first fails", () => {
    const tasks = [5, 4, 4, 3, 2, 2].map((time, i) => ({ id: `t${i}`, time, ordered: true }));
    expect(plan({ tasks, edges: [] }, { processors: 2 }, { throughput: 0.1 }, LOW).latency).toBe(10);
  });

  it("delays a task where starting it early would block the item before", () => {
    const late = graph({ a: 4, b: 4, c: 1 }, { "a c": 2, "b c": 2 });
    expect(plan(late, { processors: 2 }, { throughput: 1 / 6 }, LOW).latency).toBe(7);
  });

  it("comes near the bound on a large graph, with no time to search", () => {
    const large = randomGraph(1000, 0.1, 1);
    const found = plan(large, { processors: 16 }, { throughput: 8 / workOf(large) }, LOW);
    expect(found.latency).toBeLessThan(1.15 * found.bounds.latency);
  });

  it("runs a source everywhere when its ports would be the bottleneck", () => {
    const tasks = Array.from({ length: 801 }, (_, i) => ({ id: `t${i}`, time: 1 }));
    const edges = tasks.slice(1).map(({ id }) => ({ from: "t0", to: id, time: 3 }));
    expect(plan({ tasks, edges }, { processors: 8 }, { throughput: 0.005 }, LOW).latency).toBe(101);
  });

  it("takes a chain deeper than the call stack", () => {
    const tasks = Array.from({ length: 15_000 }, (_, i) => ({ id: `t${i}`, time: 1 }));
    const edges = tasks.slice(1).map(({ id }, i) => ({ from: `t${i}`, to: id, time: 1 }));
    expect(plan({ tasks: tasks.reverse(), edges }, { processors: 2 }, { throughput: 1e-4 }, LOW).latency).toBe(15_000);
  });

  it("plans a graph in which nothing takes time", () => {
    const free = graph({ a: 0, b: 0 }, { "a b": 0 });
    expect(plan(free, { processors: 2 }, { throughput: 5 })).toMatchObject({
      latency: 0,
      processors: 1,
      bottleneck: null,
    });
    expect(() => tradeOff(free, { processors: 2 })).toThrow("no highest rate");
  });
});

describe("seeds and starts", () => {
  const busy = randomGraph(25, 1, 3);
  const ask = (options: object): Plan =>
    plan(busy, { processors: 8 }, { throughput: 6 / workOf(busy) }, { ...LOW, ...options });

  it("gives the same plan for the same seed, and leaves the graph alone", () => {
    const before = structuredClone(busy);
    expect(ask({ seed: 7 })).toEqual(ask({ seed: 7 }));
    expect(ask({ seed: 7 })).not.toEqual(ask({ seed: 8 }));
    expect(busy).toEqual(before);
  });

  it("builds on the plan it is given", () => {
    const [best] = [1, 2, 3, 4].map((seed) => ask({ seed })).sort((a, b) => a.latency - b.latency);
    expect(ask({ seed: 9, from: best }).latency).toBeLessThanOrEqual(best!.latency * (1 + 1e-9));
  });

  it("ignores a plan for another graph", () => {
    expect(ask({ from: { clusters: [{ replicas: 1, tasks: [{ id: "gone" }] }] } })).toEqual(ask({}));
  });
});

describe("the other objectives", () => {
  it("finds the most throughput within a latency", () => {
    // Two clusters of two replicas, one of which holds an item from its start to its end.
    expect(plan(FORK, { processors: 4 }, { latency: 13 }, LOW).throughput).toBeCloseTo(2 / 13, 9);
    expect(plan(FORK, { processors: 4 }, { latency: 22 }, LOW).throughput).toBeCloseTo(4 / 22, 9);
    expect(plan(FORK, { processors: 4 }, { throughput: "max" }, LOW).throughput).toBeCloseTo(4 / 22, 9);
  });

  it("finds the fewest processors for both", () => {
    const processors = (latency: number): number =>
      plan(FORK, { processors: 50 }, { throughput: 0.12, latency }, LOW).processors;
    expect([processors(22), processors(13)]).toEqual([3, 4]);
  });

  it("draws the curve from the least latency to the most throughput", () => {
    const curve = tradeOff(FORK, { processors: 4 }, LOW);
    expect(curve[0]).toMatchObject({ latency: 13, throughput: expect.closeTo(2 / 13, 9) });
    expect(curve.at(-1)).toMatchObject({ latency: 22, throughput: expect.closeTo(4 / 22, 9) });
  });
});

describe("an objective that can't be met", () => {
  it("names the ordered task, in the caller's unit", () => {
    const video = graph({ decode: 10, encode: { time: 50, ordered: true } }, { "decode encode": 1 });
    const error = unmet(() => plan(video, { processors: 8 }, { throughput: 0.03 }, { ...LOW, unit: "ms" }));
    expect(error.message).toContain("can't reach 30/s: `encode` is ordered and takes 50 ms, so at most 20/s");
    expect(error.nearest).toMatchObject({ throughput: 0.02, latency: 61, bottleneck: { kind: "ordered" } });
  });

  it("names the work, and rounds the nearest rate down so that it can be asked for", () => {
    const { message } = unmet(() => plan(graph({ a: 3 }), { processors: 2 }, { throughput: 1 }, LOW));
    expect(message).toContain("an item is 3 s of work for 2 processors, so at most 0.6666/s");
  });

  it("rounds the nearest latency up so that it can be asked for", () => {
    const { message } = unmet(() => plan(graph({ a: 12_345.2 }), { processors: 1 }, { latency: 1 }, LOW));
    expect(message).toContain("takes 12345 s. The nearest plan gives 0.000081/s with a latency of 12346 s");
  });

  it("tells a proof from a failed search", () => {
    const reason = (latency: number, throughput?: number): string =>
      unmet(() => plan(FORK, { processors: 4 }, { latency, throughput }, LOW)).message;
    expect(reason(11)).toMatch(/can't reach .* the longest chain of tasks takes 12 s.* latency of 13 s/);
    expect(reason(12.5)).toContain("work and transfers take at least 13 s");
    expect(reason(13, 0.18)).toContain("found no plan with a latency of 13 s at 0.18/s");
  });

  it("finds the rate at which a transfer between ordered tasks fits", () => {
    const pair = graph({ a: { time: 5, ordered: true }, b: { time: 5, ordered: true } }, { "a b": 8 });
    const error = unmet(() => plan(pair, { processors: 4 }, { throughput: 0.2 }, LOW));
    expect(error.message).toContain("the bottleneck is the transfer `a` -> `b`");
    expect(error.nearest.throughput).toBeCloseTo(1 / 8, 9);
  });
});

it.each([
  [{ processors: 0 }, { throughput: 1 }, "processors must be a whole number from 1 to 4096, not 0"],
  [{ processors: 2, ports: 1.5 }, { throughput: 1 }, "ports must be a whole number"],
  [{ processors: 2 }, { latency: NaN }, "latency must be a number"],
  [{ processors: 2 }, {}, "an objective needs"],
])("refuses %j with %j", (machine, objective, message) => {
  expect(() => plan(FORK, machine, objective)).toThrow(InputError);
  expect(() => plan(FORK, machine, objective)).toThrow(message);
});

it("refuses an unknown effort", () => {
  const search = () => plan(FORK, { processors: 2 }, { throughput: 1 }, { effort: "huge" } as never);
  expect(search).toThrow("effort must be low, normal or high, not 'huge'");
});

it("refuses a latency together with the highest rate, since the plan could exceed it", () => {
  expect(() => plan(FORK, { processors: 2 }, { throughput: "max", latency: 1 } as never)).toThrow("a latency alone");
});
