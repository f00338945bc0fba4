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
 * offset in the plan's timetable. Ties go to the older item, and then to the earlier step and part.
 */
function byUrgency(a: ProcessorTask, b: ProcessorTask): number {
  return (
    a.dueAt - b.dueAt ||
    a.group.item.number - b.group.item.number ||
    a.group.planned.start - b.group.planned.start ||
    a.group.planned.step - b.group.planned.step ||
    (a.part ?? 0) - (b.part ?? 0)
  );
}
