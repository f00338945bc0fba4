// Books time on the processor and the ports of a cluster, for builder.ts. A transfer takes one port at each end, so the
// ports bound how many transfers a processor takes part in at once. The bookings repeat in every cycle, which is the
// time between two items of one replica.
import type { DagEdge } from "../graph/dag.ts";
import { ReservationTable, type EffortCounter } from "./reservation-table.ts";

export class ClusterResources {
  readonly ports: ReservationTable;
  cycle = Infinity;
  private readonly processor: ReservationTable;
  /** Times that are closer than this count as equal. */
  private readonly epsilon: number;
  /** The work that is still to be placed, for which one unbroken part of the cycle is kept free. */
  private reserved = 0;
  /** The part of the cycle that holds all the work which is booked so far. */
  private blockStart = 0;
  private blockLength = 0;

  constructor(ports: number, epsilon: number, counter: EffortCounter) {
    this.ports = new ReservationTable(ports, epsilon, counter);
    this.processor = new ReservationTable(1, epsilon, counter);
    this.epsilon = epsilon;
  }

  /**
   * Starting every task as early as possible may fragment a nearly full cycle into useless gaps. To prevent that, pass
   * the cluster's whole processor time for one item as `reserved`. Work that would leave too little room for the rest
   * is then delayed. That adds latency, but every task finds room.
   */
  reset(cycle: number, reserved: number): void {
    this.cycle = cycle;
    this.reserved = reserved;
    this.blockLength = 0;
    this.ports.reset(cycle);
    this.processor.reset(cycle);
  }

  /** The first time from `earliest` on at which the processor has room for `length`, or `Infinity`. */
  fitWork(earliest: number, length: number): number {
    const start = this.processor.fit(earliest, length);
    if (this.blockLength === 0 || length <= this.epsilon || start === Infinity) return start;
    const offset = this.offsetOf(start);
    // The start is good if it is inside the block or right after it, or if the reserved work still fits after the
    // start.
    if (offset <= this.blockLength + this.epsilon || offset + this.reserved <= this.cycle + this.epsilon) return start;
    // Otherwise wait until the block begins again in the next cycle.
    return this.processor.fit(start + this.cycle - offset, length);
  }

  bookWork(start: number, length: number): void {
    if (length <= this.epsilon) return;
    this.processor.book(start, length);
    if (this.reserved <= 0) return;
    if (this.blockLength === 0) this.blockStart = start;
    this.blockLength = Math.max(this.blockLength, this.offsetOf(start) + length);
    this.reserved -= length;
  }

  /** How long after the block's start this time is, within one cycle. */
  private offsetOf(time: number): number {
    const since = time - this.blockStart;
    return since - Math.floor(since / this.cycle) * this.cycle;
  }
}

/**
 * The first time from `earliest` on at which both ends have a free port, and have the processor time to encode and
 * decode. Encoding takes the first `send` of the transfer's time, and decoding takes the last `receive`.
 */
export function fitTransfer(edge: DagEdge, from: ClusterResources, to: ClusterResources, earliest: number): number {
  const { time, send, receive } = edge;
  // Cycles of different lengths may line up only after many repetitions, and a plan that waits so long is useless.
  const latest = earliest + 2 * Math.max(from.cycle, to.cycle);
  for (let start = earliest; start <= latest && start < Infinity;) {
    const sendAt = from.ports.fit(start, time);
    let next = to.ports.fit(sendAt, time);
    if (send > 0) next = from.fitWork(next, send);
    if (receive > 0) {
      const decodeAt = next + time - receive;
      const free = to.fitWork(decodeAt, receive);
      if (free > decodeAt) next += free - decodeAt;
    }
    // If no other resource delayed the start, all of them are free. Otherwise try again from the later time.
    if (next === sendAt) return next;
    start = next;
  }
  return Infinity;
}

export function bookTransfer(edge: DagEdge, from: ClusterResources, to: ClusterResources, start: number): void {
  const { time, send, receive } = edge;
  from.ports.book(start, time);
  to.ports.book(start, time);
  if (send > 0) from.bookWork(start, send);
  if (receive > 0) to.bookWork(start + time - receive, receive);
}
