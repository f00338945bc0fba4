// Answers a request with 503 when the store does not respond in time. api.ts runs every handler under this timeout.
import { ApiError } from "./api-error.ts";

const timeoutMs = 10_000;
/** New requests are refused while this many calls have timed out and are still running. */
const overdueMax = 32;

/** Stops the clock while a request waits for something other than the store. */
export type PauseTimeout = <T>(wait: () => Promise<T>) => Promise<T>;

/**
 * A call to the store keeps trying through an outage, but the caller of the API should be told. A call that has timed
 * out keeps running, so new requests are refused while many calls are overdue.
 */
export class StoreTimeout {
  readonly #location: string;
  #overdue = 0;

  /** `location` is the store's path or URL, for the error message. */
  constructor(location: string) {
    this.#location = location;
  }

  run<T>(call: (pauseTimeout: PauseTimeout) => Promise<T>): Promise<T> {
    if (this.#overdue >= overdueMax) return Promise.reject(this.#timeoutError());
    return new Promise((resolve, reject) => {
      let isOverdue = false;
      const giveUp = (): void => {
        isOverdue = true;
        this.#overdue++;
        reject(this.#timeoutError());
      };
      let timer = setTimeout(giveUp, timeoutMs);
      const pauseTimeout: PauseTimeout = async (wait) => {
        if (isOverdue) throw this.#timeoutError();
        clearTimeout(timer);
        return wait().finally(() => (timer = setTimeout(giveUp, timeoutMs)));
      };
      void call(pauseTimeout)
        .then(resolve, reject)
        .then(() => (isOverdue ? this.#overdue-- : clearTimeout(timer)));
    });
  }

  #timeoutError(): ApiError {
    const message = `the store ${this.#location} does not answer; the request may still take effect when the store answers again`;
    return new ApiError(503, message);
  }
}
