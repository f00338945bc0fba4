// The entry point of the stream owner's pure core: an event goes in, the state is updated in place, and commands come
// out. It does no I/O, reads no clock and sets no timer. The shell, which does the I/O (../owner.ts), and the fault
// simulator (sim/streams) call it. The function `step` is named as in a state machine, not after a workflow's steps.
// The source is the user's iterable of inputs.
import { externalLoss } from "../transport/host.ts";
import { isItemMessage, type ToOwner } from "../transport/protocol.ts";
import type { OwnerCommand, OwnerEvent, Payload } from "./events.ts";
import { admitItems, applyBackpressure, hasBacklog } from "./item-admission.ts";
import { copyIfSmall, onItemMessage, recoverFromLostValue, releaseCommitted, restartItem } from "./pipeline.ts";
import * as placement from "./placement.ts";
import { closeSource, dropStale, onSourceEvent, openSource, resumeSource } from "./read-ahead.ts";
import { applyCommit, commit, commitIfDue, hasChanges, recordCommitFailure, recordConsumed } from "./reorder-buffer.ts";
import { handOverScans } from "./scan-handover.ts";
import { isActive, type OwnerState, type ProcessorState } from "./state.ts";
import { recordGrants } from "./throttle.ts";
import { moveTo } from "./transitions.ts";
import { isTurnMessage } from "../transport/turn-messages.ts";
import { addClosings, advanceIdleClock, hasWindowsToClose, queueClosings, searchIfDue } from "./closings.ts";
import { recordLoaded, requestStates } from "./key-cache.ts";
import { giveTurns, onTurnMessage } from "./turns.ts";

/** The shell must carry the commands out in order, and must send no event about a processor after its "close". */
export function step(owner: OwnerState, event: OwnerEvent, now: number): OwnerCommand[] {
  owner.now = now;
  owner.commands = [];
  if (owner.keyed) advanceIdleClock(owner);
  if (applyEvent(owner, event) && isActive(owner)) {
    placement.updatePlacement(owner);
    openSource(owner);
  }
  // In "flushing" the processors are closed, and only the last results remain to be stored.
  if (owner.state === "flushing") commitRest(owner);
  return owner.commands;
}

/** Returns true if the hosts, the processors or the plan may have changed. */
function applyEvent(owner: OwnerState, event: OwnerEvent): boolean | void {
  const { processors } = owner.pool;
  switch (event.type) {
    case "input":
    case "source-ended":
      return onSourceEvent(owner, event);
    case "messages":
      return onMessages(owner, processors.get(event.processor)!, event.messages, event.payloads);
    case "advance":
      recordGrants(owner, event.grants);
      owner.source.isCaughtUp = event.isCaughtUp;
      return advance(owner, event.isLogDue);
    case "committed":
      releaseCommitted(owner, applyCommit(owner));
      return handOverScans(owner);
    case "states-loaded":
      if (!isActive(owner)) return;
      for (const record of recordLoaded(owner, event.step, event.keys, event.found)) giveTurns(owner, record);
      return;
    case "open-windows":
      return addClosings(owner, event.step, event.seenMsMax, event.found);
    case "consumed":
      return recordConsumed(owner, event.count);
    case "drain":
      if (owner.state === "running") moveTo("owner", owner, "draining");
      return closeSource(owner);
    case "commit-failed":
      recordCommitFailure(owner);
      return stop(owner);
    case "abort":
      return stop(owner);
    case "costs-collected":
      return closeProcessors(owner);
    default:
      placement.onPoolEvent(owner, event);
      return true;
  }
}

/** Returns true if the processor, or the current layout, can take no more items. */
function onMessages(owner: OwnerState, from: ProcessorState, messages: ToOwner[], payloads: Payload[]): boolean {
  const [before, layout] = [from.state, owner.layouts.current];
  for (let index = 0; index < messages.length; index++) {
    const message = messages[index]!;
    // A message is a tuple that begins with its kind. "retiring" and "hung" both mean that a task was told to stop and
    // did not. A retiring processor may finish its items, and a hung one is killed now.
    if (isItemMessage(message)) onItemMessage(owner, from, message, payloads[index]!);
    else if (isTurnMessage(message)) onTurnMessage(owner, from, message, copyIfSmall(payloads[index]!));
    else if (message[0] === "undelivered") recoverFromLostValue(owner, from, message[1], message[2]);
    else if (message[0] === "needs-files") restartItem(owner, message[1]);
    else if (message[0] === "retiring") placement.retireProcessor(from);
    else if (message[0] === "hung") {
      placement.loseProcessor(owner, from, { ...externalLoss("had a task that did not stop"), timedOut: message[1] });
      break;
    }
  }
  // The scans of a new plan may have been waiting for these items to pass.
  handOverScans(owner);
  // "flush" sends the buffered messages. A plan with a pace (a steady rate of admission) follows a timetable, which
  // assumes that each value is passed on at once.
  if (owner.throttle.pace) owner.commands.push({ type: "flush" });
  return from.state !== before || owner.layouts.current !== layout;
}

/**
 * Admits items, commits results, and stops the stream when nothing is left to do. `isLogDue` says that enough log lines
 * are waiting to need a commit.
 */
function advance(owner: OwnerState, isLogDue: boolean): void {
  if (!isActive(owner)) return;
  const { source, pipeline, buffer, commands } = owner;
  // `passes` has one entry for each item that is in the processors.
  const startedCount = (): number => pipeline.passes.size + pipeline.restartQueue.length;
  if (placement.recordItemCount(owner, startedCount() + source.waiting.length)) placement.updatePlacement(owner);
  if (owner.keyed) queueClosings(owner);
  dropStale(owner);
  const admissionMs = admitItems(owner);
  resumeSource(owner);
  applyBackpressure(owner);
  if (owner.keyed) {
    requestStates(owner);
    searchIfDue(owner);
  }
  // The messages go first, because the commit may block the thread.
  commands.push({ type: "flush" });
  const delayMs = Math.min(admissionMs, commitIfDue(owner, hasBacklog(owner), isLogDue));
  if (delayMs < Infinity) commands.push({ type: "wake", delayMs });

  const unfinished = startedCount() + (owner.state === "running" ? source.waiting.length : 0);
  if (source.state !== "ended" || unfinished > 0 || buffer.pending || hasChanges(owner)) return;
  if (hasWindowsToClose(owner)) return;
  // "Exhausted" means that the stream reached the end of its source, and was not told to stop.
  owner.isExhausted = owner.state === "running";
  stop(owner);
}

/**
 * Busy processors are killed at once. Idle processors first report their measurements, which later streams plan with.
 */
function stop(owner: OwnerState): void {
  if (!isActive(owner)) return;
  closeSource(owner);
  if (owner.pipeline.passes.size > 0) return closeProcessors(owner);
  moveTo("owner", owner, "reporting");
  const ready = [...owner.pool.processors.values()].filter(({ state }) => state === "ready");
  owner.commands.push({ type: "collect-costs", processors: ready.map(({ id }) => id) });
}

function closeProcessors(owner: OwnerState): void {
  moveTo("owner", owner, "flushing");
  owner.commands.push({ type: "flush" });
  for (const processor of owner.pool.processors.values()) placement.closeProcessor(owner, processor);
}

/** Commits what has finished, and then stops. */
function commitRest(owner: OwnerState): void {
  const { pending, hasFailed } = owner.buffer;
  if (!hasFailed && pending) return;
  if (!hasFailed && hasChanges(owner)) return commit(owner, false);
  moveTo("owner", owner, "stopped");
  owner.commands.push({ type: "stopped" });
}
