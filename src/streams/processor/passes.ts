import type { AttemptOutcome } from "../../workflow/attempt.ts";
import type { Mailbag, Word } from "../letters.ts";
import type { Task } from "./work.ts";

/** A processor's side of admission. The owner's `Desk` is at the other. */
export class Passes {
  readonly #bag: Mailbag<Word>;
  readonly #pending = new Map<number, Task>();
  readonly #unanswered = new Set<number>();
  #lastId = 0;

  constructor(bag: Mailbag<Word>) {
    this.#bag = bag;
  }

  /** An answer is on its way. */
  get isAwaitingReply(): boolean {
    return this.#unanswered.size > 0;
  }

  /** `waits`: it is expected to leave the processor free. */
  request(task: Task, waits: boolean): void {
    const { item, duty } = task.job;
    const id = ++this.#lastId;
    task.state = "requesting";
    task.grant = { id, waits };
    this.#unanswered.add(id);
    this.#pending.set(id, task);
    this.#bag.add(["ask", id, item.number, duty.step, waits, task.spec!.gate ?? null]);
  }

  /** The task has begun, with or without leave, and turns out to wait. */
  reportWaiting(task: Task): void {
    if (task.grant?.waits) return;
    const { item, duty } = task.job;
    task.grant = { id: task.grant?.id ?? ++this.#lastId, waits: true };
    this.#bag.add(["waits", task.grant.id, item.number, duty.step]);
  }

  /** Gives the task, if it may now begin. */
  receiveReply(id: number, isGranted: boolean): Task | undefined {
    const task = isGranted ? this.#pending.get(id) : undefined;
    this.#unanswered.delete(id);
    if (task) this.#pending.delete(id);
    return task;
  }

  release(task: Task, outcome: AttemptOutcome, ms: number): void {
    if (!task.grant) return;
    this.#bag.add(["release", task.grant.id, outcome, ms]);
    this.#pending.delete(task.grant.id);
    task.grant = undefined;
  }
}
