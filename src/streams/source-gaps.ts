// Counts the gaps that a stream's source reports, which are inputs that it has lost. A source that is called again may
// report the same gap again, and that must not count twice. positioned-source.ts calls this, and commits the result.
import type { SourceGap, SourceGaps } from "../store/stream-report.ts";
import type { Encoded } from "../values/codec.ts";
import { digest } from "../values/names.ts";

/** How many gaps are stored with their messages. The earlier ones are in the stream's log. */
const recentMax = 20;

export class GapCounter {
  #gaps: SourceGaps;
  #hasChanged = false;
  /** The gaps that the present call of the source has reported. */
  #reportedInCall = new WeakSet<SourceGap>();

  constructor(stored: SourceGaps | undefined) {
    this.#gaps = stored ?? { count: 0, missing: 0, recent: [] };
  }

  /** Call this each time that the source is called. */
  startCall(): void {
    this.#reportedInCall = new WeakSet();
  }

  /** `after` is the position of the last input before the gap. Returns false if the gap has been counted before. */
  add(after: Encoded | undefined, message: string, missing: number | undefined, at: number): boolean {
    const key = digest(after?.toString("base64"), message);
    const { count, recent } = this.#gaps;
    const known = recent.find((gap) => gap.key === key && !this.#reportedInCall.has(gap));
    const gap = known ?? { key, at, message, missing };
    this.#reportedInCall.add(gap);
    if (known) return false;
    const allMissing = this.#gaps.missing + (missing ?? 0);
    this.#gaps = { count: count + 1, missing: allMissing, recent: [...recent, gap].slice(-recentMax) };
    return (this.#hasChanged = true);
  }

  /** Returns the gaps if they have changed since the last call. */
  takeChanged(): SourceGaps | undefined {
    if (!this.#hasChanged) return undefined;
    this.#hasChanged = false;
    return this.#gaps;
  }
}
