import type { Admission, Valve } from "../admission/admission.ts";
import { Budget, type MemoryReading, type Terms } from "../admission/budget.ts";

/** What a node's user has set, and what its machine has. */
export interface Means extends Pick<Terms, "memoryBytes" | "inFlightMax"> {
  memory(): MemoryReading;
}

const freshMs = 50;

/** The room that the node's budget has for a stream's tasks, beside those of its runs and its other streams. */
export class Headroom {
  readonly #admission: Admission;
  readonly #means: Means;
  readonly #usage: () => { heldBytes: number; nodes: number };
  readonly #budget = new Budget();
  #left = { bytes: 0, tasks: 0, at: -Infinity };

  /** `usage`: what the stream's tasks hold on this node, and on how many it has processors. All are taken to be alike. */
  constructor(admission: Admission, means: Means, usage: () => { heldBytes: number; nodes: number }) {
    this.#admission = admission;
    this.#means = means;
    this.#usage = usage;
  }

  /** How many more of the valve's tasks fit, by memory and by number. */
  fitting(valve: Valve): { memory: number; tasks: number } {
    const now = performance.now();
    if (now - this.#left.at > freshMs) this.#read(now);
    const bytes = nextBytes(valve);
    return { memory: bytes > 0 ? Math.floor(this.#left.bytes / bytes) : Infinity, tasks: this.#left.tasks };
  }

  /** To be told just before one of the valve's tasks begins (1), and just after one has ended (-1). */
  count(valve: Valve, change: 1 | -1): void {
    this.#left.bytes -= change * nextBytes(valve);
    this.#left.tasks -= change;
  }

  #read(now: number): void {
    const { heldBytes, nodes } = this.#usage();
    const taken = { busyCores: 0, lightCores: 0, bytes: 0, tasks: 0 };
    for (const valve of this.#admission.valves) {
      taken.bytes += valve.reserve(valve.inFlight) / nodes;
      taken.tasks += valve.inFlight / nodes;
    }
    this.#budget.read(this.#means.memory(), heldBytes, now);
    const { bytes, tasks } = this.#budget.room({ ...this.#means, cores: 0, slots: 0 }, taken);
    this.#left = { bytes: nodes * bytes, tasks: Math.round(nodes * tasks), at: now };
  }
}

function nextBytes(valve: Valve): number {
  return valve.reserve(valve.inFlight + 1) - valve.reserve(valve.inFlight);
}
