import type { Dag } from "./graph/dag.ts";
import { Random } from "./random.ts";
import { TimetableBuilder } from "./timetable/builder.ts";

/** One question for the search: this graph, on these processors, with an item every `period`. */
export interface Problem {
  readonly dag: Dag;
  readonly processors: number;
  readonly ports: number;
  readonly period: number;
  /** These three are shared by all the questions of one call. */
  readonly counter: StepCounter;
  readonly random: Random;
  readonly builder: TimetableBuilder;
}

/** The planner's clock. A step is about the work of looking at one task or edge. */
export interface StepCounter {
  steps: number;
}

export function createProblem(dag: Dag, processors: number, ports: number, period: number, seed = 0): Problem {
  const counter = { steps: 0 };
  return {
    dag,
    processors,
    ports,
    period,
    counter,
    random: new Random(seed),
    builder: new TimetableBuilder(dag, ports, counter),
  };
}

/** Returns a function that tells how much of `steps` has been spent since this call: 0 at first, 1 when all. */
export function trackBudget({ counter }: Problem, steps: number): () => number {
  const from = counter.steps;
  return () => (steps > 0 ? (counter.steps - from) / steps : 1);
}
