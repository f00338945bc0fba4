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
import { toVerifiedPlan } from "./verified-plan.ts";
import { checkMachine, checkObjective, stepsFor } from "./settings.ts";
import type { Solution } from "./timetable/timetabler.ts";
import type { Graph, Machine, Objective, Plan, SearchOptions } from "./types.ts";
import { UnmetObjective, explainUnmetLatency, explainUnmetRate } from "./unmet-objective.ts";

/** The share of a search's steps that is added to look for the same latency on fewer processors. */
const FEWER_PROCESSORS_SHARE = 0.25;

interface SearchInputs {
  readonly graph: Graph;
  readonly problem: Problem;
  readonly steps: number;
  readonly hints: readonly Mapping[];
}

/**
 * The least latency at a `throughput`, the most throughput within a `latency`, or, given both, the fewest processors.
 * `throughput: "max"` asks for the highest rate there is. Throws `UnmetObjective` if no plan is found.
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
    throw new InputError('a latency alone asks for the most throughput within it: leave out the throughput "max"');
  }
  checkObjective({ throughput, latency });
  const { problem } = inputs;
  if (throughput === undefined && latency === undefined)
    throw new InputError("an objective needs a throughput, a latency or both");
  const result =
    throughput === undefined ? planWithinLatency(inputs, latency!) : planAtRate(inputs, throughput, latency);
  if (throughput !== undefined && result.throughput < throughput * (1 - 1e-12))
    throw new UnmetObjective(explainUnmetRate(problem, throughput, result, options.unit), result, options.unit);
  if (latency !== undefined && result.latency > latency * (1 + 1e-9))
    throw new UnmetObjective(
      explainUnmetLatency(problem, { throughput, latency }, result, options.unit),
      result,
      options.unit,
    );
  return result;
}

/** Plans from the least latency to the most throughput. Each has more of both than the one before. */
export function tradeOff(graph: Graph, machine: Machine, options: SearchOptions = {}): Plan[] {
  const inputs = prepareInputs(graph, machine, options);
  requireFiniteRate(inputs.problem);
  return tradeOffCurve(inputs.problem, inputs.steps, inputs.hints).map((found) => toVerifiedPlan(inputs, found));
}

function prepareInputs(graph: Graph, machine: Machine, { effort, seed, from }: SearchOptions): SearchInputs {
  const { processors, ports } = checkMachine(machine);
  const dag = buildDag(graph);
  const hints = from ? mappingsFor(dag, from) : [];
  const problem = createProblem(dag, processors, ports, idlePeriod(dag), seed);
  return { graph, problem, steps: stepsFor(dag, effort), hints: typeof hints === "string" ? [] : hints };
}

/** Falls back on the fastest plan if it finds none at this rate. */
function planAtRate(inputs: SearchInputs, throughput: number, latency?: number): Plan {
  const { steps, hints } = inputs;
  const problem = { ...inputs.problem, period: 1 / throughput };
  const isPossible = throughput <= throughputBound(problem.dag, problem.processors).rate * (1 + 1e-12);
  const spentShare = trackBudget(problem, steps);
  const found = isPossible ? leastLatency(problem, { steps, hints, goal: latency }) : undefined;
  if (!found) return planAtMaxRate(inputs);
  // A search that reached the bound early leaves steps over.
  const extraSteps = Math.max(FEWER_PROCESSORS_SHARE, 0.8 - spentShare()) * steps;
  if (latency === undefined || found.latency > latency + problem.dag.epsilon)
    return toVerifiedPlan(inputs, fewestProcessors(problem, found, extraSteps), throughput);
  const smallest = fewestProcessors(problem, found, 2 * steps, latency);
  return toVerifiedPlan(
    inputs,
    refine({ ...problem, processors: smallest.processors }, smallest, steps / 2),
    throughput,
  );
}

/** Falls back on the least latency if that is over the limit. */
function planWithinLatency(inputs: SearchInputs, latency: number): Plan {
  const { problem, steps, hints } = inputs;
  requireFiniteRate(problem);
  const start = leastLatencyAtAnyRate(problem, steps, latency, hints);
  const isReachable = start.latency <= latency + problem.dag.epsilon;
  const found = mostThroughput(problem, start, isReachable ? latency : start.latency, isReachable ? 3 * steps : steps);
  return toVerifiedPlan(inputs, refine(problem, found, steps / 2));
}

function planAtMaxRate(inputs: SearchInputs): Plan {
  const { problem, steps, hints } = inputs;
  requireFiniteRate(problem);
  const found = mostThroughput(problem, leastLatencyAtAnyRate(problem, 0, Infinity, hints), Infinity, 2 * steps);
  return toVerifiedPlan(inputs, refine(problem, found, steps));
}

/** Keeps the rate, and looks for less latency and then for fewer processors. */
function refine(base: Problem, found: Solution, steps: number): Solution {
  const problem = { ...base, period: found.period };
  const other = leastLatency(problem, { steps, hints: [found.mapping] });
  return fewestProcessors(
    problem,
    other && other.latency < found.latency ? other : found,
    FEWER_PROCESSORS_SHARE * steps,
  );
}

function requireFiniteRate({ dag, processors }: Problem): void {
  if (throughputBound(dag, processors).rate === Infinity)
    throw new InputError("no task holds a processor, so there is no highest rate: give a throughput");
}
