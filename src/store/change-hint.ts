// Hints tell other nodes and clients what a commit has changed, so that they poll the store only when needed. The
// drivers send hints, and `Store.watch` delivers them. A lost hint only causes a delay.
import type { Batch } from "./batch.ts";
import { isFinished, type StoredEvent } from "./records.ts";

/** A listener that is called without a hint must assume that anything has changed. */
export interface ChangeHint {
  /** The shards that have new events. */
  shards?: number[];
  /** The task queues that have new jobs. */
  queueIds?: number[];
  /** Some of those jobs are not of the default share group. */
  hasGroups?: true;
  /** Some run has finished. */
  ended?: true;
  /** Some run has new events from `ctx.emit`, or a retraction. */
  emitted?: true;
  /**
   * Set if the only change is a run that this process has just started. No reply to a batch has held the run's start
   * event yet, so this process's navigator can take the event from here without a poll.
   */
  start?: { pool: number; event: StoredEvent };
}

/** A PostgreSQL notification holds at most 8,000 bytes. */
const queueIdsMax = 200;

/** Returns what other processes must be told about a batch: nothing, a hint, or that anything may have changed. */
export function changeHintOf(batch: Batch): ChangeHint | "nothing" | "anything" {
  const { jobs, events, children, postedEvents, stopRequests, runs, shards, streamPermits } = batch;
  // A job that is stored already claimed is of no use to other nodes.
  const queueIds = new Set(jobs.flatMap((job) => (job.claimed ? [] : job.queueId)));
  // A hint cannot describe these changes: child runs, events sent by run id, stops, moved shards and new permits.
  if (children.length + postedEvents.length + stopRequests.length > 0 || shards || queueIds.size > queueIdsMax)
    return "anything";
  if (streamPermits?.length || jobs.some((job) => job.limit)) return "anything";
  // An `outcome` event carries an attempt's outcome to the navigator, which may be on another node.
  const eventShards = new Set(events.flatMap((event) => (event.type === "outcome" ? event.shard : [])));
  const ended = runs.some((run) => isFinished(run.state)) || undefined;
  const emitted = batch.reports?.some(({ events, end }) => events.length > 0 || end === "retract") || undefined;
  const hasGroups = jobs.some((job) => job.group && !job.claimed) || undefined;
  return queueIds.size + eventShards.size > 0 || ended || emitted
    ? { shards: [...eventShards], queueIds: [...queueIds], ended, emitted, hasGroups }
    : "nothing";
}
