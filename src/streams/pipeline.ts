import type { TaskFailure } from "../store/records.ts";
import { decode, encode, type Encoded } from "../values/codec.ts";
import { toFailure } from "../values/failure.ts";
import { assemble, type Graph } from "../workflow/graph.ts";
import { attributeCrash, historyOf } from "./blame.ts";
import type { Arrangement } from "./briefs.ts";
import type { Seat } from "./crew.ts";
import { heldBytesOf, inputFailureIn, type Entry, type Result } from "./entry.ts";
import { Layout } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import type { Word } from "./letters.ts";
import type { Loss } from "./site.ts";
import { fromStoredInput } from "./stored-inputs.ts";

/** An item on its way through the processors. */
interface Flight {
  entry: Entry;
  layout: Layout;
  /** By cluster. */
  route: Seat[];
  /** The seats that are not done with it. */
  unfinished: number;
  outputs: Encoded[];
  failure?: { step: number; failure: TaskFailure };
  /** Of the values that have passed through the owner for it. */
  bytes: number;
  isRestarting: boolean;
}

export type ItemWord = Extract<Word, { 0: "value" | "state" | "void" | "output" | "failed" | "done" }>;

/** Carries items through the processors: routes their values, gathers their results, and takes them back after a loss. */
export class Pipeline {
  layout: Layout | undefined;
  /** Items that must start again, in order. */
  readonly restartQueue: Entry[] = [];
  /** Of all that it holds for items between their admission and their commit. */
  bytes = 0;
  /** Called as each item gets its result, with the bytes that it took. */
  onItemDone: (bytes: number) => void = () => {};
  /** Called when an item starts again, by which time its earlier pass has left every processor. */
  onRestart: (item: number, restart: number) => void = () => {};
  readonly #graph: Graph;
  readonly #ledger: Ledger;
  readonly #hasScans: boolean;
  readonly #activeItems = new Map<number, Flight>();
  readonly #layouts = new Set<Layout>();
  #lastLayoutId = 0;

  constructor(graph: Graph, ledger: Ledger) {
    this.#graph = graph;
    this.#ledger = ledger;
    this.#hasScans = graph.steps.some(({ verb }) => verb === "scan");
  }

  get inFlight(): number {
    return this.#activeItems.size;
  }

  /** The seats that are not done with the item. */
  processorsOf({ item }: Entry): Seat[] {
    return this.#activeItems.get(item)?.route.filter(({ items }) => items.has(item)) ?? [];
  }

  isInFlight({ item }: Entry): boolean {
    return this.#activeItems.has(item);
  }

