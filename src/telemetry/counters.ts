// The Prometheus counters and histograms of runs and tasks. metrics.ts creates them, and passes them each change that
// this node has stored: the end of a run, a log line or the outcome of a task.
import type { Counter, Histogram, Meter } from "@opentelemetry/api";
import { finishedStates } from "../store/records.ts";
import { decodeAddress, type TaskColumns } from "../store/row-codec.ts";
import type { RunChange } from "./change-feed.ts";

const bucketSeconds = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 7200, 86_400];

/** Returns a function that counts one change. */
export function createCounters(meter: Meter): (change: RunChange) => void {
  const counter = (name: string, description: string): Counter =>
    meter.createCounter(`flyball_${name}_total`, { description });
  const histogram = (name: string, description: string): Histogram =>
    meter.createHistogram(`flyball_${name}_duration_seconds`, {
      description,
      advice: { explicitBucketBoundaries: bucketSeconds },
    });
  const runs = counter("runs", "The runs whose end this node has stored");
  const tasks = counter("tasks", "The tasks whose outcome this node has stored");
  const failedAttempts = counter("failed_attempts", "The attempts that failed, were refused or were cut short");
  const runTimes = histogram("run", "From the start of a run to its end");
  const taskTimes = histogram("task", "The time of the last attempt of a task");
  const seenWorkflows = new Set<string>();
  return (change) => {
    const { workflow, createdAt, endedAt } = change.record;
    // Each counter starts at 0. Prometheus sees no increase in a series that begins at 1, so an alert would miss the
    // first failure.
    if (!seenWorkflows.has(workflow)) for (const state of finishedStates) runs.add(0, { workflow, state });
    seenWorkflows.add(workflow);
    const nameOf = (row: TaskColumns): string => {
      // A row identifies its task by numbers, which give the step and say whether the row is for the step's undo.
      const { step, kind } = decodeAddress(change.run, row, change.graph);
      return `${kind === "undo" ? "undo " : ""}${change.graph.steps[step]!.name}`;
    };
    if ("ended" in change) {
      runs.add(1, { workflow, state: change.ended.state });
      runTimes.record(Math.max(0, (endedAt ?? change.at) - createdAt) / 1000, { workflow });
    } else if ("line" in change) {
      // The engine logs one line for each attempt that gave no result.
      if (change.line.source === "engine" && change.line.attempt > 0)
        failedAttempts.add(1, { workflow, task: nameOf(change.line) });
    } else if (change.task.node !== undefined) {
      // Only a task that ran in a worker has a node. Timers and signals have none, and are not counted.
      const task = nameOf(change.task);
      tasks.add(1, { workflow, task, state: change.task.state });
      taskTimes.record((change.task.ms ?? 0) / 1000, { workflow, task });
    }
  };
}
