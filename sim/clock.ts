// The virtual clock of the stream simulator and of the models in tuning/. Time jumps from one timer to the next, so a
// simulation never really waits.

interface Timer {
  at: number;
  order: number;
  action: () => void;
}

const isBefore = (a: Timer, b: Timer): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

/** The timers are kept in a binary heap. Times are in milliseconds. */
export class Clock {
  now = 0;
  readonly #heap: Timer[] = [];
  #timerCount = 0;

  after(delayMs: number, action: () => void): void {
    const heap = this.#heap;
    const entry = { at: this.now + delayMs, order: this.#timerCount++, action };
    let at = heap.length;
    for (; at > 0 && isBefore(entry, heap[(at - 1) >> 1]!); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1]!;
    heap[at] = entry;
  }

  every(periodMs: number, action: () => void): void {
    this.after(periodMs, () => {
      action();
      this.every(periodMs, action);
    });
  }

  runUntil(isDone: () => boolean): void {
    while (!isDone() && this.#heap.length > 0) {
      const { at, action } = this.#pop();
      this.now = at;
      action();
    }
  }

  #pop(): Timer {
    const heap = this.#heap;
    const [first, last] = [heap[0]!, heap.pop()!];
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * child + 1) {
      if (heap[child + 1] && isBefore(heap[child + 1]!, heap[child]!)) child++;
      if (isBefore(last, heap[child]!)) break;
      heap[at] = heap[child]!;
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}
