import type { ProcessorHost } from "../transport/host.ts";

/** A controller has this long to grant more slots. What it refused is not asked for again for a while. */
const grantTimeoutMs = 1200;
const refusalTtlMs = 30_000;

/** What a stream has asked of one site, and how many processors it can therefore plan on having there. */
export class HostQuota {
  readonly #host: ProcessorHost;
  #wanted = 0;
  #requestedAt = 0;
  #cap: { share: number; at: number } | undefined;

  constructor(host: ProcessorHost) {
    this.#host = host;
  }

  request(processors: number, now: number): void {
    if (processors > this.#wanted && this.#host.share >= this.#wanted) this.#requestedAt = now;
    this.#wanted = processors;
    this.#host.request(processors);
  }

  available(now: number): number {
    const { share, slots } = this.#host;
    if (share < this.#wanted && now - this.#requestedAt > grantTimeoutMs) this.#cap = { share, at: now };
    else if (this.#cap && (share > this.#cap.share || now - this.#cap.at > refusalTtlMs)) this.#cap = undefined;
    return Math.min(slots, Math.max(1, this.#cap?.share ?? slots));
  }
}
