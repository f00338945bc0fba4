// Makes commits cheap for a scan or a window with very many keys. The stream's owner passes its reads and writes of
// keyed states through this class.
//
// Keys that are scattered over a large table each cost a page to write. So a commit with many small states appends them
// to a journal as one row, and they are kept in memory. When the journal is full, its states are merged into the table
// in the order of their keys, a slice with each commit, and its rows are then deleted. This is a log-structured merge
// with two levels. A restart reads the journal, whose size is bounded.
import type { KeyChanges, KeyedCommit, KeyValue, OpenWindow, StreamKeyStore } from "../store/stream-keys.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { decodeJournalRow, encodeJournalRow, HeldStates, type JournalPart } from "./journal-level.ts";

export interface JournalLimits {
  /** A larger journal shares each page's write among more keys, but takes memory and slows a restart. */
  entries: number;
  bytes: number;
  /** A commit with fewer states, or a larger state, goes straight to the table, since the journal would save little. */
  commitEntriesMin: number;
  stateBytesMax: number;
}

const defaultLimits: JournalLimits = { entries: 2 ** 17, bytes: 2 ** 24, commitEntriesMin: 256, stateBytesMax: 512 };
/** Each commit merges at least this share of the full journal, so that a stream that has gone quiet finishes too. */
const mergedShareMin = 1 / 64;

/** How many keys of a commit are compared with those of the last. More judge better, but take longer. */
const sampledKeys = 16;

/** By step. */
type Level = Map<string, HeldStates>;

export class KeyJournal {
  readonly #store: StreamKeyStore;
  readonly #limits: JournalLimits;
  readonly #opened: Promise<void>;
  /** The states in the rows that are not being merged, and how full those rows make the journal, from 0 to 1. */
  #recent: Level = new Map();
  #fullness = 0;
  #nextRow = 0;
  /** By step: some keys of its last large commit. */
  readonly #samples = new Map<string, string[]>();
  /** The states of the rows below `endRow`, their keys in order, and the share of them that is in the table. */
  #merge: { states: Level; keys: Map<string, string[]>; endRow: number; share: number } | undefined;
  /**
   * By step: the journal has newer states for all the table's open windows up to this one, so a search starts after it.
   * The map is replaced when that may have ceased to hold, which also voids what a search under way adds to it.
   */
  #outdatedUpTo = new Map<string, OpenWindow>();

  constructor(store: StreamKeyStore, stream: number, graph: WorkflowGraph, limits = defaultLimits) {
    this.#store = store;
    this.#limits = limits;
    this.#opened = this.#open(stream, graph);
    // The first read or commit meets the error.
    this.#opened.catch(() => {});
  }

