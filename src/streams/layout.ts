import type { Encoded } from "../values/codec.ts";
import type { Graph } from "../workflow/graph.ts";
import { assignmentsOf, type Arrangement, type ClusterBrief } from "./briefs.ts";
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
  inFlight = 0;
  /** Its first item, until its scans have been given their state. */
  #itemAwaitingState: number | undefined;
  readonly #graph: Graph;
  #admissions = 0;

  /** `seats` has enough for the arrangement, with the nearest first. */
  constructor(id: number, graph: Graph, arrangement: Arrangement, seats: readonly Seat[], paced: boolean) {
    this.id = id;
    this.#graph = graph;
    this.arrangement = arrangement;
    this.briefs = assignmentsOf(graph, arrangement);
    this.seats = assignProcessors(this.briefs, arrangement, seats);
    this.size = this.seats.flat().length;
    this.briefs.forEach(({ duties }, cluster) => {
      for (const seat of this.seats[cluster]!) {
        seat.bag.add(["brief", id, { duties, paced }]);
        seat.steps = duties.map(({ step }) => step);
        seat.layoutCount++;
        seat.lastLayoutId = id;
        seat.lastAdmission = 0;
      }
    });
  }

  /** A seat of each cluster. Replicas take turns, but one that has fallen behind is passed over. */
  route(item: number): Seat[] {
    if (this.#admissions++ === 0) this.#itemAwaitingState = item;
    return this.seats.map((replicas) => {
      const seat = replicas.reduce((a, b) => ((b.items.size - a.items.size || b.lastAdmission - a.lastAdmission) < 0 ? b : a));
      seat.lastAdmission = this.#admissions;
      return seat;
    });
  }

  /** Hands its scans their state, once every item before its first is committed. */
  sendScanStates(committed: number, states: ReadonlyMap<string, Encoded>): void {
    if (this.#itemAwaitingState === undefined || this.#itemAwaitingState > committed) return;
    this.#itemAwaitingState = undefined;
    this.briefs.forEach(({ duties }, cluster) => {
      for (const { step } of duties) {
        const { verb, name } = this.#graph.steps[step]!;
        if (verb === "scan")
          this.seats[cluster]![0]!.bag.add(["state", this.id, step, states.has(name)], states.get(name));
      }
    });
  }

  unassign(): void {
    for (const seat of this.seats.flat()) {
      seat.bag.add(["forget", this.id]);
      seat.layoutCount--;
    }
  }
}

/** The clusters that each item visits most often get the owner's own seats, and a seat keeps its tasks where it can. */
function assignProcessors(briefs: readonly ClusterBrief[], { clusters }: Arrangement, seats: readonly Seat[]): Seat[][] {
  const free = new Set(seats);
  const assigned: Seat[][] = [];
  for (const cluster of [...clusters.keys()].sort((a, b) => clusters[a]!.replicas - clusters[b]!.replicas)) {
    const steps = new Set(briefs[cluster]!.duties.map(({ step }) => step));
    const affinity = (seat: Seat): number =>
      seat.steps.filter((step) => steps.has(step)).length / (seat.steps.length + 1) - (seat.site.linkCost ? 1 : 0);
    assigned[cluster] = [...free].sort((a, b) => affinity(b) - affinity(a)).slice(0, clusters[cluster]!.replicas);
    for (const seat of assigned[cluster]) free.delete(seat);
  }
  return assigned;
}
