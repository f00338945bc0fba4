// Holds all of a node's workers. The dispatcher and the streams acquire workers here, and release them when they have
// no more work for them. The pool starts workers on demand, and ends those that stay idle.
//
// The workers are bounded in number, and by the node's memory. A worker is essential if some work could not run at all
// without it. It starts even if memory is short. It even exceeds the maximum if it is the only worker of a stream or of
// the dispatcher, because streams may never end.
import { formatBytes, formatDuration, plural } from "../../values/units.ts";
import type { WorkerSetup } from "../protocol.ts";
import { ResourcePool } from "../resources/resource-pool.ts";
import { WorkerHealth } from "./worker-health.ts";
import { WorkerProcess } from "./worker-process.ts";

/**
 * An idle worker is kept for `min` milliseconds, or for `perStartMs` times as long as a start takes, if that is longer.
 * Keeping it costs memory but saves a start.
 */
const idleMs = { min: 10_000, perStartMs: 10 };
/** A worker that loads for this long, or for this many times as long as the first one did, is assumed to hang. */
const startTimeout = { minMs: 20_000, timesFirst: 10 };

/**
 * Each slot may need a worker that computes and a worker that waits. The other two are for tasks that must be kept apart,
 * and for replacing a worker while it finishes its tasks. More would keep more tasks apart, but each loads the files.
 */
function workersMax(slots: number): number {
  return 2 * slots + 2;
}

export interface WorkerPoolOptions {
  /** The node's slots, which bound how many workers there are, and how many start at once. */
  slots: number;
  /** The node's GPUs, as values for CUDA_VISIBLE_DEVICES. */
  gpus?: readonly string[];
  /** The memory that neither workers nor running tasks take. It is negative if they take too much. */
  freeBytes: () => number;
  /** Shows a message to the user. */
  notice: (message: string) => void;
  /** Takes what a worker prints outside any task. */
  onOutput: (text: string) => void;
}

export class WorkerPool {
  /** The workflow files and the compiled code that each new worker gets. */
  readonly setup: WorkerSetup;
  /** Records failed starts. While `health.problem` is set, the pool starts only trial workers (see `#start`). */
  readonly health: WorkerHealth;
  /** Has the holders, which are workers too, but are never acquired and do not count towards the maximum. */
  readonly resources: ResourcePool;
  /** How long the latest worker took to load the files. */
  startMs: number;
  /** Called when a worker has started or was released, or there may be room for another. */
  onChange = (): void => {};
  /** Whether the last idle worker should stay however long it is idle. */
  needsSpare = (): boolean => false;
  readonly #options: WorkerPoolOptions;
  readonly #all = new Set<WorkerProcess>();
  readonly #starting = new Set<WorkerProcess>();
  /** This is a stack, so that the same few workers are reused and the others time out. */
  #idle: { worker: WorkerProcess; since: number }[] = [];
  /** The callbacks of `request` that still wait for a worker, each with its `isEssential`. */
  readonly #requests = new Map<(worker: WorkerProcess) => void, () => boolean>();
  readonly #timer = setInterval(() => this.#tick(), 1000).unref();
  /** The memory that the latest worker took to load the files. */
  #loadedBytes: number;
  /** The last `grow` could not start all the workers that were wanted. */
  #isGrowthDue = false;
  #startTimeoutMs: number;
  #isClosed = false;

