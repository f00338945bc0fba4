// The nodes that one call of `open` runs. There is always a node for the shared pool. A run that `flyball run` began is
// in a pool of its own, which gets a node only when a caller asks for the run, and only until the pool has nothing left
// to do.
import type { Node } from "./node.ts";
import { SHARED_POOL, unfinishedStates } from "../store/records.ts";
import { closedError } from "../values/errors.ts";
import type { ClientEngine } from "../client/engine.ts";

interface PoolNode {
  node: Promise<Node>;
  /** A caller has asked for the pool since its runs were last checked. */
  isRequested: boolean;
}

export class PoolNodes {
  readonly #client: Pick<ClientEngine, "store" | "waiter">;
  readonly #startNode: (pool: number) => Promise<Node>;
  readonly #byPool = new Map<number, PoolNode>();
  /** Unlike `#byPool`, this also holds the nodes that are stopping. */
  readonly #nodes = new Set<Promise<Node>>();
  #isStopped = false;

  constructor(client: Pick<ClientEngine, "store" | "waiter">, startNode: (pool: number) => Promise<Node>) {
    this.#client = client;
    this.#startNode = startNode;
  }

  /** Returns the pool's node, and starts it if there is none. */
  async serve(pool: number): Promise<Node> {
    const existing = this.#byPool.get(pool);
    if (existing) {
      existing.isRequested = true;
      return existing.node;
    }
    if (this.#isStopped) throw closedError();
    const entry = { node: this.#startNode(pool), isRequested: false };
    this.#byPool.set(pool, entry);
    this.#nodes.add(entry.node);
    const node = await entry.node.catch((error: unknown) => {
      // Otherwise the next caller would wait for a node that does not exist.
      this.#byPool.delete(pool);
      this.#nodes.delete(entry.node);
      throw error;
    });
    // If `#leaveWhenDone` fails, the engine is closing or has failed, and `stop` stops the node.
    if (pool !== SHARED_POOL) this.#leaveWhenDone(pool, entry).catch(() => {});
    return node;
  }

  /** Stops all the nodes. Their running tasks get `drainMs` to finish. */
  async stop(drainMs: number | undefined): Promise<void> {
    this.#isStopped = true;
    await Promise.allSettled([...this.#nodes].map(async (node) => (await node).stop(drainMs)));
  }

  async #leaveWhenDone(pool: number, entry: PoolNode): Promise<void> {
    const { store, waiter } = this.#client;
    for (;;) {
      entry.isRequested = false;
      const [unfinished] = await store.history.runs({ pool, states: unfinishedStates }, 1);
      if (unfinished) await waiter.wait(unfinished.id);
      else if (!entry.isRequested) break;
    }
    this.#byPool.delete(pool);
    await (await entry.node).stop();
    this.#nodes.delete(entry.node);
  }
}
