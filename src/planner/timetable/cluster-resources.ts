import type { DagEdge } from "../graph/dag.ts";
import type { StepCounter } from "../problem.ts";
import { ReservationTable } from "./reservation-table.ts";

/** The processor and the ports of one cluster, for one cycle. */
export class ClusterResources {
  readonly ports: ReservationTable;
  cycle = Infinity;
  private readonly processor: ReservationTable;
  private readonly epsilon: number;
  /** Work still to come that must find room in one piece, and the stretch of the cycle booked so far. */
  private reserved = 0;
  private blockStart = 0;
  private blockLength = 0;

  constructor(ports: number, epsilon: number, counter: StepCounter) {
    this.ports = new ReservationTable(ports, epsilon, counter);
    this.processor = new ReservationTable(1, epsilon, counter);
    this.epsilon = epsilon;
  }

  /**
   * Starting everything as early as it can may cut a nearly full cycle into useless gaps. With its load `reserved`,
   * a site delays whatever would do that: latency is lost, but every task finds room.
   */
  reset(cycle: number, reserved: number): void {
    this.cycle = cycle;
    this.reserved = reserved;
    this.blockLength = 0;
    this.ports.reset(cycle);
    this.processor.reset(cycle);
  }

  fitWork(earliest: number, length: number): number {
    const start = this.processor.fit(earliest, length);
    if (this.blockLength === 0 || length <= this.epsilon || start === Infinity) return start;
    const offset = this.offsetOf(start);
    if (offset <= this.blockLength + this.epsilon || offset + this.reserved <= this.cycle + this.epsilon) return start;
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

  private offsetOf(time: number): number {
    const since = time - this.blockStart;
    return since - Math.floor(since / this.cycle) * this.cycle;
  }
}

/** The first time from `earliest` on when both ends have a port, and the processor time to encode and decode. */
export function fitTransfer(
  edge: DagEdge,
  sender: ClusterResources,
  receiver: ClusterResources,
  earliest: number,
): number {
  const { time, send, receive } = edge;
  // Unequal cycles may line up only after many turns, and a plan that waits so long is of no use.
  const latest = earliest + 2 * Math.max(sender.cycle, receiver.cycle);
  for (let start = earliest; start <= latest && start < Infinity;) {
    const sendAt = sender.ports.fit(start, time);
    let next = receiver.ports.fit(sendAt, time);
    if (send > 0) next = sender.fitWork(next, send);
    if (receive > 0) {
      const decodeAt = next + time - receive;
      const free = receiver.fitWork(decodeAt, receive);
      if (free > decodeAt) next += free - decodeAt;
    }
    if (next === sendAt) return next;
    start = next;
  }
  return Infinity;
}

export function bookTransfer(
  { time, send, receive }: DagEdge,
  sender: ClusterResources,
  receiver: ClusterResources,
  start: number,
): void {
  sender.ports.book(start, time);
  receiver.ports.book(start, time);
  if (send > 0) sender.bookWork(start, send);
  if (receive > 0) receiver.bookWork(start + time - receive, receive);
}
