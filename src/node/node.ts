import type { Streaming } from "../streams/streaming.ts";
import { defaultDrainMs, type NodeOptions } from "./options.ts";
import { Parts, prepare, type Prepared } from "./parts.ts";
import { retain } from "./prune.ts";
import type { Tenure } from "./tenure.ts";

/** How long a node that has drained, or is past its deadline, waits for the store to take its leave. */
const leavingMs = 4500;

/** One process's part in a pool. It outlives its leases: when one is revoked it drops all that it held and joins anew. */
export class Node {
  /** Resolves once it has left, and rejects if the store fails it for good. */
  readonly done: Promise<void>;
  readonly streaming: Streaming | undefined;
  readonly #parts: Parts;
  readonly #notice: NodeOptions["notice"];
  readonly #joined: Promise<void>;
  #tenure: Tenure;
  #stopping = false;
  #giveUp = (): void => {};

  static async start(options: NodeOptions): Promise<Node> {
    const { store, code, retainMs, notice, fullDiskPatienceMs = () => Infinity } = options;
    // Retention begins before the node joins, because on a full disk the node cannot join until there is room.
    const retention = new AbortController();
    if (code && retainMs !== undefined) void retain(store, code.setup.filesDir, retainMs, retention.signal, notice);
    try {
      // A node with no code holds no result, and only helps a command along.
      const node = new Node(
        await prepare({ ...options, store: code ? store.waitingForRoom(notice, fullDiskPatienceMs) : store }),
      );
      node.done.finally(() => retention.abort()).catch(() => {});
      await node.#joined;
      return node;
    } catch (error) {
      retention.abort();
      throw error;
    }
  }

  private constructor(prepared: Prepared) {
    let fail: (error: unknown) => void = () => {};
    const failed = new Promise<void>((resolve, reject) => ([this.#giveUp, fail] = [resolve, reject]));
    this.#notice = prepared.options.notice;
    this.#parts = new Parts(prepared, () => this.#tenure, fail);
    this.streaming = this.#parts.streaming;
    this.#tenure = this.#parts.newTenure();
    this.#joined = this.#tenure.join();
    this.done = Promise.race([this.#live(), failed]).finally(() => this.#parts.close());
    // Whoever cares awaits it; it must not end the process by itself.
    this.done.catch(() => {});
  }

  get running(): number {
    return (this.#parts.dispatcher?.inFlight ?? 0) + (this.streaming?.inFlight ?? 0);
  }

  /** Whether it runs a task, or one that it could run was waiting at its last commit. */
  get hasWork(): boolean {
    return !this.#parts.dispatcher?.isIdle || this.#tenure.exchange.heads.some(({ queueId: lane }) => this.#parts.lanes.has(lane));
  }

  /** Takes no more work and leaves when its tasks have ended. Those that outlast `drainMs` are handed back. */
  async stop(drainMs = defaultDrainMs): Promise<void> {
    this.#stopping = true;
    this.#parts.dispatcher?.drain();
    const deadline = performance.now() + drainMs;
    let patientUntil = performance.now() + leavingMs;
    const watch = setInterval(() => {
      const now = performance.now();
      if (now >= deadline) this.#parts.dispatcher?.drain("its node was shut down");
      if (this.#tenure.holdsWork || this.running > 0) patientUntil = Math.min(now, deadline) + leavingMs;
      if (now < patientUntil) return;
      clearInterval(watch);
      this.#notice("the store does not answer; leaving without it, and what this node held will be healed");
      this.#giveUp();
    }, 20);
    try {
      // Its streams need the lease for their last commits.
      if (this.streaming) await Promise.race([this.streaming.stop(drainMs), this.done]);
      this.#tenure.drain();
      await this.done;
    } finally {
      clearInterval(watch);
    }
  }

  /** Ends its tasks now. `stop` then finishes at once. */
  async kill(): Promise<void> {
    void this.streaming?.stop(0);
    await this.#parts.dispatcher?.workers.close("its node was stopped");
  }

  async #live(): Promise<void> {
    await this.#joined;
    while ((await this.#tenure.serve()) === "revoked") {
      this.streaming?.onLeaseLost();
      await this.#parts.dispatcher?.abandon();
      if (this.#stopping) return;
      this.#notice(
        "this node was out of touch for too long, or the database has lost its last commits; its work went to others, and it is joining again",
      );
      this.#tenure = this.#parts.newTenure();
      await this.#tenure.join();
    }
    await this.#parts.saveLessons();
    await this.#parts.foldersRemoved;
  }
}
