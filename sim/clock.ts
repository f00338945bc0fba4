// The virtual clock of the stream simulator and of the models in tuning/. Time jumps from one timer to the next, so a
// simulation never really waits.

/**
 * The timers are kept in a binary heap, ordered by their time and then by the order in which they were set. The heap is
 * three parallel arrays, because an object for each timer would take most of a simulation's time. Times are in
 * milliseconds.
 */
export class Clock {
  now = 0;
  readonly #times: number[] = [];
  readonly #orders: number[] = [];
  readonly #actions: (() => void)[] = [];
  #timerCount = 0;

  after(delayMs: number, action: () => void): void {
    const time = this.now + delayMs;
    let at = this.#times.length;
    for (; at > 0 && time < this.#times[(at - 1) >> 1]!; at = (at - 1) >> 1) this.#move((at - 1) >> 1, at);
    this.#times[at] = time;
    this.#orders[at] = this.#timerCount++;
    this.#actions[at] = action;
  }

  every(periodMs: number, action: () => void): void {
    this.after(periodMs, () => {
      action();
      this.every(periodMs, action);
    });
  }

  runUntil(isDone: () => boolean): void {
    while (!isDone() && this.#times.length > 0) {
      const action = this.#actions[0]!;
      this.now = this.#times[0]!;
      this.#removeFirst();
      action();
    }
  }

  #removeFirst(): void {
    const last = this.#times.length - 1;
    let at = 0;
    for (let child = 1; child < last; at = child, child = 2 * child + 1) {
      if (this.#isBefore(child + 1, child)) child++;
      if (!this.#isBefore(child, last)) break;
      this.#move(child, at);
    }
    this.#move(last, at);
    this.#times.pop();
    this.#orders.pop();
    this.#actions.pop();
  }

  #isBefore(a: number, b: number): boolean {
    const times = this.#times;
    return times[a]! < times[b]! || (times[a] === times[b] && this.#orders[a]! < this.#orders[b]!);
  }

  #move(from: number, to: number): void {
    this.#times[to] = this.#times[from]!;
    this.#orders[to] = this.#orders[from]!;
    this.#actions[to] = this.#actions[from]!;
  }
}
