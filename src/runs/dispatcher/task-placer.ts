// Puts the dispatcher's tasks into workers, as placement.ts decides. It acquires workers from the node's worker pool,
// and releases each as soon as it has no task, so every worker that it holds is at work or is about to exit.
//
// Tasks share a worker with tasks of the same kind, such as "light" (they mostly wait) or "heavy" (they compute).
// placement.ts sees each worker as a bin, which is full at a load of 1. The estimate of what a task takes comes from
// its queue's limiter in `Admission`.
import { getHeapStatistics } from "node:v8";
import type { Admission } from "../../admission/admission.ts";
import { timeoutOf } from "../../worker/deadlines.ts";
import { WorkerHandle, type WorkerListener } from "../../worker/parent/worker-handle.ts";
import type { WorkerPool } from "../../worker/parent/worker-pool.ts";
import { readPrivateBytes } from "../../worker/process-stats.ts";
import { needOf, assignTasks, type WorkerKind, type WorkerNeed, type WorkerBin } from "./placement.ts";
import { isRepeatable, type TaskQueue, type ClaimedTask } from "./task-queues.ts";

interface HeldWorker {
  worker: WorkerHandle<ClaimedTask>;
  /** How many tasks of each queue the worker has. */
  queues: Map<TaskQueue, number>;
  /**
   * Set if the worker's kind is "once" (at-most-once tasks) or "alone" (one task that is suspected of a crash). Those
   * kinds come from the attempts, so `queues` does not show them.
   */
  exclusiveKind?: WorkerKind;
  /** The class of the timeouts of the tasks for which the worker was acquired. */
  timeoutClass?: number;
  /** The worker's memory before it was given tasks of unknown size, for as long as it has such tasks. */
  baseBytes?: number;
}

const heapBytes = getHeapStatistics().heap_size_limit;

export class TaskPlacer {
  /** How many workers of each kind may be at work. */
  slots = 0;
  readonly pool: WorkerPool;
  /** The tasks that wait because the node has no room for another worker. */
  crowdedOut: readonly ClaimedTask[] = [];
  #held: HeldWorker[] = [];
  readonly #admission: Admission;
  readonly #listener: WorkerListener<ClaimedTask>;

  constructor(pool: WorkerPool, admission: Admission, listener: WorkerListener<ClaimedTask>) {
    this.pool = pool;
    this.#admission = admission;
    this.#listener = listener;
    pool.onChange = () => listener.onChange();
    // One worker stays while the node dispatches, so that the next run starts at once.
    pool.needsSpare = () => this.slots > 0 && this.#usable.length === 0;
  }

  /** The workers that have tasks or are retiring. */
  get workers(): WorkerHandle<ClaimedTask>[] {
    return this.#held.map(({ worker }) => worker);
  }

  /** How many workers could take tasks now. */
  get readyCount(): number {
    return this.#usable.length + this.pool.idle;
  }

  /** How many of the node's workers no stream holds. */
  get processCount(): number {
    return this.#held.length + this.pool.idle + this.pool.starting;
  }

  /** The memory that the running tasks hold, as the workers last reported it. */
  get heldBytes(): number {
    return this.#held.reduce((sum, { worker }) => sum + worker.heldBytes, 0);
  }

