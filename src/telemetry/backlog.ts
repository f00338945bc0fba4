import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../values/errors.ts";

const gatherMs = 100;

export interface BacklogOptions<T> {
  /** For messages: "traces". */
  what: string;
  itemsMax: number;
  /** The most that `handle` gets at once. */
  chunk: number;
  handle: (items: T[]) => Promise<void>;
  notice: (message: string) => void;
}

/** Work that is done beside the engine and must never hold it up or stop it: what does not fit, or fails, is dropped. */
export class Backlog<T> {
  readonly #options: BacklogOptions<T>;
  readonly #items: T[] = [];
  #working: Promise<void> | undefined;
  #complainedAt = -Infinity;

  constructor(options: BacklogOptions<T>) {
    this.#options = options;
  }

  push(item: T): void {
    if (this.#items.length >= this.#options.itemsMax) return this.#complain("they come faster than they can be sent");
    this.#items.push(item);
    this.#working ??= this.#work();
  }

  async settled(): Promise<void> {
    await this.#working;
  }

  async #work(): Promise<void> {
    await sleep(gatherMs);
    while (this.#items.length > 0) {
      const items = this.#items.splice(0, this.#options.chunk);
      await this.#options
        .handle(items)
        .catch((error: NodeJS.ErrnoException) => this.#complain(messageOf(error) || `${error.code}`));
      await new Promise(setImmediate);
    }
    this.#working = undefined;
  }

  #complain(why: string): void {
    if (performance.now() - this.#complainedAt < 60_000) return;
    this.#complainedAt = performance.now();
    this.#options.notice(`some ${this.#options.what} are dropped: ${why}`);
  }
}
