import { Bell } from "../node/bell.ts";
import { isFinished, type RunRecord, type RunUpdate } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Encoded } from "../values/codec.ts";
import { InputError } from "../values/errors.ts";

/** A finished run. Its output is here if it is small. */
export type Ended = Pick<RunRecord, "key" | "id" | "state" | "stopReason"> & { output?: Encoded };

interface Wait {
  resolve: (ended: Ended) => void;
  reject: (error: unknown) => void;
}

const pollMs = 500;
const prunedCheckMs = 3000;
const idsPerQuery = 2000;
/** Asking after all runs takes at most one part in this many of the time, however many there are. */
const restFactor = 20;

/** Waits for runs to finish. It hears at once of those that this process completes, and asks the store for the rest. */
export class Waiter {
  readonly #store: Store;
  readonly #waits = new Map<string, Wait[]>();
  readonly #bell = new Bell();
  #unasked: string[] = [];
  #hinted = false;
  #looping = false;
  #failure: { error: unknown } | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Rejects with the signal's reason once that is aborted. */
  wait(id: string, signal?: AbortSignal): Promise<Ended> {
    this.#unasked.push(id);
    return this.expect(id, signal);
  }

  /** The same for a run that is known to be unfinished, so that the store need not be asked at first. */
  expect(id: string, signal?: AbortSignal): Promise<Ended> {
    if (this.#failure) return Promise.reject(this.#failure.error);
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const wait = { resolve, reject };
      signal?.addEventListener("abort", () => {
        this.#forget(id, [wait]);
        reject(signal.reason);
      });
      this.#waits.set(id, [...(this.#waits.get(id) ?? []), wait]);
      this.#bell.ring();
      if (!this.#looping) this.#loop().catch((error: unknown) => this.#rejectAll(error));
    });
  }

  /** A node of this process has stored these. A failure may have been retried since, so only the store can vouch for one. */
  hear(updates: readonly RunUpdate[]): void {
    for (const update of updates) {
      if (!this.#waits.has(update.id) || !isFinished(update.state)) continue;
      if (update.state === "completed") this.#resolve(update, this.#waits.get(update.id)!);
      else this.#unasked.push(update.id);
    }
    if (this.#unasked.length > 0 || this.#waits.size === 0) this.#bell.ring();
  }

  /** Rejects all who wait, now and later. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.#rejectAll(error);
  }

  #rejectAll(error: unknown): void {
    for (const wait of [...this.#waits.values()].flat()) wait.reject(error);
    this.#waits.clear();
    this.#bell.ring();
  }

  #resolve(ended: Ended, waits: readonly Wait[]): void {
    this.#forget(ended.id, waits);
    for (const wait of waits) wait.resolve(ended);
  }

  #forget(id: string, waits: readonly Wait[]): void {
    const rest = this.#waits.get(id)?.filter((wait) => !waits.includes(wait)) ?? [];
    if (rest.length > 0) this.#waits.set(id, rest);
    else this.#waits.delete(id);
  }

  async #loop(): Promise<void> {
    this.#looping = true;
    const unwatch = this.#store.watch((hint) => {
      if (hint && !hint.ended) return;
      this.#hinted = true;
      this.#bell.ring();
    });
    try {
      let sweptAt = performance.now();
      let checkedAt = sweptAt;
      let restMs = 0;
      while (this.#waits.size > 0) {
        const dueAt = (): number => sweptAt + Math.max(restMs, this.#hinted ? 0 : pollMs);
        await this.#bell.wait(dueAt() - performance.now());
        await new Promise(setImmediate);
        const began = performance.now();
        const unasked = this.#unasked.splice(0);
        if (began < dueAt()) {
          await this.#ask(unasked);
          continue;
        }
        this.#hinted = false;
        await this.#ask([...this.#waits.keys()]);
        if (began - checkedAt > prunedCheckMs) {
          checkedAt = began;
          await this.#rejectPruned();
        }
        sweptAt = performance.now();
        // Reckoned from the count, since the time may have gone to an outage.
        restMs = restFactor * Math.min(sweptAt - began, 0.01 * this.#waits.size);
      }
    } finally {
      unwatch();
      this.#looping = false;
    }
  }

  async #rejectPruned(): Promise<void> {
    for (const id of await this.#store.runs.missing([...this.#waits.keys()])) {
      for (const wait of this.#waits.get(id) ?? []) wait.reject(new InputError(`the run ${id} has been pruned`));
      this.#waits.delete(id);
    }
  }

  async #ask(ids: string[]): Promise<void> {
    for (let from = 0; from < ids.length; from += idsPerQuery) {
      // Whoever begins to wait after this may be waiting for a retry, and must not get this answer.
      const asked = new Map(ids.slice(from, from + idsPerQuery).map((id) => [id, this.#waits.get(id) ?? []]));
      for (const ended of await this.#store.runs.finished([...asked.keys()]))
        this.#resolve(ended, asked.get(ended.id)!);
    }
  }
}
