// Keeps the highest recent value of some figure about calls, such as their load, for `AdaptiveLimit`. Age is counted in
// calls and not in time, so nothing is forgotten while a service is idle or refuses everything.

/**
 * The maximum covers two generations of calls. A generation ends when a call that began well inside it has succeeded.
 */
export class RecentMax {
  readonly #none: number;
  #current: number;
  #previous: number;
  #firstCall = 0;
  /** The highest value of the generation before those two. */
  older: number;

  /** `none` is the value while there is no other. */
  constructor(none = 0) {
    this.#current = this.#previous = this.older = this.#none = none;
  }

  get value(): number {
    return Math.max(this.#current, this.#previous);
  }

  add(value: number): void {
    this.#current = Math.max(this.#current, value);
  }

  /** Called when the call with the number `call` succeeds. A generation has at least `length` calls. */
  age(call: number, nextCall: number, length: number): void {
    if (call < this.#firstCall + length) return;
    this.older = this.#previous;
    [this.#previous, this.#current, this.#firstCall] = [this.#current, this.#none, nextCall];
  }
}
