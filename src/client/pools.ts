import type { Node } from "../node/node.ts";
import { SHARED_POOL, unfinishedStates } from "../store/records.ts";
import { FlyballError } from "../values/errors.ts";
import type { Client } from "./client.ts";

interface Served {
  node: Promise<Node>;
  /** Someone has asked for the pool since its runs were last looked at. */
  asked: boolean;
}

/**
 * The nodes of one `open`. A run that `flyball run` began is in a pool of its own, which nobody serves unasked: it gets a
 * node when it is asked for, until the pool has nothing left to do.
 */
export class Pools {
  readonly #client: Pick<Client, "store" | "waiter">;
  readonly #start: (pool: number) => Promise<Node>;
  readonly #served = new Map<number, Served>();
  readonly #nodes = new Set<Promise<Node>>();
  #stopped = false;

  constructor(client: Pick<Client, "store" | "waiter">, start: (pool: number) => Promise<Node>) {
    this.#client = client;
    this.#start = start;
  }

  async serve(pool: number): Promise<Node> {
    const known = this.#served.get(pool);
    if (known) {
      known.asked = true;
      return known.node;
    }
    if (this.#stopped) throw new FlyballError("the engine is closed");
    const served = { node: this.#start(pool), asked: false };
    this.#served.set(pool, served);
    this.#nodes.add(served.node);
    const node = await served.node.catch((error: unknown) => {
      // Otherwise the next to ask would wait for a node that is not there.
      this.#served.delete(pool);
      this.#nodes.delete(served.node);
      throw error;
    });
    // If that fails, the engine is closing or has failed, and `stop` sees to the node.
    if (pool !== SHARED_POOL) this.#leaveWhenDone(pool, served).catch(() => {});
    return node;
  }

  async stop(drainMs: number | undefined): Promise<void> {
    this.#stopped = true;
    await Promise.allSettled([...this.#nodes].map(async (node) => (await node).stop(drainMs)));
  }

  async #leaveWhenDone(pool: number, served: Served): Promise<void> {
    const { store, waiter } = this.#client;
    for (;;) {
      served.asked = false;
      const [unfinished] = await store.history.runs({ pool, states: unfinishedStates }, 1);
      if (unfinished) await waiter.wait(unfinished.id);
      else if (!served.asked) break;
    }
    this.#served.delete(pool);
    await (await served.node).stop();
    this.#nodes.delete(served.node);
  }
}
