import { leaseMs } from "../store/cluster.ts";
import type { TaskKey } from "../store/row-codec.ts";
import type { Dispatcher } from "./dispatcher/dispatcher.ts";
import { outcomeEvent, type FinishedAttempt } from "./navigator/inbox.ts";
import type { Navigator } from "./navigator/navigator.ts";
import { emptyChanges, hasWrites, type Batch, type QueueHead, type BatchReply } from "../store/batch.ts";
import type { ChangeHint } from "../store/change-hint.ts";
import type { Job, StoredEvent } from "../store/records.ts";
import { RefusedError } from "../store/refused-error.ts";
import type { Store } from "../store/store.ts";
import { BatchSplitter, type BatchInput } from "./batch-splitter.ts";

export type BatchDispatcher = Pick<Dispatcher, "takeFinished" | "chooseClaims" | "acceptJobs" | "servesQueue">;

/** For this long an empty pool is taken to stay so, unless a hint says otherwise. Looking is a third of a small commit. */
const idleMs = 20;

/**
 * When this many tasks of this many runs end in one batch, the node or its store is the limit, and further runs would only fill the memory
 * and push those under way out of the cache. A crowd of them is then let in only after each pause.
 */
const startThrottle = { runs: 64, finished: 1024, pauseMs: 500 };

/** Whether `now` is in the span that ends at `until`. The span's start counts too, since the clock may be set back. */
function isWithin(now: number, until: number, spanMs: number): boolean {
  return now < until && now >= until - spanMs;
}

/** It stores results and their successors, claimed, and leaves nothing for a later batch to pick up. */
function isSelfContained(batch: Batch): boolean {
  const { finished, jobs, events, children, postedEvents, stopRequests, claims, shards } = batch;
  const others = events.length + children.length + postedEvents.length + stopRequests.length + claims.length;
  return finished.length + jobs.length > 0 && others === 0 && !shards && jobs.every((job) => job.claimed);
}

/** Holds permits of limits for work that is no run's. Its jobs have a negative `run`. */
export interface PermitWriter {
  /** Adds its own jobs, ends and claims. */
  addToBatch(batch: Batch, heads: readonly QueueHead[]): Promise<void>;
  acceptJobs(jobs: readonly Job[]): void;
}

/**
 * What one lease says to the space and what it does with the answers. Finishing, stepping and claiming share a batch,
 * so a task's successor can be stored, already claimed, in the commit that stores the task's result. It keeps no time.
 */
export class Batcher {
  readonly #pool: number;
  readonly #lease: number;
  readonly #navigator: Navigator;
  readonly #dispatcher: BatchDispatcher | undefined;
  readonly #permits: PermitWriter | undefined;
  readonly #splitter = new BatchSplitter();
  /** What the last batch was made from, until it is stored. */
  #input: BatchInput | undefined;
  /** The rider's rows of a refused batch, which go into the next. */
  #permitRows: Pick<Batch, "jobs" | "finished"> | undefined;
  #seq = 0;
  #hasEnded = false;
  #events: StoredEvent[] = [];
  #heads: QueueHead[] = [];
  #wantedShards: number[] | undefined;
  #idleUntil = 0;
  #throttledUntil = 0;
  #hints = { events: true, lanes: new Set<number>() };
  /** The events and outcomes that its navigator handled for the last batch. */
  handledCount = 0;

  constructor(
    pool: number,
    lease: number,
    navigator: Navigator,
    dispatcher: BatchDispatcher | undefined,
    permits?: PermitWriter,
  ) {
    this.#pool = pool;
    this.#lease = lease;
    this.#navigator = navigator;
    this.#dispatcher = dispatcher;
    this.#permits = permits;
  }

  /** The lanes in which jobs waited at the last commit. */
  get heads(): readonly QueueHead[] {
    return this.#heads;
  }

  /** Whether it holds parts of a refused batch that are not yet stored. */
  get isSplitting(): boolean {
    return this.#splitter.isActive;
  }

