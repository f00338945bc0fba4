// Waits for runs to finish, for `run.result()`, the API and the command line. A node in this process reports its
// commits at once. All other results are found by polling the store, and the next poll comes early when the store gives
// notice of a change.
import { onAbort } from "../runtime/abort.ts";
import { Notifier } from "../runtime/notifier.ts";
import { isFinished, type RunRecord, type RunUpdate } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Encoded } from "../values/codec.ts";
import { NotFoundError } from "../values/errors.ts";
import { RunError } from "./errors.ts";
import { decodeForCaller, type Decoder } from "./files.ts";
import { unsettledAtEnd } from "./unsettled.ts";

/** A finished run. The output is included only if it is small. */
export type FinishedRun = Pick<RunRecord, "key" | "id" | "state" | "stopReason"> & { output?: Encoded };

/** Returns the output of a completed run, and throws a RunError for any other. */
export async function readOutput(
  store: Store,
  finished: FinishedRun,
  decode: Decoder = decodeForCaller,
): Promise<unknown> {
  if (finished.state !== "completed") throw new RunError(finished, await unsettledAtEnd(store, finished));
  return decode(store, finished.output ?? (await store.runs.output(finished.key)));
}

interface PendingWait {
  resolve: (finished: FinishedRun) => void;
  reject: (error: unknown) => void;
  /** The id of the caller's transaction that started the run. The run may be missing while that is open. */
  transaction?: string;
}

const pollMs = 500;
/** How often to check whether a run was deleted while a caller waits for it. */
const prunedCheckMs = 3000;
const idsPerQuery = 2000;
/**
 * The pause after a poll is this many times as long as the poll, so that waiting for many runs does not load the store.
 */
const pauseFactor = 20;

export class RunWaiter {
  readonly #store: Store;
  readonly #waits = new Map<string, PendingWait[]>();
  readonly #notifier = new Notifier();
  /** The runs to read at once, without waiting for the next poll of all runs. */
  #idsToQuery: string[] = [];
  #hasStoreChanged = false;
  #isPolling = false;
  #failure: { error: unknown } | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Rejects with the signal's reason once that is aborted. */
  wait(id: string, signal?: AbortSignal, transaction?: string): Promise<FinishedRun> {
    if (!signal?.aborted) this.#idsToQuery.push(id);
    return this.waitForNew(id, signal, transaction);
  }

