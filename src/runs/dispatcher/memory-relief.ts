// Kills the youngest tasks when the running tasks have outgrown the node's memory, before the kernel kills whatever it
// likes. The dispatcher calls it. Only tasks whose `effect` allows it are killed, and they run again later without using
// a retry. By then their size is known, so fewer start at once.
//
// A command can be stopped alone. A function's memory can be taken away only by killing its worker.
import { negligible } from "../../admission/allocate.ts";
import type { WorkerHandle } from "../../worker/parent/worker-handle.ts";
import { mayPreempt } from "./slot-holders.ts";
import type { ClaimedTask } from "./task-queues.ts";

/** Tasks that can only be killed together. `sentAt` is when the oldest of them began. */
export interface MemoryHolder {
  bytes: number;
  count: number;
  sentAt: number;
  mayKill: boolean;
}

const reason = "the running tasks took more memory than the node has";

/** Returns the youngest holders that together free `excessBytes`, or as much of it as is possible. */
export function chooseForMemory<Holder extends MemoryHolder>(
  holders: readonly Holder[],
  excessBytes: number,
): Holder[] {
  const large = holders.filter(({ bytes }) => bytes >= negligible.bytes).sort((a, b) => b.sentAt - a.sentAt);
  const victims: Holder[] = [];
  for (const holder of large) {
    // The last task would only start again as it is, so it may run on even if it is larger than the budget.
    const isLast = holder.count === 1 && victims.length === large.length - 1;
    if (excessBytes <= 0 || !holder.mayKill || isLast) continue;
    victims.push(holder);
    excessBytes -= holder.bytes;
  }
  return victims;
}

/** `isStopping` says whether a run is failing or cancelled. Its tasks then have rules of their own. */
export function relieveMemory(
  workers: readonly WorkerHandle<ClaimedTask>[],
  excessBytes: number,
  isStopping: (run: number) => boolean,
): void {
  // The memory of the last victims is not free yet.
  if (workers.some((worker) => worker.tasks.some(({ preemptedFor }) => preemptedFor))) return;
  const holders = workers.flatMap((worker) => {
    const { tasks: all, heldBytes } = worker;
    const areCommands = all.every(({ queue }) => queue.step.via === "command");
    return (areCommands ? all.map((task) => [task]) : [all]).map((tasks) => ({
      tasks,
      count: tasks.length,
      bytes: (heldBytes * tasks.length) / all.length,
      sentAt: tasks.reduce((oldest, { sentAt }) => Math.min(oldest, sentAt), Infinity),
      mayKill: tasks.every((task) => mayPreempt(task) && !isStopping(task.job.run)),
      stop: () => (areCommands ? worker.recall((task) => task === tasks[0], { reason }) : worker.kill(reason)),
    }));
  });
  for (const { tasks, stop } of chooseForMemory(holders, excessBytes)) {
    for (const task of tasks) task.preemptedFor = reason;
    stop();
  }
}
