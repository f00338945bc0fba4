import type { StreamObjective, StreamReport } from "../store/stream-report.ts";
import type { StreamRecord, StreamState } from "../store/streams.ts";
import { INPUT, type Graph } from "../workflow/graph.ts";
import { isHarmless } from "../workflow/modes.ts";
import { Conveyor } from "./conveyor.ts";
import { removeUncommittedFolders } from "./dead-folders.ts";
import { itemsIn, resultsIn, type Result } from "./entry.ts";
import type { StreamHost } from "./host.ts";
import { Ownership } from "./ownership.ts";
import { costsKey, costFacts } from "./replanning/costs.ts";
import { Source, type Inputs } from "./source.ts";

export interface StreamRequest {
  id: string;
  workflow: { hash: string; graph: Graph };
  objective: StreamObjective;
  live: boolean;
  /** Without them, it finishes the items that are stored. */
  inputs: Inputs | undefined;
  /** How long it waits for the items under way when its consumer leaves. */
  drainMs: number;
}

/** `stopped`: its consumer has had enough. `cancelled`: someone else has. `interrupted`: its node is going. */
export type Cause = "stopped" | "cancelled" | "interrupted";

/** The items under way have this long to be stored. */
const cancelGraceMs = 1000;

/** One spell of a stream on one node, from taking it over to letting it go. */
export class Session {
  /** Set once it has been told to stop. */
  stopCause: Cause | undefined;
  readonly #host: StreamHost;
  readonly #request: StreamRequest;
  readonly #onClose: () => void;
  readonly #stopping = new AbortController();
  #acquiring: Promise<Ownership | undefined> | undefined;
  #record: StreamRecord | undefined;
  #source: Source | undefined;
  #conveyor: Conveyor | undefined;
  #closing: Promise<void> | undefined;
  #final: { state: StreamState; report: StreamReport | undefined } | undefined;
  #failure: { error: unknown } | undefined;
  #wake = (): void => {};

  constructor(host: StreamHost, request: StreamRequest, onClose: () => void) {
    this.#host = host;
    this.#request = request;
    this.#onClose = onClose;
  }

  /** As it stands now, which is ahead of the store. Undefined until it is taken over. */
  get record(): StreamRecord | undefined {
    if (!this.#record) return undefined;
    const { objective } = this.#request;
    const { state, report } = this.#final ?? {
      state: "running" as const,
      report: this.#conveyor?.supervisor.reporter.report(),
    };
    const now = Date.now();
    const endedAt = state === "running" ? null : now;
    const owner = this.#final ? null : this.#host.lease();
    return {
      ...this.#record,
      ...this.#conveyor?.ledger.counts,
      objective,
      state,
      report,
      owner,
      updatedAt: now,
      endedAt,
    };
  }

  get inFlight(): number {
    return this.#conveyor?.pipeline.inFlight ?? 0;
  }

  /** Why its objective cannot be met. */
  get unmetReason(): string | undefined {
    return this.#conveyor?.supervisor.reporter.unmetReason;
  }

