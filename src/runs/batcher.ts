import { leaseMs } from "../controller/liveness.ts";
import type { Dispatcher } from "./dispatcher/dispatcher.ts";
import { outcomeEvent, type FinishedAttempt } from "./navigator/inbox.ts";
import type { Navigator } from "./navigator/navigator.ts";
import { emptyChanges, hasWrites, type Batch, type QueueHead, type BatchReply } from "../store/batch.ts";
import type { Hint } from "../store/hint.ts";
import type { Job, StoredEvent, TaskKey } from "../store/records.ts";
import { Splitter, type BatchInput } from "./batch-splitter.ts";

export type Hands = Pick<Dispatcher, "takeFinished" | "chooseClaims" | "acceptJobs" | "servesQueue">;

/** For this long an empty pool is taken to stay so, unless a hint says otherwise. Looking is a third of a small commit. */
const calmMs = 20;

/**
 * When this many tasks of this many runs end in one batch, the node or its store is the limit, and further runs would only fill the memory
 * and push those under way out of the cache. A crowd of them is then let in only after each pause.
 */
const crowd = { runs: 64, finished: 1024, pauseMs: 500 };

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
export interface Rider {
  /** Adds its own jobs, ends and claims. */
  join(batch: Batch, heads: readonly QueueHead[]): Promise<void>;
  take(jobs: readonly Job[]): void;
}

/**
 * What one lease says to the space and what it does with the answers. Finishing, stepping and claiming share a batch,
 * so a task's successor can be stored, already claimed, in the commit that stores the task's result. It keeps no time.
 */
export class Exchange {
  readonly #pool: number;
  readonly #lease: number;
  readonly #navigator: Navigator;
  readonly #hands: Hands | undefined;
  readonly #rider: Rider | undefined;
  readonly #splitter = new Splitter();
  /** What the last batch was made from, until it is stored. */
  #input: BatchInput | undefined;
  /** The rider's rows of a refused batch, which go into the next. */
  #riderRows: Pick<Batch, "jobs" | "finished"> | undefined;
  #seq = 0;
  #ended = false;
  #events: StoredEvent[] = [];
  #heads: QueueHead[] = [];
  #wantedShards: number[] | undefined;
  #calmUntil = 0;
  #crowdedUntil = 0;
  #news = { events: true, lanes: new Set<number>() };
  /** The events and outcomes that its navigator handled for the last batch. */
  stepped = 0;

  constructor(pool: number, lease: number, navigator: Navigator, hands: Hands | undefined, rider?: Rider) {
    this.#pool = pool;
    this.#lease = lease;
    this.#navigator = navigator;
    this.#hands = hands;
    this.#rider = rider;
  }

  /** The lanes in which jobs waited at the last commit. */
  get heads(): readonly QueueHead[] {
    return this.#heads;
  }

  /** Whether it holds parts of a refused batch that are not yet stored. */
  get splitting(): boolean {
    return this.#splitter.active;
  }

