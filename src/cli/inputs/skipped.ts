// Tells the user about the lines of a file of inputs that gave no record. The readers of CSV and JSON Lines call it.
import { plural } from "../../values/units.ts";

export type Warn = (message: string) => void;

/** After this many messages, further lines are only counted. */
const messagesMax = 10;

export class SkippedLines {
  readonly #name: string;
  readonly #warn: Warn;
  /** The adjacent lines that were skipped last, and that have not been reported yet. */
  #range: { first: number; last: number; reason: string } | undefined;
  #messages = 0;
  /** The number of lines skipped after `messagesMax` was reached, by reason. */
  readonly #unreported = new Map<string, number>();

  constructor(name: string, warn: Warn) {
    this.#name = name;
    this.#warn = warn;
  }

  /**
   * Records the lines from `first` to `last` as skipped. Adjacent lines with the same reason share a message. A count
   * is kept for each reason, so a reason must be a fixed text.
   */
  add(reason: string, first: number, last = first): void {
    if (last < first) return;
    if (this.#range?.reason !== reason || this.#range.last + 1 !== first) this.flush();
    this.#range = { first: this.#range?.first ?? first, last, reason };
  }

  /**
   * Reports the lines that were skipped last. It is called before each record, so that the user of a stream sees the
   * warning at once.
   */
  flush(): void {
    if (!this.#range) return;
    const { first, last, reason } = this.#range;
    this.#range = undefined;
    if (++this.#messages > messagesMax)
      this.#unreported.set(reason, (this.#unreported.get(reason) ?? 0) + last - first + 1);
    else this.#warn(`skipped ${first === last ? "line" : `lines ${first} to`} ${last} of ${this.#name}: ${reason}`);
  }

  end(): void {
    this.flush();
    for (const [reason, count] of this.#unreported)
      this.#warn(`skipped ${plural(count, "more line")} of ${this.#name}: ${reason}`);
  }
}
