import { throughputBound } from "../bounds.ts";
import { type Dag, sum } from "../graph/dag.ts";
import type { Mapping } from "../mapping.ts";
import { trackBudget, type Problem } from "../problem.ts";
import { demandsOf } from "../timetable/demand.ts";
import { type Solution, scheduleMapping, itemSpans } from "../timetable/timetabler.ts";
import { leastLatency } from "./least-latency.ts";

/** Periods this close are not worth another search. */
const PRECISION = 1.004;

/** A period so long that each item is done before the next arrives, whatever the mapping. */
export function idlePeriod(dag: Dag): number {
  return sum(dag.nodes, (node) => node.duration) + sum(dag.edges, (edge) => edge.time);
}

/** The least latency at any rate, or the first found within `goal`. */
export function leastLatencyAtAnyRate(
  problem: Problem,
  steps: number,
  goal: number,
  hints: readonly Mapping[],
): Solution {
  // The whole graph on one processor always fits this period.
  return leastLatency({ ...problem, period: idlePeriod(problem.dag) }, { steps, goal, hints })!;
}

/**
 * The shortest period with a latency within `limit`, by binary search from a schedule that has one. The search
 * for latency is not monotone in the rate, so before a failure is believed, a still higher rate is tried.
 */
export function mostThroughput(problem: Problem, start: Solution, limit: number, steps: number): Solution {
  const spentShare = trackBudget(problem, steps);
  const shortest = 1 / throughputBound(problem.dag, problem.processors).rate;
  let best = shortenPeriod(problem, start, limit);
  let nearMiss: Mapping[] = [];
  const tryPeriod = (period: number): boolean => {
    const hints = [best.mapping, ...nearMiss];
    const found = leastLatency({ ...problem, period }, { steps: steps / 10, goal: limit, hints });
    if (found && found.latency <= limit + problem.dag.epsilon) best = shortenPeriod(problem, found, limit);
    else if (found) nearMiss = [found.mapping];
    return best.period <= period;
  };
  if (best.period <= shortest || tryPeriod(shortest)) return best;
  for (let failed = shortest; best.period > shortest * PRECISION && spentShare() < 1;) {
    // Speeding a schedule up may carry it past a rate that had failed.
    if (best.period < failed) failed = Math.max(shortest, best.period / 1.1);
    if (best.period < failed * PRECISION) break;
    const middle = Math.sqrt(failed * best.period);
    if (!tryPeriod(middle) && !tryPeriod(middle * (failed / middle) ** 0.25)) failed = middle;
  }
  return best;
}

/** The same mapping at the shortest period that keeps its latency within `limit`. */
export function shortenPeriod(problem: Problem, start: Solution, limit: number): Solution {
  const shortest = 1 / throughputBound(problem.dag, problem.processors).rate;
  let best = start;
  const tryPeriod = (period: number): boolean => {
    const trial =
      period < best.period && scheduleMapping({ ...problem, period }, best.mapping, limit + problem.dag.epsilon);
    if (trial) best = trial;
    return Boolean(trial);
  };
  if (tryPeriod(shortest)) return best;
  for (let failed = shortest; best.period > failed * 1.0001;) {
    const middle = Math.sqrt(failed * best.period);
    if (!tryPeriod(middle)) failed = middle;
  }
  // The limit is often exactly where a cluster is full or one item meets the next, which halving only comes near.
  const minCycles = demandsOf({ ...problem, period: best.period }, best.mapping).map((each) =>
    each.minCycle(problem.ports),
  );
  const exact = [minCycles, itemSpans(best)].flatMap((cycles) =>
    cycles.map((cycle, i) => cycle / best.mapping.replicas[i]!),
  );
  const near = exact.filter((period) => period >= shortest && period > best.period / 1.0002 && period < best.period);
  near.sort((a, b) => a - b).some(tryPeriod);
  return best;
}
