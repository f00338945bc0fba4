// Follows a stream's stored results, for `engine.results`, `flyball results` and the API. A reader asks for a page only
// when it has handled the last one, so it holds one page in memory. The readers that are up to date share one poll.
import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../runtime/abort.ts";
import type { Store } from "../store/store.ts";
import type { StreamProgress } from "../store/stream-history.ts";
import type { StreamRecord } from "../store/streams.ts";
import { resultsIn } from "../streams/chunks.ts";
import { itemsIn, type ItemResult } from "../streams/core/entry.ts";
import { NotFoundError } from "../values/errors.ts";
import { TrimmedError } from "./errors.ts";
import { findStream } from "./stored-streams.ts";

export interface ResultQuery {
  /** The last item that the reader has. By default it begins with the oldest result that is stored. */
  after?: number;
  /** Only the items that failed. */
  failed?: boolean;
  /** Whether to wait for more results until the stream has ended. */
  follow: boolean;
  signal?: AbortSignal;
}

/** A reader that has all results before the item `next`. It gets "deleted" if the stream is gone. */
interface Waiter {
  key: number;
  next: number;
  resolve(progress: StreamProgress | "deleted" | undefined): void;
  reject(error: unknown): void;
}

/**
 * The pause between two polls doubles while nothing changes. A commit sends no notice, because that would wake every node.
 * A longer pause saves queries, but delays the results of a quiet stream.
 */
const pollMs = { min: 4, max: 32 };

function hasEnded({ state, owner }: StreamProgress): boolean {
  return state !== "running" && owner === null;
}

/** The part of a stored result from the item `from` on. One result may stand for several dropped items. */
function partFrom(result: ItemResult, from: number): ItemResult[] {
  const skipped = from - result.item;
  if (skipped <= 0) return [result];
  return skipped < itemsIn(result) ? [{ item: from, dropped: itemsIn(result) - skipped }] : [];
}

export class ResultFeed {
  readonly #store: Store;
  readonly #waiters = new Set<Waiter>();
  #isPolling = false;
  #isClosed = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Undefined if the feed has been closed. */
  async find(id: string): Promise<StreamRecord | undefined> {
    return findStream(this.#store, id).catch((error: unknown) => {
      if (!this.#isClosed) throw error;
      return undefined;
    });
  }

  /** Ends without an error when the signal aborts or the feed is closed. */
  async *pages(stream: StreamRecord, query: ResultQuery): AsyncGenerator<ItemResult[], void> {
    const { id, key } = stream;
    const { after, failed = false, follow, signal } = query;
    let next = after === undefined ? stream.trimmed : after + 1;
    // A reader that named no item has lost nothing until it has had a result.
    let mayMoveOn = after === undefined;
    try {
      for (let progress: StreamProgress | "deleted" | undefined = stream; progress && !signal?.aborted;) {
        if (progress === "deleted") throw new NotFoundError(`the stream ${id} has been deleted or reset`);
        if (next < progress.trimmed && !mayMoveOn) throw new TrimmedError(id, next, progress.trimmed);
        next = Math.max(next, progress.trimmed);
        const end = follow ? progress.committed : stream.committed;
        if (next >= end) {
          if (!follow || hasEnded(progress)) return;
          progress = await this.#waitForMore(key, next, signal);
          continue;
        }
        const chunks = await this.#store.streamHistory.results(key, next, failed);
        const last = chunks.at(-1);
        // A trim deletes the oldest chunks, so nothing is missing from a page that begins at the wanted item.
        if (!last || chunks[0]!.first > next) {
          progress = (await this.#store.streamHistory.progress([key]))[0] ?? "deleted";
          if (progress === "deleted" || next < progress.trimmed) continue;
        }
        const page = chunks
          .flatMap(resultsIn)
          .flatMap((result) => (failed && !("failure" in result) ? [] : partFrom(result, next)));
        next = last ? last.first + last.count : end;
        mayMoveOn &&= page.length === 0;
        if (page.length > 0) yield page;
      }
    } catch (error) {
      if (!this.#isClosed) throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const waiter of this.#waiters) waiter.resolve(undefined);
  }

  #waitForMore(
    key: number,
    next: number,
    signal: AbortSignal | undefined,
  ): Promise<StreamProgress | "deleted" | undefined> {
    if (this.#isClosed) return Promise.resolve(undefined);
    return new Promise((resolve, reject) => {
      const forget = (): void => {
        this.#waiters.delete(waiter);
        removeListener?.();
      };
      const waiter: Waiter = {
        key,
        next,
        resolve: (progress) => (forget(), resolve(progress)),
        reject: (error) => (forget(), reject(error)),
      };
      const removeListener = signal && onAbort(signal, () => waiter.resolve(undefined));
      this.#waiters.add(waiter);
      if (!this.#isPolling) void this.#poll();
    });
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    try {
      for (let pauseMs = pollMs.min; this.#waiters.size > 0;) {
        await sleep(pauseMs);
        const waiters = [...this.#waiters];
        if (waiters.length === 0) break;
        const found = await this.#store.streamHistory.progress([...new Set(waiters.map(({ key }) => key))]);
        const byKey = new Map(found.map((progress) => [progress.key, progress]));
        pauseMs = Math.min(pollMs.max, 2 * pauseMs);
        for (const waiter of waiters) {
          const progress = byKey.get(waiter.key);
          if (progress && progress.committed <= waiter.next && !hasEnded(progress)) continue;
          waiter.resolve(progress ?? "deleted");
          pauseMs = pollMs.min;
        }
      }
    } catch (error) {
      for (const waiter of this.#waiters) waiter.reject(error);
    } finally {
      this.#isPolling = false;
    }
  }
}
