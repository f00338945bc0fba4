import { setImmediate as yieldToIo } from "node:timers/promises";
import type { StreamObjective } from "../store/stream-report.ts";
import { limits } from "../values/limits.ts";
import type { ItemEntry } from "./core/entry.ts";
import type { StreamSource } from "./source.ts";

export interface SourceReaderListener {
  /** How many items may wait. */
  readAheadItems(): number;
  onArrival(entry: ItemEntry): void;
  onDrop(item: number): void;
  onEnd(): void;
}

/** How far to read ahead. */
interface ReadAhead {
  bytesMax: number;
  /** It makes the stream live: an item that has waited this long gives way to a later one. */
  staleMs?: number;
}

/** Reading and storing many large inputs takes the owner's thread, and the cores, from the items that are under way. */
const readAheadBytes = { usual: limits.streamBytes / 4, withinLatency: 4 * 2 ** 20 };
const liveStaleMs = 250;
/** A source that never waits must not keep the results from being heard. */
const sliceMs = 2;
const liveItemsMax = 1024;

export function readAheadFor({ latency }: StreamObjective, live: boolean): ReadAhead {
  if (live) return { bytesMax: readAheadBytes.usual, staleMs: latency === undefined ? liveStaleMs : 1000 * latency };
  return { bytesMax: latency === undefined ? readAheadBytes.usual : readAheadBytes.withinLatency };
}

/** Reads ahead of admission, within bounds. At those a source is made to wait, unless it is live: then the oldest item goes. */
export class SourceReader {
  readonly waiting: ItemEntry[] = [];
  /** The number of the next item. */
  nextItem: number;
  /** When it last had to make the source wait. */
  blockedAt = -Infinity;
  /** The source has ended, thrown or been let go. */
  isEnded = false;
  failure: { error: unknown } | undefined;
  readonly #source: StreamSource;
  readonly #listener: SourceReaderListener;
  readonly #bytesMax: number;
  readonly #staleMs: number | undefined;
  #bytes = 0;
  #resume: (() => void) | undefined;
  #isStarted = false;

  constructor(source: StreamSource, first: number, { bytesMax, staleMs }: ReadAhead, listener: SourceReaderListener) {
    this.#source = source;
    this.nextItem = first;
    this.#bytesMax = bytesMax;
    this.#staleMs = staleMs;
    this.#listener = listener;
  }

  get isBlocked(): boolean {
    return !!this.#resume;
  }

  start(): void {
    if (this.#isStarted) return;
    this.#isStarted = true;
    void this.#read()
      .catch((error: unknown) => (this.failure = this.isEnded ? undefined : { error }))
      .then(() => {
        this.isEnded = true;
        this.#listener.onEnd();
      });
  }

  stop(): void {
    this.isEnded = true;
    this.#resume?.();
    this.#source.close();
  }

  take(): ItemEntry {
    const entry = this.waiting.shift()!;
    this.#bytes -= entry.input.length;
    // Not at each item, so that inputs are stored many at a time.
    if (this.#resume && this.waiting.length <= this.#listener.readAheadItems() / 2 && this.#bytes < this.#bytesMax)
      this.#resume();
    return entry;
  }

  /** Drops what a live stream is too far behind to take. */
  dropStale(now: number): void {
    if (this.#staleMs === undefined) return;
    const { waiting } = this;
    while (
      waiting.length > 1 &&
      (now - waiting[0]!.arrivedAt > this.#staleMs || waiting.length > liveItemsMax || this.#bytes > this.#bytesMax)
    )
      this.#listener.onDrop(this.take().item);
  }

  async #read(): Promise<void> {
    for (let sliceEnd = performance.now() + sliceMs; !this.isEnded;) {
      if (
        this.#staleMs === undefined &&
        (this.waiting.length >= this.#listener.readAheadItems() || this.#bytes >= this.#bytesMax)
      ) {
        await new Promise<void>((resolve) => (this.#resume = resolve));
        this.#resume = undefined;
        this.blockedAt = performance.now();
        sliceEnd = this.blockedAt + sliceMs;
        continue;
      }
      const pulled = this.#source.next();
      const input = pulled instanceof Promise ? await pulled : pulled;
      if (input === null || this.isEnded) return;
      const arrivedAt = performance.now();
      const entry = { item: this.nextItem++, input, arrivedAt, admittedAt: 0 };
      this.waiting.push(entry);
      this.#bytes += input.length;
      this.#listener.onArrival(entry);
      this.dropStale(arrivedAt);
      if (arrivedAt < sliceEnd) continue;
      await yieldToIo();
      sliceEnd = performance.now() + sliceMs;
    }
  }
}
