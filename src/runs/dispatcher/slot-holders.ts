// Describes the running tasks of runs to the rule for preemption (policy/preemption.ts): which of them hold slots, what
// a kill would lose, and which may be killed. It also carries out a kill. The dispatcher calls it.
//
// A command can be stopped alone. A function that computes can be stopped only by killing its worker, which ends all of
// that worker's tasks.
import { negligible } from "../../admission/allocate.ts";
import { isComputing, type ResourceEstimate } from "../../admission/resource-estimator.ts";
import { expectedRemainingMs, type SlotHolder } from "../../policy/preemption.ts";
import type { WorkerHandle } from "../../worker/parent/worker-handle.ts";
import { isRepeatable, type ClaimedTask, type TaskQueue } from "./task-queues.ts";

export interface TaskSlotHolder extends SlotHolder {
  tasks: ClaimedTask[];
  /** The tasks end as "lost", and run again later. `reason` continues the words "it was killed, because". */
  kill(reason: string): void;
}

export interface SlotHolderContext {
  now: number;
  estimateOf(queue: TaskQueue): ResourceEstimate;
  /** Whether the run is failing or cancelled. Its tasks then have rules of their own, which protect their undos. */
  isStopping(run: number): boolean;
}

/** Lists the worker's tasks that compute. Tasks that only wait hold no slot. */
export function slotHoldersIn(worker: WorkerHandle<ClaimedTask>, context: SlotHolderContext): TaskSlotHolder[] {
  const slotsOf = (task: ClaimedTask): number => slotsHeldBy(task.queue, context.estimateOf(task.queue));
  const holderOf = (tasks: ClaimedTask[], slots: number, stop: (reason: string) => void): TaskSlotHolder => {
    let [lostMs, remainingMs] = [0, 0];
    for (const task of tasks) {
      const ageMs = context.now - task.sentAt;
      const untilTimeoutMs = Math.max(0, (task.timeoutMs ?? Infinity) - ageMs);
      lostMs += ageMs * Math.max(1, slotsOf(task));
      remainingMs = Math.max(remainingMs, Math.min(untilTimeoutMs, expectedRemainingMs(ageMs, task.queue.usualMs)));
    }
    const mayKill = isComputing(slots) && tasks.every((task) => mayPreempt(task) && !context.isStopping(task.job.run));
    const kill = (reason: string): void => {
      for (const task of tasks) task.preemptedFor = reason;
      stop(reason);
    };
    return { tasks, slots, lostMs, remainingMs, mayKill, kill };
  };

  // The slots of tasks that are being killed count as free already.
  const tasks = worker.tasks.filter(({ preemptedFor }) => !preemptedFor);
  const sumOf = (via: "command" | undefined): number =>
    tasks.reduce((sum, task) => sum + (task.queue.step.via === via ? slotsOf(task) : 0), 0);
  // A stuck worker, whose thread one task has blocked for a long time, uses a core whatever the estimates say.
  const functionSlots = Math.max(sumOf(undefined), Number(worker.isStuck && tasks.length > 0));
  if (functionSlots > 0) return [holderOf(tasks, functionSlots + sumOf("command"), (reason) => worker.kill(reason))];
  return tasks
    .filter((task) => slotsOf(task) > 0)
    .map((task) => holderOf([task], slotsOf(task), (reason) => worker.recall((other) => other === task, { reason })));
}

function slotsHeldBy({ step }: TaskQueue, { cores, measuredCores }: ResourceEstimate): number {
  // A task may reserve cores with `resources` and only wait. Killing it would give no core to anyone.
  const computes = step.resources?.cpus ? isComputing(measuredCores) : cores >= negligible.cores;
  return computes && step.via !== "http" ? cores : 0;
}

/**
 * A task is preempted at most once, so that it always finishes. An attempt with a `mode`, such as an undo or a
 * fallback, runs other code than the task's `effect` describes. An attempt `forUndo` is what an undo waits for.
 */
export function mayPreempt(task: ClaimedTask): boolean {
  const { preempted, mode, forUndo } = task.spec;
  return isRepeatable(task) && !preempted && !mode && !forUndo;
}
