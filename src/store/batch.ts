import type { NewPermit } from "./permits.ts";
import { inlineValue } from "./records.ts";
import type {
  Job,
  LogLine,
  NewEvent,
  NewJob,
  NewRun,
  PostedEvent,
  RunUpdate,
  StoredEvent,
  TaskRecord,
} from "./records.ts";
import { outputColumns, type TaskKey } from "./row-codec.ts";

/** What navigating yields. Nothing in it may be acted on before it is committed. It is applied in this order. */
export interface Changes {
  /** Where two rows have one key, the later wins. */
  tasks: TaskRecord[];
  /** Values above `inlineBytesMax` that are no task's result. */
  blobs: (TaskKey & { value: Buffer })[];
  /** The run's input as it was given is deleted. */
  inputsToErase: { run: number }[];
  runs: RunUpdate[];
  jobs: NewJob[];
  events: NewEvent[];
  /** Each is started, or retried if it exists. */
  children: NewRun[];
  postedEvents: PostedEvent[];
  /** The run's waiting jobs come back as events, and the holders of the others are told. Undos are spared. */
  stopRequests: StopRequest[];
  /** The step's timers are dropped. */
  timersToDrop: { run: number; step: number }[];
  logs: LogLine[];
}

export interface StopRequest {
  run: number;
  /** Running tasks are to be stopped, not only kept from starting. */
  abort: boolean;
}

export interface Claim {
  queueId: number;
  /** From the jobs of the lane that wait behind a limit, or from the others. */
  isLimited: boolean;
  count: number;
}

/**
 * All that a node has to tell the space at one moment: one transaction and one round trip.
 *
 * One check fences all of it. A claimed job and a held shard change hands only in a batch of their holder, or when
 * its lease is revoked, so a lease that still exists still holds all that it was given.
 */
export interface Batch extends Changes {
  pool: number;
  lease: number;
  /**
   * One more than in the lease's last batch that wrote. A batch that is sent again changes nothing and gets the same
   * claims, so no commit stays in doubt. Any other number is refused: after a gap, the store has lost commits on which
   * this batch builds, as in a failover to a standby that was behind.
   */
  seq: number;
  consumed: number[];
  /** Claimed jobs that leave the queue. Their outcomes are in `tasks` or in `events`. */
  finished: TaskKey[];
  /** The permits that tasks of the node's streams begin to wait for. */
  streamPermits?: NewPermit[];
  /** The serial numbers of the streams' tasks that give up their permit, whether they hold it or still wait for it. */
  releasedSerials?: number[];
  claims: Claim[];
  /** The shards to hold from now on. Others are released, and these are taken as far as they are free. */
  shards?: number[];
  /** The pool had nothing for this lease a moment ago, and the batch adds nothing, so the store need not look. */
  skipPoll?: boolean;
}

/** The first waiting job of a lane. */
export interface QueueHead {
  queueId: number;
  isLimited: boolean;
  rank: number;
}

/** The state of the pool after a batch. */
export interface BatchReply {
  now: number;
  /** Changes with the pool's members and desired state. */
  version: number;
  /** The shards held, if the batch named any. */
  shards?: number[];
  claimed: Job[];
  /** The serial numbers of the streams' tasks whose permits were claimed. */
  grantedSerials: number[];
  /** Due events of the held shards, within `pollLimits`. They come again until they are consumed. */
  events: StoredEvent[];
  queueHeads: QueueHead[];
  /** For the runs of which the lease holds a job. */
  stopRequests: StopRequest[];
  /** When the next timer fires or the next rate limit opens. */
  wakeAt: number | null;
  /** The store did not look, so only `now` holds. */
  pollSkipped?: boolean;
}

/** New runs come last and few at a time, so that those under way go first. */
export const pollLimits = { events: 4096, starts: 256, bytes: 32 * 2 ** 20 };

/** A rate may catch up by this much, or it could never be higher than the rate of commits. */
export const rateSlackMs = 10;

export function emptyChanges(): Changes {
  return {
    tasks: [],
    blobs: [],
    inputsToErase: [],
    runs: [],
    jobs: [],
    events: [],
    children: [],
    postedEvents: [],
    stopRequests: [],
    timersToDrop: [],
    logs: [],
  };
}

export function emptyReply(now: number): BatchReply {
  return {
    now,
    version: 0,
    claimed: [],
    grantedSerials: [],
    events: [],
    queueHeads: [],
    stopRequests: [],
    wakeAt: null,
  };
}

export function hasWrites(batch: Batch): boolean {
  return batch.shards !== undefined || Object.values(batch).some((field) => Array.isArray(field) && field.length > 0);
}

/** All that is stored apart: its blobs, and the results and outputs that are too large for their rows. */
export function blobsOf({ tasks, runs, blobs }: Pick<Changes, "tasks" | "runs" | "blobs">): Changes["blobs"] {
  const outputs = runs.map(({ key, output }) => ({
    run: key,
    step: outputColumns.step,
    part: outputColumns.part,
    value: output,
  }));
  const isLarge = (row: TaskKey & { value?: Buffer }): boolean => !!row.value && !inlineValue(row.value);
  return [...blobs, ...tasks.filter(isLarge), ...outputs.filter(isLarge)] as Changes["blobs"];
}
