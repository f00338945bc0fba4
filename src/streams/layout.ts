import type { Encoded } from "../values/codec.ts";
import type { Graph } from "../workflow/graph.ts";
import { briefsOf, type Arrangement, type ClusterBrief } from "./briefs.ts";
import type { Seat } from "./crew.ts";

/** A plan on particular seats. Each item stays with the layout that admitted it, so a new one starts without a pause. */
export class Layout {
  readonly id: number;
  readonly arrangement: Arrangement;
  readonly briefs: ClusterBrief[];
  /** By cluster. */
  readonly seats: Seat[][];
  readonly size: number;
  /** Its items that are under way. */
  flights = 0;
  /** Its first item, until its scans have been given their state. */
  #unprimed: number | undefined;
  readonly #graph: Graph;
  #turns = 0;

  /** `seats` has enough for the arrangement, with the nearest first. */
  constructor(id: number, graph: Graph, arrangement: Arrangement, seats: readonly Seat[], paced: boolean) {
    this.id = id;
    this.#graph = graph;
    this.arrangement = arrangement;
    this.briefs = briefsOf(graph, arrangement);
    this.seats = bind(this.briefs, arrangement, seats);
    this.size = this.seats.flat().length;
    this.briefs.forEach(({ duties }, cluster) => {
      for (const seat of this.seats[cluster]!) {
        seat.bag.add(["brief", id, { duties, paced }]);
        seat.steps = duties.map(({ step }) => step);
        seat.layouts++;
        seat.lastLayout = id;
        seat.lastTurn = 0;
      }
    });
  }

  /** A seat of each cluster. Replicas take turns, but one that has fallen behind is passed over. */
  route(item: number): Seat[] {
    if (this.#turns++ === 0) this.#unprimed = item;
    return this.seats.map((replicas) => {
      const seat = replicas.reduce((a, b) => ((b.items.size - a.items.size || b.lastTurn - a.lastTurn) < 0 ? b : a));
      seat.lastTurn = this.#turns;
      return seat;
    });
  }

  /** Hands its scans their state, once every item before its first is committed. */
  prime(committed: number, states: ReadonlyMap<string, Encoded>): void {
    if (this.#unprimed === undefined || this.#unprimed > committed) return;
    this.#unprimed = undefined;
    this.briefs.forEach(({ duties }, cluster) => {
      for (const { step } of duties) {
        const { verb, name } = this.#graph.steps[step]!;
        if (verb === "scan")
          this.seats[cluster]![0]!.bag.add(["state", this.id, step, states.has(name)], states.get(name));
      }
    });
  }

  dissolve(): void {
    for (const seat of this.seats.flat()) {
      seat.bag.add(["forget", this.id]);
      seat.layouts--;
    }
  }
}

/** The clusters that each item visits most often get the owner's own seats, and a seat keeps its tasks where it can. */
function bind(briefs: readonly ClusterBrief[], { clusters }: Arrangement, seats: readonly Seat[]): Seat[][] {
  const free = new Set(seats);
  const bound: Seat[][] = [];
  for (const cluster of [...clusters.keys()].sort((a, b) => clusters[a]!.replicas - clusters[b]!.replicas)) {
    const steps = new Set(briefs[cluster]!.duties.map(({ step }) => step));
    const fit = (seat: Seat): number =>
      seat.steps.filter((step) => steps.has(step)).length / (seat.steps.length + 1) - (seat.site.distance ? 1 : 0);
    bound[cluster] = [...free].sort((a, b) => fit(b) - fit(a)).slice(0, clusters[cluster]!.replicas);
    for (const seat of bound[cluster]) free.delete(seat);
  }
  return bound;
}
