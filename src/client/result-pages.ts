// Reads one page of a stream's stored results, with those of its closing items in their places. result-feed.ts calls it.
// A closing item's `position` is the number of inputs before it.
import type { Store } from "../store/store.ts";
import type { StreamProgress } from "../store/stream-history.ts";
import { resultsIn } from "../streams/chunks.ts";
import { closingResult, closingsPerPage } from "../streams/closing-results.ts";
import { itemsIn, type ItemResult } from "../streams/core/entry.ts";
import { noClosing, type ResultCursor } from "./result-cursor.ts";

export interface ResultPage {
  results: ItemResult[];
  /** Where the next page begins. */
  cursor: ResultCursor;
  /** Nothing more is stored before the end that the caller gave. */
  isLast: boolean;
  /** A trim during the read may have left results out, so the caller must check that there was none. */
  mayHaveHoles: boolean;
}

/** The part of a stored result from the item `from` on. One result may stand for several dropped items. */
function partFrom(result: ItemResult, from: number): ItemResult[] {
  const skipped = from - result.item;
  if (skipped <= 0) return [result];
  return skipped < itemsIn(result) ? [{ item: from, dropped: itemsIn(result) - skipped }] : [];
}

/** Reads no further than the stream's `committed` inputs. */
export async function readResultPage(
  store: Store,
  { key, committed, closings: closingCount }: Pick<StreamProgress, "key" | "committed" | "closings">,
  cursor: ResultCursor,
  onlyFailed: boolean,
): Promise<ResultPage> {
  const from = cursor.item + 1;
  const after = { position: from, id: cursor.closingId };
  const found = closingCount > 0 ? await store.streamKeys.finishedClosings(key, after, committed, closingsPerPage) : [];
  const isCut = found.length === closingsPerPage;
  const end = isCut ? found.at(-1)!.position : Math.max(from, committed);
  const chunks = from < end ? await store.streamHistory.results(key, from, onlyFailed) : [];
  const lastChunk = chunks.at(-1);
  const to = lastChunk ? Math.min(end, lastChunk.first + lastChunk.count) : end;

  const closings = found.filter(({ position }) => position <= to);
  const results = chunks.flatMap(resultsIn).flatMap((result) => (result.item < to ? partFrom(result, from) : []));
  // The sort is stable, so a closing item stays behind the input whose number it has.
  const merged =
    closings.length > 0 ? [...results, ...closings.map(closingResult)].sort((a, b) => a.item - b.item) : results;
  const lastClosing = [after, ...closings].findLast(({ position }) => position === to);
  return {
    results: onlyFailed ? merged.filter((result) => "failure" in result) : merged,
    cursor: { item: to - 1, closingId: lastClosing?.id ?? noClosing },
    isLast: !isCut && to >= committed,
    // A trim deletes the oldest chunks first, so none is missing after a chunk that has the first wanted item.
    mayHaveHoles: closingCount > 0 || (from < end && (chunks[0]?.first ?? end) > from),
  };
}
