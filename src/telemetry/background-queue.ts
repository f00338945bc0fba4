import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../values/errors.ts";

const batchDelayMs = 100;

export interface BackgroundQueueOptions<T> {
  /** For messages: "traces". */
  itemsName: string;
  itemsMax: number;
  /** The most that `handle` gets at once. */
  chunkSize: number;
  handle: (items: T[]) => Promise<void>;
  notice: (message: string) => void;
}

/** Work that is done beside the engine and must never hold it up or stop it: what does not fit, or fails, is dropped. */
export class BackgroundQueue<T> {
  readonly #options: BackgroundQueueOptions<T>;
  readonly #items: T[] = [];
  #draining: Promise<void> | undefined;
  #warnedAt = -Infinity;

  constructor(options: BackgroundQueueOptions<T>) {
    this.#options = options;
  }

  push(item: T): void {
    if (this.#items.length >= this.#options.itemsMax) return this.#warn("they come faster than they can be sent");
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
      await new Promise(setImmediate);
    }
    this.#draining = undefined;
  }

  #warn(reason: string): void {
    if (performance.now() - this.#warnedAt < 60_000) return;
    this.#warnedAt = performance.now();
    this.#options.notice(`some ${this.#options.itemsName} are dropped: ${reason}`);
  }
}
