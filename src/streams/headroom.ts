import type { Admission, TaskLimiter } from "../admission/admission.ts";
import { Budget, type MemoryReading, type BudgetSettings } from "../admission/budget.ts";

/** What a node's user has set, and what its machine has. */
export interface ResourceBounds extends Pick<BudgetSettings, "memoryBytes" | "inFlightMax"> {
  memory(): MemoryReading;
}

const refreshMs = 50;

/** The room that the node's budget has for a stream's tasks, beside those of its runs and its other streams. */
export class Headroom {
  readonly #admission: Admission;
  readonly #bounds: ResourceBounds;
  readonly #usage: () => { heldBytes: number; nodes: number };
  readonly #budget = new Budget();
  #remaining = { bytes: 0, tasks: 0, at: -Infinity };

  /** `usage`: what the stream's tasks hold on this node, and on how many it has processors. All are taken to be alike. */
  constructor(admission: Admission, bounds: ResourceBounds, usage: () => { heldBytes: number; nodes: number }) {
    this.#admission = admission;
    this.#bounds = bounds;
    this.#usage = usage;
  }

  /** How many more of the valve's tasks fit, by memory and by number. */
  tasksThatFit(limiter: TaskLimiter): { memory: number; tasks: number } {
    const now = performance.now();
    if (now - this.#remaining.at > refreshMs) this.#refresh(now);
    const bytes = nextTaskBytes(limiter);
    return { memory: bytes > 0 ? Math.floor(this.#remaining.bytes / bytes) : Infinity, tasks: this.#remaining.tasks };
  }

  /** To be told just before one of the valve's tasks begins (1), and just after one has ended (-1). */
  adjust(limiter: TaskLimiter, change: 1 | -1): void {
    this.#remaining.bytes -= change * nextTaskBytes(limiter);
    this.#remaining.tasks -= change;
  }

  #refresh(now: number): void {
    const { heldBytes, nodes } = this.#usage();
    const used = { computeCores: 0, ioCores: 0, bytes: 0, tasks: 0 };
    for (const limiter of this.#admission.limiters) {
      used.bytes += limiter.reservedBytes(limiter.inFlight) / nodes;
      used.tasks += limiter.inFlight / nodes;
    }
    this.#budget.recordMemory(this.#bounds.memory(), heldBytes, now);
    const { bytes, tasks } = this.#budget.available({ ...this.#bounds, cores: 0, slots: 0 }, used);
    this.#remaining = { bytes: nodes * bytes, tasks: Math.round(nodes * tasks), at: now };
  }
}

function nextTaskBytes(limiter: TaskLimiter): number {
  return limiter.reservedBytes(limiter.inFlight + 1) - limiter.reservedBytes(limiter.inFlight);
}
