// Computes the timetable of a given placement (the clusters and their replicas) without a search. Streams call it to
// find the rate and the latency of a placement at the costs that they measure. A mapping is the placement with one
// order of its tasks, and a solution is a mapping with its times. The period is the time between two items.
import { InputError } from "../values/errors.ts";
import { periodBound } from "./bounds.ts";
import { buildDag, maxOf, sum } from "./graph/dag.ts";
import type { Mapping } from "./mapping.ts";
import { mappingsFor } from "./placement.ts";
import { createProblem, type Problem } from "./problem.ts";
import { toVerifiedPlan } from "./timetable/to-plan.ts";
import { checkMachine, checkObjective } from "./settings.ts";
import { demandsOf, minCyclesOf } from "./timetable/demand.ts";
import { type Solution, scheduleWithReplicas } from "./timetable/timetabler.ts";
import type { Graph, Machine, Objective, Placement, Plan } from "./types.ts";

/** `ports` is the number of transfers that a processor can take part in at once. */
type EvaluateOptions = Pick<Machine, "ports"> & Pick<Objective, "throughput">;

/**
 * Returns the placement's plan at `throughput` if the placement keeps up with that rate, and otherwise at the highest
 * rate that it can reach. So compare the result's throughput with the one that you asked for.
 */
export function evaluate(graph: Graph, placement: Placement, { ports, throughput }: EvaluateOptions = {}): Plan {
  checkObjective({ throughput });
  const dag = buildDag(graph);
  const mappings = mappingsFor(dag, placement);
  // A string says what is wrong with the placement. The mappings all have the same clusters and replicas.
  if (typeof mappings === "string") throw new InputError(mappings);
  const machine = checkMachine({ processors: sum(mappings[0]!.replicas, (each) => each), ports });
  const problem = createProblem(dag, machine.processors, machine.ports, 1 / (throughput ?? Infinity));
  const requested = throughput === undefined ? undefined : bestSolution(problem, mappings);
  if (requested) return toVerifiedPlan(problem, requested, throughput);
  return toVerifiedPlan(problem, solveAtMaxRate(problem, mappings));
}

function bestSolution(problem: Problem, mappings: readonly Mapping[]): Solution | undefined {
  // No plan has a shorter period than the bound. The margin allows for rounding errors.
  if (problem.period * (1 + 1e-12) < periodBound(problem)) return undefined;
  // The processor time and transfer time that one item needs in each cluster.
  const demands = demandsOf(problem, mappings[0]!);
  const found = mappings.flatMap((mapping) => scheduleWithReplicas(problem, mapping, demands) ?? []);
  return found.sort((a, b) => a.latency - b.latency)[0];
}

/**
 * Finds the shortest period that works. It starts where the busiest cluster is full, and lengthens the period by
 * growing amounts until a timetable fits.
 */
function solveAtMaxRate(problem: Problem, mappings: readonly Mapping[]): Solution {
  const mapping = mappings[0]!;
  // A cluster's cycle is the time between two items of one replica, so it is the period times the replicas.
  const minPeriods = minCyclesOf(problem, mapping).map((cycle, i) => cycle / mapping.replicas[i]!);
  let period = maxOf([...minPeriods, problem.period, periodBound(problem)]);
  if (period === 0) throw new InputError("nothing in this placement limits the rate: give a throughput");
  for (let growth = 0.002; ; growth *= 1.3) {
    const found = bestSolution({ ...problem, period }, mappings);
    if (found) return found;
    period *= 1 + growth;
  }
}
