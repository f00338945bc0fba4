import type { TaskUsage } from "../worker/protocol.ts";

const MiB = 2 ** 20;
/** From here on the largest recent task is the measure. Below, a heap that happens to grow would set it for too long. */
const largeBytes = 64 * MiB;
const endsRemembered = 32;
/**
 * What each is taken to need until one has ended, if it is alone and if it is one of several: at first, while it may
 * still be filling its memory, and then. That fades once it has not grown for `graceMs`.
 */
const firstGuess = {
  filling: { alone: 512 * MiB, several: 2048 * MiB },
  settled: { alone: 64 * MiB, several: 512 * MiB },
  quietMs: { min: 100, max: 2000 },
  graceMs: 1000,
};

/** The memory that one task of a kind takes. */
export class MemoryEstimator {
  #typical = 0;
  #largest = { current: 0, before: 0, ends: 0 };
  /** For how long the first tasks grew, for how long they have not, and what they held when they last did. */
  #growth = { ms: 0, quietMs: 0, bytes: 0 };

  get peakBytes(): number {
    return Math.max(this.#largest.current, this.#largest.before);
  }

  get knownBytes(): number {
    return this.peakBytes >= largeBytes ? this.peakBytes : this.#typical;
  }

  recordUsage({ endedCount, peakBytesSum: bytes = 0, peakBytesMax = 0 }: TaskUsage, elapsedMs: number): void {
    // A task that reuses what the last one left seems to take nothing, so the measure falls slowly.
    if (endedCount > 0) this.#typical = Math.max(bytes / endedCount, this.#typical * Math.exp(-endedCount / 64));
    const largest = this.#largest;
    if ((largest.ends += endedCount) >= endsRemembered)
      this.#largest = { current: 0, before: largest.current, ends: 0 };
    this.recordSize(elapsedMs, peakBytesMax);
  }

  recordSize(ms: number, bytes: number): void {
    const growth = this.#growth;
    growth.quietMs += ms;
    if (bytes > 1.01 * growth.bytes + 4 * MiB) this.#growth = { ms: growth.ms + growth.quietMs, quietMs: 0, bytes };
    this.#largest.current = Math.max(this.#largest.current, bytes);
  }

  /** One was killed as if for want of memory, so they take more than was seen. */
  recordOutOfMemory(): void {
    this.#largest.current = Math.max(1.5 * this.peakBytes, 4 * largeBytes);
  }

  /** What each of `count` may yet turn out to need. One that only waits, and is small, is filling nothing. */
  guessBytes(count: number, isWorking: boolean, hasProfile: boolean): number {
    const which = count > 1 ? "several" : "alone";
    const { ms, quietMs } = this.#growth;
    // On a busy machine it fills slowly and in fits.
    const isGrowing = quietMs < Math.max(firstGuess.quietMs.min, Math.min(firstGuess.quietMs.max, ms / 4));
    if (isGrowing && (isWorking || this.peakBytes >= largeBytes)) return firstGuess.filling[which];
    return hasProfile ? 0 : firstGuess.settled[which] * Math.min(1, (firstGuess.graceMs / quietMs) ** 2);
  }
}
