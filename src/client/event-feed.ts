// Follows the events that the tasks of runs emit, for `run.events()`, `flyball events` and the API. All the readers of
// one engine share one poll, which takes two queries however many they are.
//
// A reader asks for a page only when it has handled the last one. So a slow reader holds one page in memory, and a
// reader that has stopped asking costs nothing.
import { setTimeout as sleep } from "node:timers/promises";
import { Notifier } from "../runtime/notifier.ts";
import type { Batch } from "../store/batch.ts";
import { changeHintOf, type ChangeHint } from "../store/change-hint.ts";
import type { EmittedRow, EventRange, EventTotals } from "../store/emitted-events.ts";
import type { Store } from "../store/store.ts";
import { hasFiles } from "../values/codec.ts";
import { groupBy } from "../values/group-by.ts";
import type { EmittedEvent, StoredEvent } from "../workflow/events.ts";
import { decodeForCaller, decodeForView } from "./files.ts";

/** A reader that waits for the events after an id. An empty page tells it that no more will come. */
interface PageRequest {
  run: number;
  after: number;
  resolve: (rows: EmittedRow[], finalId?: number) => void;
  reject: (error: unknown) => void;
}

interface Page {
  rows: EmittedRow[];
  /** In the empty page of a run that has ended: the id of its last event. */
  finalId?: number;
}

/** How often the store is read if no notice of a change arrives. That finds prunes, and events whose notice was lost. */
const pollMs = 500;
/** The pause between two polls while all readers are up to date. More saves queries, but delays the events. */
const pauseMs = 5;
/** The size of one reader's page, and of all the pages of one query. Larger pages take fewer queries but more memory. */
const pageMax = { events: 256, bytes: 256 * 1024 };
const queryEventsMax = 4096;

export class EventFeed {
  readonly #store: Store;
  readonly #requests = new Set<PageRequest>();
  readonly #notifier = new Notifier();
  #isPolling = false;
  #isClosed = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /**
   * Yields the events after the id `after` of the run with the key `run`, a page at a time. It ends once the run has
   * ended and all are delivered, or when the run is pruned, the signal aborts or the feed is closed. With `readsFiles`, the
   * files of the events are fetched.
   */
  async *pages(
    run: number,
    after: number,
    signal?: AbortSignal,
    readsFiles = false,
  ): AsyncGenerator<EmittedEvent[], void> {
    let page: Page;
    for (; (page = await this.#nextPage(run, after, signal)).rows.length > 0; after = page.rows.at(-1)!.id) {
      const events = page.rows.map((row) => toEmittedEvent(this.#store, row));
      for (const [index, { value }] of readsFiles ? page.rows.entries() : [])
        if (value && hasFiles(value))
          Object.assign(events[index]!, { value: await decodeForCaller(this.#store, value) });
      yield withGaps(events, after);
    }
    const { finalId = 0 } = page;
    if (finalId > after) yield [{ id: finalId, missed: finalId - after }];
  }

  /** Takes a batch that a node in this process has stored, of which the store gives no notice. */
  onCommit(batch: Batch): void {
    if (!this.#isPolling) return;
    const hint = changeHintOf(batch);
    if (hint !== "nothing") this.#onHint(hint === "anything" ? undefined : hint);
  }

  close(): void {
    this.#isClosed = true;
    for (const request of this.#requests) request.resolve([]);
    this.#notifier.notify();
  }

  #nextPage(run: number, after: number, signal: AbortSignal | undefined): Promise<Page> {
    if (this.#isClosed || signal?.aborted) return Promise.resolve({ rows: [] });
    return new Promise((resolve, reject) => {
      const forget = (): void => {
        this.#requests.delete(request);
        signal?.removeEventListener("abort", onAbort);
      };
      const onAbort = (): void => {
        request.resolve([]);
        this.#notifier.notify();
      };
      const request: PageRequest = {
        run,
        after,
        resolve: (rows, finalId) => (forget(), resolve({ rows, finalId })),
        reject: (error) => (forget(), reject(error)),
      };
      signal?.addEventListener("abort", onAbort);
      this.#requests.add(request);
      this.#notifier.notify();
      if (!this.#isPolling) void this.#poll();
    });
  }

  /** Without a hint, anything may have changed. */
  #onHint(hint: ChangeHint | undefined): void {
    if (!hint || hint.emitted || hint.ended) this.#notifier.notify();
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    const unwatch = this.#store.watch((hint) => this.#onHint(hint));
    try {
      while (this.#requests.size > 0) {
        await this.#notifier.wait(pollMs);
        const isBehind = await this.#answerRequests();
        // The pause also lets the readers that got a page ask for the next one.
        await sleep(isBehind ? 0 : pauseMs);
      }
    } catch (error) {
      for (const request of this.#requests) request.reject(error);
    } finally {
      unwatch();
      this.#isPolling = false;
    }
  }

  /** Returns whether the store has more events than the readers were given. */
  async #answerRequests(): Promise<boolean> {
    // Readers that are at the same place in the same run share a page.
    const groups = [...groupBy([...this.#requests], ({ run, after }) => `${run}/${after}`).values()];
    if (groups.length === 0) return false;
    const found = await this.#store.emitted.totals([...new Set(groups.map(([first]) => first!.run))]);
    const totalsByRun = new Map(found.map((totals) => [totals.run, totals]));
    const reads: { requests: PageRequest[]; totals: EventTotals; range: EventRange }[] = [];
    let room = queryEventsMax;
    for (const requests of groups) {
      const { run, after } = requests[0]!;
      const totals = totalsByRun.get(run);
      if (totals && totals.lastId > after) {
        // The requests that get no room are the newest, and they come first in the next poll.
        if (room <= 0) continue;
        const count = pageSize(totals);
        // A page of large events takes the room of a full page.
        room -= Math.min(pageMax.events, ((totals.lastId - after) * pageMax.events) / count);
        reads.push({ requests, totals, range: [run, after, count] });
      } else if (!totals || totals.endedAt !== null)
        for (const request of requests) request.resolve([], totals?.lastId);
    }
    if (reads.length === 0) return false;

    const pages = await this.#store.emitted.read(reads.map(({ range }) => range));
    let isBehind = room <= 0;
    reads.forEach(({ requests, totals }, index) => {
      const rows = pages[index]!;
      if (rows.length > 0) {
        isBehind ||= rows.at(-1)!.id < totals.lastId;
        for (const request of requests) request.resolve(rows);
        return;
      }
      // The events were deleted, as by a loop with `keep`.
      for (const request of requests) request.after = totals.lastId;
      this.#notifier.notify();
    });
    return isBehind;
  }
}

/** Marks each event that follows deleted events. */
function withGaps(events: EmittedEvent[], after: number): EmittedEvent[] {
  events.forEach((event, index) => {
    const previous = events[index - 1]?.id ?? after;
    if (event.id > previous + 1) event.missed = event.id - previous - 1;
  });
  return events;
}

/** How many of a run's events fit into a page, if they have the run's average size. */
function pageSize({ count, bytes }: EventTotals): number {
  return Math.max(1, Math.min(pageMax.events, Math.floor((pageMax.bytes * count) / Math.max(1, bytes))));
}

/** Each reader gets its own copy of the value. */
export function toEmittedEvent(store: Store, { id, name, value, task, attempt }: EmittedRow): StoredEvent {
  return name === null
    ? { id, retracted: true, task, attempt }
    : { id, name, value: decodeForView(store, value!), task, attempt };
}
