import { getHeapStatistics } from "node:v8";
import { readPrivateBytes } from "../../worker/process-stats.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import { WorkerHandle, type WorkerListener } from "../../worker/parent/worker-handle.ts";
import type { Admission } from "../../admission/admission.ts";
import { isRepeatable, type TaskQueue, type ClaimedTask } from "./task-queues.ts";
import { needOf, assignTasks, type WorkerKind, type WorkerNeed, type WorkerBin } from "./placement.ts";
import type { WorkerHealth } from "./worker-health.ts";

interface PooledWorker {
  worker: WorkerHandle<ClaimedTask>;
  isReady: boolean;
  /** The tasks that it holds, by lane. */
  queues: Map<TaskQueue, number>;
  exclusiveKind?: WorkerKind;
  /** When it was last seen to have a task. */
  usedAt: number;
  /** Its memory before it was given the first tasks of a kind, for as long as it has such. */
  baseBytes?: number;
}

/** Slots that wait for the neighbours of a stuck task, beyond which the oldest is killed. */
const retiringMax = 16;
/** An idle slot is kept for longer the longer it would take to start again. */
const idleMs = { min: 10_000, perStartMs: 10 };
const heapBytes = getHeapStatistics().heap_size_limit;

/** A node's child processes: started when first needed, and given tasks by kind and load. */
export class WorkerPool {
  /** How many of each kind may be at work. */
  #slots = 0;
  #entries: PooledWorker[] = [];
  #startMs = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  readonly #health: WorkerHealth;
  readonly #admission: Admission;
  readonly #listener: WorkerListener<ClaimedTask>;

  constructor(first: WorkerProcess, admission: Admission, listener: WorkerListener<ClaimedTask>, health: WorkerHealth) {
    this.#health = health;
    this.#admission = admission;
    this.#listener = listener;
    this.#add(first).isReady = true;
    this.#startMs = first.startMs;
  }

  get slots(): number {
    return this.#slots;
  }

  /** How many workers have loaded the files and take tasks. */
  get ready(): number {
    return this.#usable.length;
  }

  /** How many of the ready workers have no task. */
  get idle(): number {
    return this.#usable.filter(({ worker }) => worker.size === 0).length;
  }

