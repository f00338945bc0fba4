import type { TaskUsage } from "../worker/protocol.ts";

const MiB = 2 ** 20;
/** From here on the largest recent task is the measure. Below, a heap that happens to grow would set it for too long. */
const largeBytes = 64 * MiB;
const endsRemembered = 32;
/**
 * What each is taken to need until one has ended, if it is alone and if it is one of several: at first, while it may
 * still be filling its memory, and then. That fades once it has not grown for `graceMs`.
 */
const unknown = {
  filling: { alone: 512 * MiB, several: 2048 * MiB },
  settled: { alone: 64 * MiB, several: 512 * MiB },
  quietMs: { least: 100, most: 2000 },
  graceMs: 1000,
};

/** The memory that one task of a kind takes. */
export class Memory {
  #typical = 0;
  #largest = { now: 0, before: 0, ends: 0 };
  /** For how long the first tasks grew, for how long they have not, and what they held when they last did. */
  #growth = { ms: 0, quietMs: 0, bytes: 0 };

  get seenBytes(): number {
    return Math.max(this.#largest.now, this.#largest.before);
  }

  get provenBytes(): number {
    return this.seenBytes >= largeBytes ? this.seenBytes : this.#typical;
  }

  used({ endedCount: ended, peakBytesSum: bytes = 0, peakBytesMax: mostBytes = 0 }: TaskUsage, elapsedMs: number): void {
    // A task that reuses what the last one left seems to take nothing, so the measure falls slowly.
    if (ended > 0) this.#typical = Math.max(bytes / ended, this.#typical * Math.exp(-ended / 64));
    const largest = this.#largest;
    if ((largest.ends += ended) >= endsRemembered) this.#largest = { now: 0, before: largest.now, ends: 0 };
    this.watched(elapsedMs, mostBytes);
  }

  watched(ms: number, bytes: number): void {
    const growth = this.#growth;
    growth.quietMs += ms;
    if (bytes > 1.01 * growth.bytes + 4 * MiB) this.#growth = { ms: growth.ms + growth.quietMs, quietMs: 0, bytes };
    this.#largest.now = Math.max(this.#largest.now, bytes);
  }

  /** One was killed as if for want of memory, so they take more than was seen. */
  starved(): void {
    this.#largest.now = Math.max(1.5 * this.seenBytes, 4 * largeBytes);
  }

  /** What each of `count` may yet turn out to need. One that only waits, and is small, is filling nothing. */
  doubt(count: number, working: boolean, recalled: boolean): number {
    const which = count > 1 ? "several" : "alone";
    const { ms, quietMs } = this.#growth;
    // On a busy machine it fills slowly and in fits.
    const growing = quietMs < Math.max(unknown.quietMs.least, Math.min(unknown.quietMs.most, ms / 4));
    if (growing && (working || this.seenBytes >= largeBytes)) return unknown.filling[which];
    return recalled ? 0 : unknown.settled[which] * Math.min(1, (unknown.graceMs / quietMs) ** 2);
  }
}