  /** Every result from the first, in order. A batch counts as taken when the next is asked for. Once only. */
  async *results(): AsyncGenerator<readonly Result[], void> {
    try {
      const { id, workflow, objective, live, inputs } = this.#request;
      const stream = { id, workflow: workflow.graph.name, graph: workflow.hash, live, objective };
      const ownership = await (this.#acquiring = Ownership.acquire(
        this.#host,
        stream,
        workflow.graph,
        this.#stopping.signal,
      ));
      if (!ownership) return;
      this.#record = ownership.record;
      this.#source = new Source(
        this.#host.store.streams,
        ownership.record,
        inputs,
        workflow.graph.steps[INPUT]!.schema,
      );
      yield* this.#storedResults(ownership.record, this.#source);
      const conveyor = await this.#start(ownership, this.#source);
      if (conveyor) yield* this.#newResults(conveyor);
    } catch (error) {
      this.#failure ??= { error };
    } finally {
      await this.abandon();
    }
    if (this.#failure) throw this.#failure.error;
  }

  /** Its consumer has gone, so only tasks with effects are waited for. */
  abandon(): Promise<void> {
    return this.stop("stopped", isHarmless(this.#request.workflow.graph) ? 0 : this.#request.drainMs);
  }

  /** Admits no more, gives the items under way so long to be stored, and lets the stream go. */
  async stop(stopCause: Cause, drainMs: number): Promise<void> {
    if (!this.#closing && !this.#failure && !this.#conveyor?.isExhausted) this.stopCause = stopCause;
    this.#stopping.abort();
    this.#conveyor?.drain();
    const deadline = Number.isFinite(drainMs)
      ? setTimeout(() => this.#conveyor?.abort(), Math.min(drainMs, 2 ** 31 - 1))
      : undefined;
    await this.#close();
    clearTimeout(deadline);
  }

  /** The source may wait for each result before it gives the next input, so the two are gone through in step. */
  async *#storedResults({ key, committed }: StreamRecord, source: Source): AsyncGenerator<Result[]> {
    for (let item = 0; item < committed && !this.#closing;) {
      for (const result of resultsIn(await this.#host.store.streams.chunk(key, "results", item))) {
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

  async #start(ownership: Ownership, source: Source): Promise<Conveyor | undefined> {
    if (this.#closing) return undefined;
    const host = this.#host;
    const { workflow, objective } = this.#request;
    await removeUncommittedFolders(host.keeper.setup.filesDir, ownership.record, ownership.record.committed);
    const states = await host.store.streams.states(ownership.record.key);
    const storedCosts = await costFacts(host.store).get(costsKey(workflow.graph));
    if (this.#closing) return undefined;
    const onChange = (): void => this.#wake();
    const onCancel = (): void => void this.stop("cancelled", cancelGraceMs);
    this.#conveyor = new Conveyor({ host, workflow, objective, ownership, source, states, storedCosts, onChange, onCancel });
    // It is let go as soon as all is stored, however far behind its consumer is.
    void this.#conveyor.done.then(() => this.#close());
    return this.#conveyor;
  }

  async *#newResults(conveyor: Conveyor): AsyncGenerator<Result[]> {
    const { ledger } = conveyor;
    while (ledger.undelivered.length > 0 || !this.#final) {
      if (ledger.undelivered.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      const results = ledger.undelivered.splice(0);
      if (results.length > 0) yield results;
      conveyor.recordDelivery(results);
    }
  }

  #close(): Promise<void> {
    return (this.#closing ??= this.#releaseOwnership());
  }

  async #releaseOwnership(): Promise<void> {
    const ownership = await this.#acquiring?.catch(() => undefined);
    const conveyor = this.#conveyor;
    await conveyor?.done;
    this.#source?.close();
    this.#failure ??= conveyor?.failure ?? conveyor?.intake.failure;
    const report = conveyor?.supervisor.reporter.report();
    const state = ownership ? this.#endState(ownership.record, conveyor) : "running";
    if (ownership) {
      const { stored, committed, failed, dropped } = conveyor?.ledger.counts ?? ownership.record;
      // Reading a stream's results again must not wipe the figures of the spell that made them.
      const reportToStore = conveyor?.gauge.finishedItems ? report : (ownership.record.report ?? report);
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
            leave: state,
          },
          AbortSignal.abort(),
        )
        .catch((error: unknown) => (this.#failure ??= { error }));
      // After a failure, more may be stored than this session knows of. The next session then removes the rest.
      if (conveyor && !conveyor.isExhausted && !this.#failure)
        await removeUncommittedFolders(this.#host.keeper.setup.filesDir, ownership.record, committed);
    }
    this.#final = { state, report };
    this.#onClose();
    this.#wake();
  }

  #endState(before: StreamRecord, conveyor: Conveyor | undefined): StreamState {
    const { inputs, live } = this.#request;
    // Looking at a finished stream, or offering it the wrong inputs, does not unfinish it.
    const isUnchanged = !conveyor || (!live && conveyor.ledger.counts.stored === before.stored);
    if (isUnchanged && before.state === "completed") return "completed";
    if (this.#failure) return isUnchanged ? before.state : "running";
    if (this.stopCause) return this.stopCause === "interrupted" && !live ? "running" : "stopped";
    return inputs || conveyor?.ledger.counts.committed === before.total ? "completed" : before.state;
  }
}
