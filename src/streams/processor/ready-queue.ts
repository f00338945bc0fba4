import TinyQueue from "tinyqueue";
import type { Task } from "./work.ts";

/** A processor's ready tasks, the most urgent first. */
export class ReadyQueue {
  readonly #heap = new TinyQueue<Task>([], byUrgency);
  /** The latest to come. It usually follows the task that has just ended and goes next, so it is spared the heap. */
  #latest: Task | undefined;

  push(task: Task): void {
    task.state = "ready";
    if (this.#latest) this.#heap.push(this.#latest);
    this.#latest = task;
  }

  /** Those that were dropped since they came are passed over. */
  pop(): Task | undefined {
    for (;;) {
      const top = this.#heap.peek();
      let task = this.#latest;
      if (task && (!top || byUrgency(task, top) < 0)) this.#latest = undefined;
      else task = this.#heap.pop();
      if (task?.state !== "ended") return task;
    }
  }
}

function byUrgency(a: Task, b: Task): number {
  return (
    a.dueAt - b.dueAt ||
    a.job.item.number - b.job.item.number ||
    a.job.duty.start - b.job.duty.start ||
    a.job.duty.step - b.job.duty.step ||
    a.part - b.part
  );
}
