// Shortens the inputs and the output of a task to text that the dashboard can show. The task routes call it.
import { toJson } from "../values/json.ts";
import type { ApiPreview } from "../client/schemas/runs.ts";

/** The most characters for one value, for all the values of one response, and for a value in a list. */
const charsMax = { perValue: 20_000, total: 400_000, perLine: 300 };

/**
 * Gives the start of a value as JSON. The rest is dropped before encoding, so a huge value costs no more than a small
 * one. `valueCount` is the number of values in the same response.
 */
export function preview(value: unknown, valueCount = 1): ApiPreview {
  return previewOf(value, Math.min(charsMax.perValue, Math.floor(charsMax.total / valueCount)), 2);
}

/** The same for a list, in which a value gets one short line. */
export function linePreview(value: unknown): ApiPreview {
  return previewOf(value, charsMax.perLine);
}

function previewOf(value: unknown, previewChars: number, indent?: number): ApiPreview {
  // `charsLeft` never counts more characters than the JSON will have, so only text beyond the cut is dropped.
  let charsLeft = previewChars;
  const take = <T, U>(items: Iterable<T>, shorten: (item: T) => U): U[] => {
    const kept: U[] = [];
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
    return Object.fromEntries(take(Object.entries(part), ([key, field]) => [key, shorten(field)] as const));
  };
  const text = value === undefined ? "undefined" : toJson(shorten(value), indent);
  return { text: text.slice(0, previewChars), cut: text.length > previewChars };
}
