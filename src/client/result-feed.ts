// Follows a stream's stored results, for `engine.results`, `flyball results` and the API. A reader asks for a page only
// when it has handled the last one, so it holds one page in memory. The readers that are up to date share one poll.
import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../runtime/abort.ts";
import type { Store } from "../store/store.ts";
import type { StreamProgress } from "../store/stream-history.ts";
import type { StreamRecord } from "../store/streams.ts";
import type { ItemResult } from "../streams/core/entry.ts";
import { NotFoundError } from "../values/errors.ts";
import { TrimmedError } from "./errors.ts";
import { noClosing, type ResultCursor } from "./result-cursor.ts";
import { findStream } from "./stored-streams.ts";

export interface ResultQuery {
  /** The last result that the reader has. By default it begins with the oldest result that is stored. */
  after?: ResultCursor;
  /** Only the items that failed. */
  failed?: boolean;
  /** Whether to wait for more results until the stream has ended. */
  follow: boolean;
  signal?: AbortSignal;
}

/** A reader that has all results that the stream had when it was `seen`. It gets "deleted" if the stream is gone. */
interface Waiter {
  seen: StreamProgress;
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

/** The store does not count the closing items that have finished, so any commit may have added the result of one. */
function mayHaveMore(now: StreamProgress, seen: StreamProgress): boolean {
  return now.committed > seen.committed || (now.closings > 0 && now.seq > seen.seq) || hasEnded(now);
}

export function checkNotTrimmed(id: string, { item }: ResultCursor, { trimmed }: StreamProgress): void {
  if (item + 1 < trimmed) throw new TrimmedError(id, item + 1, trimmed);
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
    let cursor = after ?? { item: -1, closingId: noClosing };
    if (stream.kind === "service" && cursor.item >= stream.committed)
      throw new NotFoundError(`the service ${id} has no result for item ${cursor.item}; it may have been reset since`);
    // A reader that named no item has lost nothing until it has had a result.
    let mayMoveOn = !after;
    // A client that reads no results loads no code of streams.
    const { readResultPage } = await import("./result-pages.ts");
    try {
      for (let progress: StreamProgress | "deleted" | undefined = stream; progress && !signal?.aborted;) {
        if (progress === "deleted") throw new NotFoundError(`the stream ${id} has been deleted or reset`);
        if (mayMoveOn && cursor.item + 1 < progress.trimmed)
          cursor = { item: progress.trimmed - 1, closingId: noClosing };
        checkNotTrimmed(id, cursor, progress);
        const seen: StreamProgress = follow ? progress : stream;
        const page = await readResultPage(this.#store, seen, cursor, failed);
        if (page.mayHaveHoles) {
          progress = (await this.#store.streamHistory.progress([key]))[0] ?? "deleted";
          if (progress === "deleted" || cursor.item + 1 < progress.trimmed) continue;
        }
        cursor = page.cursor;
        mayMoveOn &&= page.results.length === 0;
        if (page.results.length > 0) yield page.results;
        if (!page.isLast) continue;
        if (!follow || hasEnded(seen)) return;
        progress = await this.#waitForMore(seen, signal);
      }
    } catch (error) {
      if (!this.#isClosed) throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const waiter of this.#waiters) waiter.resolve(undefined);
  }

  #waitForMore(seen: StreamProgress, signal: AbortSignal | undefined): Promise<StreamProgress | "deleted" | undefined> {
    if (this.#isClosed || signal?.aborted) return Promise.resolve(undefined);
    return new Promise((resolve, reject) => {
      const forget = (): void => {
        this.#waiters.delete(waiter);
        removeListener?.();
      };
      const waiter: Waiter = {
        seen,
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
        const found = await this.#store.streamHistory.progress([...new Set(waiters.map(({ seen }) => seen.key))]);
        const byKey = new Map(found.map((progress) => [progress.key, progress]));
        pauseMs = Math.min(pollMs.max, 2 * pauseMs);
        for (const waiter of waiters) {
          const progress = byKey.get(waiter.seen.key);
          if (progress && !mayHaveMore(progress, waiter.seen)) continue;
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
