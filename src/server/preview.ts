import { toJson } from "../values/json.ts";
import type { ApiPreview } from "../client/schemas/runs.ts";

/** Of one value, and of all that are shown together. */
const charsMax = { perValue: 20_000, total: 400_000 };

/** The start of a value as JSON. What could not be shown is dropped first, so a huge value costs no more than a small one. */
export function preview(value: unknown, valueCount = 1): ApiPreview {
  const previewChars = Math.min(charsMax.perValue, Math.floor(charsMax.total / valueCount));
  // Each piece that is kept takes at least the room that is counted for it, so whatever is dropped lies past the cut.
  let charsLeft = previewChars;
  const take = <T>(items: Iterable<T>, shorten: (item: T) => unknown): unknown[] => {
    const kept: unknown[] = [];
    for (const item of items) {
      if (charsLeft-- < 0) break;
      kept.push(shorten(item));
    }
    return kept;
  };
  const shorten = (part: unknown): unknown => {
    if (part instanceof ArrayBuffer) return shorten(Buffer.from(part));
    if (typeof part === "string" || Buffer.isBuffer(part)) {
      const kept = Math.max(0, charsLeft);
      charsLeft -= part.length;
      return typeof part === "string" ? part.slice(0, kept) : part.subarray(0, kept);
    }
    if (part === null || typeof part !== "object" || part instanceof Date) return part;
    if (Symbol.iterator in part) return take(part as Iterable<unknown>, shorten);
    return Object.fromEntries(
      take(Object.entries(part), ([key, field]) => [key, shorten(field)]) as [string, unknown][],
    );
  };
  const text = value === undefined ? "undefined" : toJson(shorten(value), 2);
  return { text: text.slice(0, previewChars), cut: text.length > previewChars };
}
