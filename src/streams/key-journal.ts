// Makes commits cheap for a scan with very many keys. The stream's owner passes its reads and writes of keyed states
// through this class.
//
// Keys that are scattered over a large table each cost a page to write. So a commit with many small states appends them
// to a journal as one row, and they are kept in memory. When the journal is full, its states are merged into the table
// in the order of their keys, a slice with each commit, and its rows are then deleted. This is a log-structured merge
// with two levels. A restart reads the journal, whose size is bounded.
import type { KeyChanges, KeyedCommit, KeyValue, StreamKeyStore } from "../store/stream-keys.ts";
import { pack, unpack } from "../values/pack.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";

interface JournalLimits {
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

/** By step and key. A state is kept as Latin-1 text, which takes a fraction of the memory of a buffer. */
type States = Map<string, Map<string, string>>;

export class KeyJournal implements Pick<StreamKeyStore, "load" | "findOpen"> {
  readonly #store: StreamKeyStore;
  readonly #graph: WorkflowGraph;
  readonly #limits: JournalLimits;
  readonly #opened: Promise<void>;
  /** The states in the rows that are not being merged, and how full those rows make the journal, from 0 to 1. */
  #recent: States = new Map();
  #fullness = 0;
  #nextRow = 0;
  /** By step: some keys of its last large commit. */
  readonly #samples = new Map<string, string[]>();
  /** The states of the rows below `endRow`, their keys in order, and the share of them that is in the table. */
  #merge: { states: States; keys: Map<string, string[]>; endRow: number; share: number } | undefined;
  /** The journal keeps no times, so its states count as just seen. That matters only if a scan gains `expire`. */
  #idleMs: number;

  constructor(
    store: StreamKeyStore,
    { key, idleMs }: { key: number; idleMs: number },
    graph: WorkflowGraph,
    limits = defaultLimits,
  ) {
    this.#store = store;
    this.#graph = graph;
    this.#limits = limits;
    this.#idleMs = idleMs;
    this.#opened = this.#open(key);
    // The first read or commit meets the error.
    this.#opened.catch(() => {});
  }

  async #open(stream: number): Promise<void> {
    for (const { number, data } of await this.#store.journal(stream)) {
      const [head, ...states] = unpack(data);
      let at = 0;
      for (const [step, keys] of JSON.parse(String(head)) as [string, string[]][]) {
        const isKept = this.#graph.steps.some(({ name, keyed }) => keyed && name === step);
        const recent = isKept ? this.#recentOf(step) : undefined;
        for (const key of keys) recent?.set(key, states[at++]!.toString("latin1"));
        if (!recent) at += keys.length;
      }
      this.#nextRow = number + 1;
      // What a restart finds is merged at once, so that restarts cannot make the journal grow.
      this.#fullness = 1;
    }
  }

  async load(stream: number, step: string, keys: readonly string[]): Promise<Map<string, KeyValue>> {
    await this.#opened;
    const held: [string, KeyValue][] = [];
    const others = keys.filter((key) => {
      const state = this.#stateOf(step, key);
      if (state !== undefined) held.push([key, this.#toValue(state)]);
      return state === undefined;
    });
    const found = others.length > 0 ? await this.#store.load(stream, step, others) : new Map<string, KeyValue>();
    for (const [key, value] of held) found.set(key, value);
    return found;
  }

  /** A window's states are never in the journal. */
  findOpen(...search: Parameters<StreamKeyStore["findOpen"]>): ReturnType<StreamKeyStore["findOpen"]> {
    return this.#store.findOpen(...search);
  }

  /** Returns what to write in place of `commit`. Call it for each commit, once the one before is stored. */
  async rewrite(commit: KeyedCommit, idleMs: number): Promise<KeyedCommit> {
    await this.#opened;
    this.#idleMs = idleMs;
    if (this.#merge && this.#merge.share >= 1) this.#merge = undefined;
    if (!this.#merge && this.#fullness >= 1) this.#beginMerge();
    const added: [step: string, keys: string[]][] = [];
    const states: Buffer[] = [];
    const changes = commit.changes.map((change) => this.#divert(change, added, states));
    const data = states.length > 0 ? pack([JSON.stringify(added), ...states]) : undefined;
    const fullness = Math.max(states.length / this.#limits.entries, (data?.length ?? 0) / this.#limits.bytes);
    this.#fullness += fullness;
    // A merge goes twice as fast as the journal fills, so it ends before the next is due.
    const doneBelow = this.#mergeSlice(changes, Math.max(mergedShareMin, 2 * fullness));
    return { ...commit, changes, journal: { added: data && { number: this.#nextRow++, data }, doneBelow } };
  }

  /** Moves states from the change to `added` and `states`, and returns the rest. */
  #divert(change: KeyChanges, added: [string, string[]][], states: Buffer[]): KeyChanges {
    const { step, values, expiredMs } = change;
    const { commitEntriesMin, stateBytesMax } = this.#limits;
    const isScan = this.#graph.steps.find(({ name }) => name === step)!.verb === "scan";
    const isWorthIt =
      isScan && expiredMs === undefined && values.size >= commitEntriesMin && this.#areScattered(change);
    const [keys, rest, recent] = [[] as string[], new Map<string, KeyValue>(), this.#recentOf(step)];
    for (const [key, value] of values) {
      // A key that is in the journal stays there, or a restart would take the journal's older state.
      if ((isWorthIt && value.state.length <= stateBytesMax) || this.#stateOf(step, key) !== undefined) {
        keys.push(key);
        states.push(value.state);
        recent.set(key, value.state.toString("latin1"));
      } else rest.set(key, value);
    }
    if (keys.length > 0) added.push([step, keys]);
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
    const keys = new Map([...states].map(([step, byKey]) => [step, [...byKey.keys()].sort()]));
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
      for (const key of keys.slice(from, to)) values.set(key, this.#toValue(states.get(key)!));
    }
    merge.share += share;
    return merge.share >= 1 ? merge.endRow : undefined;
  }

  #stateOf(step: string, key: string): string | undefined {
    return this.#recent.get(step)?.get(key) ?? this.#merge?.states.get(step)?.get(key);
  }

  #recentOf(step: string): Map<string, string> {
    if (!this.#recent.has(step)) this.#recent.set(step, new Map());
    return this.#recent.get(step)!;
  }

  #toValue(state: string): KeyValue {
    return { state: Buffer.from(state, "latin1"), seenMs: this.#idleMs, isOpen: false };
  }
}
