// The stored form of the results of closing items, which the engine adds to close windows. They have rows of their own,
// because chunks hold the results of consecutive inputs. Readers of a stream's results merge the two.
import type { Closing, KeyedCommit, StreamKeyStore } from "../store/stream-keys.ts";
import { resultChunks, resultsIn } from "./chunks.ts";
import type { ItemEntry, ItemResult } from "./core/entry.ts";

/** How many results one query reads. More takes fewer queries, but more memory. */
export const closingsPerPage = 256;

export function closedRows(entries: readonly ItemEntry[]): KeyedCommit["closed"] {
  return entries.flatMap(({ closing, result, isVoid }) => {
    if (!closing) return [];
    return [
      { closing, result: isVoid ? undefined : resultChunks([result!])[0]!.data, hasFailed: "failure" in result! },
    ];
  });
}

export function closingResult({ result: data, ...closing }: Closing & { result: Buffer }): ItemResult {
  return { ...resultsIn({ kind: "results", first: closing.position - 1, count: 1, data })[0]!, closing };
}

/** Reads the results of a stream's closing items in order, as a reader of its other results gets to their places. */
export class ClosingReader {
  readonly #store: StreamKeyStore;
  readonly #stream: number;
  #after: Pick<Closing, "position" | "id">;
  #page: (Closing & { result: Buffer })[] = [];
  /** No closing item with fewer inputs before it remains to be read. */
  #knownBelow = 0;

  /** Begins after this closing item. With the id -1, it begins with the first at that position. */
  constructor(store: StreamKeyStore, stream: number, after: Pick<Closing, "position" | "id">) {
    this.#store = store;
    this.#stream = stream;
    this.#after = after;
  }

  /** Whether `before` may yield anything. It saves a promise for each input's result. */
  mayHave(item: number): boolean {
    return item >= (this.#page[0]?.position ?? this.#knownBelow);
  }

  /** Yields the results that come before the input `item`. `committed` is how many inputs are known to have a result. */
  async *before(item: number, committed: number): AsyncGenerator<ItemResult> {
    for (;;) {
      if (this.#page.length === 0)
        this.#page = await this.#store.finishedClosings(this.#stream, this.#after, committed, closingsPerPage);
      // More closing items may yet finish after the last committed input, but none before it.
      if (this.#page.length === 0) return void (this.#knownBelow = committed);
      if (this.#page[0]!.position > item) return;
      const row = this.#page.shift()!;
      this.#after = row;
      yield closingResult(row);
    }
  }
}
