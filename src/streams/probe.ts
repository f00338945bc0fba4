import { UNDEFINED } from "../values/codec.ts";
import type { LinkCost } from "./site.ts";

const largeBytes = 2 ** 18;
const firstRounds = 3;
const remembered = 9;
let ballast: Buffer | undefined;

/** Measures a link by the time that a small and a large message take there and back. */
export class Probe {
  readonly #small: number[] = [];
  readonly #large: number[] = [];

  /** Of a round trip. Undefined until one has been measured. */
  get cost(): LinkCost | undefined {
    if (this.#large.length === 0) return undefined;
    // Whatever else the two ends were doing only ever adds time.
    const [fixedMs, largeMs] = [Math.min(...this.#small), Math.min(...this.#large)];
    return { fixedMs, msPerByte: Math.max(largeMs - fixedMs, largeMs / 10) / largeBytes };
  }

  /** `echo` resolves when the blob is back. */
  async measure(echo: (blob: Buffer) => Promise<unknown>): Promise<void> {
    ballast ??= Buffer.alloc(largeBytes);
    for (let rounds = this.cost ? 1 : firstRounds; rounds > 0; rounds--) {
      for (const [times, blob] of [
        [this.#small, UNDEFINED],
        [this.#large, ballast],
      ] as const) {
        const sentAt = performance.now();
        await echo(blob);
        if (times.push(performance.now() - sentAt) > remembered) times.shift();
      }
    }
  }
}
