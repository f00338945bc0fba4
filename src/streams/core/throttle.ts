import { limits } from "../../values/limits.ts";

/** How items are to be admitted under a plan with an objective. */
export interface ItemPace {
  /** The least time from one item to the next. */
  gapMs: number;
  /** The most that may be under way. */
  inFlightMax: number;
}

/** What the stream has under way. */
export interface StreamLoad {
  processors: number;
  inFlight: number;
  /** Items with a task that waits, and with one that has yet to get leave to. */
  waiting: number;
  queued: number;
  /** Items from admission to commit, and from commit to the consumer. */
  uncommitted: number;
  undelivered: number;
  /** All that the consumer has taken. */
  delivered: number;
  bytes: number;
}

/** Processors are kept supplied with this much work, which hides their own late reports and the owner's pauses. */
const queuedWorkMs = { bulk: 120, isLowLatency: 3 };
/** A stock grows only as the consumer shows that it takes results. */
const itemsMax = { inFlight: 4096, uncommitted: 8192, queued: 32, initialPrefetch: 64, prefetchPerProcessor: 400 };
/** Timers are late by a millisecond or more, and that much may be made up for. */
const catchUpMs = 2;

/** Decides when the next item is admitted. It is pure: it sees only what it is told. */
export class Throttle {
  /** Without one, it admits whatever keeps the processors busy. */
  pace: ItemPace | undefined;
  /** No item is to queue behind another inside the processors. */
  isLowLatency: boolean;
  /** Items pass from processor to processor, and each of those needs one in hand beside the one that it works on. */
  isPipelined = false;
  /** The items of late, each counting for less with its age. This is the rate times `supplyMs.eager`. */
  #recent = { count: 0, at: 0 };
  /** What an item may come to take, going by the largest of late. */
  #itemBytes = 0;
  #nextAt = 0;

  constructor(isLowLatency: boolean) {
    this.isLowLatency = isLowLatency;
  }

  recordItemDone(bytes: number, now: number): void {
    this.#recent = { count: this.#recentAt(now) + 1, at: now };
    this.#itemBytes = Math.max(bytes, 0.9 * this.#itemBytes);
  }

  inFlightMax({ processors, waiting, queued, delivered }: StreamLoad, now: number): number {
    if (this.pace) return this.pace.inFlightMax;
    // One that has just landed shows no rate, so a long item never waits behind another while a processor may come free.
    const recent = Math.max(0, this.#recentAt(now) - 1);
    const prefetch = Math.min(recent, itemsMax.initialPrefetch + delivered, itemsMax.prefetchPerProcessor * processors);
    const spare = this.isLowLatency
      ? (recent * queuedWorkMs.isLowLatency) / queuedWorkMs.bulk
      : Math.max(this.isPipelined ? processors : 0, Math.ceil(prefetch - 0.25)) + Math.min(queued, itemsMax.queued);
    return Math.min(itemsMax.inFlight, Math.floor(processors + spare + waiting));
  }

  /** Whether the consumer is so far behind that it must be waited for. */
  isConsumerBehind(load: StreamLoad, now: number): boolean {
    return load.undelivered > 16 && load.undelivered > 2 * this.inFlightMax(load, now);
  }

  /** 0 if a new item may go now, the time to wait if that is all it takes, or else Infinity. */
  delayMs(load: StreamLoad, inputBytes: number, now: number): number {
    const { processors, inFlight, queued, uncommitted, undelivered, bytes } = load;
    const isFull =
      inFlight >= this.inFlightMax(load, now) ||
      uncommitted >= itemsMax.uncommitted ||
      this.isConsumerBehind(load, now) ||
      (this.isLowLatency && queued > processors);
    // The oldest item always has room.
    const expectedBytes = Math.max(bytes, inFlight * this.#itemBytes) + Math.max(inputBytes, this.#itemBytes);
    if (isFull || (uncommitted + undelivered > 0 && expectedBytes > limits.streamBytes)) return Infinity;
    // With none under way there is none to queue behind.
    return inFlight === 0 ? 0 : Math.max(0, this.#nextAt - now);
  }

  recordAdmission(now: number): void {
    const gapMs = this.pace?.gapMs ?? 0;
    this.#nextAt = gapMs && Math.min(now, Math.max(this.#nextAt, now - catchUpMs)) + gapMs;
  }

  #recentAt(now: number): number {
    return this.#recent.count * Math.exp((this.#recent.at - now) / queuedWorkMs.bulk);
  }
}