  get #usable(): PooledWorker[] {
    return this.#entries.filter(({ worker, isReady }) => isReady && !worker.isRetiring && !worker.hasExited);
  }

  /** How long the last slot took to load the files. */
  get startMs(): number {
    return this.#startMs;
  }

  get heldBytes(): number {
    return this.#entries.reduce((sum, { worker }) => sum + worker.heldBytes, 0);
  }

  /** The cores that stuck slots take beyond what was expected of their tasks. */
  get stuckCores(): number {
    return this.#entries.reduce(
      (sum, entry) => sum + (entry.worker.isStuck ? Math.max(0, 1 - this.#binOf(entry).load) : 0),
      0,
    );
  }

  get all(): WorkerHandle<ClaimedTask>[] {
    return this.#entries.map(({ worker }) => worker);
  }

  /** A slot that is no longer wanted drains, and goes when it has been idle. With `kill` it goes at once if it can. */
  resize(slots: number, kill: boolean): void {
    const isShrinking = slots < this.#slots;
    this.#slots = slots;
    if (!isShrinking || !kill) return;
    const cost = (worker: WorkerHandle<ClaimedTask>): number =>
      worker.size + 1000 * worker.tasks.filter((task) => !isRepeatable(task)).length;
    const active = this.all.filter((worker) => !worker.isRetiring).sort((a, b) => cost(b) - cost(a));
    for (const worker of active.slice(slots)) {
      if (worker.tasks.every(isRepeatable)) worker.kill("its slot was given another role");
      else worker.retire();
    }
  }

  /** Starts what fits, in order, and gives back the rest. */
  assignTasks(tasks: readonly ClaimedTask[]): ClaimedTask[] {
    this.#entries = this.#entries.filter(({ worker }) => !worker.hasExited);
    const entries = this.#usable;
    const bins = entries.map((entry) => this.#binOf(entry));
    const { unassigned, workersNeeded } = assignTasks(tasks, bins, this.#slots, (task) =>
      this.#needOf(task.queue, task.spec),
    );
    bins.forEach((bin, index) => this.#start(entries[index]!, bin));
    this.#grow(workersNeeded);
    return unassigned;
  }

  /** Takes back the lane's tasks that have not begun, from slots that have far more than they can run. */
  recallExcess(queue: TaskQueue): void {
    const { threadShare } = this.#admission.limiter(queue).estimate;
    for (const { worker, queues } of this.#entries)
      if ((queues.get(queue) ?? 0) * threadShare > 3) worker.recall((task) => task.queue === queue, { once: true });
  }

  checkStuck(now: number): void {
    for (const worker of this.all) if (worker.size > 0) worker.checkStuck(now);
  }

  /** Starts a process ahead of need, unless one is free. */
  prestart(): void {
    if (this.#entries.length < this.#slots && this.#entries.every(({ worker }) => worker.size > 0)) this.#grow(1);
  }

  /** A slot whose thread is held cannot report, so what a first task takes is read from outside. */
  measureFirstTasks(elapsedMs: number): void {
    const grown = new Map<TaskQueue, number>();
    for (const entry of this.#entries) {
      if (entry.baseBytes === undefined) continue;
      const queue = entry.worker.activeTask?.queue;
      if (queue && this.#isUnmeasured(queue))
        grown.set(
          queue,
          Math.max(grown.get(queue) ?? 0, readPrivateBytes(entry.worker.process.pid!) - entry.baseBytes),
        );
      else if (![...entry.queues.keys()].some(this.#isUnmeasured)) entry.baseBytes = undefined;
    }
    for (const [queue, bytes] of grown) this.#admission.limiter(queue).recordBlocked(elapsedMs, bytes);
  }

  readonly #isUnmeasured = (queue: TaskQueue): boolean => !this.#admission.limiter(queue).isMemoryKnown;

  /** Gives up a process that has nothing to do, for a stream to use. */
  lend(): WorkerProcess | undefined {
    const idle = this.#usable.find(({ worker }) => worker.size === 0);
    this.#entries = this.#entries.filter((entry) => entry !== idle);
    return idle?.worker.process;
  }

  async close(reason: string): Promise<void> {
    this.#slots = 0;
    for (const worker of this.all) worker.kill(reason);
    await Promise.all(this.all.map((worker) => worker.process.exited));
  }

  #needOf(queue: TaskQueue, spec?: ClaimedTask["spec"]): WorkerNeed {
    const { via, limit, timeoutMs } = queue.step;
    const isTimed = !!limit?.concurrency && !!timeoutMs && !via;
    return needOf(this.#admission.limiter(queue).estimate, via ? Infinity : heapBytes, spec, isTimed);
  }

  #binOf(entry: PooledWorker): WorkerBin<ClaimedTask> {
    let load = 0;
    let kind: WorkerKind | undefined;
    for (const [queue, count] of entry.queues) {
      const need = this.#needOf(queue);
      load += count * need.load;
      kind = entry.exclusiveKind ?? (kind && kind !== "light" ? kind : need.kind);
    }
    return { kind, load, isStuck: entry.worker.isStuck, assigned: [] };
  }

  #start(entry: PooledWorker, { kind, assigned }: WorkerBin<ClaimedTask>): void {
    if (assigned.length === 0) return;
    entry.exclusiveKind = kind === "once" || kind === "alone" ? kind : undefined;
    entry.usedAt = performance.now();
    if (assigned.some(([{ queue }]) => this.#isUnmeasured(queue)))
      entry.baseBytes = readPrivateBytes(entry.worker.process.pid!);
    for (const [{ queue }] of assigned) entry.queues.set(queue, (entry.queues.get(queue) ?? 0) + 1);
    entry.worker.start(assigned);
  }

  /** One stays while the node dispatches, so that the next run starts at once. */
  #retireIdle(): void {
    const now = performance.now();
    const usable = this.#usable;
    for (const entry of usable) if (entry.worker.size > 0) entry.usedAt = now;
    const keepMs = Math.max(idleMs.min, idleMs.perStartMs * this.#startMs);
    for (const { worker, usedAt } of usable.sort((a, b) => b.usedAt - a.usedAt).slice(Math.min(1, this.#slots)))
      if (now - usedAt >= keepMs) worker.retire();
    if (this.#entries.every(({ worker }) => worker.isRetiring)) this.#idleTimer = void clearInterval(this.#idleTimer);
  }

  #grow(needed: number): void {
    const starting = this.#entries.filter(({ isReady }) => !isReady).length;
    if (this.#health.problem !== undefined || this.#slots === 0) return;
    for (let more = Math.min(needed, Math.max(2, this.#slots)) - starting; more > 0; more--) {
      let entry: PooledWorker;
      try {
        entry = this.#add(this.#health.start());
      } catch (error) {
        return this.#health.recordFailure(error);
      }
      entry.worker.process.ready.then(
        () => {
          entry.isReady = true;
          entry.usedAt = performance.now();
          this.#startMs = entry.worker.process.startMs;
          this.#listener.onChange();
        },
        (error: unknown) => entry.worker.isRetiring || this.#health.recordFailure(error),
      );
    }
    const retiring = this.all.filter((worker) => worker.isRetiring);
    if (retiring.length > retiringMax)
      retiring.find((worker) => worker.tasks.every(isRepeatable))?.kill("a neighbour did not stop");
  }

  #add(process: WorkerProcess): PooledWorker {
    const queues = new Map<TaskQueue, number>();
    const onEnd: WorkerListener<ClaimedTask>["onEnd"] = (task, result) => {
      const left = queues.get(task.queue)! - 1;
      if (left > 0) queues.set(task.queue, left);
      else queues.delete(task.queue);
      this.#listener.onEnd(task, result);
    };
    const entry = {
      worker: new WorkerHandle(process, { ...this.#listener, onEnd }),
      isReady: false,
      queues,
      usedAt: performance.now(),
    };
    this.#idleTimer ??= setInterval(() => this.#retireIdle(), 1000).unref();
    this.#entries.push(entry);
    return entry;
  }
}
