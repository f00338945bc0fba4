import { UNDEFINED } from "../../values/codec.ts";
import type { LinkCost } from "./host.ts";

const largeBytes = 2 ** 18;
const firstRounds = 3;
const samplesMax = 9;
let largeBlob: Buffer | undefined;

/** Measures a link by the time that a small and a large message take there and back. */
export class LinkProbe {
  readonly #smallMs: number[] = [];
  readonly #largeMs: number[] = [];

  /** Of a round trip. Undefined until one has been measured. */
  get cost(): LinkCost | undefined {
    if (this.#largeMs.length === 0) return undefined;
    // Whatever else the two ends were doing only ever adds time.
    const [fixedMs, largeMs] = [Math.min(...this.#smallMs), Math.min(...this.#largeMs)];
    return { fixedMs, msPerByte: Math.max(largeMs - fixedMs, largeMs / 10) / largeBytes };
  }

  /** `echo` resolves when the blob is back. */
  async measure(echo: (blob: Buffer) => Promise<unknown>): Promise<void> {
    largeBlob ??= Buffer.alloc(largeBytes);
    for (let rounds = this.cost ? 1 : firstRounds; rounds > 0; rounds--) {
      for (const [times, blob] of [
        [this.#smallMs, UNDEFINED],
        [this.#largeMs, largeBlob],
      ] as const) {
        const sentAt = performance.now();
        await echo(blob);
        if (times.push(performance.now() - sentAt) > samplesMax) times.shift();
      }
    }
  }
}
