// Pulls inputs from a stream's source (the user's iterable), and turns them into events for the owner's pure core
// (core/step.ts). The reader starts paused, and owner.ts pauses and resumes it as the core commands.
import { setImmediate as yieldToIo } from "node:timers/promises";
import type { SourceEvent } from "./core/events.ts";
import type { InputSource } from "./source.ts";
import { toInputEvent } from "./stored-inputs.ts";

/** A source that never waits is read for this long at a time, so that the processors' messages are read in between. */
const sliceMs = 2;

export class SourceReader {
  /** The error that the source threw. An error after `close` is ignored. */
  failure: { error: unknown } | undefined;
  /** For how long calls of the source have held the thread. */
  busyMs = 0;
  readonly #source: InputSource;
  #paused: Promise<void> | undefined;
  #resume = (): void => {};
  #isClosed = false;

  constructor(source: InputSource, onEvent: (event: SourceEvent, now?: number) => void) {
    this.#source = source;
    this.pause();
    void this.#read(onEvent)
      .catch((error: unknown) => (this.failure = this.#isClosed ? undefined : { error }))
      .then(() => onEvent({ type: "source-ended", total: source.total, isComplete: source.hasEnded }));
  }

  pause(): void {
    this.#paused = new Promise((resolve) => (this.#resume = resolve));
  }

  resume(): void {
    this.#paused = undefined;
    this.#resume();
  }

  close(): void {
    this.#isClosed = true;
    this.resume();
    this.#source.close();
  }

  async #read(onEvent: (event: SourceEvent, now: number) => void): Promise<void> {
    for (let sliceEnd = 0, now = 0; ;) {
      if (this.#paused || now >= sliceEnd) {
        await (this.#paused ?? yieldToIo());
        sliceEnd = performance.now() + sliceMs;
      }
      // The source gives each input encoded for the store, and null at its end.
      const calledAt = performance.now();
      const pulled = this.#isClosed ? null : this.#source.next();
      now = performance.now();
      this.busyMs += now - calledAt;
      const stored = pulled instanceof Promise ? await pulled : pulled;
      if (stored === null || this.#isClosed) return;
      if (stored !== pulled) now = performance.now();
      onEvent(toInputEvent(stored), now);
    }
  }
}
