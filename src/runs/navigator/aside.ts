// A run that cannot be stepped, through damage to the store or a fault of ours, must not end each node that takes it up.
import type { Changes } from "../../store/batch.ts";
import {
  isFinished,
  parkedMs,
  WHOLE,
  type EventType,
  type RunHead,
  type StoredEvent,
  type Trouble,
} from "../../store/records.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { tellParent } from "./children.ts";
import { outcomeEvent, type Inbox } from "./inbox.ts";

const pauseMs = { first: 1000, most: 60_000 };

const orders: EventType[] = ["cancel", "stop", "undo", "retry"];

export interface Fault {
  message: string;
  /** Nothing is wrong with the run, but only a newer node can step it. Even a cancel is left for that node. */
  needsNewerVersion: boolean;
  /** The run as it is stored, if it was just read. */
  head?: RunHead;
  /** The ids of its unfinished children, if it is to be cancelled. */
  children: string[];
}

export function cancels({ parked = [], events }: Inbox): boolean {
  return [...parked, ...events].some(({ type }) => type === "cancel");
}

function isOrder({ type }: StoredEvent): boolean {
  return orders.includes(type);
}

/** A run that is set aside is tried again when its pause is over, or when it is told to do something. */
export function isWorthTrying({ events }: Inbox): boolean {
  return events.some((event) => event.type === "fault" || isOrder(event));
}

/** Puts what has just happened to the run back into the store, behind what is parked there. */
export function park(changes: Changes, { finished, events }: Pick<Inbox, "finished" | "events">): void {
  for (const attempt of finished) changes.events.push(outcomeEvent(attempt, parkedMs));
  for (const { run, shard, type, step, part, body } of events) {
    if (type !== "start") changes.events.push({ run, shard, type, step, part, delayMs: parkedMs, body });
  }
}

/**
 * Parks all that happened to the run, with a `fault` event that says why, counts the tries and brings the next. Nothing
 * is lost or overtaken, and the run goes on once it can. Gives the parked events that are spent; the rest stay as they are.
 */
export function setAside(changes: Changes, inbox: Inbox, fault: Fault): StoredEvent[] {
  const { parked = [], events, finished } = inbox;
  const { head, message } = fault;
  const all = [...parked, ...events];
  // What the tasks of a run that is over have done is kept for a retry, or they would do it again.
  const over = !!head && !fault.needsNewerVersion && (isFinished(head.state) || cancels(inbox));
  if (over && all.some(isOrder)) giveUp(changes, head, fault);
  const isSpent = (event: StoredEvent): boolean => event.type === "fault" || (over && isOrder(event));
  park(changes, { finished, events: events.filter((event) => !isSpent(event)) });

  const { run, shard } = all[0] ?? finished[0]!.job;
  const tries = 1 + (all.find(({ type }) => type === "fault")?.part ?? 0);
  const delayMs = over ? parkedMs : Math.min(pauseMs.most, pauseMs.first * 2 ** (tries - 1));
  changes.events.push({ run, shard, type: "fault", step: 0, part: tries, delayMs, body: Buffer.from(message) });
  return parked.filter(isSpent);
}

/** A cancel must work on any run, and a parent must get an answer. To both it is as if an undo had failed. */
function giveUp(changes: Changes, head: RunHead, { message, children }: Fault): void {
  const undoError = { task: "(engine)", attempt: 0, name: "Error", message };
  const trouble: Trouble = { ...head.trouble, cancelled: true, undoError };
  tellParent({ run: { ...head, state: "cancelled", trouble }, changes });
  if (isFinished(head.state)) return;
  changes.runs.push({ key: head.key, id: head.id, state: "cancelled", trouble });
  changes.halts.push({ run: head.key, abort: true });
  for (const runId of children) changes.posts.push({ runId, type: "cancel", step: 0, part: WHOLE, body: UNDEFINED });
}
