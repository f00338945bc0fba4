// The planner's entry points, `plan` and `tradeOff`. Streams, `flyball plan` and the server call them. They check their
// arguments, combine the searches in objectives/ that the objective calls for, and return verified plans. A budget is
// the effort that a search may spend. A solution is a plan in the search's own form, and its mapping says which tasks
// are in which clusters. The period is the time between two items.
import { InputError } from "../values/errors.ts";
import { throughputBound } from "./bounds.ts";
import { buildDag } from "./graph/dag.ts";
import type { Mapping } from "./mapping.ts";
import { tradeOffCurve } from "./objectives/curve.ts";
import { fewestProcessors } from "./objectives/fewest-processors.ts";
import { leastLatency } from "./objectives/least-latency.ts";
import { idlePeriod, mostThroughput, leastLatencyAtAnyRate } from "./objectives/most-throughput.ts";
import { mappingsFor } from "./placement.ts";
import { trackBudget, createProblem, type Problem } from "./problem.ts";
import { toVerifiedPlan } from "./timetable/to-plan.ts";
import { checkMachine, checkObjective, budgetFor } from "./settings.ts";
import type { Solution } from "./timetable/timetabler.ts";
import type { Graph, Machine, Objective, Plan, SearchOptions } from "./types.ts";
import { requireObjective } from "./unmet-objective.ts";

/**
 * The extra effort, as a share of a search's budget, that is spent on finding the same latency with fewer processors.
 */
const FEWER_PROCESSORS_SHARE = 0.25;

interface SearchInputs {
  readonly problem: Problem;
  readonly budget: number;
  /** Further starting points for the search, from the option `from`. */
  readonly hints: readonly Mapping[];
}

/**
 * Finds the least latency at a `throughput`, the most throughput within a `latency`, or, given both, the fewest
 * processors. `throughput: "max"` asks for the highest possible rate. Throws `UnmetObjective` if no plan is found.
 */
export function plan(
  graph: Graph,
  machine: Machine,
  objective: Objective | { readonly throughput: "max"; readonly latency?: never },
  options: SearchOptions = {},
): Plan {
  const inputs = prepareInputs(graph, machine, options);
  const { throughput, latency } = objective;
  if (throughput === "max") {
    if (latency === undefined) return planAtMaxRate(inputs);
    throw new InputError('leave out the throughput "max": a latency alone already asks for the most throughput');
  }
  checkObjective({ throughput, latency });
  if (throughput === undefined && latency === undefined)
    throw new InputError("an objective needs a throughput, a latency or both");
  const result =
    throughput === undefined ? planWithinLatency(inputs, latency!) : planAtRate(inputs, throughput, latency);
  requireObjective(inputs.problem, { throughput, latency }, result, options.unit);
  return result;
}

/** Finds the plans from the least latency to the most throughput. Each has more of both than the plan before it. */
export function tradeOff(graph: Graph, machine: Machine, options: SearchOptions = {}): Plan[] {
  const { problem, budget, hints } = prepareInputs(graph, machine, options);
  requireFiniteRate(problem);
  return tradeOffCurve(problem, budget, hints).map((found) => toVerifiedPlan(problem, found));
}

function prepareInputs(graph: Graph, machine: Machine, { effort, seed, from }: SearchOptions): SearchInputs {
  const { processors, ports } = checkMachine(machine);
  const dag = buildDag(graph);
  const hints = from ? mappingsFor(dag, from) : [];
  // The first period is so long that items never overlap. Each search then sets the period that it needs.
  const problem = createProblem(dag, processors, ports, idlePeriod(dag), seed);
  // A string is the reason why `from` doesn't fit the graph, and `from` is then ignored.
  return { problem, budget: budgetFor(dag, effort), hints: typeof hints === "string" ? [] : hints };
}

/** If no plan is found at this rate, returns the plan with the highest rate, for the error to show. */
function planAtRate(inputs: SearchInputs, throughput: number, latency?: number): Plan {
  const { budget, hints } = inputs;
  const problem = { ...inputs.problem, period: 1 / throughput };
  // The margins 1e-12 and `dag.epsilon` allow for rounding errors.
  const isPossible = throughput <= throughputBound(problem).rate * (1 + 1e-12);
  const spentShare = trackBudget(problem, budget);
  const found = isPossible ? leastLatency(problem, { budget, hints, goal: latency }) : undefined;
  if (!found) return planAtMaxRate(inputs);
  // A search that reached the bound early has some budget left, which goes to saving processors.
  const extraBudget = Math.max(FEWER_PROCESSORS_SHARE, 0.8 - spentShare()) * budget;
  // If no latency was given, or it was missed, save only those processors that cost no latency.
  if (latency === undefined || found.latency > latency + problem.dag.epsilon)
    return toVerifiedPlan(problem, fewestProcessors(problem, found, extraBudget), throughput);
  const smallest = fewestProcessors(problem, found, 2 * budget, latency);
  const refined = refine({ ...problem, processors: smallest.processors }, smallest, budget / 2);
  return toVerifiedPlan(problem, refined, throughput);
}

/** If no plan is found within this latency, returns the plan with the least latency, for the error to show. */
function planWithinLatency({ problem, budget, hints }: SearchInputs, latency: number): Plan {
  requireFiniteRate(problem);
  const start = leastLatencyAtAnyRate(problem, { budget, goal: latency, hints });
  const isReachable = start.latency <= latency + problem.dag.epsilon;
  const [limit, searchBudget] = isReachable ? [latency, 3 * budget] : [start.latency, budget];
  const found = mostThroughput(problem, start, limit, searchBudget);
  return toVerifiedPlan(problem, refine(problem, found, budget / 2));
}

function planAtMaxRate({ problem, budget, hints }: SearchInputs): Plan {
  requireFiniteRate(problem);
  // Any valid solution will do as a starting point, so this search gets no budget.
  const start = leastLatencyAtAnyRate(problem, { budget: 0, goal: Infinity, hints });
  return toVerifiedPlan(problem, refine(problem, mostThroughput(problem, start, Infinity, 2 * budget), budget));
}

/** Keeps the rate, and looks for less latency and then for fewer processors. */
function refine(base: Problem, found: Solution, budget: number): Solution {
  const problem = { ...base, period: found.period };
  const other = leastLatency(problem, { budget, hints: [found.mapping] });
  const best = other && other.latency < found.latency ? other : found;
  return fewestProcessors(problem, best, FEWER_PROCESSORS_SHARE * budget);
}

function requireFiniteRate(problem: Problem): void {
  if (throughputBound(problem).rate === Infinity)
    throw new InputError("no task takes processor time, so there is no highest rate: give a throughput");
}
