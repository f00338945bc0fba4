import type { StreamReport } from "../../store/stream-report.ts";
import type { StreamCommit, StreamCounts, StreamRecord } from "../../store/streams.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { Step } from "../../workflow/graph.ts";
import { itemsIn, resultChunks, type ItemEntry, type ItemResult } from "./entry.ts";
import { PendingLog } from "../pending-log.ts";
import { InputEraser } from "../stored-inputs.ts";

export type CommitDraft = Omit<StreamCommit, "key" | "lease" | "seq">;

/** A commit under way, with the entries that it settles. */
export interface PendingCommit {
  draft: CommitDraft;
  entries: ItemEntry[];
}

/** Puts results in input order, and says what is to be stored. It does no I/O. */
export class ReorderBuffer {
  /** As stored. */
  counts: StreamCounts;
  /** By the name of the scan, as of the last stored result. */
  readonly states: Map<string, Encoded>;
  /** Admitted or dropped, and in no commit yet. In input order. */
  readonly uncommitted: ItemEntry[] = [];
  /** Stored, and not yet taken by the consumer. */
  readonly undelivered: ItemResult[] = [];
  readonly log = new PendingLog();
  /** How many items there are, once all have arrived. */
  total: number | undefined;
  readonly #steps: readonly Step[];
  readonly #isLive: boolean;
  readonly #eraser: InputEraser;
  #unstoredInputs: Encoded[] = [];

  constructor(
    { stored, committed, failed, dropped, live }: StreamRecord,
    steps: readonly Step[],
    states: Map<string, Encoded>,
    eraser = new InputEraser(),
  ) {
    this.#eraser = eraser;
    this.counts = { stored, committed, failed, dropped };
    this.#isLive = live;
    this.#steps = steps;
    this.states = states;
  }

  get hasChanges(): boolean {
    return this.#unstoredInputs.length > 0 || this.#countCommittable() > 0 || this.log.isDue;
  }

  recordArrival({ item, input }: ItemEntry): void {
    if (!this.#isLive && item >= this.counts.stored) this.#unstoredInputs.push(input);
  }

  recordDrop(item: number): void {
    const last = this.uncommitted.at(-1)?.result;
    if (last && "dropped" in last) last.dropped++;
    else this.uncommitted.push({ item, input: UNDEFINED, arrivedAt: 0, admittedAt: 0, result: { item, dropped: 1 } });
  }

  /** All the inputs that have arrived, and the results up to the first that is missing. */
  prepareCommit(report: StreamReport | undefined): PendingCommit {
    const entries = this.uncommitted.splice(0, this.#countCommittable());
    const results = entries.map(({ result }) => result!);
    const inputs = this.#unstoredInputs;
    this.#unstoredInputs = [];
    const counts = { ...this.counts, stored: this.counts.stored + inputs.length };
    const states = new Map<string, Encoded>();
    for (const { result, states: itemStates = [] } of entries) {
      counts.committed += itemsIn(result!);
      if ("failure" in result!) counts.failed++;
      if ("dropped" in result!) counts.dropped += result.dropped;
      for (const [step, state] of itemStates) states.set(this.#steps[step]!.name, state);
    }
    const chunks = [...this.#eraser.chunksFor(this.counts.stored, inputs, counts.committed), ...resultChunks(results)];
    return {
      draft: { ...counts, chunks, states: [...states], total: this.total, log: this.log.take(), report },
      entries,
    };
  }

  /** The posting is stored, so now its results may be handed out. */
  applyCommit({ draft: { stored, committed, failed, dropped, states }, entries }: PendingCommit): void {
    this.counts = { stored, committed, failed, dropped };
    for (const [scan, state] of states) this.states.set(scan, state);
    for (const { result } of entries) this.undelivered.push(result!);
  }

  #countCommittable(): number {
    const { uncommitted } = this;
    let count = 0;
    while (uncommitted[count]?.result) count++;
    // While the consumer is away a row of drops is left to grow, or the outbox would.
    const isDropRunOpen =
      count > 0 &&
      count === uncommitted.length &&
      this.undelivered.length > 0 &&
      "dropped" in uncommitted.at(-1)!.result!;
    return isDropRunOpen ? count - 1 : count;
  }
}
