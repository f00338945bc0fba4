import type { Arc } from "../graph/dag.ts";
import type { Meter } from "../problem.ts";
import { Ring } from "./ring.ts";

/** The processor and the ports of one cluster, for one cycle. */
export class Site {
  readonly ports: Ring;
  cycle = Infinity;
  private readonly processor: Ring;
  private readonly epsilon: number;
  /** Work still to come that must find room in one piece, and the stretch of the cycle booked so far. */
  private reserved = 0;
  private stretchStart = 0;
  private stretchLength = 0;

  constructor(ports: number, epsilon: number, meter: Meter) {
    this.ports = new Ring(ports, epsilon, meter);
    this.processor = new Ring(1, epsilon, meter);
    this.epsilon = epsilon;
  }

  /**
   * Starting everything as early as it can may cut a nearly full cycle into useless gaps. With its load `reserved`,
   * a site delays whatever would do that: latency is lost, but every task finds room.
   */
  reset(cycle: number, reserved: number): void {
    this.cycle = cycle;
    this.reserved = reserved;
    this.stretchLength = 0;
    this.ports.reset(cycle);
    this.processor.reset(cycle);
  }

  fitWork(earliest: number, length: number): number {
    const start = this.processor.fit(earliest, length);
    if (this.stretchLength === 0 || length <= this.epsilon || start === Infinity) return start;
    const offset = this.offsetOf(start);
    if (offset <= this.stretchLength + this.epsilon || offset + this.reserved <= this.cycle + this.epsilon)
      return start;
    return this.processor.fit(start + this.cycle - offset, length);
  }

  holdWork(start: number, length: number): void {
    if (length <= this.epsilon) return;
    this.processor.hold(start, length);
    if (this.reserved <= 0) return;
    if (this.stretchLength === 0) this.stretchStart = start;
    this.stretchLength = Math.max(this.stretchLength, this.offsetOf(start) + length);
    this.reserved -= length;
  }

  private offsetOf(time: number): number {
    const since = time - this.stretchStart;
    return since - Math.floor(since / this.cycle) * this.cycle;
  }
}

/** The first time from `earliest` on when both ends have a port, and the processor time to encode and decode. */
export function fitTransfer(arc: Arc, sender: Site, receiver: Site, earliest: number): number {
  const { time, send, receive } = arc;
  // Unequal cycles may line up only after many turns, and a plan that waits so long is of no use.
  const latest = earliest + 2 * Math.max(sender.cycle, receiver.cycle);
  for (let start = earliest; start <= latest && start < Infinity;) {
    const offered = sender.ports.fit(start, time);
    let next = receiver.ports.fit(offered, time);
    if (send > 0) next = sender.fitWork(next, send);
    if (receive > 0) {
      const decoding = next + time - receive;
      const free = receiver.fitWork(decoding, receive);
      if (free > decoding) next += free - decoding;
    }
    if (next === offered) return next;
    start = next;
  }
  return Infinity;
}

export function holdTransfer({ time, send, receive }: Arc, sender: Site, receiver: Site, start: number): void {
  sender.ports.hold(start, time);
  receiver.ports.hold(start, time);
  if (send > 0) sender.holdWork(start, send);
  if (receive > 0) receiver.holdWork(start + time - receive, receive);
}
