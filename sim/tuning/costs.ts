// What the engine's own work costs in the simulation of generated workloads, and how long each task takes.
import { SeededRandom } from "../random.ts";

/** The times come from the benchmark of admission, on one node with SQLite. */
export const costs = {
  /** A commit takes `commitMs`, and half of `taskMs` for each claim and each end. That allows 35,000 tasks a second. */
  commitMs: 1,
  taskMs: 1 / 35,
  /** A message between the node and a worker. */
  messageMs: 0.15,
  /** The time on a worker's thread: for a call over the network (5,000 a second), a wait and a task that does nothing. */
  callMs: 0.2,
  waitMs: 0.02,
  noopMs: 0.005,
  /** The CPU time for starting a command. */
  spawnMs: 2,
  /** The memory of a task that has no size of its own. */
  taskBytes: 20_000,
  /** Memory beyond this multiple of `--memory` counts as a failure. */
  memoryTolerance: 1.5,
};

const tableSize = 1024;

/**
 * Gives each task a duration and other traits that depend only on its index. Every trial of a workload then has exactly
 * the same work to do, whatever order it runs the tasks in.
 */
export class Durations {
  /** No task takes more than this multiple of the mean. */
  readonly factorMax: number;
  readonly #seed: number;
  readonly #factors: Float64Array;

  /** The durations are log-normal, cut off at three standard deviations, with a mean of 1. */
  constructor(seed: number, spread: number) {
    const random = new SeededRandom(0);
    const factors = Float64Array.from({ length: tableSize }, () => {
      const normal = Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());
      return Math.exp(spread * Math.max(-3, Math.min(3, normal)));
    });
    const mean = factors.reduce((sum, factor) => sum + factor) / tableSize;
    this.#seed = Math.imul(seed + 1, 0x2c1b3c6d);
    this.#factors = factors.map((factor) => factor / mean);
    this.factorMax = Math.max(...this.#factors);
  }

  factorOf(index: number): number {
    return this.#factors[this.#hash(index) % tableSize]!;
  }

  /** Whether the task is among a random `share` of all tasks. This is independent of its duration. */
  isAmong(index: number, share: number): boolean {
    return this.#hash(index) < share * 2 ** 30;
  }

  #hash(index: number): number {
    let x = (this.#seed + Math.imul(index, 0x9e3779b9)) | 0;
    x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return (x ^ (x >>> 16)) >>> 2;
  }
}
