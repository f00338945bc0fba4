import { cpus } from "node:os";

const everyMs = { usual: 1000, crowded: 3000 };

function idleMs(): number {
  return cpus().reduce((sum, { times }) => sum + times.idle, 0);
}

/**
 * How often live answers are renewed. Drawing them costs a browser more than reading them costs the store, and the
 * browser is often on the engine's machine, so they come less often while that has no core to spare.
 */
export class Pace {
  #since = { at: performance.now(), idleMs: idleMs() };
  #crowded = false;

  get everyMs(): number {
    const at = performance.now();
    if (at - this.#since.at >= everyMs.usual / 2) {
      const now = { at, idleMs: idleMs() };
      this.#crowded = now.idleMs - this.#since.idleMs < 0.9 * (at - this.#since.at);
      this.#since = now;
    }
    return this.#crowded ? everyMs.crowded : everyMs.usual;
  }

  /** The time to the next beat. All answers keep to one, so that a page is drawn once for all of them. */
  untilNextMs(): number {
    const { everyMs: period } = this;
    return period - (performance.now() % period);
  }
}