  /** Someone else has written. */
  onHint(hint?: ChangeHint): void {
    const isRelevant = !hint || hint.shards?.some((shard) => this.#navigator.shards.has(shard));
    if (isRelevant && hint?.start?.pool === this.#pool) this.#events.push(hint.start.event);
    else if (isRelevant) this.#hints.events = true;
    for (const queueId of hint?.queueIds ?? []) this.#hints.lanes.add(queueId);
  }

  /** Whether what it has heard since its last batch was sent is worth asking the store about. */
  get shouldPoll(): boolean {
    const { events, lanes: queueIds } = this.#hints;
    if (events || this.#events.length > 0) return true;
    if (queueIds.size === 0) return false;
    // Of a lane that it knows to have jobs, it claims as soon as it has room.
    const known = new Set(this.#heads.map(({ queueId, isLimited }) => !isLimited && queueId));
    return [...queueIds].some((queueId) => !known.has(queueId) && this.#dispatcher?.servesQueue(queueId));
  }

  /** The answer to the batch will tell of all that was written until now. */
  clearHints(): void {
    this.#hints = { events: false, lanes: new Set() };
  }

  /** Says whether the next batch has something to do about it. */
  requestShards(shards: number[]): boolean {
    const held = this.#navigator.shards;
    const holdsThem = shards.length === held.size && shards.every((shard) => held.has(shard));
    this.#wantedShards = holdsThem ? undefined : shards;
    return !holdsThem;
  }

  /** Whatever is waiting, as one batch. If it writes, it must be sent until it is answered. */
  async buildBatch(now: number): Promise<Batch> {
    const part = this.#splitter.next();
    const { logs, finished, events, refusal } = (this.#input = part ?? this.#collectInput(now));
    const changes = { ...emptyChanges(), logs: [...logs] };
    const { consumed, unhandled } = await this.#navigator.navigate(events, finished, changes, now, refusal);
    this.handledCount = consumed.length + finished.length - unhandled.length;
    for (const attempt of unhandled) changes.events.push(outcomeEvent(attempt));
    const batch: Batch = {
      ...changes,
      pool: this.#pool,
      lease: this.#lease,
      seq: this.#seq + 1,
      consumed,
      finished: finished.map(({ job }) => job),
      // The dispatcher no longer counts the outcomes that wait in the splitter, so it would claim past its limits.
      claims: this.isSplitting ? [] : (this.#dispatcher?.chooseClaims(changes, this.#heads) ?? []),
      // The parts of a refused batch hold events of the present shards, so those must not change before the last part.
      shards: part ? undefined : this.#wantedShards,
    };
    if (!part) this.#wantedShards = undefined;
    if (this.#permitRows) {
      batch.jobs = batch.jobs.concat(this.#permitRows.jobs);
      batch.finished = batch.finished.concat(this.#permitRows.finished);
      this.#permitRows = undefined;
    } else if (this.#permits) await this.#permits.addToBatch(batch, this.#heads);
    if (hasWrites(batch)) this.#seq++;
    batch.skipPoll = isWithin(now, this.#idleUntil, idleMs) && !this.shouldPoll && isSelfContained(batch);
    return batch;
  }

  /**
   * Commits the batch. The result is null if the lease is over. A batch that the store refuses is taken back and split,
   * unless an earlier sending of it was stored.
   */
  async sendBatch(store: Store, batch: Batch): Promise<BatchReply | null | "refused"> {
    while (!this.#hasEnded) {
      try {
        return await store.commit(batch);
      } catch (error) {
        if (!(error instanceof RefusedError) || !hasWrites(batch)) throw error;
        if (!(await store.cluster.voidBatch(this.#lease, batch.seq))) continue;
        if (!this.recordRefused(batch, error.reason)) throw error;
        return "refused";
      }
    }
    return null;
  }

  /**
   * Takes back the last batch, which the store has refused and `Cluster.voidBatch` has voided. The next batches hold
   * its parts. Returns false if no part of it can be stored in any form.
   */
  recordRefused(batch: Batch, reason: string): boolean {
    const isPermit = ({ run }: TaskKey): boolean => run < 0;
    this.#seq = batch.seq + 1;
    this.#navigator.recordRollback();
    this.#permitRows = { jobs: batch.jobs.filter(isPermit), finished: batch.finished.filter(isPermit) };
    this.#wantedShards ??= batch.shards;
    this.#hints.events = true;
    return this.#splitter.recordRefused(this.#input!, reason);
  }

  #collectInput(now: number): BatchInput {
    const { finished = [], logs = [] } = this.#dispatcher?.takeFinished() ?? {};
    for (const { result } of finished) result.node = this.#lease;
    return { logs, finished, events: this.#eventsFor(finished, now) };
  }

  /** Those that it passes over stay in the store, and come again. */
  #eventsFor(finished: readonly FinishedAttempt[], now: number): StoredEvent[] {
    const events = this.#events.splice(0);
    const others = events.filter(({ type }) => type !== "start");
    if (events.length - others.length < startThrottle.runs) return events;
    const isFull =
      finished.length >= startThrottle.finished &&
      new Set(finished.map(({ job }) => job.run)).size >= startThrottle.runs;
    if (isFull && isWithin(now, this.#throttledUntil, startThrottle.pauseMs)) return others;
    this.#throttledUntil = now + startThrottle.pauseMs;
    return events;
  }

  /** The lease is over, so an answer that is still on its way is not acted on. */
  end(): void {
    this.#hasEnded = true;
  }

  /**
   * Acts on the answer to a batch, and says whether the lease goes on. After a long wait for it, as when this process
   * was frozen, its claims may be another node's by now, so the lease is renewed first.
   */
  async handleReply(
    batch: Batch,
    reply: BatchReply,
    waitedMs: number,
    renew: () => Promise<boolean>,
  ): Promise<boolean> {
    if ((waitedMs > leaseMs / 2 && !(await renew())) || this.#hasEnded) return false;
    this.#applyReply(batch, reply);
    return true;
  }

  #applyReply(batch: Batch, reply: BatchReply): void {
    if (reply.shards) this.#navigator.setShards(reply.shards);
    this.#navigator.recordCommit();
    if (this.isSplitting) this.#splitter.recordStored(this.#input!);
    this.#input = undefined;
    if (!reply.pollSkipped) {
      const isIdle = reply.events.length + reply.queueHeads.length + reply.stopRequests.length === 0;
      this.#idleUntil = isIdle ? Math.min(reply.now + idleMs, reply.wakeAt ?? Infinity) : 0;
    }
    // A start that was handed over since the batch was made may be in the answer or not, so the store is asked again.
    if (this.#events.length > 0) this.#hints.events = true;
    this.#events = reply.events;
    this.#heads = reply.queueHeads;
    const claimed = [...batch.jobs.filter((job) => job.claimed), ...reply.claimed];
    this.#dispatcher?.acceptJobs(
      claimed.filter(({ run }) => run >= 0),
      reply.stopRequests,
    );
    this.#permits?.acceptJobs(claimed.filter(({ run }) => run < 0));
  }
}
