// Lets the tasks of a higher priority, or of a tenant that has just arrived, go before the tasks that a node has claimed in
// advance (prefetched). The dispatcher calls it when it has claimed such tasks.
//
// A worker begins its tasks in order, so the prefetched tasks are recalled and then sent again. Tasks that have begun go on.
import type { ResourceEstimate } from "../../admission/resource-estimator.ts";
import { DEFAULT_GROUP, priorityOf } from "../../policy/share-group.ts";
import type { WorkerHandle } from "../../worker/parent/worker-handle.ts";
import type { ClaimedTask, TaskQueue } from "./task-queues.ts";

export interface Overtaking {
  /** The groups whose tasks go first. */
  urgentGroups: ReadonlySet<number | undefined>;
  /** The highest priority that still waits in the store for cores. Recalled tasks below it go back there, to free their room. */
  waitingPriority: number;
  estimateOf(queue: TaskQueue): ResourceEstimate;
}

export function priorityOfTask({ job }: ClaimedTask): number {
  return priorityOf(job.group ?? DEFAULT_GROUP);
}

/** Recalls the tasks that must make way, and returns the tasks that wait for a worker in their new order. */
export function makeWay(
  unassigned: readonly ClaimedTask[],
  workers: readonly WorkerHandle<ClaimedTask>[],
  { urgentGroups, waitingPriority, estimateOf }: Overtaking,
): ClaimedTask[] {
  const isUrgent = ({ job }: ClaimedTask): boolean => urgentGroups.has(job.group);
  const priority = [...urgentGroups].reduce<number>(
    (top, group = DEFAULT_GROUP) => Math.max(top, priorityOf(group)),
    -Infinity,
  );
  const mustMakeWay = (task: ClaimedTask): boolean => {
    if (isUrgent(task) || priorityOfTask(task) > priority || !estimateOf(task.queue).prefetchMs) return false;
    task.isMakingWay = priorityOfTask(task) >= waitingPriority;
    return true;
  };
  for (const worker of workers) worker.recall(mustMakeWay, { skipRecalled: true });
  return unassigned.toSorted(
    (a, b) => priorityOfTask(b) - priorityOfTask(a) || Number(isUrgent(b)) - Number(isUrgent(a)),
  );
}
