import { allowance, type Problem } from "../problem.ts";
import type { Copy } from "../timetable/board.ts";
import { criticalChain } from "../timetable/critical-chain.ts";
import { type Schedule, schedule, withoutIdleCopies } from "../timetable/timetabler.ts";
import { makeWay } from "./make-way.ts";
import { neighbour } from "./moves.ts";

/** The share of moves that are about a task on the critical chain. */
const CRITICAL_SHARE = 0.7;

export interface Cooling {
  readonly steps: number;
  /** The first and last temperature, as shares of a typical move's effect on the latency. */
  readonly from: number;
  readonly to: number;
  /** A latency that is good enough to stop at. */
  readonly goal: number;
}

/** Simulated annealing over mappings that fit. Returns the schedule of least latency that it met. */
export function anneal(problem: Problem, start: Schedule, { steps, from, to, goal }: Cooling): Schedule {
  const { dag, random } = problem;
  const spent = allowance(problem, steps);
  // Most moves leave the latency as it is. The strain gives the search a slope to follow there.
  const costOf = ({ latency, strain }: Schedule): number => latency + strain;
  // About what one task adds to the latency: more of a large graph runs side by side.
  const scale = start.latency / Math.max(Math.min(dag.nodes.length / 2, 10), dag.nodes.length / 5);
  let best = start;
  let current = start;
  let mapping = withoutIdleCopies(start);
  let chain: Copy[] | undefined;
  const pickFocus = (): Copy =>
    random.pick(random.chance(CRITICAL_SHARE) ? (chain ??= criticalChain(problem, current)) : current.copies);

  for (let progress = spent(); progress < 1 && best.latency > goal + dag.epsilon; progress = spent()) {
    // Drawing the tolerance first lets the timetabler give up on a hopeless mapping early.
    const tolerance = -Math.log(random.next()) * scale * from * (to / from) ** progress + dag.epsilon;
    const yielding = random.chance(0.25) ? makeWay(problem, current, mapping, pickFocus()) : undefined;
    const trial = schedule(problem, yielding ?? neighbour(problem, mapping, pickFocus), current.latency + tolerance);
    if (!trial) continue;
    if (trial.latency < best.latency - dag.epsilon) best = trial;
    else if (costOf(trial) > costOf(current) + tolerance) continue;
    else if (trial.latency <= best.latency && trial.strain < best.strain) best = trial;
    current = trial;
    mapping = withoutIdleCopies(trial);
    chain = undefined;
  }
  return best;
}