  async #open(stream: number, graph: WorkflowGraph): Promise<void> {
    for (const { number, data } of await this.#store.journal(stream)) {
      for (const part of decodeJournalRow(data))
        if (graph.steps.some(({ name, keyed }) => keyed && name === part[0])) this.#hold(part);
      this.#nextRow = number + 1;
      // What a restart finds is merged at once, so that restarts cannot make the journal grow.
      this.#fullness = 1;
    }
  }

  async load(stream: number, step: string, keys: readonly string[]): Promise<Map<string, KeyValue>> {
    await this.#opened;
    const [recent, merging] = this.#levelsOf(step);
    const held: [string, KeyValue][] = [];
    const others = keys.filter((key) => {
      const value = recent?.get(key) ?? merging?.get(key);
      if (value) held.push([key, value]);
      return !value;
    });
    const found = others.length > 0 ? await this.#store.load(stream, step, others) : new Map<string, KeyValue>();
    for (const [key, value] of held) found.set(key, value);
    return found;
  }

  /** Like `StreamKeyStore.findOpen`, but the journal's state of a key counts in place of the table's. */
  async findOpen(stream: number, step: string, seenMsMax: number, count: number): Promise<OpenWindow[]> {
    await this.#opened;
    const [recent, merging] = this.#levelsOf(step);
    const outdatedUpTo = this.#outdatedUpTo;
    const held = [merging?.findOpen(seenMsMax, count, recent), recent?.findOpen(seenMsMax, count)];
    const inTable: OpenWindow[] = [];
    for (let after = outdatedUpTo.get(step), isLast = false; !isLast && inTable.length < count;) {
      const page = await this.#store.findOpen(stream, step, seenMsMax, count, after);
      for (const row of page) {
        if (!recent?.has(row.key) && !merging?.has(row.key)) inTable.push(row);
        else if (inTable.length === 0) outdatedUpTo.set(step, row);
      }
      [after, isLast] = [page.at(-1), page.length < count];
    }
    // A key may have left the table for the journal during the reads, but it is still found only once.
    const found = new Map([
      ...inTable.map(({ key, seenMs }) => [key, seenMs] as const),
      ...held.flatMap((all) => all ?? []),
    ]);
    const windows = [...found].map(([key, seenMs]) => ({ key, seenMs }));
    return windows.sort((a, b) => a.seenMs - b.seenMs).slice(0, count);
  }

  /** Returns what to write in place of `commit`. Call it for each commit, once the one before is stored. */
  async rewrite(commit: KeyedCommit): Promise<KeyedCommit> {
    await this.#opened;
    if (this.#merge && this.#merge.share >= 1) [this.#merge, this.#outdatedUpTo] = [undefined, new Map()];
    // Only the table deletes expired states.
    const hasExpired = commit.changes.some(
      ({ step, expiredMs = -1 }) => (this.#recent.get(step)?.firstSeenMs ?? Infinity) <= expiredMs,
    );
    if (!this.#merge && (this.#fullness >= 1 || hasExpired)) this.#beginMerge();
    const parts: JournalPart[] = [];
    const changes = commit.changes.map((change) => this.#divert(change, commit.closed, parts));
    const data = parts.length > 0 ? encodeJournalRow(parts) : undefined;
    const count = parts.reduce((sum, [, entries]) => sum + entries.length, 0);
    const fullness = Math.max(count / this.#limits.entries, (data?.length ?? 0) / this.#limits.bytes);
    this.#fullness += fullness;
    // A merge goes twice as fast as the journal fills, so it ends before the next is due.
    const doneBelow = this.#mergeSlice(changes, Math.max(mergedShareMin, 2 * fullness));
    return { ...commit, changes, journal: { added: data && { number: this.#nextRow++, data }, doneBelow } };
  }

  /** Moves states from the change to `parts`, and returns the rest. */
  #divert(change: KeyChanges, closed: KeyedCommit["closed"], parts: JournalPart[]): KeyChanges {
    const { step, values } = change;
    const { commitEntriesMin, stateBytesMax } = this.#limits;
    const isWorthIt = values.size >= commitEntriesMin && this.#areScattered(change);
    const [recent, merging] = this.#levelsOf(step);
    const [entries, rest] = [[] as JournalPart[1], new Map<string, KeyValue>()];
    const outdatedMs = this.#outdatedUpTo.get(step)?.seenMs ?? -1;
    for (const entry of values) {
      const [key, value] = entry;
      // A key that is in the journal stays there, or a restart would take the journal's older state.
      if ((isWorthIt && value.state.length <= stateBytesMax) || recent?.has(key) || merging?.has(key))
        entries.push(entry);
      else {
        rest.set(key, value);
        if (value.isOpen && value.seenMs <= outdatedMs) this.#outdatedUpTo = new Map();
      }
    }
    // As in the table, a window whose closing item has failed gets no other.
    for (const { closing, hasFailed } of closed) {
      if (!hasFailed || closing.step !== step || values.has(closing.key)) continue;
      const value = recent?.get(closing.key) ?? merging?.get(closing.key);
      if (value?.seenMs === closing.seenMs) entries.push([closing.key, { ...value, isOpen: false }]);
    }
    if (entries.length > 0) {
      parts.push([step, entries.sort((a, b) => a[1].seenMs - b[1].seenMs)]);
      this.#hold(parts.at(-1)!);
    }
    return { ...change, values: rest };
  }

  /**
   * Whether the keys lie among those of the commit before. Keys that come in order, such as serial numbers, share their
   * pages anyway, so the journal would only add work.
   */
  #areScattered({ step, values }: KeyChanges): boolean {
    const keys = [...values.keys()];
    const sample = keys.filter((_, index) => index % Math.ceil(keys.length / sampledKeys) === 0);
    const earlier = this.#samples.get(step) ?? [];
    this.#samples.set(step, sample);
    const isNew = [...sample, ...earlier].sort().map((key) => sample.includes(key));
    const turns = isNew.filter((_, index) => index > 0 && isNew[index] !== isNew[index - 1]).length;
    return turns > sample.length / 3;
  }

  #beginMerge(): void {
    const states = this.#recent;
    const keys = new Map([...states].map(([step, held]) => [step, held.sortedKeys()]));
    this.#merge = { states, keys, endRow: this.#nextRow, share: 0 };
    this.#recent = new Map();
    this.#fullness = 0;
  }

  /** Adds the next share of the merge to the changes. After the last, it returns the end of the rows to delete. */
  #mergeSlice(changes: KeyChanges[], share: number): number | undefined {
    const merge = this.#merge;
    if (!merge) return undefined;
    for (const { step, values } of changes) {
      const keys = merge.keys.get(step) ?? [];
      const [from, to] = [merge.share, merge.share + share].map((part) => Math.floor(part * keys.length));
      const states = merge.states.get(step)!;
      for (const key of keys.slice(from, to)) values.set(key, states.get(key)!);
    }
    merge.share += share;
    return merge.share >= 1 ? merge.endRow : undefined;
  }

  #levelsOf(step: string): [recent: HeldStates | undefined, merging: HeldStates | undefined] {
    return [this.#recent.get(step), this.#merge?.states.get(step)];
  }

  #hold([step, entries]: JournalPart): void {
    if (!this.#recent.has(step)) this.#recent.set(step, new HeldStates());
    const held = this.#recent.get(step)!;
    for (const [key, value] of entries) held.add(key, value);
  }
}
