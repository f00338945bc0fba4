// Groups the stored events, and the attempts that ended on this node, into one inbox for each run. navigator.ts passes
// each run's whole inbox to the navigator's state machine (step.ts) at once.
import type { Job, NewEvent, StoredEvent } from "../../store/records.ts";
import { encodeOutcomeBody, type AttemptResult } from "../../workflow/attempt.ts";
import type { JobContent } from "./outcomes.ts";

/** An attempt that ended on this node. */
export interface FinishedAttempt extends JobContent {
  job: Job;
  result: AttemptResult;
}

/** The store has refused a run's changes. runs/batch-splitter.ts chooses what becomes of the run. */
export interface RefusalEvent {
  action: "fail" | "quarantine";
  message: string;
}

/** All that has happened to one run since the navigator last handled it. */
export interface RunInbox {
  finished: FinishedAttempt[];
  events: StoredEvent[];
  /** The body of the run's start event. */
  startBody?: Buffer;
  /**
   * A run that the navigator cannot handle is quarantined: its events are put aside ("parked") in the store. These are
   * those events, if the run is about to be tried again.
   */
  parked?: StoredEvent[];
}

/** Returns the inboxes by run key, which is a run's number in the store. */
export function groupByRun(events: readonly StoredEvent[], ended: readonly FinishedAttempt[]): Map<number, RunInbox> {
  const inboxes = new Map<number, RunInbox>();
  const inboxOf = (run: number): RunInbox => {
    let inbox = inboxes.get(run);
    if (!inbox) inboxes.set(run, (inbox = { finished: [], events: [] }));
    return inbox;
  };
  for (const attempt of ended) inboxOf(attempt.job.run).finished.push(attempt);
  for (const event of events) {
    const inbox = inboxOf(event.run);
    inbox.events.push(event);
    if (event.type === "start") inbox.startBody = event.body;
  }
  return inboxes;
}

/** The event that carries the attempt's outcome through the store. Its `shard` decides which navigator gets it. */
export function outcomeEvent({ job, result }: FinishedAttempt, delayMs = 0): NewEvent {
  const { run, step, part, shard, group } = job;
  return { run, step, part, shard, group, type: "outcome", delayMs, body: encodeOutcomeBody(job.body, result) };
}
