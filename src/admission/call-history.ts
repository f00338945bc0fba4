// Remembers when a service accepted calls, so that `Pacer` can repeat that timing. Calls are numbered from 0, and those
// that began at almost the same time share one entry.

/** The times are exact to this share of the history's span. More entries are more exact, but take more memory. */
const resolution = 1 / 256;
/** Older calls are forgotten, so a quota's window can be no longer than this. */
const spanMsMax = 3_600_000;

/** Rates count as the same down to this share. Lower includes more of a slow start in the window. */
const sameRateShare = 0.9;

export class CallHistory {
  /** How many calls were accepted, counting those that may still be refused. */
  count = 0;
  /** By entry: when its first call began, and that call's number. */
  readonly #times: number[] = [];
  readonly #firstCalls: number[] = [];

  /** `windowMs` is the span that matters, if that is known. */
  add(now: number, windowMs: number): void {
    const times = this.#times;
    const last = times.length - 1;
    if (last < 0 || now - times[last]! > resolution * Math.min(windowMs, now - times[0]!)) {
      times.push(now);
      this.#firstCalls.push(this.count);
      if (times.length * resolution > 32 || now - times[0]! > 2 * spanMsMax) this.#forget(now);
    }
    this.count++;
  }

  /** Takes back a call that was refused. Refusals come quickly, so it is one of the last. */
  removeLast(): void {
    if (--this.count > this.#firstCalls.at(-1)!) return;
    this.#times.pop();
    this.#firstCalls.pop();
  }

  /** When the call began. A call that was forgotten counts as very old. */
  timeOf(call: number): number {
    return this.#times[countUpTo(this.#firstCalls, call) - 1] ?? -Infinity;
  }

  /** How many calls had begun by `time`. */
  countAt(time: number): number {
    return this.#firstCalls[countUpTo(this.#times, time)] ?? this.count;
  }

  /**
   * Looks at the stretches of calls that begin at or after `firstCall` and end before `endCall`, at `time`. Returns the
   * first call of the stretch with the highest rate. If several have about that rate, the longest counts.
   */
  busiestFrom(firstCall: number, endCall: number, time: number): number {
    const first = Math.max(0, countUpTo(this.#firstCalls, firstCall) - 1);
    const calls = this.#firstCalls.slice(first, countUpTo(this.#firstCalls, endCall - 1));
    const rates = calls.map((call, entry) => (endCall - call) / (time - this.#times[first + entry]!));
    const highest = Math.max(...rates);
    return calls[rates.findIndex((rate) => rate >= sameRateShare * highest)] ?? endCall;
  }

  #forget(now: number): void {
    const dropped = Math.max(countUpTo(this.#times, now - spanMsMax), this.#times.length - 16 / resolution);
    this.#times.splice(0, dropped);
    this.#firstCalls.splice(0, dropped);
  }
}

/** How many numbers of a sorted list are at most `value`. */
function countUpTo(sorted: number[], value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle]! <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
