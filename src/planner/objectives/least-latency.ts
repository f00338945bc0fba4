import { latencyBound } from "../bounds.ts";
import type { Mapping } from "../mapping.ts";
import { threePhases } from "../phases/three-phases.ts";
import { trackBudget, type Problem } from "../problem.ts";
import { anneal } from "../search/anneal.ts";
import { findFeasible } from "../search/feasible.ts";
import { listSchedules, packOrderedTasks, wholeGraph } from "../search/initial.ts";
import { type Solution, scheduleMapping } from "../timetable/timetabler.ts";

export interface LatencySearch {
  readonly steps: number;
  /** Stop at this latency. */
  readonly goal?: number;
  /** Mappings that did well on a similar question. */
  readonly hints?: readonly Mapping[];
}

/** Each round halves the field and searches cooler, so most steps go to the starts that turn out well. */
const ROUNDS = [
  { size: 8, share: 0.4, startTemp: 0.35, endTemp: 0.04 },
  { size: 3, share: 0.3, startTemp: 0.18, endTemp: 0.01 },
  { size: 1, share: 0.3, startTemp: 0.08, endTemp: 0.003 },
];

/** The schedule of least latency that the steps can find, or nothing if none meets the rate. */
export function leastLatency(problem: Problem, search: LatencySearch): Solution | undefined {
  const { dag } = problem;
  const spentShare = trackBudget(problem, search.steps);
  const goal = Math.max(search.goal ?? 0, latencyBound(problem));
  let candidates = initialSolutions(problem, search, goal);
  const steps = search.steps * (1 - spentShare());
  // A search that can't try each task many times gains nothing from rivals or from heat.
  const moves = movesPerTask(problem, steps);
  const rounds =
    moves > 200 ? ROUNDS : [{ size: 1, share: 1, startTemp: Math.min(0.08, moves * 0.001), endTemp: 0.001 }];
  for (const { size, share, startTemp, endTemp } of rounds) {
    const leaders = candidates;
    candidates = [];
    for (let i = 0; i < size && leaders.length > 0; i++) {
      const options = { steps: (steps * share) / size, startTemp, endTemp: Math.min(startTemp, endTemp), goal };
      const result = anneal(problem, leaders[i % leaders.length]!, options);
      if (result.latency <= goal + dag.epsilon) return result;
      candidates.push(result);
    }
    candidates.sort(byLatency);
  }
  return candidates[0];
}

/** Schedules to improve on: the best first, then one of each kind, since a poor start may end best. */
function initialSolutions(problem: Problem, { steps, hints = [] }: LatencySearch, goal: number): Solution[] {
  const simple = [...hints, wholeGraph(problem)];
  if (problem.dag.nodes.some((node) => node.ordered)) simple.push(packOrderedTasks(problem));
  const found = simple.flatMap((mapping) => scheduleMapping(problem, mapping) ?? []).sort(byLatency);
  if (found[0] && found[0].latency <= goal + problem.dag.epsilon) return found;
  // The fewer moves a search can afford, the more it depends on its start.
  const listed = listSchedules(problem, steps * (movesPerTask(problem, steps) < 10 ? 0.7 : 0.15), goal);
  found.push(...listed.splice(0, 1));
  // The three phases can't stop halfway, so a hurried search that has a start already does without them.
  if (found.length === 0 || steps > 2000 * problem.dag.size) {
    const phased = threePhases(problem, steps * 0.08);
    if (phased.found) found.push(phased.found);
    simple.push(phased.mapping);
  }
  if (found.length > 0) return [...found.sort(byLatency), ...listed];
  const feasible = findFeasible(problem, simple, steps * 0.5);
  return feasible ? [feasible] : [];
}

/** About how many moves the steps allow for each task. */
function movesPerTask({ dag }: Problem, steps: number): number {
  return steps / (4 * dag.size * dag.nodes.length);
}

function byLatency(a: Solution, b: Solution): number {
  return a.latency - b.latency || a.meanPathTime - b.meanPathTime;
}
