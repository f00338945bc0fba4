// Improves a solution by simulated annealing: it tries random moves, and accepts a worse solution with a chance that
// falls with the temperature. objectives/least-latency.ts calls this. A mapping says which tasks are in which clusters,
// a solution is a mapping with its times, and a move is a small change to a mapping.
import { trackBudget, type Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import { criticalChain } from "../timetable/critical-chain.ts";
import { costOf, type Solution, scheduleMapping, withoutUnusedCopies } from "../timetable/timetabler.ts";
import { delaysFor } from "./delay-tasks.ts";
import { randomNeighbour } from "./moves.ts";

/**
 * The share of moves that change a task on the critical path. Only those moves lower the latency at once, but the other
 * moves make room for them.
 */
const CRITICAL_SHARE = 0.7;

export interface AnnealOptions {
  /** The effort that the search may spend. */
  readonly budget: number;
  /** The first and last temperature, as shares of a typical move's effect on the latency. */
  readonly startTemp: number;
  readonly endTemp: number;
  /** A latency that is good enough to stop at. */
  readonly goal: number;
}

/**
 * Visits only mappings for which there are enough processors, and returns the solution with the least latency that it
 * saw.
 */
export function anneal(problem: Problem, start: Solution, options: AnnealOptions): Solution {
  const { budget, startTemp, endTemp, goal } = options;
  const { dag, random } = problem;
  const spentShare = trackBudget(problem, budget);
  // This is about the latency that one task (`node`) adds. It assumes that the critical path has half of the tasks of a
  // small graph, and a fifth of the tasks of a large graph, where more tasks run in parallel.
  const scale = start.latency / Math.max(Math.min(dag.nodes.length / 2, 10), dag.nodes.length / 5);
  let best = start;
  let current = start;
  // A copy is one task in one cluster. Duplicates whose results no task uses are dropped.
  let mapping = withoutUnusedCopies(start);
  let chain: PlacedCopy[] | undefined;
  // Picks the copy that the next move changes.
  const pickFocus = (): PlacedCopy =>
    random.pick(random.chance(CRITICAL_SHARE) ? (chain ??= criticalChain(problem, current)) : current.copies);

  // `epsilon` allows for rounding errors.
  for (let progress = spentShare(); progress < 1 && best.latency > goal + dag.epsilon; progress = spentShare()) {
    // `tolerance` is how much worse a solution may be and still be accepted (the Metropolis rule). It is drawn before
    // the move, so that `scheduleMapping` can give up early on a mapping that would be rejected.
    const tolerance = -Math.log(random.next()) * scale * startTemp * (endTemp / startTemp) ** progress + dag.epsilon;
    // A quarter of the moves try to delay tasks, by giving them an earliest start (`notBefore`). The other moves change
    // the clusters or the order.
    const notBefore = random.chance(0.25) ? delaysFor(problem, current, pickFocus()) : undefined;
    const neighbour = notBefore ? { ...mapping, notBefore } : randomNeighbour(problem, mapping, pickFocus);
    const trial = scheduleMapping(problem, neighbour, current.latency + tolerance);
    if (!trial) continue;
    // `costOf` is the latency plus `meanPathTime`, the mean of the longest path through each task. That mean shows
    // progress when the latency stays the same.
    if (trial.latency < best.latency - dag.epsilon) best = trial;
    else if (costOf(trial) > costOf(current) + tolerance) continue;
    else if (trial.latency <= best.latency && trial.meanPathTime < best.meanPathTime) best = trial;
    current = trial;
    mapping = withoutUnusedCopies(trial);
    chain = undefined;
  }
  return best;
}
