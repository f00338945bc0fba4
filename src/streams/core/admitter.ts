import { limits } from "../../values/limits.ts";
import type { ProcessorHandle } from "../processor-pool.ts";
import type { TaskGrants } from "../task-grants.ts";
import { resultBytes, itemsIn, type ItemEntry, type ItemResult } from "./entry.ts";
import type { SourceReader } from "../source-reader.ts";
import type { ReorderBuffer } from "./reorder-buffer.ts";
import type { ItemPipeline } from "./pipeline.ts";
import type { StreamLoad, Throttle } from "./throttle.ts";

interface AdmitterParts {
  reader: SourceReader;
  pipeline: ItemPipeline;
  buffer: ReorderBuffer;
  grants: TaskGrants;
  throttle: Throttle;
}

/** It reads this far ahead: enough to store inputs in batches, and under a pace to see how fast they come. */
const readAhead = { min: 32, max: 8192, seconds: 2 };
const delayedCommitMax = { items: 1024, bytes: limits.streamBytes / 4 };
/** A longer wait is ended by one of the stream's regular looks. */
const timerMsMax = 250;

/** Lets items into the pipeline as the throttle allows, and holds them back for the consumer and for memory. */
export class Admitter {
  readonly #parts: AdmitterParts;
  readonly #canStartUnstored: boolean;
  readonly #wake: () => void;
  /** Stored results that the consumer is not through with: the first of them, and their count and size. */
  readonly #undelivered: { item: number; count: number; bytes: number };
  #delivered = 0;
  #isolated: ItemEntry | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** With `unstoredToo`, an item may begin before its input is stored. */
  constructor(parts: AdmitterParts, canStartUnstored: boolean, wake: () => void) {
    this.#parts = parts;
    this.#canStartUnstored = canStartUnstored;
    this.#wake = wake;
    this.#undelivered = { item: parts.buffer.counts.committed, count: 0, bytes: 0 };
  }

  /** The item that waits for nothing but room. */
  get next(): ItemEntry | undefined {
    const { reader, buffer } = this.#parts;
    const [next] = reader.waiting;
    return next && (this.#canStartUnstored || next.item < buffer.counts.stored) ? next : undefined;
  }

  get isConsumerBehind(): boolean {
    return (
      this.#parts.throttle.isConsumerBehind(this.#load(), performance.now()) ||
      2 * this.#undelivered.bytes > limits.streamBytes
    );
  }

  /** There is a backlog and no hurry, and what waits for a commit takes no room that new items need. */
  get canDelayCommit(): boolean {
    const { pipeline, buffer, throttle } = this.#parts;
    const finishedCount = buffer.uncommitted.length - pipeline.inFlight;
    return (
      !throttle.isLowLatency &&
      !!this.next &&
      finishedCount < delayedCommitMax.items &&
      pipeline.bytes < delayedCommitMax.bytes
    );
  }

  /** How many items may wait. */
  get readAheadItems(): number {
    const { throttle } = this.#parts;
    const pacedItems = throttle.pace ? (1000 * readAhead.seconds) / throttle.pace.gapMs : 0;
    return Math.min(
      readAhead.max,
      Math.max(readAhead.min, pacedItems, 4 * throttle.inFlightMax(this.#load(), performance.now())),
    );
  }

  recordCommit(entries: readonly ItemEntry[]): void {
    this.#undelivered.count += entries.length;
    for (const { result } of entries) this.#undelivered.bytes += resultBytes(result!);
  }

  recordDelivery(results: readonly ItemResult[]): void {
    this.#undelivered.count -= results.length;
    this.#delivered += results.length;
    for (const result of results) {
      this.#undelivered.item += itemsIn(result);
      this.#undelivered.bytes -= resultBytes(result);
    }
  }

  /** Items that must start again go first, and while it drains they alone. */
  admit(now: number, isDraining: boolean): void {
    const { reader, pipeline, buffer, throttle } = this.#parts;
    if (!this.#restartItems(now) || isDraining) return;
    for (let next; (next = this.next);) {
      const delayMs = throttle.delayMs(this.#load(), next.input.length, now);
      if (delayMs > 0) {
        clearTimeout(this.#timer);
        if (delayMs < timerMsMax) this.#timer = setTimeout(this.#wake, delayMs);
        return;
      }
      throttle.recordAdmission(now);
      next.admittedAt = now;
      buffer.uncommitted.push(reader.take());
      pipeline.startItem(next);
    }
  }

  /** Values may turn out far larger than those before them. Then only the item that the consumer needs next goes on. */
  applyBackpressure(processors: readonly ProcessorHandle[], isDraining: boolean): void {
    const { pipeline } = this.#parts;
    const isOverBudget = pipeline.bytes + this.#undelivered.bytes > limits.streamBytes;
    // Both of these wait for every item under way.
    const pauseAfter =
      isOverBudget && !isDraining && !pipeline.restartQueue[0]?.history!.isIsolated ? this.#undelivered.item : null;
    for (const processor of processors) {
      if (processor.pauseAfter !== pauseAfter && processor.state !== "starting")
        processor.outbox.add(["pause-after", (processor.pauseAfter = pauseAfter)]);
    }
  }

  /** Says whether new items may follow. */
  #restartItems(now: number): boolean {
    const { pipeline, buffer, throttle } = this.#parts;
    while (pipeline.layout && !(this.#isolated && pipeline.isInFlight(this.#isolated))) {
      const [entry] = pipeline.restartQueue;
      if (!entry) return true;
      const { isIsolated } = entry.history!;
      const inFlightMax = isIsolated
        ? 1
        : entry === buffer.uncommitted[0]
          ? Infinity
          : throttle.inFlightMax(this.#load(), now);
      if (pipeline.isInFlight(entry) || pipeline.inFlight >= inFlightMax) break;
      this.#isolated = isIsolated ? entry : undefined;
      pipeline.startItem(pipeline.restartQueue.shift()!);
    }
    return false;
  }

  #load(): StreamLoad {
    const { pipeline, buffer, grants } = this.#parts;
    return {
      processors: pipeline.layout?.size ?? 0,
      inFlight: pipeline.inFlight,
      waiting: grants.waitingItems,
      queued: grants.queuedItems,
      uncommitted: buffer.uncommitted.length,
      undelivered: this.#undelivered.count,
      delivered: this.#delivered,
      bytes: pipeline.bytes + this.#undelivered.bytes,
    };
  }
}
