// Puts results back in input order, and decides what to commit and when. A result reaches the consumer (the user's code
// that reads the results) only after its commit. step.ts calls this file, and item-admission.ts and read-ahead.ts add
// the items. `counts.stored` is the number of inputs in the store, and `counts.committed` the number of results.
import { limits } from "../../values/limits.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { itemsIn, resultBytes, type DroppedItems, type ItemEntry } from "./entry.ts";
import type { OwnerState } from "./state.ts";
import { hasSlowPlan } from "./throttle.ts";
import { moveTo } from "./transitions.ts";
import { settledIdleMs } from "./closings.ts";
import { changesOf, releaseTurns } from "./key-cache.ts";

/**
 * With a backlog (items that wait to be admitted) and no objective, nobody waits for any one result, so commits are
 * delayed to leave more time for tasks. The delay is at most `shareOfAge` of the stream's age, so that a short stream
 * still gives its results early. Large inputs are not collected, because processors starve during a long commit.
 * A slow plan's results are not delayed, since few would share a commit.
 */
const commitDelay = {
  ms: 150,
  shareOfAge: 0.25,
  itemsMax: 1024,
  bytesMax: limits.streamBytes / 4,
  inputBytesMax: 2 ** 20,
};
/**
 * A commit with the stream's status report is sent this often even if nothing changed, which is also how a cancellation
 * is noticed.
 */
const reportMs = 1000;

export function addInput({ buffer, isLive }: OwnerState, item: number, stored: Encoded): void {
  if (isLive || item < buffer.counts.stored) return;
  buffer.unstoredInputs.push(stored);
  buffer.unstoredBytes += stored.length;
}

export function addAdmitted({ buffer, now }: OwnerState, entry: ItemEntry): void {
  entry.admittedAt = now;
  buffer.uncommitted.push(entry);
}

/** Consecutive items that a live stream drops share one result, so that they take no memory. */
export function addDropped({ buffer, now }: OwnerState, { item, count, position, idleMs }: DroppedItems): void {
  const last = buffer.uncommitted.at(-1)?.result;
  if (last && "dropped" in last) last.dropped += count;
  else {
    const unused = { input: UNDEFINED, inputFailure: undefined, arrivedAt: now, admittedAt: 0 };
    buffer.uncommitted.push({ item, state: "dropped", idleMs, result: { item, dropped: count }, ...unused });
  }
  // The position is copied, because it shares its memory with the input.
  if (position) buffer.uncommitted.at(-1)!.position = Buffer.from(position);
}

export function hasChanges(owner: OwnerState): boolean {
  return owner.buffer.unstoredInputs.length > 0 || !!owner.keyed?.unstored.length || countCommittable(owner) > 0;
}

/**
 * Commits if a commit is due. Returns the time until a delayed commit is due, or Infinity if there is none. `isLogDue`
 * says that enough log lines are waiting to need a commit.
 */
export function commitIfDue(owner: OwnerState, hasBacklog: boolean, isLogDue: boolean): number {
  const { buffer, pipeline, throttle, now } = owner;
  const isReportDue = now - buffer.reportedAt > reportMs;
  if (buffer.pending || !(isReportDue || isLogDue || hasChanges(owner))) return Infinity;
  // The items that wait for the commit must not take room that new items need. `passes` has one entry for each item
  // that is still in the processors.
  const canDelay =
    hasBacklog &&
    !throttle.isLowLatency &&
    !(hasSlowPlan(owner) && buffer.uncommitted[0]?.result) &&
    buffer.uncommitted.length - pipeline.passes.size < commitDelay.itemsMax &&
    buffer.unstoredBytes < commitDelay.inputBytesMax &&
    pipeline.bytes < commitDelay.bytesMax;
  const delayMs = Math.min(commitDelay.ms, commitDelay.shareOfAge * (buffer.committedAt - owner.startedAt));
  if (canDelay && buffer.committedAt + delayMs > now) return buffer.committedAt + delayMs - now;
  if (isReportDue) buffer.reportedAt = now;
  commit(owner, isReportDue);
  return Infinity;
}

/** Commits all inputs that have arrived, and the results up to the first that is missing. */
export function commit(owner: OwnerState, hasReport: boolean): void {
  const { buffer, graph, source } = owner;
  const entries = buffer.uncommitted.splice(0, countCommittable(owner));
  const inputs = buffer.unstoredInputs.splice(0);
  buffer.unstoredBytes = 0;
  const counts = { ...buffer.counts, stored: buffer.counts.stored + inputs.length };
  const scanStates = new Map<string, Encoded>();
  for (const entry of entries) {
    const result = entry.result!;
    counts.committed += itemsIn(result);
    if ("failure" in result) counts.failed++;
    // The input of a failed item is not kept, so its position says where to find it.
    if ("failure" in result && entry.position) result.position = Buffer.from(entry.position);
    if ("skipped" in result && !entry.closing) counts.skipped++;
    if (result.late) {
      counts.late++;
      owner.keyed!.lastLate = { item: result.item, late: result.late };
    }
    if ("dropped" in result) counts.dropped += result.dropped;
    for (const [step, state] of entry.scanStates ?? []) scanStates.set(graph.steps[step]!.name, state);
  }
  buffer.sentAt = owner.now;
  const position = entries.findLast((entry) => entry.position)?.position;
  buffer.pending = { type: "commit", counts, inputs, entries, scanStates, position, total: source.total, hasReport };
  if (owner.keyed) {
    counts.closings = owner.keyed.nextClosingId;
    counts.idleMs = settledIdleMs(owner);
    buffer.pending.keyed = {
      changes: changesOf(owner, entries, counts.idleMs),
      closings: owner.keyed.unstored.splice(0),
    };
  }
  owner.commands.push(buffer.pending);
}

/** The pending commit is stored. Delivers its entries and returns them. */
export function applyCommit(owner: OwnerState): ItemEntry[] {
  const { buffer, commands, now } = owner;
  const { counts, entries, scanStates, keyed } = buffer.pending!;
  if (keyed) releaseTurns(owner, entries, keyed.changes);
  buffer.pending = undefined;
  buffer.committedAt = now;
  buffer.counts = counts;
  for (const [scan, state] of scanStates) buffer.scanStates.set(scan, state);
  for (const entry of entries) {
    moveTo("item", entry, "committed");
    if (entry.closing) owner.keyed!.openClosings--;
    if (entry.isVoid) continue;
    buffer.unconsumed.push(entry.result!);
    buffer.unconsumedBytes += resultBytes(entry.result!);
  }
  commands.push({
    type: "deliver",
    entries: keyed ? entries.filter(({ isVoid }) => !isVoid) : entries,
    commitMs: now - buffer.sentAt,
  });
  return entries;
}

/** The store may or may not hold the pending commit, so no other can follow it. */
export function recordCommitFailure({ buffer }: OwnerState): void {
  buffer.hasFailed = true;
}

export function recordConsumed({ buffer }: OwnerState, count: number): void {
  buffer.consumedCount += count;
  for (const result of buffer.unconsumed.splice(0, count)) buffer.unconsumedBytes -= resultBytes(result);
}

function countCommittable({ buffer: { uncommitted, unconsumed }, state }: OwnerState): number {
  let count = 0;
  while (uncommitted[count]?.result) count++;
  // While the consumer is behind, the last result for dropped items is not committed, so that later drops can join it.
  // Otherwise the list of results for the consumer would grow without bound.
  const areDropsOpen = state === "running" && unconsumed.length > 0 && uncommitted.at(-1)?.state === "dropped";
  return areDropsOpen && count === uncommitted.length ? count - 1 : count;
}
