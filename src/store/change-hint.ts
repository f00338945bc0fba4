import type { Batch } from "./batch.ts";
import { isFinished, type StoredEvent } from "./records.ts";

/** What a commit has changed, so that only those whom it concerns wake up. Where there is none, anything may have. */
export interface ChangeHint {
  /** Those with new events. */
  shards?: number[];
  /** Those with new jobs. */
  queueIds?: number[];
  /** Some run has finished. */
  ended?: true;
  /** The only news is a run that this very process has started, and no answer to a batch has told of it yet. */
  start?: { pool: number; event: StoredEvent };
}

/** A notification holds at most 8,000 bytes. */
const queueIdsMax = 200;

/** What others need to hear of a batch: nothing, a hint, or that anything may have changed. */
export function changeHintOf(batch: Batch): ChangeHint | "nothing" | "anything" {
  const { jobs, events, children, postedEvents, stopRequests, runs, shards, streamPermits } = batch;
  const queueIds = new Set(jobs.flatMap((job) => (job.claimed ? [] : job.queueId)));
  if (children.length + postedEvents.length + stopRequests.length > 0 || shards || queueIds.size > queueIdsMax)
    return "anything";
  if (streamPermits?.length || jobs.some((job) => job.limit)) return "anything";
  const eventShards = new Set(events.flatMap((event) => (event.type === "outcome" ? event.shard : [])));
  const ended = runs.some((run) => isFinished(run.state)) || undefined;
  return queueIds.size + eventShards.size > 0 || ended
    ? { shards: [...eventShards], queueIds: [...queueIds], ended }
    : "nothing";
}
