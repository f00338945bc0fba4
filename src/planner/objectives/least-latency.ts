import { latencyBound } from "../bounds.ts";
import type { Mapping } from "../mapping.ts";
import { threePhases } from "../phases/three-phases.ts";
import { allowance, type Problem } from "../problem.ts";
import { anneal } from "../search/anneal.ts";
import { repair } from "../search/repair.ts";
import { listSchedules, orderedApart, wholeGraph } from "../search/starts.ts";
import { type Schedule, schedule } from "../timetable/timetabler.ts";

export interface Quest {
  readonly steps: number;
  /** Stop at this latency. */
  readonly goal?: number;
  /** Mappings that did well on a similar question. */
  readonly hints?: readonly Mapping[];
}

/** Each round halves the field and searches cooler, so most steps go to the starts that turn out well. */
const ROUNDS = [
  { field: 8, share: 0.4, from: 0.35, to: 0.04 },
  { field: 3, share: 0.3, from: 0.18, to: 0.01 },
  { field: 1, share: 0.3, from: 0.08, to: 0.003 },
];

/** The schedule of least latency that the steps can find, or nothing if none meets the rate. */
export function leastLatency(problem: Problem, quest: Quest): Schedule | undefined {
  const { dag } = problem;
  const spent = allowance(problem, quest.steps);
  const goal = Math.max(quest.goal ?? 0, latencyBound(problem));
  let field = startsFor(problem, quest, goal);
  const steps = quest.steps * (1 - spent());
  // A search that can't try each task many times gains nothing from rivals or from heat.
  const sweeps = sweepsIn(problem, steps);
  const rounds = sweeps > 200 ? ROUNDS : [{ field: 1, share: 1, from: Math.min(0.08, sweeps * 0.001), to: 0.001 }];
  for (const { field: size, share, from, to } of rounds) {
    const leaders = field;
    field = [];
    for (let i = 0; i < size && leaders.length > 0; i++) {
      const cooling = { steps: (steps * share) / size, from, to: Math.min(from, to), goal };
      const result = anneal(problem, leaders[i % leaders.length]!, cooling);
      if (result.latency <= goal + dag.epsilon) return result;
      field.push(result);
    }
    field.sort(byLatency);
  }
  return field[0];
}

/** Schedules to improve on: the best first, then one of each kind, since a poor start may end best. */
function startsFor(problem: Problem, { steps, hints = [] }: Quest, goal: number): Schedule[] {
  const plain = [...hints, wholeGraph(problem)];
  if (problem.dag.nodes.some((node) => node.ordered)) plain.push(orderedApart(problem));
  const found = plain.flatMap((mapping) => schedule(problem, mapping) ?? []).sort(byLatency);
  if (found[0] && found[0].latency <= goal + problem.dag.epsilon) return found;
  // The fewer moves a search can afford, the more it depends on its start.
  const lists = listSchedules(problem, steps * (sweepsIn(problem, steps) < 10 ? 0.7 : 0.15), goal);
  found.push(...lists.splice(0, 1));
  // The three phases can't stop halfway, so a hurried search that has a start already does without them.
  if (found.length === 0 || steps > 2000 * problem.dag.size) {
    const published = threePhases(problem, steps * 0.08);
    if (published.found) found.push(published.found);
    plain.push(published.mapping);
  }
  if (found.length > 0) return [...found.sort(byLatency), ...lists];
  const repaired = repair(problem, plain, steps * 0.5);
  return repaired ? [repaired] : [];
}

/** About how many moves the steps allow for each task. */
function sweepsIn({ dag }: Problem, steps: number): number {
  return steps / (4 * dag.size * dag.nodes.length);
}

function byLatency(a: Schedule, b: Schedule): number {
  return a.latency - b.latency || a.strain - b.strain;
}
