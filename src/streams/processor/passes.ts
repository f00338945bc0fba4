import type { AttemptOutcome } from "../../workflow/attempt.ts";
import type { Mailbag, Word } from "../letters.ts";
import type { Task } from "./work.ts";

/** A processor's side of admission. The owner's `Desk` is at the other. */
export class Passes {
  readonly #bag: Mailbag<Word>;
  readonly #asking = new Map<number, Task>();
  readonly #unanswered = new Set<number>();
  #last = 0;

  constructor(bag: Mailbag<Word>) {
    this.#bag = bag;
  }

  /** An answer is on its way. */
  get expecting(): boolean {
    return this.#unanswered.size > 0;
  }

  /** `waits`: it is expected to leave the processor free. */
  ask(task: Task, waits: boolean): void {
    const { item, duty } = task.job;
    const number = ++this.#last;
    task.state = "asking";
    task.pass = { number, waits };
    this.#unanswered.add(number);
    this.#asking.set(number, task);
    this.#bag.add(["ask", number, item.number, duty.step, waits, task.spec!.gate ?? null]);
  }

  /** The task has begun, with or without leave, and turns out to wait. */
  waits(task: Task): void {
    if (task.pass?.waits) return;
    const { item, duty } = task.job;
    task.pass = { number: task.pass?.number ?? ++this.#last, waits: true };
    this.#bag.add(["waits", task.pass.number, item.number, duty.step]);
  }

  /** Gives the task, if it may now begin. */
  answered(number: number, granted: boolean): Task | undefined {
    const task = granted ? this.#asking.get(number) : undefined;
    this.#unanswered.delete(number);
    if (task) this.#asking.delete(number);
    return task;
  }

  release(task: Task, outcome: AttemptOutcome, ms: number): void {
    if (!task.pass) return;
    this.#bag.add(["release", task.pass.number, outcome, ms]);
    this.#asking.delete(task.pass.number);
    task.pass = undefined;
  }
}
