// Packs a stream's inputs and results into chunks, each of which is one row in the store. Commits pack them, and a
// resumed session unpacks them. The encoding is part of the store's format. To pack is to join byte strings, each with
// its length. A chunk of inputs is just the packed inputs. A chunk of results is a JSON list of the failures and the
// counts of dropped items, each with its index, followed by the values.
import type { TaskFailure } from "../store/records.ts";
import type { StreamChunk } from "../store/streams.ts";
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import { pack, unpack } from "../values/pack.ts";
import { itemsIn, resultBytes, type ItemResult } from "./core/entry.ts";

/** Larger chunks mean fewer rows, but more memory for whoever reads one item. */
const chunkBytesMax = 4 * 2 ** 20;

function sliceByBytes<T>(all: readonly T[], sizeOf: (element: T) => number): T[][] {
  const slices: T[][] = [];
  for (let from = 0, to = 0; from < all.length; from = to) {
    for (let bytes = 0; to < all.length && bytes < chunkBytesMax; to++) bytes += sizeOf(all[to]!);
    slices.push(all.slice(from, to));
  }
  return slices;
}

/** `first` is the number of the first input's item. */
export function inputChunks(first: number, inputs: readonly Encoded[]): StreamChunk[] {
  return sliceByBytes(inputs, ({ length }) => length).map((slice) => {
    first += slice.length;
    return { kind: "inputs", first: first - slice.length, count: slice.length, data: pack(slice) };
  });
}

/**
 * A result that has no value: a failure, the number of consecutive items that a live stream dropped, or a skip. The
 * windows that a failed item has closed are an encoded value in Base64.
 * A late item has an entry even if it has a value, with `false` and the windows that it has missed, also in Base64.
 */
type NonValue = [
  index: number,
  nonValue: TaskFailure | number | "skipped" | false,
  closedWindows?: string,
  late?: string,
];

function nonValueOf(result: ItemResult): NonValue[1] {
  if ("value" in result) return false;
  return "failure" in result ? result.failure : "dropped" in result ? result.dropped : "skipped";
}

export function resultChunks(results: readonly ItemResult[]): StreamChunk[] {
  return sliceByBytes(results, resultBytes).map((slice) => {
    const nonValues: NonValue[] = [];
    const values = slice.map((result, index) => {
      if ("value" in result && !result.late) return result.value;
      nonValues.push([index, nonValueOf(result)]);
      if (result.late) nonValues.at(-1)![3] = result.late.toString("base64");
      if ("value" in result) return result.value;
      if ("failure" in result && result.closedWindows) nonValues.at(-1)![2] = result.closedWindows.toString("base64");
      // In the place of its value, a failure has its position in the source.
      return ("failure" in result && result.position) || UNDEFINED;
    });
    const [first, last] = [slice[0]!.item, slice.at(-1)!];
    const data = pack([Buffer.from(JSON.stringify(nonValues)), ...values]);
    const hasFailures = nonValues.some(([, nonValue]) => typeof nonValue === "object");
    return { kind: "results", first, count: last.item + itemsIn(last) - first, data, hasFailures };
  });
}

export function resultsIn({ first, data }: StreamChunk): ItemResult[] {
  const [head, ...values] = unpack(data);
  const nonValues = new Map((JSON.parse(String(head)) as NonValue[]).map((entry) => [entry[0], entry]));
  let next = first;
  return values.map((value, index) => {
    const item = next;
    const [, nonValue, closedWindows, late] = nonValues.get(index) ?? [];
    const result: ItemResult = !nonValue
      ? { item, value }
      : typeof nonValue === "number"
        ? { item, dropped: nonValue }
        : nonValue === "skipped"
          ? { item, skipped: true }
          : { item, failure: nonValue, ...(!value.equals(UNDEFINED) && { position: value }) };
    if (closedWindows && "failure" in result) result.closedWindows = Buffer.from(closedWindows, "base64");
    if (late) result.late = Buffer.from(late, "base64");
    next += itemsIn(result);
    return result;
  });
}
