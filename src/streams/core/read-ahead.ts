// Holds the items that are read and not yet admitted, and decides when the source (the user's iterable of inputs) is
// read. When too many items wait, it pauses the source, or drops the oldest item if the stream is live. step.ts and
// item-admission.ts call it.
import { limits } from "../../values/limits.ts";
import type { ItemEntry } from "./entry.ts";
import type { SourceEvent } from "./events.ts";
import { addDropped, addInput } from "./reorder-buffer.ts";
import type { OwnerState } from "./state.ts";
import { inFlightMax } from "./throttle.ts";
import { moveTo } from "./transitions.ts";

/**
 * How many items may wait. More items let a commit store more inputs at once, but take memory. If the plan has a pace
 * (one admission every `gapMs`), as many items may wait as are admitted in `pacedMs`, which is enough to measure the
 * source's rate.
 */
const itemsMax = { min: 32, max: 8192, pacedMs: 2000, live: 1024 };
/** Reading and storing many large inputs delays the items in flight, so a latency objective gets a lower bound. */
const bytesMax = { usual: limits.streamBytes / 4, withinLatency: 4 * 2 ** 20 };
/** An item of a live stream without a latency objective is stale after this many seconds. */
const defaultStaleSeconds = 0.25;

export function onSourceEvent(owner: OwnerState, event: SourceEvent): void {
  const { source, now } = owner;
  if (event.type === "source-ended") source.total = event.total;
  if (source.state === "ended") return;
  if (event.type === "source-ended") return moveTo("source", source, "ended");
  // `stored` is the input in the store's format, and `failure` says why it could not be encoded.
  const { input, stored, failure, position } = event;
  const item = source.nextItem++;
  source.waiting.push({
    item,
    state: "waiting",
    input,
    inputFailure: failure,
    position,
    arrivedAt: now,
    admittedAt: 0,
  });
  source.bytes += input.length;
  addInput(owner, item, stored);
  if (owner.isLive) return dropStale(owner);
  if (hasRoom(owner, 1)) return;
  moveTo("source", source, "paused");
  owner.commands.push({ type: "pause-source" });
}

/**
 * A live source is not opened before there are processors, or its first items would all be dropped. There are
 * processors once there is a current layout.
 */
export function openSource({ source, layouts, isLive, commands }: OwnerState): void {
  if (source.state !== "unopened" || (isLive && !layouts.current)) return;
  moveTo("source", source, "reading");
  commands.push({ type: "read-source" });
}

/** Resumes only when half of the room is free, so that inputs are stored many at a time. */
export function resumeSource(owner: OwnerState): void {
  const { source } = owner;
  if (source.state !== "paused" || !hasRoom(owner, 0.5)) return;
  moveTo("source", source, "reading");
  source.resumedAt = owner.now;
  owner.commands.push({ type: "read-source" });
}

export function closeSource({ source, commands }: OwnerState): void {
  if (source.state === "ended") return;
  moveTo("source", source, "ended");
  commands.push({ type: "close-source" });
}

export function takeWaiting({ source }: OwnerState): ItemEntry {
  const entry = source.waiting.shift()!;
  source.bytes -= entry.input.length;
  return entry;
}

/** Drops the items that a live stream is too far behind to take. The newest item always stays. */
export function dropStale(owner: OwnerState): void {
  const { source, objective, isLive, now } = owner;
  const { waiting } = source;
  const staleBefore = now - 1000 * (objective.latency ?? defaultStaleSeconds);
  while (isLive && waiting.length > 1) {
    if (waiting[0]!.arrivedAt >= staleBefore && waiting.length <= itemsMax.live && source.bytes <= bytesMax.usual)
      break;
    addDropped(owner, takeWaiting(owner));
  }
}

/** Whether the waiting items are below their bound in bytes, and below `fraction` of their bound in number. */
function hasRoom(owner: OwnerState, fraction: number): boolean {
  const { source, throttle, objective } = owner;
  const pacedItems = throttle.pace ? itemsMax.pacedMs / throttle.pace.gapMs : 0;
  const items = Math.min(itemsMax.max, Math.max(itemsMax.min, pacedItems, 4 * inFlightMax(owner)));
  const bytes = objective.latency === undefined ? bytesMax.usual : bytesMax.withinLatency;
  return source.waiting.length < fraction * items && source.bytes < bytes;
}
