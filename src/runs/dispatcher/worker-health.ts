// Knows whether a node can start worker processes. The dispatcher and the streams start their workers through it and
// report the failures. It then tries again by itself, because a node that has given its work away starts no other.
import { WorkerProcess } from "../../worker/parent/worker-process.ts";
import type { WorkerSetup } from "../../worker/protocol.ts";
import { excerpt, messageOf } from "../../values/errors.ts";
import { formatDuration } from "../../values/units.ts";

/** The pause before a trial start doubles, which trades a quick recovery against the cost of loading the files. */
const trialPauseMs = { first: 1000, max: 4000 };
/** A worker that loads for this long, or for this many times as long as the first one did, is taken to hang. */
const startTimeout = { minMs: 20_000, timesFirst: 10 };
/** A node that keeps failing and recovering says so no more often than this. */
const noticePauseMs = 60_000;
/** The cause is sent with every heartbeat. */
const causeCharsMax = 500;

export class WorkerHealth {
  readonly setup: WorkerSetup;
  readonly #notice: (message: string) => void;
  readonly #listeners = new Set<() => void>();
  #startTimeoutMs: number;
  #problem: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #trial: WorkerProcess | undefined;
  #notifiedAt = -Infinity;
  #hasNotified = false;
  #isClosed = false;

  /** `first` is the worker that has loaded the node's files. */
  constructor(first: Pick<WorkerProcess, "setup" | "startMs">, notice: (message: string) => void) {
    this.setup = first.setup;
    this.#notice = notice;
    this.#startTimeoutMs = Math.max(startTimeout.minMs, startTimeout.timesFirst * first.startMs);
  }

  /** Why no worker can be started. It is undefined while the node is healthy. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** The listener is called when the node becomes unhealthy, and after each trial start. */
  subscribe(listener: () => void): void {
    this.#listeners.add(listener);
  }

  /** Starts a worker, and kills it if it hangs while loading. Throws if the system refuses a new process. */
  start(): WorkerProcess {
    const worker = new WorkerProcess(this.setup);
    const timeoutMs = this.#startTimeoutMs;
    const timer = setTimeout(() => {
      // The files may only have become slow to load, so the next worker gets longer.
      this.#startTimeoutMs = 2 * timeoutMs;
      if (worker === this.#trial) this.#trial = undefined;
      this.#setProblem(`a new worker did not load the files within ${formatDuration(timeoutMs)}`);
      worker.kill();
    }, timeoutMs).unref();
    void worker.ready.catch(() => {}).then(() => clearTimeout(timer));
    return worker;
  }

  /** Reports a worker that could not start. The caller leaves out workers that it has killed itself. */
  recordFailure(error: unknown): void {
    if (this.#problem === undefined) this.#setProblem(messageOf(error));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#trial?.kill();
    await this.#trial?.exited;
  }

  #setProblem(cause: string, pauseMs = trialPauseMs.first): void {
    if (this.#isClosed) return;
    const wasHealthy = this.#problem === undefined;
    this.#problem = excerpt(cause, causeCharsMax);
    if (wasHealthy && performance.now() - this.#notifiedAt > noticePauseMs) {
      [this.#notifiedAt, this.#hasNotified] = [performance.now(), true];
      this.#notice(
        `this node cannot start workers, so it gives back the tasks that have none and keeps trying: ${cause}`,
      );
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#tryStart(pauseMs), pauseMs).unref();
    for (const listener of this.#listeners) listener();
  }

  async #tryStart(lastPauseMs: number): Promise<void> {
    if (this.#trial) return;
    let worker: WorkerProcess | undefined;
    try {
      worker = this.#trial = this.start();
      await worker.ready;
      // The trial may hold what the next worker needs, such as a port.
      worker.shutDown();
      await worker.exited;
    } catch (error) {
      // A trial that timed out has been reported already.
      if (worker !== this.#trial) return;
      this.#trial = undefined;
      return this.#setProblem(messageOf(error), Math.min(trialPauseMs.max, 2 * lastPauseMs));
    }
    clearTimeout(this.#timer);
    this.#trial = this.#problem = undefined;
    if (this.#isClosed) return;
    if (this.#hasNotified) this.#notice("this node can start workers again");
    this.#hasNotified = false;
    for (const listener of this.#listeners) listener();
  }
}
