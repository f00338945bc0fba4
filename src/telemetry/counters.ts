import type { Counter, Histogram, Meter } from "@opentelemetry/api";
import { finishedStates } from "../store/records.ts";
import type { News } from "./feed.ts";

const seconds = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 7200, 86_400];

/** The metrics that add up what the node has stored. */
export function counters(meter: Meter): (news: News) => void {
  const count = (name: string, description: string): Counter =>
    meter.createCounter(`flyball_${name}_total`, { description });
  const time = (name: string, description: string): Histogram =>
    meter.createHistogram(`flyball_${name}_duration_seconds`, {
      description,
      advice: { explicitBucketBoundaries: seconds },
    });
  const runs = count("runs", "The runs that this node has seen to their end");
  const tasks = count("tasks", "The tasks whose outcome this node has stored");
  const setbacks = count("failed_attempts", "The attempts that failed, were refused or were cut short");
  const runTimes = time("run", "From the start of a run to its end");
  const taskTimes = time("task", "The time of the last attempt of a task");
  const seen = new Set<string>();
  return (news) => {
    const { workflow, createdAt, endedAt } = news.record;
    // A series that begins at 1 shows no increase, and an alert would miss the first failure.
    if (!seen.has(workflow)) for (const state of finishedStates) runs.add(0, { workflow, state });
    seen.add(workflow);
    const nameOf = (step: number): string => `${step < 0 ? "undo " : ""}${news.graph.steps[Math.abs(step)]!.name}`;
    if ("ended" in news) {
      runs.add(1, { workflow, state: news.ended.state });
      runTimes.record(Math.max(0, (endedAt ?? news.at) - createdAt) / 1000, { workflow });
    } else if ("line" in news) {
      if (news.line.source === "engine" && news.line.attempt > 0)
        setbacks.add(1, { workflow, task: nameOf(news.line.step) });
    } else if (news.task.node !== undefined) {
      // Only an attempt has a node.
      const task = nameOf(news.task.step);
      tasks.add(1, { workflow, task, state: news.task.state });
      taskTimes.record((news.task.ms ?? 0) / 1000, { workflow, task });
    }
  };
}
