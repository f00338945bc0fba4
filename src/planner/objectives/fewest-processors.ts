// Reduces the processors that a solution uses without making its latency worse. `plan` ends every search with this, and
// the trade-off curve trims each of its points.
import { latencyBound, processorBound } from "../bounds.ts";
import { compactClusters } from "../mapping.ts";
import { mergeDown } from "../phases/merge-down.ts";
import { trackBudget, type Problem } from "../problem.ts";
import { demandsOf, replicasFor } from "../timetable/demand.ts";
import { type Solution, scheduleWithReplicas, itemSpans, withoutUnusedCopies } from "../timetable/timetabler.ts";
import { leastLatency } from "./least-latency.ts";

/**
 * Finds the fewest processors whose latency is within `limit`, or is no worse than the best so far if there is no
 * limit. It doubles the cut after each success (a galloping search), because a success is quick and a failure is slow.
 */
export function fewestProcessors(problem: Problem, start: Solution, steps: number, limit?: number): Solution {
  const { dag } = problem;
  const spentShare = trackBudget(problem, steps);
  let best = trimSolution(problem, start, steps / 2, limit);
  let fewest = processorBound(dag, problem.period);
  for (let cut = 1; best.processors > fewest && spentShare() < 1;) {
    const smaller = { ...problem, processors: Math.max(fewest, best.processors - cut) };
    const goal = limit ?? best.latency;
    const share = steps * (1 - spentShare()) * (cut === 1 ? 0.8 : 0.2);
    const found = solveWithin(smaller, best, goal, share);
    if (found) best = trimSolution(problem, found, share, limit);
    else fewest = smaller.processors + 1;
    cut = found ? 2 * cut : 1;
  }
  return best;
}

function solveWithin(problem: Problem, start: Solution, goal: number, steps: number): Solution | undefined {
  const { dag, counter } = problem;
  counter.steps += 10 * dag.size;
  if (latencyBound(problem) > goal + dag.epsilon) return undefined;
  const hints = [mergeDown(problem, start.mapping, 0.1 * steps).mapping];
  const found = leastLatency(problem, { steps: 0.9 * steps, goal, hints });
  return found && found.latency <= goal + dag.epsilon ? found : undefined;
}

/** Removes the duplicates and the spare replicas that the latency doesn't depend on. */
export function trimSolution(problem: Problem, start: Solution, steps: number, limit = start.latency): Solution {
  const spentShare = trackBudget(problem, steps);
  let best = start;
  let mapping = compactClusters(withoutUnusedCopies(start));
  let demands = demandsOf(problem, mapping);
  const accept = (replicas: readonly number[]): boolean => {
    const trial = scheduleWithReplicas(problem, { ...mapping, replicas }, demands, limit + problem.dag.epsilon);
    if (trial) [best, mapping] = [trial, trial.mapping];
    return trial !== undefined;
  };
  if (!accept(mapping.replicas)) {
    mapping = start.mapping;
    demands = demandsOf(problem, mapping);
  }
  const needs = demands.map((demand, cluster) => Math.min(demand.minReplicas(problem), mapping.replicas[cluster]!));
  if (accept(needs)) return best;
  // Once a cluster's cycle is as long as an item stays in the cluster, more replicas cannot help.
  const spans = itemSpans(best);
  accept(mapping.replicas.map((replicas, cluster) => Math.min(replicas, replicasFor(problem, spans[cluster]!))));
  for (const [cluster, need] of needs.entries())
    for (let low = need; low < mapping.replicas[cluster]! && spentShare() < 1;) {
      const middle = (low + mapping.replicas[cluster]!) >> 1;
      if (!accept(mapping.replicas.with(cluster, middle))) low = middle + 1;
    }
  return best;
}
