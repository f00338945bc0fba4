// Knows whether a node can start workers, and says so when that changes. While it cannot, the pool starts no worker
// but the trials that this file asks for. A node that has given its work away would otherwise never try again.
import { excerpt, messageOf } from "../../values/errors.ts";

/** The pause before a trial start doubles, which trades a quick recovery against the cost of loading the files. */
const trialPauseMs = { first: 1000, max: 4000 };
/** A node that keeps failing and recovering says so no more often than this. */
const noticePauseMs = 60_000;
/** The cause is sent with every heartbeat. */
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
   * start can fail while the listener's owner is in the middle of placing tasks.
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
      [this.#notifiedAt, this.#hasNotified] = [performance.now(), true];
      this.#notice(
        `this node cannot start workers, so it gives back the tasks that have none and keeps trying: ${cause}`,
      );
    }
    this.#pauseMs = isTrial ? Math.min(trialPauseMs.max, 2 * this.#pauseMs) : trialPauseMs.first;
    setTimeout(this.#startTrial, this.#pauseMs).unref();
    this.#listeners.forEach((listener) => queueMicrotask(listener));
  }

  /** Reports that a trial has started. */
  recordRecovery(): void {
    this.problem = undefined;
    if (this.#hasNotified) this.#notice("this node can start workers again");
    this.#hasNotified = false;
    this.#listeners.forEach((listener) => queueMicrotask(listener));
  }
}
