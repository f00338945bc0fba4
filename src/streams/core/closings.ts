// Runs the idle clock, and adds the closing items that close the windows of silent keys and, at the end of the input, of
// all keys. step.ts calls it.
//
// A closing item stands between two inputs, so the inputs keep their numbers. Within the owner and the processors its
// `item` is a fraction, such as 41.001 between the inputs 41 and 42, so it is ordered like any other item. It is stored
// before it runs, so after a crash it runs again in the same place and under the same id.
import type { Closing } from "../../store/stream-keys.ts";
import { UNDEFINED } from "../../values/codec.ts";
import type { OwnerState } from "./state.ts";
import { isConsumerBehind } from "./throttle.ts";

/** The fraction of a closing item is a multiple of one in this many, which bounds how many are unfinished at a time. */
const placesPerItem = 1024;
const closingsMax = placesPerItem - 1;
/** The store is searched for idle keys at least this often. More often closes windows sooner, but takes more queries. */
const searchMs = 100;
/**
 * A source that does not say whether it is caught up counts as caught up once it has been silent for `silentMs`, or has
 * not had to wait for the stream for `unpausedMs`.
 */
const caughtUp = { silentMs: 100, unpausedMs: 1000 };
/** A longer time between two events means that the owner was stalled, and could not have heard from the source. */
const clockStepMsMax = 500;

/** Call this before each event. */
export function advanceIdleClock(owner: OwnerState): void {
  const { keyed, source, now } = owner;
  const isReading = source.state === "reading" && !(owner.isLive && isConsumerBehind(owner));
  const isSilent = now - Math.max(source.inputAt, source.resumedAt) > caughtUp.silentMs;
  if (isReading && (source.isCaughtUp ?? (isSilent || now - source.resumedAt > caughtUp.unpausedMs)))
    keyed!.idleMs += Math.min(now - keyed!.idleAt, clockStepMsMax);
  keyed!.idleAt = now;
}

/** The time on the idle clock before which all items are committed, or are in the commit that is being made. */
export function settledIdleMs({ keyed, buffer, source }: OwnerState): number {
  return (buffer.uncommitted[0] ?? source.waiting[0])?.idleMs ?? Math.floor(keyed!.idleMs);
}

/** Whether the stream, whose source has ended, may still have windows to close. */
export function hasWindowsToClose({ keyed, source, state }: OwnerState): boolean {
  return (
    !!keyed &&
    state === "running" &&
    source.isComplete &&
    keyed.steps.slice(keyed.emptiedSteps).some(({ sizeMs }) => sizeMs)
  );
}

/** Asks the store for open windows, if some may be due. The store knows only of committed items, hence the waits. */
export function searchIfDue(owner: OwnerState): void {
  const { source, buffer, commands } = owner;
  const keyed = owner.keyed!;
  if (keyed.isSearching || keyed.openClosings > 0 || owner.state !== "running") return;
  const search = (step: string, seenMsMax: number): void => {
    keyed.isSearching = true;
    commands.push({ type: "find-open-windows", step, seenMsMax, count: closingsMax });
  };
  if (hasWindowsToClose(owner)) {
    if (source.waiting.length + buffer.uncommitted.length > 0 || buffer.pending) return;
    while (!keyed.steps[keyed.emptiedSteps]!.sizeMs) keyed.emptiedSteps++;
    return search(keyed.steps[keyed.emptiedSteps]!.name, Number.MAX_SAFE_INTEGER);
  }
  const settledMs = buffer.pending?.entries[0]?.idleMs ?? settledIdleMs(owner);
  for (const step of keyed.steps) {
    const { idleMs = Infinity, searchedMs, name } = step;
    if (settledMs < idleMs || settledMs - searchedMs < Math.min(searchMs, idleMs / 4)) continue;
    step.searchedMs = settledMs;
    return search(name, settledMs - idleMs);
  }
}

/** Takes the store's answer to a search. */
export function addClosings(
  owner: OwnerState,
  name: string,
  seenMsMax: number,
  found: Pick<Closing, "key" | "seenMs">[],
): void {
  const keyed = owner.keyed!;
  const step = keyed.steps.find((other) => other.name === name)!;
  const isAtEnd = seenMsMax === Number.MAX_SAFE_INTEGER;
  keyed.isSearching = false;
  if (isAtEnd && found.length === 0) keyed.emptiedSteps++;
  if (owner.state !== "running") return;
  keyed.placedCount = 0;
  for (const { key, seenMs } of found) {
    const record = step.records.get(key);
    // Late items do not keep a window open, so a key that gets only those is closed although it is busy.
    if (record && record.turns.length > 0 && !record.isBehind) continue;
    if (record?.stored && record.stored.seenMs !== seenMs) continue;
    const closing = { id: keyed.nextClosingId++, position: owner.source.nextItem, step: name, key, seenMs };
    keyed.unplaced.push(closing);
    keyed.unstored.push(closing);
    keyed.openClosings++;
  }
  if (keyed.openClosings === closingsMax) step.searchedMs = -Infinity;
  queueClosings(owner);
}

/** Puts the closing items whose place has come behind the waiting inputs. Call it before each input is added. */
export function queueClosings({ keyed, source, isLive, now }: OwnerState): void {
  for (let closing; (closing = keyed!.unplaced[0]);) {
    // After a restart, the inputs that came before the closing item may never come again.
    if (closing.position > source.nextItem && !isLive && !source.isComplete) return;
    keyed!.unplaced.shift();
    if (closing.position !== source.nextItem)
      keyed!.unstored.push((closing = { ...closing, position: source.nextItem }));
    const item = closing.position - 1 + ++keyed!.placedCount / placesPerItem;
    const times = { arrivedAt: now, admittedAt: 0, idleMs: Math.floor(keyed!.idleMs) };
    source.waiting.push({ item, state: "waiting", input: UNDEFINED, inputFailure: undefined, closing, ...times });
  }
}
