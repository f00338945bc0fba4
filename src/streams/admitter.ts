import { limits } from "../values/limits.ts";
import type { Seat } from "./crew.ts";
import type { Desk } from "./desk.ts";
import { bytesOf, itemsIn, type Entry, type Result } from "./entry.ts";
import type { Intake } from "./intake.ts";
import type { Ledger } from "./ledger.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Load, Throttle } from "./throttle.ts";

interface Parts {
  intake: Intake;
  pipeline: Pipeline;
  ledger: Ledger;
  desk: Desk;
  throttle: Throttle;
}

/** It reads this far ahead: enough to store inputs in batches, and under a pace to see how fast they come. */
const readAhead = { least: 32, most: 8192, seconds: 2 };
const leisure = { items: 1024, bytes: limits.streamBytes / 4 };
/** A longer wait is ended by one of the stream's regular looks. */
const timedMsMax = 250;

/** Lets items into the pipeline as the throttle allows, and holds them back for the consumer and for memory. */
export class Admitter {
  readonly #parts: Parts;
  readonly #unstoredToo: boolean;
  readonly #wake: () => void;
  /** Stored results that the consumer is not through with: the first of them, and their count and size. */
  readonly #owed: { item: number; count: number; bytes: number };
  #delivered = 0;
  #alone: Entry | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** With `unstoredToo`, an item may begin before its input is stored. */
  constructor(parts: Parts, unstoredToo: boolean, wake: () => void) {
    this.#parts = parts;
    this.#unstoredToo = unstoredToo;
    this.#wake = wake;
    this.#owed = { item: parts.ledger.counts.committed, count: 0, bytes: 0 };
  }

  /** The item that waits for nothing but room. */
  get next(): Entry | undefined {
    const { intake, ledger } = this.#parts;
    const [next] = intake.waiting;
    return next && (this.#unstoredToo || next.item < ledger.counts.stored) ? next : undefined;
  }

  get consumerBehind(): boolean {
    return this.#parts.throttle.outruns(this.#load(), performance.now()) || 2 * this.#owed.bytes > limits.streamBytes;
  }

  /** There is a backlog and no hurry, and what waits for a commit takes no room that new items need. */
  get atLeisure(): boolean {
    const { pipeline, ledger, throttle } = this.#parts;
    const finished = ledger.open.length - pipeline.inFlight;
    return !throttle.punctual && !!this.next && finished < leisure.items && pipeline.bytes < leisure.bytes;
  }

  /** How many items may wait. */
  get depth(): number {
    const { throttle } = this.#parts;
    const paced = throttle.pace ? (1000 * readAhead.seconds) / throttle.pace.gapMs : 0;
    return Math.min(
      readAhead.most,
      Math.max(readAhead.least, paced, 4 * throttle.window(this.#load(), performance.now())),
    );
  }

  committed(entries: readonly Entry[]): void {
    this.#owed.count += entries.length;
    for (const { result } of entries) this.#owed.bytes += bytesOf(result!);
  }

  delivered(results: readonly Result[]): void {
    this.#owed.count -= results.length;
    this.#delivered += results.length;
    for (const result of results) {
      this.#owed.item += itemsIn(result);
      this.#owed.bytes -= bytesOf(result);
    }
  }

  /** Items that must start again go first, and while it drains they alone. */
  admit(now: number, draining: boolean): void {
    const { intake, pipeline, ledger, throttle } = this.#parts;
    if (!this.#relaunch(now) || draining) return;
    for (let next; (next = this.next);) {
      const delayMs = throttle.delayMs(this.#load(), next.input.length, now);
      if (delayMs > 0) {
        clearTimeout(this.#timer);
        if (delayMs < timedMsMax) this.#timer = setTimeout(this.#wake, delayMs);
        return;
      }
      throttle.admitted(now);
      next.admittedAt = now;
      ledger.open.push(intake.take());
      pipeline.launch(next);
    }
  }

  /** Values may turn out far larger than those before them. Then only the item that the consumer needs next goes on. */
  setHorizon(seats: readonly Seat[], draining: boolean): void {
    const { pipeline } = this.#parts;
    const over = pipeline.bytes + this.#owed.bytes > limits.streamBytes;
    // Both of these wait for every item under way.
    const horizon = over && !draining && !pipeline.replays[0]?.past!.alone ? this.#owed.item : null;
    for (const seat of seats) {
      if (seat.horizon !== horizon && seat.state !== "starting") seat.bag.add(["horizon", (seat.horizon = horizon)]);
    }
  }

  /** Says whether new items may follow. */
  #relaunch(now: number): boolean {
    const { pipeline, ledger, throttle } = this.#parts;
    while (pipeline.current && !(this.#alone && pipeline.isFlying(this.#alone))) {
      const [entry] = pipeline.replays;
      if (!entry) return true;
      const { alone } = entry.past!;
      const room = alone ? 1 : entry === ledger.open[0] ? Infinity : throttle.window(this.#load(), now);
      if (pipeline.isFlying(entry) || pipeline.inFlight >= room) break;
      this.#alone = alone ? entry : undefined;
      pipeline.launch(pipeline.replays.shift()!);
    }
    return false;
  }

  #load(): Load {
    const { pipeline, ledger, desk } = this.#parts;
    return {
      processors: pipeline.current?.size ?? 0,
      inFlight: pipeline.inFlight,
      served: desk.served,
      queued: desk.queued,
      uncommitted: ledger.open.length,
      undelivered: this.#owed.count,
      delivered: this.#delivered,
      bytes: pipeline.bytes + this.#owed.bytes,
    };
  }
}
