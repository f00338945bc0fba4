// The context that every part of the planner's search receives, and the budget that ends a search. `plan` and
// `evaluate` create a problem, and the objectives copy it with other periods or numbers of processors.
import type { Dag } from "./graph/dag.ts";
import { Random } from "./random.ts";
import { TimetableBuilder } from "./timetable/builder.ts";
import type { StepCounter } from "./timetable/reservation-table.ts";

/** The task of scheduling this graph on these processors, when an item arrives once in every `period`. */
export interface Problem {
  readonly dag: Dag;
  readonly processors: number;
  readonly ports: number;
  readonly period: number;
  /** The counter, the generator and the builder are shared by all the problems of one call to the planner. */
  readonly counter: StepCounter;
  readonly random: Random;
  readonly builder: TimetableBuilder;
}

export function createProblem(dag: Dag, processors: number, ports: number, period: number, seed = 0): Problem {
  const counter = { steps: 0 };
  const builder = new TimetableBuilder(dag, ports, counter);
  return { dag, processors, ports, period, counter, random: new Random(seed), builder };
}

/** Returns a function that gives the share of `steps` that has been spent since this call. The budget ends at 1. */
export function trackBudget({ counter }: Problem, steps: number): () => number {
  const from = counter.steps;
  return () => (steps > 0 ? (counter.steps - from) / steps : 1);
}
