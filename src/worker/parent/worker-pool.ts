// Holds all of a node's workers. The dispatcher and the streams acquire workers here, and release them when they have
// no more work for them. The pool starts workers on demand, and ends those that stay idle.
import { formatDuration } from "../../values/units.ts";
import type { WorkerSetup } from "../protocol.ts";
import { WorkerHealth } from "./worker-health.ts";
import { WorkerProcess } from "./worker-process.ts";

/**
 * An idle worker is kept for `min` milliseconds, or for `perStartMs` times as long as a start takes, if that is longer.
 * Keeping it costs memory but saves a start.
 */
const idleMs = { min: 10_000, perStartMs: 10 };
/** A worker that loads for this long, or for this many times as long as the first one did, is assumed to hang. */
const startTimeout = { minMs: 20_000, timesFirst: 10 };

export interface WorkerPoolOptions {
  /** The node's slots, which bound how many workers start at once. */
  slots: number;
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
  /** How long the latest worker took to load the files. */
  startMs: number;
  /** Called when a worker has started or was released. */
  onChange = (): void => {};
  /** Whether the last idle worker should stay however long it is idle. */
  needsSpare = (): boolean => false;
  readonly #options: WorkerPoolOptions;
  readonly #all = new Set<WorkerProcess>();
  readonly #starting = new Set<WorkerProcess>();
  /** This is a stack, so that the same few workers are reused and the others time out. */
  #idle: { worker: WorkerProcess; since: number }[] = [];
  /** The callbacks of `request` that still wait for a worker. */
  readonly #requests = new Set<(worker: WorkerProcess) => void>();
  readonly #idleTimer = setInterval(() => this.#endIdle(), 1000).unref();
  #startTimeoutMs: number;
  #isClosed = false;

  /** `first` is the worker that has loaded the node's files. */
  constructor(first: WorkerProcess, options: WorkerPoolOptions) {
    this.setup = first.setup;
    this.startMs = first.startMs;
    // A start that `close` cut short is not reported to the user.
    const notice = (message: string): unknown => this.#isClosed || options.notice(message);
    this.health = new WorkerHealth(notice, () => this.#start(true));
    this.#options = options;
    this.#startTimeoutMs = Math.max(startTimeout.minMs, startTimeout.timesFirst * first.startMs);
    this.#add(first);
    if (!first.hasExited) this.#markIdle(first);
  }

  /** How many workers can be acquired now. */
  get idle(): number {
    return this.#idle.length;
  }

  get starting(): number {
    return this.#starting.size;
  }

  /** Takes an idle worker, if there is one. The caller then owns it, until it releases or kills it. */
  acquire(): WorkerProcess | undefined {
    return this.#idle.pop()?.worker;
  }

  /**
   * Acquires a worker as soon as there is one, but never before this returns. Returns a function that cancels the
   * request.
   */
  request(onWorker: (worker: WorkerProcess) => void): () => void {
    this.#requests.add(onWorker);
    queueMicrotask(() => this.#serveRequests());
    return () => this.#requests.delete(onWorker);
  }

  /** Takes back a live worker that has nothing to do. */
  release(worker: WorkerProcess): void {
    if (this.#isClosed) return worker.shutDown();
    // The worker's last user may have paused the reading of its messages.
    worker.setReading(true);
    this.#markIdle(worker);
    // The requests wait a moment, because a stream that closes its processors may be about to cancel them.
    if (this.#requests.size > 0) queueMicrotask(() => this.#serveRequests());
    this.onChange();
  }

  /**
   * Makes sure that `count` workers are starting, plus one for each request, up to the node's number of slots. A node
   * with one slot may start two at once.
   */
  grow(count: number): void {
    const wanted = Math.min(count + this.#requests.size, Math.max(2, this.#options.slots));
    while (this.starting < wanted && this.health.problem === undefined && !this.#isClosed) this.#start(false);
  }

  /** Lets every worker exit normally, and starts no more. Whoever has tasks running in a worker kills it first. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#idleTimer);
    this.#starting.clear();
    this.#idle = [];
    for (const worker of this.#all) worker.shutDown();
    await Promise.all([...this.#all].map(({ exited }) => exited));
  }

  #add(worker: WorkerProcess): void {
    this.#all.add(worker);
    worker.onOutput = this.#options.onOutput;
    void worker.exited.then(() => this.#all.delete(worker));
  }

  #markIdle(worker: WorkerProcess): void {
    this.#idle.push({ worker, since: performance.now() });
    worker.onExit = () => (this.#idle = this.#idle.filter((other) => other.worker !== worker));
  }

  #serveRequests(): void {
    for (const onWorker of this.#requests) {
      if (this.idle === 0) return this.grow(0);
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
      this.#markIdle(worker);
      if (isTrial) this.health.recordRecovery();
      this.#serveRequests();
      this.onChange();
    }, onFailure);
  }

  #endIdle(): void {
    const idleBefore = performance.now() - Math.max(idleMs.min, idleMs.perStartMs * this.startMs);
    const keptCount = this.needsSpare() ? 1 : 0;
    while (this.idle > keptCount && this.#idle[0]!.since <= idleBefore) this.#idle.shift()!.worker.shutDown();
  }
}
