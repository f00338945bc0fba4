import type { StreamObjective, StreamReport } from "../store/stream-report.ts";
import type { StreamRecord, StreamState } from "../store/streams.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { hasNoEffects } from "../workflow/modes.ts";
import { StreamOwner } from "./owner.ts";
import { removeUncommittedFolders } from "./item-folders.ts";
import { itemsIn, resultsIn, type ItemResult } from "./core/entry.ts";
import type { NodeServices } from "./node-services.ts";
import { Ownership } from "./ownership.ts";
import { costsKey, costFacts } from "./replanning/costs.ts";
import { StreamSource, type StreamInputs } from "./source.ts";

export interface StreamRequest {
  id: string;
  workflow: { hash: string; graph: WorkflowGraph };
  objective: StreamObjective;
  live: boolean;
  /** Without them, it finishes the items that are stored. */
  inputs: StreamInputs | undefined;
  /** How long it waits for the items under way when its consumer leaves. */
  drainMs: number;
}

/** `stopped`: its consumer has had enough. `cancelled`: someone else has. `interrupted`: its node is going. */
export type StreamStopCause = "stopped" | "cancelled" | "interrupted";

/** The items under way have this long to be stored. */
const cancelGraceMs = 1000;

/** One spell of a stream on one node, from taking it over to letting it go. */
export class StreamSession {
  /** Set once it has been told to stop. */
  stopCause: StreamStopCause | undefined;
  readonly #node: NodeServices;
  readonly #request: StreamRequest;
  readonly #onClose: () => void;
  readonly #stopping = new AbortController();
  #acquiring: Promise<Ownership | undefined> | undefined;
  #record: StreamRecord | undefined;
  #source: StreamSource | undefined;
  #owner: StreamOwner | undefined;
  #closing: Promise<void> | undefined;
  #final: { state: StreamState; report: StreamReport | undefined } | undefined;
  #failure: { error: unknown } | undefined;
  #wake = (): void => {};

  constructor(node: NodeServices, request: StreamRequest, onClose: () => void) {
    this.#node = node;
    this.#request = request;
    this.#onClose = onClose;
  }

  /** As it stands now, which is ahead of the store. Undefined until it is taken over. */
  get record(): StreamRecord | undefined {
    if (!this.#record) return undefined;
    const { objective } = this.#request;
    const { state, report } = this.#final ?? {
      state: "running" as const,
      report: this.#owner?.supervisor.reporter.report(),
    };
    const now = Date.now();
    const endedAt = state === "running" ? null : now;
    const owner = this.#final ? null : this.#node.lease();
    return {
      ...this.#record,
      ...this.#owner?.buffer.counts,
      objective,
      state,
      report,
      owner,
      updatedAt: now,
      endedAt,
    };
  }

  get inFlight(): number {
    return this.#owner?.pipeline.inFlight ?? 0;
  }

  /** Why its objective cannot be met. */
  get unmetReason(): string | undefined {
    return this.#owner?.supervisor.reporter.unmetReason;
  }

  /** Every result from the first, in order. A batch counts as taken when the next is asked for. Once only. */
  async *results(): AsyncGenerator<readonly ItemResult[], void> {
    try {
      const { id, workflow, objective, live, inputs } = this.#request;
      const stream = { id, workflow: workflow.graph.name, graph: workflow.hash, live, objective };
      const ownership = await (this.#acquiring = Ownership.acquire(
        this.#node,
        stream,
        workflow.graph,
        this.#stopping.signal,
      ));
      if (!ownership) return;
      this.#record = ownership.record;
      this.#source = new StreamSource(
        this.#node.store.streams,
        ownership.record,
        inputs,
        workflow.graph.steps[INPUT]!.schema,
      );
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

