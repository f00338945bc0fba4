// Decides when a stream releases the copies of outside files that its items have used. Such a copy may never get into a
// row, and any later item may use the same one. So it is released only when all items that were under way at its last use
// are committed. A sweep then frees it, unless a row refers to it or something has used it since. The owner feeds this.
import { isInputSet } from "../files/file-store.ts";
import { hasFiles, type Encoded } from "../values/codec.ts";
import { setsMentionedIn } from "../values/file-table.ts";
import type { ItemEntry } from "./core/entry.ts";

export interface InputRelease {
  sets: Set<string>;
  /** When the last of their items was committed, on the clock of `performance.now`. */
  at: number;
}

/** Each release is a transaction, so the items of this long share one. */
const groupMs = 250;

export class InputReleases {
  readonly #byItem = new Map<number, string[]>();
  readonly #waiting: (InputRelease & { since: number })[] = [];

  /** A task of the item has returned these sets. */
  record(item: number, sets: readonly string[]): void {
    if (sets.length > 0) this.#byItem.set(item, [...(this.#byItem.get(item) ?? []), ...sets]);
  }

  /** A live stream may drop the item, and then commits nothing of its input. So the input counts as used when it arrives. */
  recordArrival(input: Encoded, now: number): void {
    if (hasFiles(input)) this.#addWaiting([...setsMentionedIn(input)].filter(isInputSet), now);
  }

  /** Returns what may be released now that these items are committed. */
  commit(entries: readonly Pick<ItemEntry, "item" | "input" | "arrivedAt" | "result">[], now: number): InputRelease[] {
    // The time of an entry for dropped items is that of the drop, when later items may have arrived already.
    const lastArrival = entries.findLast(({ result }) => !("dropped" in result!))?.arrivedAt ?? -Infinity;
    const due = this.#waiting.splice(0, this.#waiting.findLastIndex(({ at }) => at < lastArrival) + 1);
    for (const { item, input } of entries) {
      if (hasFiles(input)) this.record(item, [...setsMentionedIn(input)].filter(isInputSet));
      const sets = this.#byItem.size > 0 && this.#byItem.get(item);
      if (!sets) continue;
      this.#byItem.delete(item);
      this.#addWaiting(sets, now);
    }
    return due;
  }

  #addWaiting(sets: readonly string[], now: number): void {
    if (!(now - (this.#waiting.at(-1)?.since ?? -Infinity) < groupMs))
      this.#waiting.push({ sets: new Set(), at: now, since: now });
    const group = this.#waiting.at(-1)!;
    group.at = now;
    for (const set of sets) group.sets.add(set);
  }

  /** The stream has stopped, so no item is under way. */
  takeAll(): InputRelease[] {
    return this.#waiting.splice(0);
  }
}
