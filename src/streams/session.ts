// One session of a stream on one node, from taking the stream over to giving it up. It yields the stored results, and
// then runs an owner and yields the new ones. `engine.stream` and `flyball stream` read from it, and are called its
// consumer.
import type { StreamObjective, StreamReport } from "../store/stream-report.ts";
import type { StreamCounts, StreamRecord, StreamState } from "../store/streams.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { hasNoEffects } from "../workflow/modes.ts";
import { StreamOwner } from "./owner.ts";
import { removeUncommittedFolders } from "./item-folders.ts";
import { resultsIn } from "./chunks.ts";
import { itemsIn, type ItemResult } from "./core/entry.ts";
import type { NodeServices } from "./node-services.ts";
import { Ownership } from "./ownership.ts";
import { costsKey, costStore } from "./replanning/costs.ts";
import { StreamSource, type StreamInputs } from "./source.ts";

export interface StreamRequest {
  id: string;
  workflow: { hash: string; graph: WorkflowGraph };
  objective: StreamObjective;
  live: boolean;
  /** Without inputs, the session finishes the items that are stored. */
  inputs: StreamInputs | undefined;
  /** How long the items in flight may take to finish after the consumer has left. */
  drainMs: number;
}

/** A stream is "stopped" by its consumer, "cancelled" through the store, or "interrupted" when its node stops. */
export type StreamStopCause = "stopped" | "cancelled" | "interrupted";

/** After a cancellation, the items in flight have this long to be stored. */
const cancelGraceMs = 1000;

export class StreamSession {
  /** Set once the session has been told to stop. */
  stopCause: StreamStopCause | undefined;
  readonly #node: NodeServices;
  readonly #request: StreamRequest;
  readonly #onClose: () => void;
  readonly #stopping = new AbortController();
  #acquiring: Promise<Ownership | undefined> | undefined;
  #record: StreamRecord | undefined;
  /** Reads the user's inputs, and compares them with the stored inputs if the stream is resumed. */
  #source: StreamSource | undefined;
  #owner: StreamOwner | undefined;
  #closing: Promise<void> | undefined;
  #final: { state: StreamState; report: StreamReport | undefined } | undefined;
  #failure: { error: unknown } | undefined;
  /** Stored results that the consumer has not been given yet. */
  #results: ItemResult[] = [];
  #wake = (): void => {};

  constructor(node: NodeServices, request: StreamRequest, onClose: () => void) {
    this.#node = node;
    this.#request = request;
    this.#onClose = onClose;
  }

