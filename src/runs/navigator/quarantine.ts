// A run for which `step` (the navigator's state machine) throws, because of a damaged store or a bug, must not crash
// each node that handles it. navigator.ts quarantines such a run. Its events are "parked", which means stored with a
// very long delay, and the navigator reads them and tries again after a pause.
import type { Changes } from "../../store/batch.ts";
import { isFinished, parkedMs } from "../../store/records.ts";
import type { EventType, RunHeader, StoredEvent, StopReason } from "../../store/records.ts";
import { faultColumns, faultTries, inputColumns } from "../../store/row-codec.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { ROOT_SCOPE } from "../../workflow/address.ts";
import { notifyParent } from "./children.ts";
import { outcomeEvent, type RunInbox } from "./inbox.ts";

/** The pause doubles with each try. A short pause finds a repair sooner, but each try reads the whole run. */
const pauseMs = { first: 1000, max: 60_000 };

/** The events with which a person or a parent run tells a run what to do. */
const controlEvents: EventType[] = ["cancel", "stop", "undo", "retry"];

export interface RunFault {
  message: string;
  /** Nothing is wrong with the run, but only a newer node can handle it. Even a cancel is left for that node. */
  needsNewerVersion: boolean;
  /** The run as it is stored, if it was just read. */
  header?: RunHeader;
  /** The ids of the run's unfinished children, if the run is to be cancelled. */
  children: string[];
}

export function hasCancel({ parked = [], events }: RunInbox): boolean {
  return [...parked, ...events].some(({ type }) => type === "cancel");
}

function isControlEvent({ type }: StoredEvent): boolean {
  return controlEvents.includes(type);
}

/** A quarantined run is tried again when its pause is over, or when a person or its parent tells it to do something. */
export function shouldTryAgain({ events }: RunInbox): boolean {
  return events.some((event) => event.type === "fault" || isControlEvent(event));
}

/** Puts the run's new events back into the store, behind those that are parked there. */
export function parkEvents(changes: Changes, { finished, events }: Pick<RunInbox, "finished" | "events">): void {
  // `finished` are the attempts that ended on this node, and `parkedMs` is the very long delay.
  for (const attempt of finished) changes.events.push(outcomeEvent(attempt, parkedMs));
  for (const { run, shard, group, type, step, part, body } of events) {
    if (type !== "start") changes.events.push({ run, shard, group, type, step, part, delayMs: parkedMs, body });
  }
}

/**
 * Parks the run's events, and adds a "fault" event that gives the reason, counts the tries and causes the next try. No
 * event is lost or reordered, so the run goes on once it can. Returns the parked events that must be deleted.
 */
export function quarantine(changes: Changes, inbox: RunInbox, fault: RunFault): StoredEvent[] {
  const { parked = [], events, finished } = inbox;
  const { header, message } = fault;
  const all = [...parked, ...events];
  // The outcomes of a run that has ended stay parked for a retry, or their tasks would run again.
  const hasEnded = !!header && !fault.needsNewerVersion && (isFinished(header.state) || hasCancel(inbox));
  if (hasEnded && all.some(isControlEvent)) forceCancel(changes, header, fault);
  const isConsumed = (event: StoredEvent): boolean => event.type === "fault" || (hasEnded && isControlEvent(event));
  parkEvents(changes, { finished, events: events.filter((event) => !isConsumed(event)) });

  const { run, shard, group } = all[0] ?? finished[0]!.job;
  // The count of tries is stored in the columns of the "fault" event.
  const tries = 1 + faultTries(all.find(({ type }) => type === "fault"));
  const delayMs = hasEnded ? parkedMs : Math.min(pauseMs.max, pauseMs.first * 2 ** (tries - 1));
  changes.events.push({
    run,
    shard,
    group,
    type: "fault",
    ...faultColumns(tries),
    delayMs,
    body: Buffer.from(message),
  });
  return parked.filter(isConsumed);
}

/**
 * Ends a quarantined run without calling `step`, since a cancel must work on any run and a parent must get an answer.
 * No undo can run, so the quarantine is reported as an undo that failed.
 */
function forceCancel(changes: Changes, header: RunHeader, { message, children }: RunFault): void {
  const undoError = { task: "(engine)", attempt: 0, name: "Error", message };
  const stopReason: StopReason = { ...header.stopReason, cancelled: true, undoError };
  // The report answers any attempt of the call, since a later call may be among the parked events.
  const parent = header.parent && { ...header.parent, attempt: undefined };
  notifyParent({ run: { id: header.id, header: { ...header, parent }, state: "cancelled", stopReason }, changes });
  if (isFinished(header.state)) return;
  changes.runs.push({ key: header.key, id: header.id, workflow: header.workflow, state: "cancelled", stopReason });
  if (header.rules?.serial !== undefined)
    changes.holds.push({ run: header.key, action: "leave", serial: header.rules.serial });
  // Abort the run's jobs, and cancel its children. An event about a whole run has the columns of the run's input.
  changes.stopRequests.push({ run: header.key, scope: ROOT_SCOPE, abort: true });
  for (const runId of children) changes.postedEvents.push({ runId, type: "cancel", ...inputColumns, body: UNDEFINED });
}
