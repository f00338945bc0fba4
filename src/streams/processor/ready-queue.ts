// A processor's ready tasks, as a priority queue with the most urgent task first. processor.ts takes its next task from
// here.
import TinyQueue from "tinyqueue";
import type { ProcessorTask } from "./state.ts";

export class ReadyQueue {
  readonly #heap = new TinyQueue<ProcessorTask>([], byUrgency);
  /**
   * The task that was pushed last. It usually follows the task that has just ended and goes next, so it skips the heap.
   */
  #latest: ProcessorTask | undefined;

  push(task: ProcessorTask): void {
    task.state = "ready";
    if (this.#latest) this.#heap.push(this.#latest);
    this.#latest = task;
  }

  /** Skips the tasks that ended while they were queued, because their item failed or must restart. */
  pop(): ProcessorTask | undefined {
    for (;;) {
      const top = this.#heap.peek();
      let task = this.#latest;
      if (task && (!top || byUrgency(task, top) < 0)) this.#latest = undefined;
      else task = this.#heap.pop();
      if (task?.state !== "ended") return task;
    }
  }
}

/**
 * `dueAt` is when the task should start. A task's `group` is one step for one item, and `planned.start` is that step's
 * offset in the plan's timetable. Ties go to the older item, and then to the earlier step and part. Inside a block
 * they go to the earlier element first, so that an element ends before the next ones go on.
 */
function byUrgency(a: ProcessorTask, b: ProcessorTask): number {
  return (
    a.dueAt - b.dueAt ||
    a.group.item.number - b.group.item.number ||
    a.group.planned.start - b.group.planned.start ||
    byPosition(a, b)
  );
}

function byPosition(a: ProcessorTask, b: ProcessorTask): number {
  const length = 2 + Math.min(a.group.scope.order.length, b.group.scope.order.length);
  for (let at = 0; at < length; at++) {
    const difference = positionAt(a, at) - positionAt(b, at);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** A task's position is the step and the element of each block around it, followed by its own step and part. */
function positionAt({ group: { scope, planned }, part = 0 }: ProcessorTask, at: number): number {
  if (at < scope.order.length) return scope.order[at]!;
  return at === scope.order.length ? planned.step : part;
}
