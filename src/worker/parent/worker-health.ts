// Records whether a node can start workers, and tells the user (through `notice`) and the subscribed listeners when
// that changes. `WorkerPool` reports failed starts to it. After a failure the pool starts only trial workers, which
// test whether a start works again. This class asks for them on a timer. Without the trials, a node that has given up
// its work would never find out that it has recovered.
import { excerpt, messageOf } from "../../values/errors.ts";

/** The pause before a trial start doubles, which trades a quick recovery against the cost of loading the files. */
const trialPauseMs = { first: 1000, max: 4000 };
/** A node that keeps failing and recovering says so no more often than this. */
const noticePauseMs = 60_000;
/** The cause is shortened, because it is sent with every heartbeat. */
const causeCharsMax = 500;

export class WorkerHealth {
  /** Why no worker can be started. It is undefined while the node is healthy. */
  problem: string | undefined;
  readonly #notice: (message: string) => void;
  readonly #startTrial: () => void;
  readonly #listeners = new Set<() => void>();
  #pauseMs = 0;
  #notifiedAt = -Infinity;
  #hasNotified = false;

  constructor(notice: (message: string) => void, startTrial: () => void) {
    this.#notice = notice;
    this.#startTrial = startTrial;
  }

  /**
   * The listener is called when the node becomes unhealthy, and after each trial start. The call is deferred, because a
   * start can fail while the subscriber is in the middle of giving tasks to workers.
   */
  subscribe(listener: () => void): void {
    this.#listeners.add(listener);
  }

  /** Reports a worker that could not start. The caller leaves out workers that it has killed itself. */
  recordFailure(error: unknown, isTrial = false): void {
    if (this.problem !== undefined && !isTrial) return;
    const cause = messageOf(error);
    this.problem = excerpt(cause, causeCharsMax);
    if (!isTrial && performance.now() - this.#notifiedAt > noticePauseMs) {
      this.#notifiedAt = performance.now();
      this.#hasNotified = true;
      this.#notice(`this node cannot start workers, so it gives back its waiting tasks and keeps trying: ${cause}`);
    }
    this.#pauseMs = isTrial ? Math.min(trialPauseMs.max, 2 * this.#pauseMs) : trialPauseMs.first;
    setTimeout(this.#startTrial, this.#pauseMs).unref();
    this.#listeners.forEach((listener) => queueMicrotask(listener));
  }

  /** Reports that a trial worker has started successfully. */
  recordRecovery(): void {
    this.problem = undefined;
    if (this.#hasNotified) this.#notice("this node can start workers again");
    this.#hasNotified = false;
    this.#listeners.forEach((listener) => queueMicrotask(listener));
  }
}
