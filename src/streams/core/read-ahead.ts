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
import { queueClosings } from "./closings.ts";
import { inputKeyOf } from "./turns.ts";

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
  if (event.type === "source-ended")
    source.isComplete = event.isComplete ?? (event.total ?? source.storedTotal) === source.nextItem;
  if (event.type === "source-ended") return moveTo("source", source, "ended");
  // `stored` is the input in the store's format, and `failure` says why it could not be encoded.
  const { input, stored, failure, position } = event;
  if (owner.keyed) queueClosings(owner);
  const item = source.nextItem++;
  const entry: ItemEntry = {
    item,
    state: "waiting",
    input,
    inputFailure: failure,
    position,
    arrivedAt: now,
    admittedAt: 0,
  };
  if (owner.keyed) entry.idleMs = Math.floor(owner.keyed.idleMs);
  source.waiting.push(entry);
  source.inputAt = now;
  source.bytes += input.length;
  addInput(owner, item, stored);
  if (source.drops) {
    source.drops.recordArrival(inputKeyOf(owner, entry));
    return dropStale(owner);
  }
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

/** Takes the oldest waiting item, which is to be admitted unless `isDropped`. */
export function takeWaiting(owner: OwnerState, isDropped = false): ItemEntry {
  const { source, now } = owner;
  const entry = source.waiting.shift()!;
  source.bytes -= entry.input.length;
  source.drops?.recordExit(entry, isDropped, now);
  if (entry.droppedBefore) addDropped(owner, entry.droppedBefore);
  return entry;
}

function staleMsOf({ objective }: OwnerState): number {
  return 1000 * (objective.latency ?? defaultStaleSeconds);
}

function dropOldest(owner: OwnerState): void {
  const { item, position, idleMs } = takeWaiting(owner, true);
  addDropped(owner, { item, count: 1, position, idleMs });
}

/** Drops the items that a live stream is too far behind to take. The newest item always stays. */
export function dropStale(owner: OwnerState): void {
  const { source, now } = owner;
  const { waiting, drops } = source;
  const staleMs = staleMsOf(owner);
  while (drops && waiting.length > 1) {
    if (drops.isStale(waiting[0]!, now, staleMs)) dropOldest(owner);
    else if (source.bytes <= bytesMax.usual && waiting.length <= itemsMax.live + (owner.keyed?.openClosings ?? 0))
      return;
    else if (!dropForRoom(owner)) return;
  }
}

/** Drops the oldest item of a key that has more than its share, or else the oldest input. Returns whether it found one. */
function dropForRoom(owner: OwnerState): boolean {
  const { source, now } = owner;
  const { waiting, drops } = source;
  let index = waiting.findIndex((entry) => !drops!.isProtected(entry));
  if (index < 0 || index === waiting.length - 1) index = waiting.findIndex(({ closing }) => !closing);
  if (index < 0 || index === waiting.length - 1) return false;
  if (index === 0) return (dropOldest(owner), true);
  // Results are in input order, so the drop is recorded when the next item leaves the queue.
  const entry = waiting.splice(index, 1)[0]!;
  const next = waiting[index]!;
  const runs = [entry.droppedBefore, { ...entry, count: 1 }, next.droppedBefore].filter((run) => !!run);
  const count = runs.reduce((sum, run) => sum + run.count, 0);
  const { position } = runs.at(-1)!;
  next.droppedBefore = {
    item: runs[0]!.item,
    count,
    position: position && Buffer.from(position),
    idleMs: runs[0]!.idleMs,
  };
  source.bytes -= entry.input.length;
  drops!.recordExit(entry, true, now);
  return true;
}

/**
 * Call this when the oldest waiting item could be admitted. A live stream may drop items so that a later one gets the
 * place. Returns true if the next item may be one that cannot be admitted yet.
 */
export function skipForFairness(owner: OwnerState): boolean {
  const { waiting, drops } = owner.source;
  if (!drops) return false;
  dropStale(owner);
  let skips = drops.randomSkip(waiting, owner.now, staleMsOf(owner));
  while (waiting.length > 1 && !waiting[0]!.closing && (skips-- > 0 || drops.givesWay(waiting[0]!))) dropOldest(owner);
  return !!waiting[0]!.closing && waiting[0]!.closing.id >= owner.buffer.counts.closings;
}

/** Whether the waiting items are below their bound in bytes, and below `fraction` of their bound in number. */
function hasRoom(owner: OwnerState, fraction: number): boolean {
  const { source, throttle, objective } = owner;
  const pacedItems = throttle.pace ? itemsMax.pacedMs / throttle.pace.gapMs : 0;
  const items = Math.min(itemsMax.max, Math.max(itemsMax.min, pacedItems, 4 * inFlightMax(owner)));
  const bytes = objective.latency === undefined ? bytesMax.usual : bytesMax.withinLatency;
  return source.waiting.length < fraction * items && source.bytes < bytes;
}
