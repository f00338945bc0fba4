// A processor's side of admission. It asks the stream's owner for grants, and says when a task waits or ends.
// processor.ts calls it, and streams/task-grants.ts answers. A task waits if it leaves the processor free, for example
// during a network call. The messages are described in ../transport/protocol.ts.
import { needsVerdict, withVerdict, type AttemptOutcome } from "../../workflow/attempt.ts";
import type { PendingCall } from "../../worker/protocol.ts";
import type { Outbox } from "../transport/outbox.ts";
import type { ToOwner } from "../transport/protocol.ts";
import type { ProcessorTask } from "./state.ts";

export class GrantClient {
  readonly #outbox: Outbox<ToOwner>;
  /** The tasks that have asked for a grant and not got it, by the id of the request. */
  readonly #pending = new Map<number, ProcessorTask>();
  readonly #unanswered = new Set<number>();
  /** The callbacks for the verdicts that the owner has yet to send, by the id of the request. */
  readonly #verdictListeners = new Map<number, (isExcused: boolean) => void>();
  /** The tasks that wait to send their requests, by the id of their grant. */
  readonly #calling = new Map<number, ProcessorTask>();
  readonly #paused = new Set<ProcessorTask>();
  #lastId = 0;

  constructor(outbox: Outbox<ToOwner>) {
    this.#outbox = outbox;
  }

  /** Whether a request has got neither "grant" nor "queued" yet. */
  get isAwaitingReply(): boolean {
    return this.#unanswered.size > 0;
  }

  /** `waits` says that the task is expected to leave the processor free. */
  request(task: ProcessorTask, { waits, makesFiles }: { waits: boolean; makesFiles: boolean }): void {
    // A task's group is one step for one item, and `planned` is that step's entry in the plan.
    const { item, planned } = task.group;
    const id = ++this.#lastId;
    task.state = "requesting";
    task.grant = { id, waits };
    this.#unanswered.add(id);
    this.#pending.set(id, task);
    this.#outbox.add(["request", id, item.number, planned.step, waits, task.spec!.precheck ?? null, makesFiles]);
  }

  /** Called when a task has begun, with or without a grant, and turns out to wait. */
  reportWaiting(task: ProcessorTask): void {
    if (task.grant?.waits) return;
    const { item, planned } = task.group;
    task.grant = { id: task.grant?.id ?? ++this.#lastId, waits: true };
    this.#outbox.add(["waiting", task.grant.id, item.number, planned.step]);
  }

  /** Returns the task if it may now begin. */
  receiveReply(id: number, isGranted: boolean): ProcessorTask | undefined {
    const task = isGranted ? this.#pending.get(id) : undefined;
    this.#unanswered.delete(id);
    if (task) this.#pending.delete(id);
    return task;
  }

  /** Asks the owner whether an `http` task may send its request. */
  requestCall(task: ProcessorTask, call: PendingCall): void {
    this.reportWaiting(task);
    this.#calling.set(task.grant!.id, task);
    this.#outbox.add(["call", task.grant!.id, ...call]);
  }

  /** Returns the task that may now send its request, unless it has ended meanwhile. */
  receiveAllow(id: number): ProcessorTask | undefined {
    const task = this.#calling.get(id);
    this.#calling.delete(id);
    return task;
  }

  /** Tells the owner whether the task is pausing because of an overload. */
  setPaused(task: ProcessorTask, isPaused: boolean): void {
    if (isPaused === this.#paused.has(task)) return;
    if (isPaused) this.#paused.add(task);
    else this.#paused.delete(task);
    this.#outbox.add(["paused", task.group.item.number, isPaused]);
  }

  /**
   * If the owner will judge the failure, this returns true and later calls `onJudged` with the outcome. Call it before
   * `release`. The owner does not know of a task that has no grant.
   */
  awaitVerdict(task: ProcessorTask, outcome: AttemptOutcome, onJudged: (outcome: AttemptOutcome) => void): boolean {
    if (!task.grant || !needsVerdict(outcome)) return false;
    this.#verdictListeners.set(task.grant.id, (isExcused) => onJudged(withVerdict(outcome, isExcused)));
    this.setPaused(task, true);
    return true;
  }

  receiveVerdict(id: number, isExcused: boolean): void {
    this.#verdictListeners.get(id)!(isExcused);
    this.#verdictListeners.delete(id);
  }

  /** Gives up the task's grant or request. `ms` is how long the attempt took. */
  release(task: ProcessorTask, outcome: AttemptOutcome, ms: number, hasFiles = false): void {
    if (!task.grant) return;
    this.#outbox.add(["release", task.grant.id, outcome, ms, hasFiles]);
    this.#pending.delete(task.grant.id);
    this.#calling.delete(task.grant.id);
    task.grant = undefined;
  }
}