  setLayout(arrangement: Arrangement, seats: readonly Seat[], paced: boolean): void {
    this.clearLayout();
    this.layout = new Layout(++this.#lastLayoutId, this.#graph, arrangement, seats, paced);
    this.#layouts.add(this.layout);
  }

  clearLayout(): void {
    const layout = this.layout;
    this.layout = undefined;
    if (layout) this.#retireIfIdle(layout);
  }

  /** Sends the item off under the current layout. */
  startItem(entry: Entry): void {
    const { item, input, past } = entry;
    // Whole numbers are quicker to write. One that starts again keeps its place.
    const admittedAt = Math.round(entry.admittedAt);
    if (past) this.onRestart(item, past.restarts);
    else this.bytes += input.length;
    const failure = past?.finalFailure ?? inputFailureIn(input);
    if (failure) return this.#setResult(entry, { item, failure }, 0);

    const layout = this.layout!;
    const route = layout.route(item);
    layout.inFlight++;
    layout.sendScanStates(this.#ledger.counts.committed, this.#ledger.states);
    this.#activeItems.set(item, { entry, layout, route, unfinished: route.length, outputs: [], bytes: 0, isRestarting: false });
    const restartHistory = past && { restarts: past.restarts, crashes: past.crashes };
    route.forEach((seat, cluster) => {
      seat.items.add(item);
      const blob = layout.briefs[cluster]!.takesInput ? fromStoredInput(input) : undefined;
      seat.bag.add(restartHistory ? ["admit", item, layout.id, admittedAt, restartHistory] : ["admit", item, layout.id, admittedAt], blob);
    });
  }

  receive(seat: Seat, word: ItemWord, blob: Buffer): void {
    const active = this.#activeItems.get(word[1])!;
    if (word[0] === "done") return this.#finishOn(active, seat);
    if (active.isRestarting) return;
    active.bytes += blob.length;
    this.bytes += blob.length;
    const { entry, layout, route } = active;
    if (word[0] === "output") active.outputs[word[2]] = copyIfSmallView(blob);
    else if (word[0] === "state") (entry.states ??= []).push([word[2], copyIfSmallView(blob)]);
    else if (word[0] === "failed") this.#recordFailure(active, word[2], word[3]);
    else {
      for (const { cluster, needsValue } of layout.briefs[route.indexOf(seat)]!.recipients.get(word[2])!)
        route[cluster]!.bag.add([word[0], word[1], word[2]], needsValue ? blob : undefined);
    }
  }

  /** The entries are stored. */
  recordCommit(entries: readonly Entry[]): void {
    for (const entry of entries) this.bytes -= entry.input.length + heldBytesOf(entry);
    for (const layout of this.#layouts) layout.sendScanStates(this.#ledger.counts.committed, this.#ledger.states);
  }

  /** What the seat held starts again from its input. A scan may have counted it, so then all later items do too. */
  recoverFromLoss(seat: Seat, loss: Loss): void {
    const activeItems = [...seat.items].map((item) => this.#activeItems.get(item)!);
    const held = activeItems.map(({ entry }) => entry);
    attributeCrash(held, loss, this.#graph.steps);
    if (this.layout?.seats.some((seats) => seats.includes(seat)) || (this.#hasScans && held.length > 0))
      this.clearLayout();
    const first = held.reduce((min, { item }) => Math.min(min, item), Infinity);
    this.#queueRestarts(this.#hasScans ? this.#ledger.uncommitted.filter(({ item }) => item >= first) : held);
    for (const active of activeItems) this.#finishOn(active, seat);
  }

  #queueRestarts(entries: readonly Entry[]): void {
    const queued = new Set(this.restartQueue);
    for (const entry of entries) {
      const { item, result } = entry;
      if (queued.has(entry) || (result && "dropped" in result)) continue;
      if (result) this.bytes -= heldBytesOf(entry);
      entry.result = entry.states = undefined;
      historyOf(entry).restarts++;
      this.restartQueue.push(entry);
      const active = this.#activeItems.get(item);
      if (!active) continue;
      active.isRestarting = true;
      for (const seat of active.route) if (seat.items.has(item)) seat.bag.add(["recall", item]);
    }
    this.restartQueue.sort((a, b) => a.item - b.item);
  }

  #recordFailure(active: Flight, step: number, failure: TaskFailure): void {
    const { item } = active.entry;
    if (!active.failure) for (const seat of active.route) seat.bag.add(["halt", item]);
    if (step < (active.failure?.step ?? Infinity)) active.failure = { step, failure };
  }

  #finishOn(active: Flight, seat: Seat): void {
    const { entry, layout, failure, outputs, bytes } = active;
    const { item } = entry;
    seat.items.delete(item);
    if (--active.unfinished > 0) return;
    this.#activeItems.delete(item);
    this.bytes -= bytes;
    layout.inFlight--;
    this.#retireIfIdle(layout);
    if (!active.isRestarting)
      this.#setResult(entry, failure ? { item, failure: failure.failure } : this.#assembleOutput(item, outputs), bytes);
  }

  #assembleOutput(item: number, parts: readonly Encoded[]): Result {
    const shape = this.#graph.output;
    if ("ref" in shape) return { item, value: parts[0]! };
    // It asks for them in the order of `refsOf`.
    let index = 0;
    try {
      return {
        item,
        value: encode(
          assemble(shape, () => decode(parts[index++]!)),
          "the output",
        ),
      };
    } catch (error) {
      return { item, failure: { task: "(output)", attempt: 0, ...toFailure(error) } };
    }
  }

  #setResult(entry: Entry, result: Result, bytes: number): void {
    entry.result = result;
    this.bytes += heldBytesOf(entry);
    this.onItemDone(entry.input.length + bytes);
  }

  #retireIfIdle(layout: Layout): void {
    if (layout !== this.layout && layout.inFlight === 0 && this.#layouts.delete(layout)) layout.unassign();
  }
}

/** A blob is a view of the message that brought it. One that is kept must not keep far larger values alive, uncounted. */
function copyIfSmallView(blob: Buffer): Buffer {
  return blob.buffer.byteLength > Math.max(Buffer.poolSize, 2 * blob.length) ? Buffer.from(blob) : blob;
}