  /**
   * The stream's record with its present figures, which may be newer than those in the store. Undefined until the
   * stream is taken over.
   */
  get record(): StreamRecord | undefined {
    if (!this.#record) return undefined;
    const { objective } = this.#request;
    const { state, report } = this.#final ?? { state: "running" as const, report: this.#owner?.supervisor.report() };
    const updatedAt = Date.now();
    const endedAt = state === "running" ? null : updatedAt;
    const owner = this.#final ? null : this.#node.lease();
    return { ...this.#record, ...this.#owner?.snapshot().counts, objective, state, report, owner, updatedAt, endedAt };
  }

  get inFlight(): number {
    return this.#owner?.snapshot().inFlight ?? 0;
  }

  /** Why the stream's objective cannot be met. */
  get unmetReason(): string | undefined {
    return this.#owner?.supervisor.unmetReason;
  }

  /**
   * Yields all results in order, several at a time. Asking for the next array marks the previous array as consumed.
   * Call this once.
   */
  async *results(): AsyncGenerator<readonly ItemResult[], void> {
    try {
      const { id, workflow, objective, live, inputs } = this.#request;
      const { hash, graph } = workflow;
      const stream = { id, workflow: graph.name, graph: hash, live, objective };
      this.#acquiring = Ownership.acquire(this.#node, stream, graph, this.#stopping.signal);
      const ownership = await this.#acquiring;
      if (!ownership) return;
      this.#record = ownership.record;
      this.#source = new StreamSource(this.#node.store.streams, ownership.record, inputs, graph.steps[INPUT]!.schema);
      yield* this.#storedResults(ownership.record, this.#source);
      const owner = await this.#start(ownership, this.#source);
      if (owner) yield* this.#newResults(owner);
    } catch (error) {
      this.#failure ??= { error };
    } finally {
      await this.abandon();
    }
    if (this.#failure) throw this.#failure.error;
  }

  /** Call this when the consumer has left. It waits for the items in flight only if their tasks have effects. */
  abandon(): Promise<void> {
    return this.stop("stopped", hasNoEffects(this.#request.workflow.graph) ? 0 : this.#request.drainMs);
  }

  /** Admits no more items, gives those in flight `drainMs` to be stored, and releases the stream. */
  async stop(stopCause: StreamStopCause, drainMs: number): Promise<void> {
    if (!this.#closing && !this.#failure && !this.#owner?.snapshot().isExhausted) this.stopCause = stopCause;
    this.#stopping.abort();
    this.#owner?.send({ type: "drain" });
    // 2 ** 31 - 1 ms is the longest delay that a timer accepts.
    const deadline = Number.isFinite(drainMs)
      ? setTimeout(() => this.#owner?.abort(), Math.min(drainMs, 2 ** 31 - 1))
      : undefined;
    await this.#close();
    clearTimeout(deadline);
  }

  /**
   * Yields the results of earlier sessions. The user's source may wait for each result before it gives the next input,
   * so one input is read for each result. `committed` is the number of stored results, and a chunk is one row of them.
   */
  async *#storedResults({ key, committed }: StreamRecord, source: StreamSource): AsyncGenerator<ItemResult[]> {
    for (let item = 0; item < committed && !this.#closing;) {
      for (const result of resultsIn(await this.#node.store.streams.chunk(key, "results", item))) {
        // `#wake` ends this wait too, so that a source that gives no input cannot keep the session from stopping.
        // `repeatsCommitted` says that the source gives the inputs of these results again.
        if (source.repeatsCommitted && !this.#closing)
          await new Promise<unknown>((resolve, reject) => {
            this.#wake = resolve as () => void;
            Promise.resolve(source.next()).then(resolve, reject);
          });
        if (this.#closing) return;
        item += itemsIn(result);
        yield [result];
      }
    }
  }

  async #start(ownership: Ownership, source: StreamSource): Promise<StreamOwner | undefined> {
    if (this.#closing) return undefined;
    const node = this.#node;
    const { workflow, objective } = this.#request;
    await removeUncommittedFolders(node.workers.setup.filesDir, ownership.record, ownership.record.committed);
    const scanStates = await node.store.streams.states(ownership.record.key);
    const storedCosts = await costStore(node.store).get(costsKey(workflow.graph));
    if (this.#closing) return undefined;
    const onCommit = (results: ItemResult[]): void => {
      this.#results = this.#results.concat(results);
      if (results.length > 0) this.#wake();
      if (ownership.isCancelled) void this.stop("cancelled", cancelGraceMs);
    };
    this.#owner = new StreamOwner({ node, workflow, objective, ownership, source, scanStates, storedCosts, onCommit });
    // The stream is released as soon as all is stored, however far behind its consumer is.
    void this.#owner.done.then(() => this.#close());
    return this.#owner;
  }

  async *#newResults(owner: StreamOwner): AsyncGenerator<ItemResult[]> {
    while (this.#results.length > 0 || !this.#final) {
      if (this.#results.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      const results = this.#results.splice(0);
      if (results.length > 0) yield results;
      owner.send({ type: "consumed", count: results.length });
    }
  }

  #close(): Promise<void> {
    return (this.#closing ??= this.#releaseOwnership());
  }

  async #releaseOwnership(): Promise<void> {
    const ownership = await this.#acquiring?.catch(() => undefined);
    const owner = this.#owner;
    const { failure, log } = (await owner?.done) ?? {};
    this.#source?.close();
    this.#failure ??= failure;
    const report = owner?.supervisor.report();
    let state: StreamState = "running";
    if (ownership) {
      const { record } = ownership;
      // `isExhausted` says that the stream ran to the end of its inputs.
      const { counts = record, isExhausted } = owner?.snapshot() ?? {};
      state = this.#endState(record, counts);
      // A session that only read stored results keeps the report of the session that computed them.
      const kept = owner?.supervisor.meter.finishedItems ? report : (record.report ?? report);
      // The last commit has no inputs, results or scan states. `releaseAs` gives the stream up, in that state.
      const last = { ...counts, total: this.#source?.total, chunks: [], states: [], log, report: kept };
      await ownership
        .commit({ ...last, releaseAs: state }, AbortSignal.abort())
        .catch((error: unknown) => (this.#failure ??= { error }));
      // After a failure, more may be stored than this session knows of. The next session then removes the rest.
      if (owner && !isExhausted && !this.#failure)
        await removeUncommittedFolders(this.#node.workers.setup.filesDir, record, counts.committed);
    }
    this.#final = { state, report };
    this.#onClose();
    this.#wake();
  }

  /** The state in which the stream is released. "running" means that the stream is unfinished and is to be resumed. */
  #endState(before: StreamRecord, counts: StreamCounts): StreamState {
    const { inputs, live } = this.#request;
    // A completed stream stays completed when it is only read, or is offered the wrong inputs. `stored` counts the
    // inputs in the store.
    const isUnchanged = !this.#owner || (!live && counts.stored === before.stored);
    if (isUnchanged && before.state === "completed") return "completed";
    if (this.#failure) return isUnchanged ? before.state : "running";
    if (this.stopCause) return this.stopCause === "interrupted" && !live ? "running" : "stopped";
    return inputs || (this.#owner && counts.committed === before.total) ? "completed" : before.state;
  }
}
