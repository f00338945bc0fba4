// Estimates the memory that one task of a signature takes, and guesses it until a task has ended.
// `ResourceEstimator` calls it.
import type { TaskUsage } from "../worker/protocol.ts";

const MiB = 2 ** 20;
/**
 * From this size on, the estimate is the largest recent task and not the typical task. A lower size is safer, but a
 * heap that happens to grow would then inflate the estimate for too long.
 */
const largeBytes = 64 * MiB;
/**
 * For how many finished tasks a large task is remembered. More is safer, but lets one outlier lower the concurrency for
 * longer.
 */
const endsRemembered = 32;
/**
 * The memory that is reserved for each task until the first task has ended. `filling` applies while the memory may
 * still be growing, and `settled` once it has not grown for `quietMs`. After `graceMs` without growth, the reservation
 * shrinks. `alone` is for a single task in flight. Larger guesses are safer for large tasks, but start small tasks more
 * slowly.
 */
const firstGuess = {
  filling: { alone: 512 * MiB, several: 2048 * MiB },
  settled: { alone: 64 * MiB, several: 512 * MiB },
  quietMs: { min: 100, max: 2000 },
  graceMs: 1000,
};

export class MemoryEstimator {
  /** The mean peak memory of recent tasks. It rises at once and falls slowly. */
  #typical = 0;
  /**
   * The largest task in the current and the previous group of `endsRemembered` tasks, and the size of the current
   * group.
   */
  #largest = { current: 0, before: 0, ends: 0 };
  /** For how long the first tasks' memory grew, for how long it has not grown since, and its size when it last grew. */
  #growth = { ms: 0, quietMs: 0, bytes: 0 };

  get peakBytes(): number {
    return Math.max(this.#largest.current, this.#largest.before);
  }

  /** The estimate once a task has ended. */
  get measuredBytes(): number {
    return this.peakBytes >= largeBytes ? this.peakBytes : this.#typical;
  }

  /**
   * Records a worker's measurement: how many tasks ended, the sum of their peak memory, and the highest peak of any
   * task.
   */
  recordUsage({ endedCount, peakBytesSum: bytes = 0, peakBytesMax = 0 }: TaskUsage, elapsedMs: number): void {
    // A task that reuses the memory that the previous task freed seems to take nothing, so the estimate falls slowly.
    if (endedCount > 0) this.#typical = Math.max(bytes / endedCount, this.#typical * Math.exp(-endedCount / 64));
    const largest = this.#largest;
    if ((largest.ends += endedCount) >= endsRemembered)
      this.#largest = { current: 0, before: largest.current, ends: 0 };
    this.recordSize(elapsedMs, peakBytesMax);
  }

  /** Records a task's memory, `ms` after the last measurement. */
  recordSize(ms: number, bytes: number): void {
    const growth = this.#growth;
    growth.quietMs += ms;
    // A rise of up to 1% plus 4 MiB does not count as growth.
    if (bytes > 1.01 * growth.bytes + 4 * MiB) this.#growth = { ms: growth.ms + growth.quietMs, quietMs: 0, bytes };
    this.#largest.current = Math.max(this.#largest.current, bytes);
  }

  /** A task seems to have been killed for lack of memory, so the tasks take more than was measured. */
  recordOutOfMemory(): void {
    this.#largest.current = Math.max(1.5 * this.peakBytes, 4 * largeBytes);
  }

  /**
   * The memory that each of `count` tasks may turn out to need. `isWorking` says that the tasks use the CPU. A small
   * task that only waits is assumed not to be growing. `hasProfile` says that an earlier run has stored a measurement,
   * which the caller then uses.
   */
  guessBytes(count: number, isWorking: boolean, hasProfile: boolean): number {
    const which = count > 1 ? "several" : "alone";
    const { ms, quietMs } = this.#growth;
    // On a busy machine memory grows slowly and unevenly, so a longer growth needs a longer quiet time to count as
    // over.
    const isGrowing = quietMs < Math.max(firstGuess.quietMs.min, Math.min(firstGuess.quietMs.max, ms / 4));
    if (isGrowing && (isWorking || this.peakBytes >= largeBytes)) return firstGuess.filling[which];
    return hasProfile ? 0 : firstGuess.settled[which] * Math.min(1, (firstGuess.graceMs / quietMs) ** 2);
  }
}
