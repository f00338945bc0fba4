import type { TaskRow } from "../store/history.ts";
import type { RunRecord } from "../store/records.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { edgesOf } from "../workflow/readiness.ts";

/** When a step happened, on the store's clock. What has not happened yet is absent. */
export interface StepTimes {
  /** All that it depends on had finished. */
  readyAt?: number;
  /** Its last attempt began; for a map, its first element. The store hears of this only when the attempt ends. */
  startedAt?: number;
  endedAt?: number;
}

export type TimedRow = Pick<TaskRow, "state" | "at" | "ms">;

/**
 * The store keeps only when each step ended and how long its attempt took, and the rest follows from the graph. `rows`
 * has the steps' own rows and `firstStarts` the start of each map, by step.
 */
export function stepTimesOf(
  graph: WorkflowGraph,
  run: Pick<RunRecord, "createdAt" | "endedAt">,
  rows: ReadonlyMap<number, TimedRow>,
  firstStarts: ReadonlyMap<number, number>,
): StepTimes[] {
  const valueAt = (step: number): number | undefined => {
    const row = rows.get(step);
    return row && ["done", "skipped", "fallback"].includes(row.state) ? row.at : undefined;
  };
  return edgesOf(graph).predecessors.map((sources, step): StepTimes => {
    const times = step === INPUT ? [run.createdAt] : sources.map(valueAt);
    if (times.includes(undefined)) return {};
    const readyAt = Math.max(...(times as number[]));
    const row = rows.get(step);
    // A map in which an element failed is left waiting when its run ends.
    const lastAt = row?.state === "waiting" ? run.endedAt : row?.state === "undone" ? null : row?.at;
    const endedAt = typeof lastAt === "number" ? Math.max(readyAt, lastAt) : undefined;
    if (run.endedAt !== null && endedAt === undefined) return {};
    const { verb } = graph.steps[step]!;
    const firstAt = verb === "map" ? firstStarts.get(step) : verb === "task" ? attemptStart(row) : row && readyAt;
    return { readyAt, startedAt: firstAt === undefined ? endedAt : Math.max(readyAt, firstAt), endedAt };
  });
}

export function attemptStart(row: TimedRow | undefined): number | undefined {
  return row && row.at - (row.state === "waiting" ? 0 : (row.ms ?? 0));
}

/** The steps that decided how long the run took: the last to end, the last of what that waited for, and so on. */
export function criticalPath(graph: WorkflowGraph, stepTimes: readonly StepTimes[]): number[] {
  const { predecessors: before } = edgesOf(graph);
  const endOf = (step: number): number => {
    const { readyAt, endedAt = Infinity } = stepTimes[step]!;
    return readyAt === undefined ? -Infinity : endedAt;
  };
  // Of two that end in one commit, the later step may have waited for the earlier.
  const last = (steps: number[]): number =>
    steps.reduce((best, step) =>
      endOf(step) > endOf(best) || (endOf(step) === endOf(best) && step > best) ? step : best,
    );
  const path: number[] = [];
  for (let step = last([...stepTimes.keys()]); step !== INPUT; step = last(before[step]!)) path.push(step);
  return path.reverse();
}