  /** `first` is the worker that has loaded the node's files. */
  constructor(first: WorkerProcess, options: WorkerPoolOptions) {
    this.setup = first.setup;
    this.startMs = first.startMs;
    this.#loadedBytes = first.loadedBytes;
    // A start that `close` cut short is not reported to the user.
    const notice = (message: string): unknown => this.#isClosed || options.notice(message);
    this.health = new WorkerHealth(notice, () => this.#start(true));
    this.#options = options;
    this.resources = new ResourcePool({ ...options, gpus: options.gpus ?? [], setup: first.setup });
    this.#startTimeoutMs = Math.max(startTimeout.minMs, startTimeout.timesFirst * first.startMs);
    this.#add(first);
    if (!first.hasExited) this.#markIdle(first);
  }

  /** Takes a worker that was started before the pool was made, and may still be loading. */
  adopt(worker: WorkerProcess): void {
    this.#watchStart(worker, false);
  }

  /** How many workers can be acquired now. */
  get idle(): number {
    return this.#idle.length;
  }

  get starting(): number {
    return this.#starting.size;
  }

  /** The memory of the workers themselves, without that of their running tasks. */
  get bytes(): number {
    let bytes = this.starting * this.#loadedBytes + this.resources.bytes;
    for (const worker of this.#all) if (!worker.isEnding) bytes += worker.ownBytes;
    return bytes;
  }

  /** How many more workers the maximum allows. A worker that is ending does not count, since it soon makes room. */
  get roomInCount(): number {
    let room = workersMax(this.#options.slots);
    for (const worker of this.#all) if (!worker.isEnding) room--;
    return room;
  }

  /** How many more workers both the maximum and the memory allow. */
  get room(): number {
    return Math.max(0, Math.min(this.roomInCount, Math.floor(this.#options.freeBytes() / (this.#loadedBytes || 1))));
  }

  /** Why there is no room, in words that follow "because". */
  get shortage(): string {
    const max = workersMax(this.#options.slots);
    return this.room === 0 && this.roomInCount > 0
      ? `each worker process takes ${formatBytes(this.#loadedBytes)} of memory, and no more fit`
      : `no more worker processes may start (a node has at most ${max} for ${plural(this.#options.slots, "slot")})`;
  }

  /** Takes an idle worker, if there is one. The caller then owns it, until it releases or kills it. */
  acquire(): WorkerProcess | undefined {
    return this.#idle.pop()?.worker;
  }

  /**
   * Acquires a worker as soon as there is one, but never before this returns. Returns a function that cancels the
   * request. `isEssential` says whether the caller has no other worker.
   */
  request(onWorker: (worker: WorkerProcess) => void, isEssential = (): boolean => false): () => void {
    this.#requests.set(onWorker, isEssential);
    queueMicrotask(() => this.#serveRequests());
    return () => this.#requests.delete(onWorker);
  }

  /** Takes back a live worker that has nothing to do. */
  release(worker: WorkerProcess): void {
    if (this.#isClosed) return worker.shutDown();
    if (this.roomInCount < 0 && this.#essentialRequests.length === 0) {
      worker.shutDown();
      return this.onChange();
    }
    // The worker's last user may have paused the reading of its messages.
    worker.setReading(true);
    this.#markIdle(worker);
    // The requests wait a moment, because a stream that closes its processors may be about to cancel them.
    if (this.#requests.size > 0) queueMicrotask(() => this.#serveRequests());
    this.onChange();
  }

  /**
   * Makes sure that `count` workers are starting, plus one for each request, up to the node's number of slots. A node
   * with one slot may start two at once. Only `essentialCount` of the `count` start without room.
   */
  grow(count: number, essentialCount = 0): void {
    const { slots } = this.#options;
    const wanted = Math.min(count + this.#requests.size, Math.max(2, slots));
    while (this.starting < wanted && this.health.problem === undefined && !this.#isClosed) {
      const isEssential = this.starting < essentialCount + this.#essentialRequests.length;
      // A worker that is ending is still a process, so its replacement waits for its exit.
      const mustWait = this.#all.size >= workersMax(slots) && this.roomInCount > 0;
      if (mustWait || (!isEssential && this.room === 0)) return void (this.#isGrowthDue = true);
      this.#start(false);
    }
  }

  /** Lets every worker exit normally, and starts no more. Whoever has tasks running in a worker kills it first. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#starting.clear();
    this.#idle = [];
    for (const worker of this.#all) worker.shutDown();
    await Promise.all([this.resources.close(), ...[...this.#all].map(({ exited }) => exited)]);
  }

  #add(worker: WorkerProcess): void {
    this.#all.add(worker);
    worker.onOutput = this.#options.onOutput;
    this.resources.serve(worker);
    void worker.exited.then(() => {
      this.#all.delete(worker);
      this.#retryGrowth();
    });
  }

  get #essentialRequests(): ((worker: WorkerProcess) => void)[] {
    return [...this.#requests].filter(([, isEssential]) => isEssential()).map(([onWorker]) => onWorker);
  }

  #retryGrowth(): void {
    if (!this.#isGrowthDue || this.#isClosed) return;
    this.#isGrowthDue = false;
    this.#serveRequests();
    this.onChange();
  }

  #markIdle(worker: WorkerProcess): void {
    this.#idle.push({ worker, since: performance.now() });
    worker.onExit = () => (this.#idle = this.#idle.filter((other) => other.worker !== worker));
  }

  #serveRequests(): void {
    while (this.#requests.size > 0) {
      const onWorker = this.#essentialRequests[0] ?? (this.roomInCount < 0 ? undefined : [...this.#requests.keys()][0]);
      if (!onWorker || this.idle === 0) return this.grow(0);
      this.#requests.delete(onWorker);
      onWorker(this.acquire()!);
    }
  }

  /**
   * Starts a worker. `isTrial` is set if an earlier start has failed, and this one tests whether the node has
   * recovered.
   */
  #start(isTrial: boolean): void {
    if (this.#isClosed) return;
    let worker: WorkerProcess;
    try {
      worker = new WorkerProcess(this.setup);
    } catch (error) {
      return this.health.recordFailure(error, isTrial);
    }
    this.#watchStart(worker, isTrial);
  }

  #watchStart(worker: WorkerProcess, isTrial: boolean): void {
    this.#add(worker);
    this.#starting.add(worker);
    // Only the first of these three events counts: the worker is ready, it fails, or its time is up.
    const onFailure = (error: unknown): void => {
      clearTimeout(timer);
      if (this.#starting.delete(worker)) this.health.recordFailure(error, isTrial);
    };
    const timeoutMs = this.#startTimeoutMs;
    const timer = setTimeout(() => {
      // The files may only have become slow to load, so the next worker gets longer.
      this.#startTimeoutMs = 2 * timeoutMs;
      worker.kill();
      onFailure(new Error(`a new worker did not load the files within ${formatDuration(timeoutMs)}`));
    }, timeoutMs).unref();
    worker.ready.then(() => {
      clearTimeout(timer);
      if (!this.#starting.delete(worker)) return;
      this.startMs = worker.startMs;
      this.#loadedBytes = worker.loadedBytes;
      this.#markIdle(worker);
      if (isTrial) this.health.recordRecovery();
      this.#serveRequests();
      this.onChange();
    }, onFailure);
  }

  #tick(): void {
    this.#endIdle();
    this.#retryGrowth();
  }

  #endIdle(): void {
    // While memory is short, a worker is kept only for as long as it would take to start another.
    const isShort = this.idle > 0 && this.#options.freeBytes() < 0;
    const keptMs = isShort ? this.startMs : Math.max(idleMs.min, idleMs.perStartMs * this.startMs);
    const idleBefore = performance.now() - keptMs;
    const keptCount = this.needsSpare() ? 1 : 0;
    while (this.idle > keptCount && this.#idle[0]!.since <= idleBefore) this.#idle.shift()!.worker.shutDown();
  }
}
