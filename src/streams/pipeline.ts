import type { TaskFailure } from "../store/records.ts";
import { decode, encode, type Encoded } from "../values/codec.ts";
import { toFailure } from "../values/failure.ts";
import { assemble, type Graph } from "../workflow/graph.ts";
import { blame, pastOf } from "./blame.ts";
import type { Arrangement } from "./briefs.ts";
import type { Seat } from "./crew.ts";
import { heldBy, refusalIn, type Entry, type Result } from "./entry.ts";
import { Layout } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import type { Word } from "./letters.ts";
import type { Loss } from "./site.ts";
import { fromStored } from "./stored-inputs.ts";

/** An item on its way through the processors. */
interface Flight {
  entry: Entry;
  layout: Layout;
  /** By cluster. */
  route: Seat[];
  /** The seats that are not done with it. */
  open: number;
  outputs: Encoded[];
  failure?: { step: number; failure: TaskFailure };
  /** Of the values that have passed through the owner for it. */
  bytes: number;
  recalled: boolean;
}

export type ItemWord = Extract<Word, { 0: "value" | "state" | "void" | "output" | "failed" | "done" }>;

/** Carries items through the processors: routes their values, gathers their results, and takes them back after a loss. */
export class Pipeline {
  current: Layout | undefined;
  /** Items that must start again, in order. */
  readonly replays: Entry[] = [];
  /** Of all that it holds for items between their admission and their commit. */
  bytes = 0;
  /** Called as each item gets its result, with the bytes that it took. */
  landed: (bytes: number) => void = () => {};
  /** Called when an item starts again, by which time its earlier pass has left every processor. */
  relaunched: (item: number, replay: number) => void = () => {};
  readonly #graph: Graph;
  readonly #ledger: Ledger;
  readonly #hasScans: boolean;
  readonly #flights = new Map<number, Flight>();
  readonly #layouts = new Set<Layout>();
  #lastLayout = 0;

  constructor(graph: Graph, ledger: Ledger) {
    this.#graph = graph;
    this.#ledger = ledger;
    this.#hasScans = graph.steps.some(({ verb }) => verb === "scan");
  }

  get inFlight(): number {
    return this.#flights.size;
  }

  /** The seats that are not done with the item. */
  seatsOf({ item }: Entry): Seat[] {
    return this.#flights.get(item)?.route.filter(({ items }) => items.has(item)) ?? [];
  }

  isFlying({ item }: Entry): boolean {
    return this.#flights.has(item);
  }

