// What callers do when the disk of a SQLite store is full. A client gets the error, a node waits, and a prune goes on
// in smaller transactions. PostgreSQL's driver treats a full disk as an outage, and never throws this error.
import { setTimeout as sleep } from "node:timers/promises";
import { StoreError, type Driver, type DriverOptions } from "./driver.ts";

/** Nothing was written, and the same call can succeed once there is room. */
export class DiskFullError extends StoreError {
  override readonly code = "DISK_FULL";

  constructor(location: string, options?: ErrorOptions) {
    super(`cannot write to the store ${location}: the disk is full. Free some space, or run flyball prune`, options);
  }
}

/**
 * The pause between tries. A failed try may waste the writing of a whole batch, so the pause grows. It must stay well
 * below the time after which a silent node loses its lease.
 */
const pauseMs = { first: 50, max: 500 };
/**
 * A nearly full disk accepts some writes and refuses others, so an outage ends only after this long without a refusal.
 */
const recoveredAfterMs = 2000;

/** Repeats calls until the disk has room. It reports the start and the end of an outage once for all its calls. */
export class DiskWaiter {
  readonly #location: string;
  readonly #notice: DriverOptions["notice"];
  readonly #maxWaitMs: () => number;
  #waitingCalls = 0;
  #isReported = false;
  #recoveryTimer: NodeJS.Timeout | undefined;

  /** `maxWaitMs` is called when a call begins to wait. After that time the call rejects. */
  constructor(location: string, notice: DriverOptions["notice"], maxWaitMs: () => number) {
    this.#location = location;
    this.#notice = notice;
    this.#maxWaitMs = maxWaitMs;
  }

  run<T>(call: () => Promise<T>): Promise<T> {
    return call().catch((error: unknown) => {
      if (error instanceof DiskFullError) return this.#retry(call);
      throw error;
    });
  }

  async #retry<T>(call: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + this.#maxWaitMs();
    clearTimeout(this.#recoveryTimer);
    if (!this.#isReported)
      this.#notice(`the disk of ${this.#location} is full; waiting for room. Free some space, or run flyball prune`);
    this.#isReported = true;
    this.#waitingCalls++;
    try {
      for (let waitMs = pauseMs.first; ; waitMs = Math.min(2 * waitMs, pauseMs.max)) {
        await sleep(waitMs);
        try {
          const result = await call();
          if (this.#waitingCalls === 1)
            this.#recoveryTimer = setTimeout(() => this.#reportRecovery(), recoveredAfterMs).unref();
          return result;
        } catch (error) {
          if (!(error instanceof DiskFullError) || performance.now() > deadline) throw error;
        }
      }
    } finally {
      this.#waitingCalls--;
    }
  }

  #reportRecovery(): void {
    this.#isReported = false;
    this.#notice(`the disk of ${this.#location} has room again`);
  }
}

/** Wraps a driver so that its calls wait for room on a full disk. */
export function waitingDriver(driver: Driver, waiter: DiskWaiter): Driver {
  const waiting: Driver = {
    location: driver.location,
    // `control` is the connection for lease calls. SQLite has no separate one.
    get control() {
      return waiting;
    },
    query: (...statement) => waiter.run(() => driver.query(...statement)),
    queryDurable: (...statement) => waiter.run(() => driver.queryDurable(...statement)),
    transact: (statements, options) => waiter.run(() => driver.transact(statements, options)),
    start: (runs, options) => waiter.run(() => driver.start(runs, options)),
    inTransactionOf: (...args) => driver.inTransactionOf(...args),
    commit: (batch) => waiter.run(() => driver.commit(batch)),
    shrink: (options) => driver.shrink(options),
    watch: (listener) => driver.watch(listener),
    close: () => driver.close(),
  };
  return waiting;
}

/**
 * Calls `step` with the size `max`, and with ever smaller sizes while its transaction does not fit on the disk. A size
 * is the number of things, such as rows or pages, that one transaction handles.
 */
export async function withSizeThatFits<T>(max: number, step: (size: number) => Promise<T>): Promise<T> {
  for (let size = max; ; size = Math.ceil(size / 4)) {
    try {
      return await step(size);
    } catch (error) {
      if (!(error instanceof DiskFullError) || size <= 1) throw error;
    }
  }
}
