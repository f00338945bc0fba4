import type { Meter } from "../problem.ts";

/**
 * The bookings of one resource, wrapped around its cycle: a processor has capacity 1, its ports have more.
 * It is a step function, with `depths[i]` bookings from `edges[i]` up to the next edge. An endless cycle never wraps.
 */
export class Ring {
  private edges = new Float64Array(16);
  private depths = new Int32Array(16);
  private size = 1;
  private cycle = Infinity;
  private anyFull = false;
  private readonly capacity: number;
  private readonly epsilon: number;
  private readonly meter: Meter;

  constructor(capacity: number, epsilon: number, meter: Meter) {
    this.capacity = capacity;
    this.epsilon = epsilon;
    this.meter = meter;
  }

  /** Rings are reused, since a search draws up many thousands of timetables. */
  reset(cycle: number): void {
    this.cycle = cycle;
    this.size = 1;
    this.depths[0] = 0;
    this.anyFull = false;
  }

  /** The first time from `earliest` on with room for `length`, or `Infinity` if a whole turn has none. */
  fit(earliest: number, length: number): number {
    const { edges, depths, size, cycle, epsilon, capacity } = this;
    if (length > cycle + epsilon) return Infinity;
    if (!this.anyFull || length <= epsilon || earliest === Infinity) return earliest;
    let turn = this.turnOf(earliest);
    let start = earliest;
    for (let i = this.locate(earliest - turn + epsilon), seen = 0; ; seen++) {
      const end = turn + (i + 1 < size ? edges[i + 1]! : cycle);
      if (depths[i]! >= capacity) start = Math.max(start, end);
      else if (end >= start + length - epsilon) {
        this.meter.steps += seen >> 3;
        return start;
      }
      if (start - earliest >= cycle || seen > 2 * size) return Infinity;
      if (++i === size) {
        i = 0;
        turn += cycle;
      }
    }
  }

  /** Books a time that `fit` returned. */
  hold(start: number, length: number): void {
    const from = Math.max(0, start - this.turnOf(start));
    const to = from + length;
    this.raise(from, Math.min(to, this.cycle));
    if (to > this.cycle) this.raise(0, to - this.cycle);
  }

  private turnOf(time: number): number {
    return time < this.cycle ? 0 : Math.floor(time / this.cycle) * this.cycle;
  }

  private locate(phase: number): number {
    const { edges } = this;
    let low = 0;
    let high = this.size - 1;
    if (edges[high]! <= phase) return high;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (edges[middle]! <= phase) low = middle;
      else high = middle;
    }
    return low;
  }

  private raise(from: number, to: number): void {
    if (to - from <= this.epsilon) return;
    const first = this.split(from);
    const last = to >= this.cycle - this.epsilon ? this.size : this.split(to);
    if (first >= last) return;
    for (let i = first; i < last; i++) if (++this.depths[i]! >= this.capacity) this.anyFull = true;
    // Joining equal neighbours lets `fit` cross a long busy stretch in one step.
    this.join(last);
    this.join(first);
  }

  /** Returns the step that begins at `phase`. A nearby edge serves, so rounding leaves no slivers. */
  private split(phase: number): number {
    const at = this.locate(phase + this.epsilon);
    if (this.edges[at]! >= phase - this.epsilon) return at;
    if (this.size === this.edges.length) this.grow();
    const { edges, depths } = this;
    this.meter.steps += (this.size - at) >> 5;
    for (let i = this.size++; i > at; i--) {
      edges[i] = edges[i - 1]!;
      depths[i] = depths[i - 1]!;
    }
    edges[at + 1] = phase;
    return at + 1;
  }

  private join(at: number): void {
    const { edges, depths } = this;
    if (at === 0 || at >= this.size || depths[at] !== depths[at - 1]) return;
    this.size--;
    for (let i = at; i < this.size; i++) {
      edges[i] = edges[i + 1]!;
      depths[i] = depths[i + 1]!;
    }
  }

  private grow(): void {
    const { edges, depths } = this;
    this.edges = new Float64Array(2 * edges.length);
    this.depths = new Int32Array(2 * depths.length);
    this.edges.set(edges);
    this.depths.set(depths);
  }
}
