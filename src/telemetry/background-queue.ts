// A bounded queue for telemetry work, used by change-feed.ts, traces.ts and log-export.ts. Telemetry must never slow or
// stop the engine, so items that don't fit, or whose handler fails, are dropped with a warning.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../values/errors.ts";

/** A longer wait collects more items for each call of the handler, and makes them arrive later. */
const batchDelayMs = 100;

export interface BackgroundQueueOptions<T> {
  /** The name of the items in warnings, such as "traces". */
  name: string;
  capacity: number;
  /** The largest number of items that `handle` gets in one call. */
  chunkSize: number;
  handle: (items: T[]) => Promise<void>;
  /** Shows a warning to the user. */
  notice: (message: string) => void;
}

export class BackgroundQueue<T> {
  readonly #options: BackgroundQueueOptions<T>;
  readonly #items: T[] = [];
  #draining: Promise<void> | undefined;
  #warnedAt = -Infinity;

  constructor(options: BackgroundQueueOptions<T>) {
    this.#options = options;
  }

  push(item: T): void {
    if (this.#items.length >= this.#options.capacity) return this.#warn("they come faster than they can be sent");
    this.#items.push(item);
    this.#draining ??= this.#drain();
  }

  async flush(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    await sleep(batchDelayMs);
    while (this.#items.length > 0) {
      const items = this.#items.splice(0, this.#options.chunkSize);
      await this.#options
        .handle(items)
        .catch((error: NodeJS.ErrnoException) => this.#warn(messageOf(error) || `${error.code}`));
      // The engine gets a turn of the event loop between two calls of the handler.
      await new Promise(setImmediate);
    }
    this.#draining = undefined;
  }

  #warn(reason: string): void {
    if (performance.now() - this.#warnedAt < 60_000) return;
    this.#warnedAt = performance.now();
    this.#options.notice(`some ${this.#options.name} are dropped: ${reason}`);
  }
}
