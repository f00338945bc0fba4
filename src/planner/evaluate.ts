import { InputError } from "../values/errors.ts";
import { throughputBound } from "./bounds.ts";
import { buildDag, maxOf, sum } from "./graph/dag.ts";
import type { Mapping } from "./mapping.ts";
import { mappingsFor } from "./placement.ts";
import { createProblem, type Problem } from "./problem.ts";
import { toVerifiedPlan } from "./verified-plan.ts";
import { checkMachine, checkObjective } from "./settings.ts";
import { demandsOf } from "./timetable/demand.ts";
import { type Solution, scheduleWithReplicas } from "./timetable/timetabler.ts";
import type { Graph, Placement, Plan } from "./types.ts";

/**
 * The timetable of a given placement, with no search: at `throughput` if it keeps up with that, and otherwise at
 * the highest rate it does keep up with. So compare the result's throughput with the one asked for.
 */
export function evaluate(
  graph: Graph,
  placement: Placement,
  { ports, throughput }: { readonly ports?: number; readonly throughput?: number } = {},
): Plan {
  checkObjective({ throughput });
  const dag = buildDag(graph);
  const mappings = mappingsFor(dag, placement);
  if (typeof mappings === "string") throw new InputError(mappings);
  const machine = checkMachine({ processors: sum(mappings[0]!.replicas, (each) => each), ports });
  const problem = createProblem(dag, machine.processors, machine.ports, 1 / (throughput ?? Infinity));
  const requested = throughput === undefined ? undefined : bestSolution(problem, mappings);
  return requested
    ? toVerifiedPlan({ graph, problem }, requested, throughput)
    : toVerifiedPlan({ graph, problem }, solveAtMaxRate(problem, mappings));
}

function bestSolution(problem: Problem, mappings: readonly Mapping[]): Solution | undefined {
  if (problem.period * (1 + 1e-12) < 1 / throughputBound(problem.dag, problem.processors).rate) return undefined;
  const demands = demandsOf(problem, mappings[0]!);
  const found = mappings.flatMap((mapping) => scheduleWithReplicas(problem, mapping, demands) ?? []);
  return found.sort((a, b) => a.latency - b.latency)[0];
}

/** From the period at which a cluster is full, in growing steps until everything finds room. */
function solveAtMaxRate(problem: Problem, mappings: readonly Mapping[]): Solution {
  const mapping = mappings[0]!;
  const minPeriods = demandsOf(problem, mapping).map(
    (demand, i) => demand.minCycle(problem.ports) / mapping.replicas[i]!,
  );
  let period = maxOf([...minPeriods, problem.period, 1 / throughputBound(problem.dag, problem.processors).rate]);
  if (period === 0) throw new InputError("nothing in this placement limits the rate: give a throughput");
  for (let growth = 0.002; ; growth *= 1.3) {
    const found = bestSolution({ ...problem, period }, mappings);
    if (found) return found;
    period *= 1 + growth;
  }
}
