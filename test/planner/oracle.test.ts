import { expect, it } from "vitest";
import { type Graph, plan } from "../../src/planner/index.ts";
import { Random } from "../../src/planner/random.ts";
import { LOW, workOf } from "./fixtures.ts";
import { anyPlanWithin } from "./oracle.ts";

function tinyGraph(random: Random): Graph {
  const tasks = Array.from({ length: 4 + random.below(2) }, (_, i) => ({
    id: `t${i}`,
    time: 1 + random.below(4),
    wait: random.chance(0.15) ? 2 : 0,
    duplicable: random.chance(0.8),
    ordered: i === 2 && random.chance(0.2),
  }));
  const edges = tasks.flatMap((to, i) =>
    tasks
      .slice(0, i)
      .filter(() => random.chance(0.4))
      .map((from) => ({
        from: from.id,
        to: to.id,
        time: 1 + random.below(3),
        send: Number(random.chance(0.15)),
        receive: Number(random.chance(0.15)),
      })),
  );
  return { tasks, edges };
}

it("is optimal on nearly all tiny graphs, and its bound is never above the optimum", () => {
  const random = new Random(1);
  const cases = Array.from({ length: 60 }, () => {
    const graph = tinyGraph(random);
    const machine = { processors: 2 + random.below(2), ports: 1 + random.below(2) };
    const period = Math.max(6, Math.ceil(workOf(graph) / machine.processors) + 1) + random.below(3);
    const found = plan(graph, machine, { throughput: 1 / period }, LOW);
    const exists = (limit: number, processors = machine.processors): boolean =>
      anyPlanWithin(graph, processors, machine.ports, period, limit);
    const latency = Math.round(found.latency);
    expect(exists(latency)).toBe(true);
    let optimum = latency;
    while (exists(optimum - 1)) optimum--;
    expect(found.bounds.latency).toBeLessThanOrEqual(optimum + 1e-9);
    return { excess: latency - optimum, wasteful: exists(latency, found.processors - 1) };
  });
  expect(cases.filter(({ excess }) => excess > 0).length).toBeLessThanOrEqual(3);
  expect(cases.filter(({ wasteful }) => wasteful).length).toBeLessThanOrEqual(3);
  expect(Math.max(...cases.map(({ excess }) => excess))).toBeLessThanOrEqual(1);
});