  /**
   * A worker is stuck if one task has blocked its thread for a long time, so it uses a whole core. This is how many
   * more cores the stuck workers use than their tasks were expected to.
   */
  get stuckCores(): number {
    const stuck = this.#held.filter(({ worker }) => worker.isStuck);
    return stuck.reduce((sum, held) => sum + Math.max(0, 1 - this.#binOf(held).load), 0);
  }

  /**
   * Sets the number of slots. Surplus workers finish their tasks, unless `kill` is set and those tasks can be repeated.
   */
  resize(slots: number, kill: boolean): void {
    const isShrinking = slots < this.slots;
    this.slots = slots;
    if (!isShrinking || !kill) return;
    // The workers whose tasks would cost the most to lose are kept. `size` is the number of tasks, and a task that
    // cannot be repeated counts as a thousand more.
    const cost = ({ worker }: HeldWorker): number =>
      worker.size + 1000 * worker.tasks.filter((task) => !isRepeatable(task)).length;
    for (const { worker } of this.#usable.sort((a, b) => cost(b) - cost(a)).slice(slots)) {
      if (worker.tasks.every(isRepeatable)) worker.kill("its slot was given another role");
      else worker.retire();
    }
  }

  /** Starts the tasks that fit, in order, and returns the rest. */
  assignTasks(tasks: readonly ClaimedTask[]): ClaimedTask[] {
    const usable = this.#usable;
    const bins = usable.map((held) => this.#binOf(held));
    for (let count = this.pool.idle; count > 0; count--) bins.push({ kind: undefined, load: 0, assigned: [] });
    const needs = ({ queue, spec }: ClaimedTask): WorkerNeed => this.#needOf(queue, spec);
    const { pool } = this;
    // The dispatcher may always have one worker, however many the streams hold.
    const essential = Math.max(pool.roomInCount + pool.starting, this.#held.length === 0 ? 1 : 0);
    const room = { wanted: pool.room + pool.starting, essential };
    const { unassigned, crowdedOut, workersNeeded } = assignTasks(tasks, bins, this.slots, room, needs);
    this.crowdedOut = crowdedOut;
    bins.forEach((bin, index) => bin.assigned.length > 0 && this.#start(usable[index] ?? this.#acquire(), bin));
    if (this.slots > 0) pool.grow(workersNeeded.wanted, workersNeeded.essential);
    return unassigned;
  }

  /** Takes back the queue's tasks that have not begun, from workers that have far more than they can run. */
  recallExcess(queue: TaskQueue): void {
    const { threadShare } = this.#admission.limiter(queue).estimate;
    for (const { worker, queues } of this.#held)
      // The worker has work for more than three threads, but has only one.
      if ((queues.get(queue) ?? 0) * threadShare > 3)
        worker.recall((task) => task.queue === queue, { skipRecalled: true });
  }

  /**
   * Makes each busy worker's handle check whether it is stuck, and give back the tasks that wait behind the blocking
   * task.
   */
  checkStuck(): void {
    for (const worker of this.workers) if (worker.size > 0) worker.checkStuck();
  }

  /** Starts a worker before a task needs it, unless one is idle. */
  prestart(): void {
    if (this.#held.length < this.slots && this.pool.idle === 0) this.pool.grow(1);
  }

  /** A worker whose thread is blocked cannot report, so the memory of a task of unknown size is read from outside. */
  measureFirstTasks(elapsedMs: number): void {
    const grownBytes = new Map<TaskQueue, number>();
    for (const held of this.#held) {
      if (held.baseBytes === undefined) continue;
      // The active task is the one whose code is executing.
      const queue = held.worker.activeTask?.queue;
      if (queue && this.#isMemoryUnknown(queue)) {
        const bytes = readPrivateBytes(held.worker.process.pid!) - held.baseBytes;
        grownBytes.set(queue, Math.max(grownBytes.get(queue) ?? 0, bytes));
      } else if (![...held.queues.keys()].some(this.#isMemoryUnknown)) held.baseBytes = undefined;
    }
    for (const [queue, bytes] of grownBytes) this.#admission.limiter(queue).recordBlocked(elapsedMs, bytes);
  }

  /** Kills the workers that have tasks, and takes no tasks until the next `resize`. */
  async close(reason: string): Promise<void> {
    this.slots = 0;
    for (const worker of this.workers) worker.kill(reason);
    await Promise.all(this.workers.map((worker) => worker.process.exited));
  }

  get #usable(): HeldWorker[] {
    return this.#held.filter(({ worker }) => !worker.isRetiring);
  }

  readonly #isMemoryUnknown = (queue: TaskQueue): boolean => !this.#admission.limiter(queue).isMemoryKnown;

  #needOf(queue: TaskQueue, spec?: ClaimedTask["spec"]): WorkerNeed {
    const { estimate } = this.#admission.limiter(queue);
    // A command or an HTTP call (`via`) is not limited by the worker's heap, and its timeout leaves nothing in the worker.
    return queue.step.via ? needOf(estimate, Infinity, spec) : needOf(estimate, heapBytes, spec, timeoutOf(queue));
  }

  #binOf({ worker, queues, exclusiveKind, timeoutClass }: HeldWorker): WorkerBin<ClaimedTask> {
    let load = 0;
    let kind: WorkerKind | undefined;
    for (const [queue, count] of queues) {
      const need = this.#needOf(queue);
      load += count * need.load;
      // If the worker's tasks now differ in kind, the first kind other than "light" counts.
      kind = exclusiveKind ?? (kind && kind !== "light" ? kind : need.kind);
    }
    return {
      kind,
      timeoutClass,
      load,
      isStuck: worker.isStuck,
      leftover: worker.leftover,
      isYoung: worker.process.isYoung,
      assigned: [],
    };
  }

  #start(held: HeldWorker, { kind, timeoutClass, assigned }: WorkerBin<ClaimedTask>): void {
    held.timeoutClass = timeoutClass;
    held.exclusiveKind = kind === "once" || kind === "alone" ? kind : undefined;
    if (assigned.some(([{ queue }]) => this.#isMemoryUnknown(queue)))
      held.baseBytes = readPrivateBytes(held.worker.process.pid!);
    for (const [{ queue }] of assigned) held.queues.set(queue, (held.queues.get(queue) ?? 0) + 1);
    const now = performance.now();
    for (const [task] of assigned) task.sentAt = now;
    held.worker.start(assigned);
  }

  #acquire(): HeldWorker {
    const queues = new Map<TaskQueue, number>();
    const worker = new WorkerHandle<ClaimedTask>(this.pool.acquire()!, {
      ...this.#listener,
      onEnd: (task, result) => {
        const left = queues.get(task.queue)! - 1;
        if (left > 0) queues.set(task.queue, left);
        else queues.delete(task.queue);
        this.#listener.onEnd(task, result);
      },
      onChange: () => this.#onChange(held),
    });
    const held = { worker, queues };
    this.#held.push(held);
    return held;
  }

  #onChange(held: HeldWorker): void {
    const { process, size, isRetiring } = held.worker;
    // This may be called after the worker was released, since its handle still passes on the log lines of finished
    // tasks.
    const isFree = size === 0 && !isRetiring && this.#held.includes(held);
    if (isFree || process.hasExited) this.#held = this.#held.filter((other) => other !== held);
    if (isFree) this.pool.release(process);
    else this.#listener.onChange();
  }
}