  /** Someone else has written. */
  hear(hint?: Hint): void {
    const concerned = !hint || hint.shards?.some((shard) => this.#navigator.shards.has(shard));
    if (concerned && hint?.start?.pool === this.#pool) this.#events.push(hint.start.event);
    else if (concerned) this.#news.events = true;
    for (const queueId of hint?.queueIds ?? []) this.#news.lanes.add(queueId);
  }

  /** Whether what it has heard since its last batch was sent is worth asking the store about. */
  get curious(): boolean {
    const { events, lanes } = this.#news;
    if (events || this.#events.length > 0) return true;
    if (lanes.size === 0) return false;
    // Of a lane that it knows to have jobs, it claims as soon as it has room.
    const known = new Set(this.#heads.map(({ queueId, isLimited }) => !isLimited && queueId));
    return [...lanes].some((queueId) => !known.has(queueId) && this.#hands?.servesQueue(queueId));
  }

  /** The answer to the batch will tell of all that was written until now. */
  sending(): void {
    this.#news = { events: false, lanes: new Set() };
  }

  /** Says whether the next batch has something to do about it. */
  wantShards(shards: number[]): boolean {
    const held = this.#navigator.shards;
    const holdsThem = shards.length === held.size && shards.every((shard) => held.has(shard));
    this.#wantedShards = holdsThem ? undefined : shards;
    return !holdsThem;
  }

  /** Whatever is waiting, as one batch. If it writes, it must be sent until it is answered. */
  async prepare(now: number): Promise<Batch> {
    const part = this.#splitter.next();
    const { logs, finished, events, refusal } = (this.#input = part ?? this.#collect(now));
    const changes = { ...emptyChanges(), logs: [...logs] };
    const { consumed, unhandled } = await this.#navigator.navigate(events, finished, changes, now, refusal);
    this.stepped = consumed.length + finished.length - unhandled.length;
    for (const attempt of unhandled) changes.events.push(outcomeEvent(attempt));
    const batch: Batch = {
      ...changes,
      pool: this.#pool,
      lease: this.#lease,
      seq: this.#seq + 1,
      consumed,
      finished: finished.map(({ job }) => job),
      // The dispatcher no longer counts the outcomes that wait in the splitter, so it would claim past its limits.
      claims: this.splitting ? [] : (this.#hands?.chooseClaims(changes, this.#heads) ?? []),
      // The parts of a refused batch hold events of the present shards, so those must not change before the last part.
      shards: part ? undefined : this.#wantedShards,
    };
    if (!part) this.#wantedShards = undefined;
    if (this.#riderRows) {
      batch.jobs = batch.jobs.concat(this.#riderRows.jobs);
      batch.finished = batch.finished.concat(this.#riderRows.finished);
      this.#riderRows = undefined;
    } else if (this.#rider) await this.#rider.join(batch, this.#heads);
    if (hasWrites(batch)) this.#seq++;
    batch.skipPoll = isWithin(now, this.#calmUntil, calmMs) && !this.curious && isSelfContained(batch);
    return batch;
  }

  /**
   * Takes back the last batch, which the store has refused and `Cluster.voidBatch` has voided. The next batches hold
   * its parts. Returns false if no part of it can be stored in any form.
   */
  refused(batch: Batch, reason: string): boolean {
    const ofRider = ({ run }: TaskKey): boolean => run < 0;
    this.#seq = batch.seq + 1;
    this.#navigator.recordRollback();
    this.#riderRows = { jobs: batch.jobs.filter(ofRider), finished: batch.finished.filter(ofRider) };
    this.#wantedShards ??= batch.shards;
    this.#news.events = true;
    return this.#splitter.refused(this.#input!, reason);
  }

  #collect(now: number): BatchInput {
    const { finished = [], logs = [] } = this.#hands?.takeFinished() ?? {};
    for (const { result } of finished) result.node = this.#lease;
    return { logs, finished, events: this.#eventsFor(finished, now) };
  }

  /** Those that it passes over stay in the store, and come again. */
  #eventsFor(finished: readonly FinishedAttempt[], now: number): StoredEvent[] {
    const events = this.#events.splice(0);
    const others = events.filter(({ type }) => type !== "start");
    if (events.length - others.length < crowd.runs) return events;
    const full = finished.length >= crowd.finished && new Set(finished.map(({ job }) => job.run)).size >= crowd.runs;
    if (full && isWithin(now, this.#crowdedUntil, crowd.pauseMs)) return others;
    this.#crowdedUntil = now + crowd.pauseMs;
    return events;
  }

  /** The lease is over, so an answer that is still on its way is not acted on. */
  end(): void {
    this.#ended = true;
  }

  /**
   * Acts on the answer to a batch, and says whether the lease goes on. After a long wait for it, as when this process
   * was frozen, its claims may be another node's by now, so the lease is renewed first.
   */
  async receive(batch: Batch, reply: BatchReply, waitedMs: number, renew: () => Promise<boolean>): Promise<boolean> {
    if ((waitedMs > leaseMs / 2 && !(await renew())) || this.#ended) return false;
    this.#act(batch, reply);
    return true;
  }

  #act(batch: Batch, reply: BatchReply): void {
    if (reply.shards) this.#navigator.setShards(reply.shards);
    this.#navigator.recordCommit();
    if (this.splitting) this.#splitter.stored(this.#input!);
    this.#input = undefined;
    if (!reply.pollSkipped) {
      const calm = reply.events.length + reply.queueHeads.length + reply.stopRequests.length === 0;
      this.#calmUntil = calm ? Math.min(reply.now + calmMs, reply.wakeAt ?? Infinity) : 0;
    }
    // A start that was handed over since the batch was made may be in the answer or not, so the store is asked again.
    if (this.#events.length > 0) this.#news.events = true;
    this.#events = reply.events;
    this.#heads = reply.queueHeads;
    const claimed = [...batch.jobs.filter((job) => job.claimed), ...reply.claimed];
    this.#hands?.acceptJobs(
      claimed.filter(({ run }) => run >= 0),
      reply.stopRequests,
    );
    this.#rider?.take(claimed.filter(({ run }) => run < 0));
  }
}
