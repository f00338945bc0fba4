// Models the cores of a simulated machine. All computations that are running share them equally, which is known as
// processor sharing. They all progress at one rate, so one clock (`progressMs`) says when each is done.
import TinyQueue from "tinyqueue";
import type { Clock } from "../clock.ts";
import type { Attempt } from "./attempts.ts";

const doneAt = (attempt: Attempt): number => attempt.computedFrom + attempt.workMs;
/** A computation with less than this left is done. It absorbs rounding errors. */
const toleranceMs = 1e-5;

export class Cores {
  readonly #clock: Clock;
  readonly #count: number;
  readonly #running = new TinyQueue<Attempt>([], (a, b) => doneAt(a) - doneAt(b));
  #progressMs = 0;
  #busyMs = 0;
  #updatedAt = 0;
  #timerAt = Infinity;

  constructor(clock: Clock, count: number) {
    this.#clock = clock;
    this.#count = count;
  }

  /** The CPU time that a computation would have had if it had run since the start. */
  get progressMs(): number {
    this.#update();
    return this.#progressMs;
  }

  /** The CPU time of all computations together. */
  get busyMs(): number {
    this.#update();
    return this.#busyMs;
  }

  /** Advances the attempt when it has had `workMs` of CPU time. */
  run(attempt: Attempt): void {
    attempt.computedFrom = this.progressMs;
    this.#running.push(attempt);
    this.#setTimer();
  }

  get #rate(): number {
    return Math.min(1, this.#count / this.#running.length);
  }

  #update(): void {
    const gainedMs = (this.#clock.now - this.#updatedAt) * this.#rate;
    this.#progressMs += gainedMs;
    this.#busyMs += gainedMs * this.#running.length;
    this.#updatedAt = this.#clock.now;
  }

  #setTimer(): void {
    const first = this.#running.peek();
    const delayMs = first ? Math.max(0, doneAt(first) - this.#progressMs) / this.#rate : Infinity;
    if (this.#clock.now + delayMs >= this.#timerAt) return;
    this.#timerAt = this.#clock.now + delayMs;
    this.#clock.after(delayMs, this.#onTimer);
  }

  readonly #onTimer = (): void => {
    if (this.#clock.now < this.#timerAt) return;
    this.#timerAt = Infinity;
    const dueMs = this.progressMs + toleranceMs;
    while (this.#running.length > 0 && doneAt(this.#running.peek()!) <= dueMs) this.#running.pop()!.advance();
    this.#setTimer();
  };
}
