// Measures what it costs to send a value to a processor and back, by timing the echoes of a small and a large message.
// The planner needs that cost for the pipes of this node (`LocalHosts`).
import { UNDEFINED } from "../../values/codec.ts";
import type { LinkCost } from "./host.ts";

/** A larger message hides more of the time for which either process waits for a core, but delays each processor's start. */
const largeBytes = 2 ** 20;
/** More samples hide more noise. Fewer delay the first processor less, and follow a changing link sooner. */
const firstSamples = 3;
const samplesMax = 9;
let largeBlob: Buffer | undefined;

export class LinkProbe {
  readonly #smallMs: number[] = [];
  readonly #largeMs: number[] = [];

  /** The cost of a round trip, once one has been measured. */
  get cost(): LinkCost | undefined {
    if (this.#largeMs.length === 0) return undefined;
    // The minimum is the best estimate, because other work at either end only ever adds time.
    const [fixedMs, largeMs] = [Math.min(...this.#smallMs), Math.min(...this.#largeMs)];
    // At least a tenth of the large message's time is charged to its bytes, so the cost of a byte is always positive.
    return { fixedMs, msPerByte: Math.max(largeMs - fixedMs, largeMs / 10) / largeBytes };
  }

  /** `echo` resolves when the blob is back. */
  async measure(echo: (blob: Buffer) => Promise<unknown>): Promise<void> {
    const time = async (times: number[], blob: Buffer): Promise<void> => {
      const sentAt = performance.now();
      await echo(blob);
      if (times.push(performance.now() - sentAt) > samplesMax) times.shift();
    };
    for (let remaining = this.cost ? 1 : firstSamples; remaining > 0; remaining--) {
      // `UNDEFINED` is an empty buffer.
      await time(this.#smallMs, UNDEFINED);
      await time(this.#largeMs, (largeBlob ??= Buffer.alloc(largeBytes)));
    }
  }
}
