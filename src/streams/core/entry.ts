import type { TaskFailure } from "../../store/records.ts";
import type { StreamChunk } from "../../store/streams.ts";
import { encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { pack, unpack } from "../../values/pack.ts";
import type { RestartHistory } from "../transport/protocol.ts";

/** What became of an item, or of a row of items that a live stream dropped. */
export type ItemResult =
  { item: number; value: Encoded } | { item: number; failure: TaskFailure } | { item: number; dropped: number };

/** An item at its owner, from its arrival to its commit. */
export interface ItemEntry {
  item: number;
  input: Encoded;
  arrivedAt: number;
  admittedAt: number;
  result?: ItemResult;
  /** By step: the state in which it left each scan that took it. */
  states?: [number, Encoded][];
  /** Present once it has had to start again. */
  history?: ItemHistory;
}

/** What befell an item on its earlier starts. */
export interface ItemHistory extends RestartHistory {
  /** Crashes that it may have caused, and among those that it did cause, how many by which task. */
  suspicions: number;
  crashCounts: Map<number, number>;
  /** It must have the processors to itself. */
  isIsolated: boolean;
  /** It is not to be tried again. */
  finalFailure?: TaskFailure;
}

export function itemsIn(result: ItemResult): number {
  return "dropped" in result ? result.dropped : 1;
}

export function resultBytes(result: ItemResult): number {
  return "value" in result ? result.value.length : 0;
}

/** The bytes of a finished item's result and states. */
export function heldBytesOf({ result, states }: ItemEntry): number {
  return resultBytes(result!) + (states?.reduce((sum, [, state]) => sum + state.length, 0) ?? 0);
}

/** No encoded value starts with it. */
const FAILED_INPUT = 255;

/** An input that cannot be stored fails its item and not the stream, so its error is stored in its place. */
export function encodeInput(value: unknown): Encoded {
  try {
    return encode(value, "the input");
  } catch (error) {
    const { name, message } = toFailure(error);
    return Buffer.concat([Buffer.of(FAILED_INPUT), encode({ task: "(input)", attempt: 0, name, message })]);
  }
}

export function inputFailureIn(input: Encoded): TaskFailure | undefined {
  return input[0] === FAILED_INPUT ? (JSON.parse(input.toString("utf8", 1)) as TaskFailure) : undefined;
}

const chunkBytesMax = 4 * 2 ** 20;

function* sliceByBytes<T>(all: readonly T[], sizeOf: (element: T) => number): Generator<T[]> {
  for (let from = 0, to = 0; from < all.length; from = to) {
    for (let bytes = 0; to < all.length && bytes < chunkBytesMax; to++) bytes += sizeOf(all[to]!);
    yield all.slice(from, to);
  }
}

// Chunks are part of the store's format. One of inputs is the packed inputs. One of results is a JSON list of the
// failures and the counts of drops, each with its place, and then the values.

export function inputChunks(first: number, inputs: readonly Encoded[]): StreamChunk[] {
  return Array.from(
    sliceByBytes(inputs, ({ length }) => length),
    (slice) => ({
      kind: "inputs",
      first: (first += slice.length) - slice.length,
      count: slice.length,
      data: pack(slice),
    }),
  );
}

export function inputsIn({ data }: StreamChunk): Encoded[] {
  return unpack(data);
}

type NonValue = [index: number, nonValue: TaskFailure | number];

export function resultChunks(results: readonly ItemResult[]): StreamChunk[] {
  return Array.from(sliceByBytes(results, resultBytes), (slice) => {
    const nonValues: NonValue[] = [];
    const values = slice.map((result, index) => {
      if ("value" in result) return result.value;
      nonValues.push([index, "failure" in result ? result.failure : result.dropped]);
      return UNDEFINED;
    });
    const [first, last] = [slice[0]!.item, slice.at(-1)!];
    const data = pack([Buffer.from(JSON.stringify(nonValues)), ...values]);
    return { kind: "results", first, count: last.item + itemsIn(last) - first, data };
  });
}

export function resultsIn({ first, data }: StreamChunk): ItemResult[] {
  const [head, ...values] = unpack(data);
  const nonValues = new Map(JSON.parse(String(head)) as NonValue[]);
  let next = first;
  return values.map((value, index) => {
    const [item, nonValue] = [next, nonValues.get(index)];
    const result = !nonValue
      ? { item, value }
      : typeof nonValue === "number"
        ? { item, dropped: nonValue }
        : { item, failure: nonValue };
    next += itemsIn(result);
    return result;
  });
}