  install(arrangement: Arrangement, seats: readonly Seat[], paced: boolean): void {
    this.uninstall();
    this.current = new Layout(++this.#lastLayout, this.#graph, arrangement, seats, paced);
    this.#layouts.add(this.current);
  }

  uninstall(): void {
    const layout = this.current;
    this.current = undefined;
    if (layout) this.#retireIfIdle(layout);
  }

  /** Sends the item off under the current layout. */
  launch(entry: Entry): void {
    const { item, input, past } = entry;
    // Whole numbers are quicker to write. One that starts again keeps its place.
    const turn = Math.round(entry.admittedAt);
    if (past) this.relaunched(item, past.replays);
    else this.bytes += input.length;
    const failure = past?.doom ?? refusalIn(input);
    if (failure) return this.#settle(entry, { item, failure }, 0);

    const layout = this.current!;
    const route = layout.route(item);
    layout.flights++;
    layout.prime(this.#ledger.counts.committed, this.#ledger.states);
    this.#flights.set(item, { entry, layout, route, open: route.length, outputs: [], bytes: 0, recalled: false });
    const history = past && { replays: past.replays, mishaps: past.mishaps };
    route.forEach((seat, cluster) => {
      seat.items.add(item);
      const blob = layout.briefs[cluster]!.takesInput ? fromStored(input) : undefined;
      seat.bag.add(history ? ["admit", item, layout.id, turn, history] : ["admit", item, layout.id, turn], blob);
    });
  }

  hear(seat: Seat, word: ItemWord, blob: Buffer): void {
    const flight = this.#flights.get(word[1])!;
    if (word[0] === "done") return this.#leave(flight, seat);
    if (flight.recalled) return;
    flight.bytes += blob.length;
    this.bytes += blob.length;
    const { entry, layout, route } = flight;
    if (word[0] === "output") flight.outputs[word[2]] = detached(blob);
    else if (word[0] === "state") (entry.states ??= []).push([word[2], detached(blob)]);
    else if (word[0] === "failed") this.#failed(flight, word[2], word[3]);
    else {
      for (const { cluster, needsValue } of layout.briefs[route.indexOf(seat)]!.feeds.get(word[2])!)
        route[cluster]!.bag.add([word[0], word[1], word[2]], needsValue ? blob : undefined);
    }
  }

  /** The entries are stored. */
  committed(entries: readonly Entry[]): void {
    for (const entry of entries) this.bytes -= entry.input.length + heldBy(entry);
    for (const layout of this.#layouts) layout.prime(this.#ledger.counts.committed, this.#ledger.states);
  }

  /** What the seat held starts again from its input. A scan may have counted it, so then all later items do too. */
  lose(seat: Seat, loss: Loss): void {
    const flights = [...seat.items].map((item) => this.#flights.get(item)!);
    const held = flights.map(({ entry }) => entry);
    blame(held, loss, this.#graph.steps);
    if (this.current?.seats.some((seats) => seats.includes(seat)) || (this.#hasScans && held.length > 0))
      this.uninstall();
    const first = held.reduce((least, { item }) => Math.min(least, item), Infinity);
    this.#recall(this.#hasScans ? this.#ledger.open.filter(({ item }) => item >= first) : held);
    for (const flight of flights) this.#leave(flight, seat);
  }

  #recall(entries: readonly Entry[]): void {
    const recalled = new Set(this.replays);
    for (const entry of entries) {
      const { item, result } = entry;
      if (recalled.has(entry) || (result && "dropped" in result)) continue;
      if (result) this.bytes -= heldBy(entry);
      entry.result = entry.states = undefined;
      pastOf(entry).replays++;
      this.replays.push(entry);
      const flight = this.#flights.get(item);
      if (!flight) continue;
      flight.recalled = true;
      for (const seat of flight.route) if (seat.items.has(item)) seat.bag.add(["recall", item]);
    }
    this.replays.sort((a, b) => a.item - b.item);
  }

  #failed(flight: Flight, step: number, failure: TaskFailure): void {
    const { item } = flight.entry;
    if (!flight.failure) for (const seat of flight.route) seat.bag.add(["halt", item]);
    if (step < (flight.failure?.step ?? Infinity)) flight.failure = { step, failure };
  }

  #leave(flight: Flight, seat: Seat): void {
    const { entry, layout, failure, outputs, bytes } = flight;
    const { item } = entry;
    seat.items.delete(item);
    if (--flight.open > 0) return;
    this.#flights.delete(item);
    this.bytes -= bytes;
    layout.flights--;
    this.#retireIfIdle(layout);
    if (!flight.recalled)
      this.#settle(entry, failure ? { item, failure: failure.failure } : this.#output(item, outputs), bytes);
  }

  #output(item: number, parts: readonly Encoded[]): Result {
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

  #settle(entry: Entry, result: Result, bytes: number): void {
    entry.result = result;
    this.bytes += heldBy(entry);
    this.landed(entry.input.length + bytes);
  }

  #retireIfIdle(layout: Layout): void {
    if (layout !== this.current && layout.flights === 0 && this.#layouts.delete(layout)) layout.dissolve();
  }
}

/** A blob is a view of the message that brought it. One that is kept must not keep far larger values alive, uncounted. */
function detached(blob: Buffer): Buffer {
  return blob.buffer.byteLength > Math.max(Buffer.poolSize, 2 * blob.length) ? Buffer.from(blob) : blob;
}
