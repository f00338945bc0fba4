// One level of a `KeyJournal`: the latest states in some of the journal's rows, held in memory. This file also has the
// encoding of a row, which is part of the store's format.
import type { KeyValue } from "../store/stream-keys.ts";
import { pack, unpack } from "../values/pack.ts";

/** The states of one keyed step, in the order of their `seenMs`. */
export type JournalPart = [step: string, entries: [key: string, value: KeyValue][]];

/** A row is this JSON, followed by the states. */
type RowHead = [step: string, keys: string[], seenMs: number[], isOpen: number[]][];

export function encodeJournalRow(parts: readonly JournalPart[]): Buffer {
  const head: RowHead = parts.map(([step, entries]) => [
    step,
    entries.map(([key]) => key),
    entries.map(([, { seenMs }]) => seenMs),
    entries.map(([, { isOpen }]) => Number(isOpen)),
  ]);
  return pack([JSON.stringify(head), ...parts.flatMap(([, entries]) => entries.map(([, { state }]) => state))]);
}

export function decodeJournalRow(data: Buffer): JournalPart[] {
  const parts = unpack(data);
  let at = 1;
  return (JSON.parse(String(parts[0])) as RowHead).map(([step, keys, seenMs, isOpen]) => [
    step,
    keys.map((key, index) => [key, { state: parts[at++]!, seenMs: seenMs[index]!, isOpen: isOpen[index] === 1 }]),
  ]);
}

/** The state is Latin-1 text, which takes a fraction of the memory of a buffer. */
type HeldValue = Omit<KeyValue, "state"> & { state: string };

/** The states of one keyed step in one level. */
export class HeldStates {
  /** The earliest `seenMs` of any state that was added. */
  firstSeenMs = Infinity;
  readonly #values = new Map<string, HeldValue>();
  /** By key, the longest silent first: the `seenMs` of the keys that have an open window. */
  #open = new Map<string, number>();
  /** A late item leaves its key's `seenMs` as it was, so `#open` may get out of order. */
  #isSorted = true;
  #lastSeenMs = 0;

  /** It is quickest to add states in the order of their `seenMs`. */
  add(key: string, { state, seenMs, isOpen }: KeyValue): void {
    this.#values.set(key, { state: state.toString("latin1"), seenMs, isOpen });
    this.firstSeenMs = Math.min(this.firstSeenMs, seenMs);
    if (this.#open.size > 0) this.#open.delete(key);
    if (!isOpen) return;
    this.#open.set(key, seenMs);
    this.#isSorted &&= seenMs >= this.#lastSeenMs;
    this.#lastSeenMs = Math.max(this.#lastSeenMs, seenMs);
  }

  has(key: string): boolean {
    return this.#values.has(key);
  }

  get(key: string): KeyValue | undefined {
    const held = this.#values.get(key);
    return held && { state: Buffer.from(held.state, "latin1"), seenMs: held.seenMs, isOpen: held.isOpen };
  }

  sortedKeys(): string[] {
    return [...this.#values.keys()].sort();
  }

  /** Like `StreamKeyStore.findOpen`. It leaves out the keys that `newer` has. */
  findOpen(seenMsMax: number, count: number, newer?: HeldStates): [key: string, seenMs: number][] {
    if (!this.#isSorted) this.#open = new Map([...this.#open].sort((a, b) => a[1] - b[1]));
    this.#isSorted = true;
    const found: [string, number][] = [];
    for (const entry of this.#open) {
      if (entry[1] > seenMsMax || found.length === count) break;
      if (newer?.has(entry[0])) this.#open.delete(entry[0]);
      else found.push(entry);
    }
    return found;
  }
}
