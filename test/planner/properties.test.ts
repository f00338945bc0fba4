import fc from "fast-check";
import { expect, it } from "vitest";
import {
  evaluate,
  type Graph,
  type Machine,
  type Objective,
  type Plan,
  plan,
  tradeOff,
  UnmetObjective,
  verify,
} from "../../src/planner/index.ts";
import { anyGraph, anyMachine, LOW, workOf } from "./fixtures.ts";

function expectSound(graph: Graph, found: Plan, machine: Machine, objective?: Objective): void {
  expect(verify(graph, found, machine, objective)).toEqual([]);
  const limits = [found.bounds.throughput, found.computationRate, found.communicationRate].map(
    (rate) => rate ?? Infinity,
  );
  expect(found.throughput).toBeLessThanOrEqual(Math.min(...limits) * (1 + 1e-9));
  expect(found.bounds.latency).toBeLessThanOrEqual(found.latency * (1 + 1e-9));
  expect(found.bounds.processors).toBeLessThanOrEqual(found.processors);
  expect(JSON.parse(JSON.stringify(found))).toEqual(found);
}

const share = fc.constantFrom(0.05, 0.4, 0.7, 0.9, 1, 1.2);

it("meets any objective with a valid plan, or offers a valid nearest one", () => {
  const property = fc.property(
    anyGraph(10),
    anyMachine,
    share,
    share,
    fc.nat(3),
    (graph, machine, load, slack, kind) => {
      const throughput = kind === 0 ? undefined : (load * machine.processors) / workOf(graph);
      const objective = { throughput, latency: kind < 2 ? 1.5 * slack * workOf(graph) : undefined };
      try {
        expectSound(graph, plan(graph, machine, objective, LOW), machine, objective);
      } catch (error) {
        if (!(error instanceof UnmetObjective)) throw error;
        expectSound(graph, error.nearest, machine);
        expect(verify(graph, error.nearest, machine, objective)).not.toEqual([]);
      }
    },
  );
  fc.assert(property, { seed: 2, numRuns: 50 });
});

it("meets every rate up to the greatest when no task is ordered, and never loses to the whole graph", () => {
  const property = fc.property(anyGraph(14), anyMachine, fc.constantFrom(0.5, 0.97, 1), (any, machine, load) => {
    const graph = { ...any, tasks: any.tasks.map((task) => ({ ...task, ordered: false })) };
    const throughput = (load * machine.processors) / workOf(graph);
    const found = plan(graph, machine, { throughput }, LOW);
    expectSound(graph, found, machine, { throughput });
    if (graph.tasks.every((task) => !task.wait)) expect(found.latency).toBeLessThanOrEqual(workOf(graph) * (1 + 1e-9));
  });
  fc.assert(property, { seed: 3, numRuns: 40 });
});

it("gives any placement a valid timetable", () => {
  const choices = fc.array(fc.nat(3), { minLength: 24, maxLength: 24 });
  const property = fc.property(anyGraph(20), choices, fc.integer({ min: 1, max: 3 }), (graph, picks, ports) => {
    const clusters = [0, 1, 2, 3].map((cluster) => {
      const tasks = graph.tasks.filter(
        (task, i) => picks[i] === cluster || (task.duplicable && !task.ordered && picks[i + 1] === cluster),
      );
      return { tasks, replicas: tasks.some((task) => task.ordered) ? 1 : 1 + picks[20 + cluster]! };
    });
    expectSound(graph, evaluate(graph, { clusters }, { ports }), { processors: 16, ports });
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});

it("draws curves on which more throughput always costs latency", () => {
  const property = fc.property(anyGraph(8), anyMachine, (graph, machine) => {
    const curve = tradeOff(graph, machine, LOW);
    for (const [i, point] of curve.entries()) {
      expectSound(graph, point, machine);
      expect(point.throughput).toBeGreaterThan(curve[i - 1]?.throughput ?? 0);
      expect(point.latency).toBeGreaterThan(curve[i - 1]?.latency ?? 0);
    }
  });
  fc.assert(property, { seed: 5, numRuns: 12 });
});
