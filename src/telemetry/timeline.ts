// Pure functions that derive when each step of a run was ready, started and ended, and the run's critical path. Spans
// and the dashboard's timeline both use them.
import type { TaskRow } from "../store/history.ts";
import type { RunRecord } from "../store/records.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { outlineOf, placesIn } from "../workflow/outline.ts";
import { edgesOf, sourcesOf } from "../workflow/readiness.ts";

/** Times are on the store's clock. A time is absent until it has happened. */
export interface StepTimes {
  /** When the last of the steps that this step depends on finished. */
  readyAt?: number;
  /** When the last attempt began, or for a map the first element. The store learns this only when the attempt ends. */
  startedAt?: number;
  endedAt?: number;
}

/**
 * `at` is when the task came into its state. `ms` is how long its attempt took, or the length of its timer if it waits.
 */
export type TimedRow = Pick<TaskRow, "state" | "at" | "ms">;

/**
 * The outline of one body as a graph of its own, to give to the functions below. Only the order of its steps is kept,
 * and a step's index is its place in the outline.
 */
export function outlineGraph(graph: WorkflowGraph, first = INPUT): WorkflowGraph {
  const outline = outlineOf(graph, first);
  const placesOf = placesIn(outline);
  const steps = outline.map((index) => {
    const { name, verb, effect, after } = graph.steps[index]!;
    return { name, verb, effect, needs: [], after: placesOf([...sourcesOf(graph.steps[index]!), ...after]) };
  });
  return { ...graph, steps };
}

/** `columns` has the column `step` of each step of an outline. This keys a map by place instead of by that column. */
export function byPlace<T>(columns: readonly number[], byColumn: ReadonlyMap<number, T>): Map<number, T> {
  return new Map(columns.flatMap((column, place) => (byColumn.has(column) ? [[place, byColumn.get(column)!]] : [])));
}

/**
 * The store keeps only when each step ended and how long its attempt took, and the rest follows from the graph. Both
 * maps are keyed by step: `rows` has each step's own row (not those of its parts), and `firstStarts` has the time at
 * which each map's first part started.
 */
export function stepTimesOf(
  graph: WorkflowGraph,
  run: Pick<RunRecord, "createdAt" | "endedAt">,
  rows: ReadonlyMap<number, TimedRow>,
  firstStarts: ReadonlyMap<number, number>,
): StepTimes[] {
  /** The time at which the step got its value, if it has one. */
  const valueAt = (step: number): number | undefined => {
    const row = rows.get(step);
    return row && ["done", "skipped", "fallback"].includes(row.state) ? row.at : undefined;
  };
  return edgesOf(graph).predecessors.map((sources, step): StepTimes => {
    const times = step === INPUT ? [run.createdAt] : sources.map(valueAt);
    if (times.includes(undefined)) return {};
    const readyAt = Math.max(...(times as number[]));
    const row = rows.get(step);
    // A map in which an element failed is left waiting when its run ends. An "undone" step has been reset, so it has no
    // end.
    const lastAt = row?.state === "waiting" ? run.endedAt : row?.state === "undone" ? null : row?.at;
    const endedAt = typeof lastAt === "number" ? Math.max(readyAt, lastAt) : undefined;
    if (run.endedAt !== null && endedAt === undefined) return {};
    const { verb } = graph.steps[step]!;
    // A step that runs in no worker, such as a sleep, starts as soon as it is ready. `verb` is the kind of step.
    const firstAt = verb === "map" ? firstStarts.get(step) : verb === "task" ? attemptStart(row) : row && readyAt;
    return { readyAt, startedAt: firstAt === undefined ? endedAt : Math.max(readyAt, firstAt), endedAt };
  });
}

export function attemptStart(row: TimedRow | undefined): number | undefined {
  return row && row.at - (row.state === "waiting" ? 0 : (row.ms ?? 0));
}

/** Returns the steps that decided how long the run took: the last to end, the last of its dependencies, and so on. */
export function criticalPath(graph: WorkflowGraph, stepTimes: readonly StepTimes[]): number[] {
  const { predecessors: before } = edgesOf(graph);
  const endOf = (step: number): number => {
    const { readyAt, endedAt = Infinity } = stepTimes[step]!;
    return readyAt === undefined ? -Infinity : endedAt;
  };
  // If two steps end in one commit, the later step in the graph may have waited for the earlier one.
  const last = (steps: number[]): number =>
    steps.reduce((best, step) =>
      endOf(step) > endOf(best) || (endOf(step) === endOf(best) && step > best) ? step : best,
    );
  const path: number[] = [];
  for (let step = last([...stepTimes.keys()]); step !== INPUT; step = last(before[step]!)) path.push(step);
  return path.reverse();
}
