// The graphs and the work functions of the stream benchmarks. Flyball's workers and Piscina's threads both load this
// file.
import { Random } from "../../src/planner/random.ts";

/** A task that blocks its thread for `ms`. It uses no CPU, so a small machine can act as one with many cores. */
export interface TaskShape {
  ms: number;
  after: number[];
}

export const slots = 8;
export const graphCount = 20;

/** Returns 6 to 14 tasks of 10 to 100 ms, and a rate that keeps 30 to 70% of the slots busy. */
export function randomCase(seed: number): { tasks: TaskShape[]; rate: number } {
  const random = new Random(1000 + seed);
  const tasks = Array.from({ length: 6 + random.below(9) }, (_, index): TaskShape => {
    const after = Array.from({ length: index === 0 ? 0 : 1 + random.below(2) }, () => random.below(index));
    return { ms: 10 + random.below(91), after: [...new Set(after)] };
  });
  const workMs = tasks.reduce((sum, { ms }) => sum + ms, 0);
  return { tasks, rate: Number((((0.3 + 0.4 * random.next()) * slots * 1000) / workMs).toFixed(1)) };
}

export const forkJoin: TaskShape[] = [
  { ms: 10, after: [] },
  ...[1, 2, 3, 4].map(() => ({ ms: 40, after: [0] })),
  { ms: 10, after: [1, 2, 3, 4] },
];

const waitCell = new Int32Array(new SharedArrayBuffer(4));

export function block(ms: number): void {
  Atomics.wait(waitCell, 0, 0, ms);
}

/** Keeps a core busy for about a millisecond per 300,000 rounds. */
export function compute(seed: number, rounds: number): number {
  let state = seed | 1;
  for (let round = 0; round < rounds; round++) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
  }
  return state;
}
