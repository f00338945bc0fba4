import { trackBudget, type Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import { criticalChain } from "../timetable/critical-chain.ts";
import { type Solution, scheduleMapping, withoutUnusedCopies } from "../timetable/timetabler.ts";
import { delayBlockingTasks } from "./delay-blocking.ts";
import { randomNeighbour } from "./moves.ts";

/** The share of moves that are about a task on the critical chain. */
const CRITICAL_SHARE = 0.7;

export interface AnnealOptions {
  readonly steps: number;
  /** The first and last temperature, as shares of a typical move's effect on the latency. */
  readonly startTemp: number;
  readonly endTemp: number;
  /** A latency that is good enough to stop at. */
  readonly goal: number;
}

/** Simulated annealing over mappings that fit. Returns the schedule of least latency that it met. */
export function anneal(
  problem: Problem,
  start: Solution,
  { steps, startTemp, endTemp, goal }: AnnealOptions,
): Solution {
  const { dag, random } = problem;
  const spentShare = trackBudget(problem, steps);
  // Most moves leave the latency as it is. The strain gives the search a slope to follow there.
  const costOf = ({ latency, meanPathTime }: Solution): number => latency + meanPathTime;
  // About what one task adds to the latency: more of a large graph runs side by side.
  const scale = start.latency / Math.max(Math.min(dag.nodes.length / 2, 10), dag.nodes.length / 5);
  let best = start;
  let current = start;
  let mapping = withoutUnusedCopies(start);
  let chain: PlacedCopy[] | undefined;
  const pickFocus = (): PlacedCopy =>
    random.pick(random.chance(CRITICAL_SHARE) ? (chain ??= criticalChain(problem, current)) : current.copies);

  for (let progress = spentShare(); progress < 1 && best.latency > goal + dag.epsilon; progress = spentShare()) {
    // Drawing the tolerance first lets the timetabler give up on a hopeless mapping early.
    const tolerance = -Math.log(random.next()) * scale * startTemp * (endTemp / startTemp) ** progress + dag.epsilon;
    const delayed = random.chance(0.25) ? delayBlockingTasks(problem, current, mapping, pickFocus()) : undefined;
    const trial = scheduleMapping(
      problem,
      delayed ?? randomNeighbour(problem, mapping, pickFocus),
      current.latency + tolerance,
    );
    if (!trial) continue;
    if (trial.latency < best.latency - dag.epsilon) best = trial;
    else if (costOf(trial) > costOf(current) + tolerance) continue;
    else if (trial.latency <= best.latency && trial.meanPathTime < best.meanPathTime) best = trial;
    current = trial;
    mapping = withoutUnusedCopies(trial);
    chain = undefined;
  }
  return best;
}