  /** Like `wait`, for a run that is known to be unfinished. It saves the first query. */
  waitForNew(id: string, signal?: AbortSignal, transaction?: string): Promise<FinishedRun> {
    if (this.#failure) return Promise.reject(this.#failure.error);
    let removeCallback: (() => void) | undefined;
    const finished = new Promise<FinishedRun>((resolve, reject) => {
      signal?.throwIfAborted();
      const wait = { resolve, reject, transaction };
      removeCallback =
        signal &&
        onAbort(signal, () => {
          this.#removeWaits(id, [wait]);
          // The poll ends with its last wait, so that it keeps no process alive.
          this.#notifier.notify();
          reject(signal.reason);
        });
      this.#waits.set(id, [...(this.#waits.get(id) ?? []), wait]);
      this.#notifier.notify();
      if (!this.#isPolling) this.#poll().catch((error: unknown) => this.#rejectAll(error));
    });
    return removeCallback ? finished.finally(removeCallback) : finished;
  }

  /**
   * Takes the updates that a node in this process has stored. A failed run may have been retried since, so it is read
   * again.
   */
  onCommit(updates: readonly RunUpdate[]): void {
    for (const update of updates) {
      if (!this.#waits.has(update.id) || !isFinished(update.state)) continue;
      if (update.state === "completed") this.#resolve(update, this.#waits.get(update.id)!);
      else this.#idsToQuery.push(update.id);
    }
    if (this.#idsToQuery.length > 0 || this.#waits.size === 0) this.#notifier.notify();
  }

  /** Rejects every wait, including those that begin later. */
  failAll(error: unknown): void {
    this.#failure ??= { error };
    this.#rejectAll(error);
  }

  #rejectAll(error: unknown): void {
    for (const wait of [...this.#waits.values()].flat()) wait.reject(error);
    this.#waits.clear();
    this.#notifier.notify();
  }

  #resolve(finished: FinishedRun, waits: readonly PendingWait[]): void {
    this.#removeWaits(finished.id, waits);
    for (const wait of waits) wait.resolve(finished);
  }

  #removeWaits(id: string, waits: readonly PendingWait[]): void {
    const rest = this.#waits.get(id)?.filter((wait) => !waits.includes(wait)) ?? [];
    if (rest.length > 0) this.#waits.set(id, rest);
    else this.#waits.delete(id);
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    const unwatch = this.#store.watch((hint) => {
      // A hint describes a change in the store. Without a hint, any run may have ended.
      if (hint && !hint.ended) return;
      this.#hasStoreChanged = true;
      this.#notifier.notify();
    });
    try {
      let polledAt = performance.now();
      let checkedAt = polledAt;
      let pauseMs = 0;
      while (this.#waits.size > 0) {
        const dueAt = (): number => polledAt + Math.max(pauseMs, this.#hasStoreChanged ? 0 : pollMs);
        await this.#notifier.wait(dueAt() - performance.now());
        await new Promise(setImmediate);
        const startedAt = performance.now();
        const newIds = this.#idsToQuery.splice(0);
        if (startedAt < dueAt()) {
          await this.#queryFinished(newIds);
          continue;
        }
        this.#hasStoreChanged = false;
        await this.#queryFinished([...this.#waits.keys()]);
        const isCheckDue = startedAt - checkedAt > prunedCheckMs;
        if (isCheckDue) checkedAt = startedAt;
        await this.#rejectMissing(isCheckDue);
        polledAt = performance.now();
        // A poll counts as at most 0.01 ms for each run, so that an outage during a poll does not cause a long pause.
        pauseMs = pauseFactor * Math.min(polledAt - startedAt, 0.01 * this.#waits.size);
      }
    } finally {
      unwatch();
      this.#isPolling = false;
    }
  }

  /** Rejects the waits for runs whose transaction has ended without them, and with `all` for runs that were pruned. */
  async #rejectMissing(all: boolean): Promise<void> {
    const entries = [...this.#waits].filter(([, waits]) => all || waits.some(({ transaction }) => transaction));
    if (entries.length === 0) return;
    // The transactions are read before the runs, so that a commit between the two reads is not taken for a rollback.
    const ids = new Set(entries.flatMap(([, waits]) => waits.flatMap(({ transaction }) => transaction ?? [])));
    const open = new Set(ids.size > 0 ? await this.#store.runs.findOpenTransactions([...ids]) : []);
    const missing = new Set(await this.#store.runs.findMissingIds(entries.map(([id]) => id)));
    for (const [id, waits] of entries) {
      for (const wait of waits) {
        if (!missing.has(id)) wait.transaction = undefined;
        else if (!open.has(wait.transaction!)) {
          const reason = wait.transaction
            ? "does not exist: its start was rolled back, or it has been pruned"
            : "has been pruned";
          this.#removeWaits(id, [wait]);
          wait.reject(new NotFoundError(`the run ${id} ${reason}`));
        }
      }
    }
  }

  async #queryFinished(ids: string[]): Promise<void> {
    for (let from = 0; from < ids.length; from += idsPerQuery) {
      // The waits are collected before the query. A wait that begins later may be for a retry of the run, and must not
      // get this result.
      const waitsById = new Map(ids.slice(from, from + idsPerQuery).map((id) => [id, this.#waits.get(id) ?? []]));
      for (const finished of await this.#store.runs.getFinished([...waitsById.keys()]))
        this.#resolve(finished, waitsById.get(finished.id)!);
    }
  }
}
