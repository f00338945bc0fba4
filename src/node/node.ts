import { ownIdentity } from "../store/process-identity.ts";
import type { Streaming } from "../streams/streaming.ts";
import { defaultDrainMs, type NodeOptions } from "./options.ts";
import { NodeComponents, prepareNode, type PreparedNode } from "./components.ts";
import { runRetention } from "../client/prune.ts";
import type { LeaseSession } from "./lease-session.ts";

/** How long a node that has drained, or is past its deadline, waits for the store to take its leave. */
const leaveTimeoutMs = 4500;

/** One process's part in a pool. It outlives its leases: when one is revoked it drops all that it held and joins anew. */
export class Node {
  /** Resolves once it has left, and rejects if the store fails it for good. */
  readonly done: Promise<void>;
  readonly name = ownIdentity().name;
  readonly streaming: Streaming | undefined;
  readonly #components: NodeComponents;
  readonly #notice: NodeOptions["notice"];
  readonly #joined: Promise<void>;
  #session: LeaseSession;
  #isStopping = false;
  #giveUp = (): void => {};

  static async start(options: NodeOptions): Promise<Node> {
    const { store, firstWorker, retainMs, notice, fullDiskWaitMs = () => Infinity } = options;
    // Retention begins before the node joins, because on a full disk the node cannot join until there is room.
    const retention = new AbortController();
    if (retainMs !== undefined)
      void runRetention(store, firstWorker.setup.filesDir, retainMs, retention.signal, notice);
    try {
      const node = new Node(await prepareNode({ ...options, store: store.withFullDiskRetry(notice, fullDiskWaitMs) }));
      node.done.finally(() => retention.abort()).catch(() => {});
      await node.#joined;
      return node;
    } catch (error) {
      retention.abort();
      throw error;
    }
  }

  private constructor(prepared: PreparedNode) {
    let fail: (error: unknown) => void = () => {};
    const failed = new Promise<void>((resolve, reject) => ([this.#giveUp, fail] = [resolve, reject]));
    this.#notice = prepared.options.notice;
    this.#components = new NodeComponents(prepared, () => this.#session, fail);
    this.streaming = this.#components.streaming;
    this.#session = this.#components.newSession();
    this.#joined = this.#session.join();
    this.done = Promise.race([this.#run(), failed]).finally(() => this.#components.close());
    // Whoever cares awaits it; it must not end the process by itself.
    this.done.catch(() => {});
  }

  get running(): number {
    return (this.#components.dispatcher?.inFlight ?? 0) + (this.streaming?.inFlight ?? 0);
  }

  /** Whether it runs a task, or one that it could run was waiting at its last commit. */
  get hasWork(): boolean {
    return (
      !this.#components.dispatcher?.isIdle ||
      this.#session.batcher.heads.some(({ queueId }) => this.#components.queueIds.has(queueId))
    );
  }

  /** Takes no more work and leaves when its tasks have ended. Those that outlast `drainMs` are handed back. */
  async stop(drainMs = defaultDrainMs): Promise<void> {
    this.#isStopping = true;
    this.#components.dispatcher?.drain();
    const deadline = performance.now() + drainMs;
    let giveUpAt = performance.now() + leaveTimeoutMs;
    const timer = setInterval(() => {
      const now = performance.now();
      if (now >= deadline) this.#components.dispatcher?.drain("its node was shut down");
      if (this.#session.hasWork || this.running > 0) giveUpAt = Math.min(now, deadline) + leaveTimeoutMs;
      if (now < giveUpAt) return;
      clearInterval(timer);
      this.#notice("the store does not answer; leaving without it, and what this node held will be healed");
      this.#giveUp();
    }, 20);
    try {
      // Its streams need the lease for their last commits.
      if (this.streaming) await Promise.race([this.streaming.stop(drainMs), this.done]);
      this.#session.drain();
      await this.done;
    } finally {
      clearInterval(timer);
    }
  }

  /** Ends its tasks now. `stop` then finishes at once. */
  async kill(): Promise<void> {
    void this.streaming?.stop(0);
    await this.#components.dispatcher?.workers.close("its node was stopped");
  }

  async #run(): Promise<void> {
    await this.#joined;
    while ((await this.#session.serve()) === "revoked") {
      this.streaming?.onLeaseLost();
      await this.#components.dispatcher?.abandon();
      if (this.#isStopping) return;
      this.#notice(
        "this node was out of touch for too long, or the database has lost its last commits; its work went to others, and it is joining again",
      );
      this.#session = this.#components.newSession();
      await this.#session.join();
    }
    await this.#components.saveProfiles();
    await this.#components.foldersRemoved;
  }
}
