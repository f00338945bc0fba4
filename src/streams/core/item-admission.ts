// Starts as many items as throttle.ts allows, beginning with the items that must restart after the loss of a processor.
// It also pauses the processors when memory is short. step.ts calls it after each group of events.
import { limits } from "../../values/limits.ts";
import { startItem } from "./pipeline.ts";
import { skipForFairness, takeWaiting } from "./read-ahead.ts";
import { addAdmitted } from "./reorder-buffer.ts";
import { send, type OwnerState } from "./state.ts";
import { admissionDelayMs, inFlightMax, recordAdmission } from "./throttle.ts";

/**
 * Whether the next item waits only for room. A task with an effect must not run for an input that is not stored.
 * `counts.stored` is the number of inputs in the store.
 */
export function hasBacklog({ state, source, buffer, canStartUnstored }: OwnerState): boolean {
  const next = source.waiting[0];
  if (state !== "running" || !next) return false;
  return next.closing ? next.closing.id < buffer.counts.closings : canStartUnstored || next.item < buffer.counts.stored;
}

/**
 * Admits every item that may start now. Returns how long the plan's pace (its steady rate of admission) delays the next
 * item, or Infinity.
 */
export function admitItems(owner: OwnerState): number {
  if (!restartItems(owner)) return Infinity;
  while (hasBacklog(owner)) {
    const delayMs = admissionDelayMs(owner, owner.source.waiting[0]!.input.length);
    if (delayMs > 0) return delayMs;
    if (skipForFairness(owner)) continue;
    const entry = takeWaiting(owner);
    recordAdmission(owner);
    addAdmitted(owner, entry);
    startItem(owner, entry);
  }
  return Infinity;
}

/**
 * Values may be far larger than earlier ones and exceed the stream's memory. Then the processors start tasks only for
 * the items up to the one that the consumer (the user's code that reads the results) needs next.
 */
export function applyBackpressure(owner: OwnerState): void {
  const { pipeline, buffer } = owner;
  // A stream that is stopping waits for every item in flight, and so does an item that must restart alone (isolated). A
  // pause would block both.
  const canPause = owner.state === "running" && !pipeline.restartQueue[0]?.history!.isIsolated;
  const isShortOfMemory = pipeline.bytes + buffer.unconsumedBytes > limits.streamBytes;
  const pauseAfter = canPause && isShortOfMemory ? (buffer.unconsumed[0]?.item ?? buffer.counts.committed) : null;
  for (const processor of owner.pool.processors.values()) {
    if (processor.pauseAfter === pauseAfter || processor.state === "starting") continue;
    processor.pauseAfter = pauseAfter;
    send(owner, processor, ["pause-after", pauseAfter]);
  }
}

/** Returns whether new items may follow. An item that is suspected of a crash runs with no other in flight. */
function restartItems(owner: OwnerState): boolean {
  // `passes` has one entry for each item in flight. There is a current layout only while processors are ready.
  const { passes, restartQueue } = owner.pipeline;
  while (owner.layouts.current && !owner.pipeline.isIsolating) {
    const [entry] = restartQueue;
    if (!entry) return true;
    // The oldest item always has room, because every later result waits for it.
    const room = entry === owner.buffer.uncommitted[0] ? Infinity : inFlightMax(owner);
    // A "discarding" item cannot restart until the processors have dropped its earlier work.
    if (entry.state === "discarding" || passes.size >= (entry.history!.isIsolated ? 1 : room)) break;
    startItem(owner, entry);
  }
  return false;
}
