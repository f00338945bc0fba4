// Follows which code is the newest that a pool's nodes serve, for each workflow and version. Every node has one, and its
// navigator moves loops to that code. On the controller it also takes back the jobs that such a move replaces.
import type { QueueHead } from "../store/batch.ts";
import { leaseMs, type PoolView } from "../store/cluster.ts";
import type { Store } from "../store/store.ts";
import { lookupSignature, queueIdOf, signature, type StoredGraph, type WorkflowGraph } from "../workflow/graph.ts";
import { NewCode } from "../workflow/new-code.ts";
import { availableNodes, graphsOf } from "./deploys.ts";

/** The pause before a task queue is looked at again. It doubles, since some of its jobs may be stranded for good. */
const withdrawPauseMs = { first: 1000, max: 60_000 };

const keyOf = ({ name, version }: WorkflowGraph): string => `${name}~${version}`;

export class NewestCode {
  readonly #store: Store;
  readonly #pool: number;
  /** By workflow and version. `servedAt` is when a node last served that code. */
  readonly #newest = new Map<string, { stored: StoredGraph; code: NewCode; servedAt: number }>();
  #served = { hashes: "", queueIds: new Set<number>() };
  readonly #withdrawals = new Map<number, { nextAt: number; pauseMs: number }>();
  #lastUpdate = Promise.resolve();

  constructor(store: Store, pool: number) {
    this.#store = store;
    this.#pool = pool;
  }

  codeFor(graph: WorkflowGraph): NewCode | undefined {
    return this.#newest.get(keyOf(graph))?.code;
  }

  /** Reads the nodes now. A run with an unknown graph may come from a deploy that the last heartbeat did not show. */
  async refresh(): Promise<void> {
    await this.update(await this.#store.cluster.view(this.#pool));
  }

  /** Takes the state of the pool after a heartbeat. */
  update(view: PoolView): Promise<void> {
    const update = (): Promise<void> => this.#update(view);
    return (this.#lastUpdate = this.#lastUpdate.then(update, update));
  }

  async #update(view: PoolView): Promise<void> {
    const graphs = await graphsOf(this.#store, availableNodes(view, this.#pool));
    const hashes = graphs
      .map(({ hash }) => hash)
      .sort()
      .join();
    if (hashes !== this.#served.hashes) {
      const queueIds = graphs.flatMap(({ graph }) =>
        graph.steps
          .map((step) => signature(graph, step))
          .flatMap((hash) => [queueIdOf(this.#pool, hash), queueIdOf(this.#pool, lookupSignature(hash))]),
      );
      this.#served = { hashes, queueIds: new Set(queueIds) };
      this.#withdrawals.clear();
    }
    // Code counts for a while after its last node has gone, so that a restart of that node is not taken for a rollback.
    const now = performance.now();
    const recent = [...this.#newest.values()].filter(({ servedAt }) => now - servedAt < leaseMs);
    const sorted = await this.#store.deployOrder.sort([...recent.map(({ stored }) => stored), ...graphs]);
    const chosen = new Map(sorted.map((stored) => [keyOf(stored.graph), stored]));
    for (const key of this.#newest.keys()) if (!chosen.has(key)) this.#newest.delete(key);
    for (const [key, stored] of chosen) {
      const known = this.#newest.get(key);
      if (known?.stored.hash !== stored.hash) this.#withdrawals.clear();
      const code = known?.stored.hash === stored.hash ? known.code : new NewCode(stored);
      this.#newest.set(key, { stored, code, servedAt: graphs.includes(stored) ? now : known!.servedAt });
    }
  }

  /**
   * A job that was queued before a deploy may be for a step that no node has any more. Its navigator gets it back, and
   * can then transfer the iteration. `heads` has the task queues in which jobs wait.
   */
  async withdrawReplacedJobs(heads: readonly QueueHead[]): Promise<void> {
    const { loopMoves, runs } = this.#store;
    for (const { queueId } of heads) {
      const { nextAt = 0, pauseMs = withdrawPauseMs.first } = this.#withdrawals.get(queueId) ?? {};
      if (this.#served.queueIds.has(queueId) || performance.now() < nextAt) continue;
      const next = { nextAt: performance.now() + pauseMs, pauseMs: Math.min(2 * pauseMs, withdrawPauseMs.max) };
      this.#withdrawals.set(queueId, next);
      for (const { graph: hash, step } of await loopMoves.waitingSteps(this.#pool, queueId)) {
        const graph = await runs.graph(hash);
        if (!this.codeFor(graph)?.transferAround(graph, step)) continue;
        await loopMoves.withdrawJobs(this.#pool, queueId);
        break;
      }
    }
  }
}
