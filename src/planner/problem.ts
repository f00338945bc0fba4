import type { Dag } from "./graph/dag.ts";
import { Random } from "./random.ts";
import { Board } from "./timetable/board.ts";

/** One question for the search: this graph, on these processors, with an item every `period`. */
export interface Problem {
  readonly dag: Dag;
  readonly processors: number;
  readonly ports: number;
  readonly period: number;
  /** These three are shared by all the questions of one call. */
  readonly meter: Meter;
  readonly random: Random;
  readonly board: Board;
}

/** The planner's clock. A step is about the work of looking at one task or edge. */
export interface Meter {
  steps: number;
}

export function createProblem(dag: Dag, processors: number, ports: number, period: number, seed = 0): Problem {
  const meter = { steps: 0 };
  return { dag, processors, ports, period, meter, random: new Random(seed), board: new Board(dag, ports, meter) };
}

/** Returns a function that tells how much of `steps` has been spent since this call: 0 at first, 1 when all. */
export function allowance({ meter }: Problem, steps: number): () => number {
  const from = meter.steps;
  return () => (steps > 0 ? (meter.steps - from) / steps : 1);
}
