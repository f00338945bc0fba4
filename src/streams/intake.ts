import { setImmediate as yieldToIo } from "node:timers/promises";
import type { StreamObjective } from "../store/stream-report.ts";
import { limits } from "../values/limits.ts";
import type { Entry } from "./entry.ts";
import type { Source } from "./source.ts";

export interface IntakeHost {
  /** How many items may wait. */
  depth(): number;
  arrived(entry: Entry): void;
  dropped(item: number): void;
  ended(): void;
}

/** How far to read ahead. */
interface Lookahead {
  bytesMax: number;
  /** It makes the stream live: an item that has waited this long gives way to a later one. */
  staleMs?: number;
}

/** Reading and storing many large inputs takes the owner's thread, and the cores, from the items that are under way. */
const aheadBytes = { usual: limits.streamBytes / 4, withinLatency: 4 * 2 ** 20 };
const liveStaleMs = 250;
/** A source that never waits must not keep the results from being heard. */
const sliceMs = 2;
const liveDepth = 1024;

export function lookaheadFor({ latency }: StreamObjective, live: boolean): Lookahead {
  if (live) return { bytesMax: aheadBytes.usual, staleMs: latency === undefined ? liveStaleMs : 1000 * latency };
  return { bytesMax: latency === undefined ? aheadBytes.usual : aheadBytes.withinLatency };
}

/** Reads ahead of admission, within bounds. At those a source is made to wait, unless it is live: then the oldest item goes. */
export class Intake {
  readonly waiting: Entry[] = [];
  /** The number of the next item. */
  next: number;
  /** When it last had to make the source wait. */
  blockedAt = -Infinity;
  /** The source has ended, thrown or been let go. */
  over = false;
  failure: { error: unknown } | undefined;
  readonly #source: Source;
  readonly #host: IntakeHost;
  readonly #bytesMax: number;
  readonly #staleMs: number | undefined;
  #bytes = 0;
  #resume: (() => void) | undefined;
  #started = false;

  constructor(source: Source, first: number, { bytesMax, staleMs }: Lookahead, host: IntakeHost) {
    this.#source = source;
    this.next = first;
    this.#bytesMax = bytesMax;
    this.#staleMs = staleMs;
    this.#host = host;
  }

  get blocked(): boolean {
    return !!this.#resume;
  }

  start(): void {
    if (this.#started) return;
    this.#started = true;
    void this.#read()
      .catch((error: unknown) => (this.failure = this.over ? undefined : { error }))
      .then(() => {
        this.over = true;
        this.#host.ended();
      });
  }

  stop(): void {
    this.over = true;
    this.#resume?.();
    this.#source.close();
  }

  take(): Entry {
    const entry = this.waiting.shift()!;
    this.#bytes -= entry.input.length;
    // Not at each item, so that inputs are stored many at a time.
    if (this.#resume && this.waiting.length <= this.#host.depth() / 2 && this.#bytes < this.#bytesMax) this.#resume();
    return entry;
  }

  /** Drops what a live stream is too far behind to take. */
  shed(now: number): void {
    if (this.#staleMs === undefined) return;
    const { waiting } = this;
    while (
      waiting.length > 1 &&
      (now - waiting[0]!.arrivedAt > this.#staleMs || waiting.length > liveDepth || this.#bytes > this.#bytesMax)
    )
      this.#host.dropped(this.take().item);
  }

  async #read(): Promise<void> {
    for (let sliceEnd = performance.now() + sliceMs; !this.over;) {
      if (this.#staleMs === undefined && (this.waiting.length >= this.#host.depth() || this.#bytes >= this.#bytesMax)) {
        await new Promise<void>((resolve) => (this.#resume = resolve));
        this.#resume = undefined;
        this.blockedAt = performance.now();
        sliceEnd = this.blockedAt + sliceMs;
        continue;
      }
      const pulled = this.#source.next();
      const input = pulled instanceof Promise ? await pulled : pulled;
      if (input === null || this.over) return;
      const arrivedAt = performance.now();
      const entry = { item: this.next++, input, arrivedAt, admittedAt: 0 };
      this.waiting.push(entry);
      this.#bytes += input.length;
      this.#host.arrived(entry);
      this.shed(arrivedAt);
      if (arrivedAt < sliceEnd) continue;
      await yieldToIo();
      sliceEnd = performance.now() + sliceMs;
    }
  }
}