  /** Its consumer has gone, so only tasks with effects are waited for. */
  abandon(): Promise<void> {
    return this.stop("stopped", hasNoEffects(this.#request.workflow.graph) ? 0 : this.#request.drainMs);
  }

  /** Admits no more, gives the items under way so long to be stored, and lets the stream go. */
  async stop(stopCause: StreamStopCause, drainMs: number): Promise<void> {
    if (!this.#closing && !this.#failure && !this.#owner?.isExhausted) this.stopCause = stopCause;
    this.#stopping.abort();
    this.#owner?.drain();
    const deadline = Number.isFinite(drainMs)
      ? setTimeout(() => this.#owner?.abort(), Math.min(drainMs, 2 ** 31 - 1))
      : undefined;
    await this.#close();
    clearTimeout(deadline);
  }

  /** The source may wait for each result before it gives the next input, so the two are gone through in step. */
  async *#storedResults({ key, committed }: StreamRecord, source: StreamSource): AsyncGenerator<ItemResult[]> {
    for (let item = 0; item < committed && !this.#closing;) {
      for (const result of resultsIn(await this.#node.store.streams.chunk(key, "results", item))) {
        // A source that is silent must not keep it from stopping.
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
    const states = await node.store.streams.states(ownership.record.key);
    const storedCosts = await costFacts(node.store).get(costsKey(workflow.graph));
    if (this.#closing) return undefined;
    const onChange = (): void => this.#wake();
    const onCancel = (): void => void this.stop("cancelled", cancelGraceMs);
    this.#owner = new StreamOwner({
      node,
      workflow,
      objective,
      ownership,
      source,
      states,
      storedCosts,
      onChange,
      onCancel,
    });
    // It is let go as soon as all is stored, however far behind its consumer is.
    void this.#owner.done.then(() => this.#close());
    return this.#owner;
  }

  async *#newResults(owner: StreamOwner): AsyncGenerator<ItemResult[]> {
    const { buffer } = owner;
    while (buffer.undelivered.length > 0 || !this.#final) {
      if (buffer.undelivered.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      const results = buffer.undelivered.splice(0);
      if (results.length > 0) yield results;
      owner.recordDelivery(results);
    }
  }

  #close(): Promise<void> {
    return (this.#closing ??= this.#releaseOwnership());
  }

  async #releaseOwnership(): Promise<void> {
    const ownership = await this.#acquiring?.catch(() => undefined);
    const owner = this.#owner;
    await owner?.done;
    this.#source?.close();
    this.#failure ??= owner?.failure ?? owner?.reader.failure;
    const report = owner?.supervisor.reporter.report();
    const state = ownership ? this.#endState(ownership.record, owner) : "running";
    if (ownership) {
      const { stored, committed, failed, dropped } = owner?.buffer.counts ?? ownership.record;
      // Reading a stream's results again must not wipe the figures of the spell that made them.
      const reportToStore = owner?.meter.finishedItems ? report : (ownership.record.report ?? report);
      await ownership
        .commit(
          {
            stored,
            committed,
            failed,
            dropped,
            total: this.#source?.total,
            chunks: [],
            states: [],
            report: reportToStore,
            releaseAs: state,
          },
          AbortSignal.abort(),
        )
        .catch((error: unknown) => (this.#failure ??= { error }));
      // After a failure, more may be stored than this session knows of. The next session then removes the rest.
      if (owner && !owner.isExhausted && !this.#failure)
        await removeUncommittedFolders(this.#node.workers.setup.filesDir, ownership.record, committed);
    }
    this.#final = { state, report };
    this.#onClose();
    this.#wake();
  }

  #endState(before: StreamRecord, owner: StreamOwner | undefined): StreamState {
    const { inputs, live } = this.#request;
    // Looking at a finished stream, or offering it the wrong inputs, does not unfinish it.
    const isUnchanged = !owner || (!live && owner.buffer.counts.stored === before.stored);
    if (isUnchanged && before.state === "completed") return "completed";
    if (this.#failure) return isUnchanged ? before.state : "running";
    if (this.stopCause) return this.stopCause === "interrupted" && !live ? "running" : "stopped";
    return inputs || owner?.buffer.counts.committed === before.total ? "completed" : before.state;
  }
}
