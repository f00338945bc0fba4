import type { Site } from "../site.ts";

/** A controller has this long to grant more slots. What it refused is not asked for again for a while. */
const patienceMs = 1200;
const refusalMs = 30_000;

/** What a stream has asked of one site, and how many processors it can therefore plan on having there. */
export class Allotment {
  readonly #site: Site;
  #wanted = 0;
  #askedAt = 0;
  #cap: { share: number; at: number } | undefined;

  constructor(site: Site) {
    this.#site = site;
  }

  want(processors: number, now: number): void {
    if (processors > this.#wanted && this.#site.share >= this.#wanted) this.#askedAt = now;
    this.#wanted = processors;
    this.#site.want(processors);
  }

  room(now: number): number {
    const { share, slots } = this.#site;
    if (share < this.#wanted && now - this.#askedAt > patienceMs) this.#cap = { share, at: now };
    else if (this.#cap && (share > this.#cap.share || now - this.#cap.at > refusalMs)) this.#cap = undefined;
    return Math.min(slots, Math.max(1, this.#cap?.share ?? slots));
  }
}
