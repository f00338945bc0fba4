// Holds the states of the keys that are in use or were used recently. Other states are loaded from the store when an
// item needs them, so neither memory nor the time of a restart grows with the number of keys. This file also says which
// states a commit must write. turns.ts, reorder-buffer.ts and step.ts call it.
import type { KeyChanges, KeyValue } from "../../store/stream-keys.ts";
import { limits } from "../../values/limits.ts";
import type { ItemEntry } from "./entry.ts";
import type { KeyedStep, KeyRecord } from "./keyed-state.ts";
import { send, type OwnerState, type ProcessorState } from "./state.ts";

/** How much is kept of the keys that are not in use. More saves reads of the store, but takes memory. */
const cacheMax = { keysPerStep: 8192, bytes: limits.streamBytes / 4 };
/** A processor keeps the state of an idle key only from this size on. A smaller one costs next to nothing to send. */
const keptBytesMin = 4096;
/** The share of the hottest key is measured over this many items. More are steadier, but follow a change later. */
const countedItems = { first: 16, max: 1024 };

export function recordOf({ keyed }: OwnerState, step: KeyedStep, key: string): KeyRecord {
  countKey(step, key);
  let record = step.records.get(key);
  if (record) return record;
  const stored = step.isComplete ? null : undefined;
  const id = ++keyed!.lastKeyId;
  record = { id, key, stored, latest: stored, turns: [], next: 0, givenCount: 0, holder: undefined, holderLayout: 0 };
  step.records.set(key, record);
  if (stored === undefined) step.toLoad.push(key);
  return record;
}

function countKey(step: KeyedStep, key: string): void {
  const { counts, counted } = step;
  const count = (counts.get(key) ?? 0) + 1;
  counts.set(key, count);
  counted.hottest = Math.max(counted.hottest, count);
  counted.items++;
  // Until the first full count, the share is updated each time that the number of items has doubled.
  const isEarlyCount =
    !counted.isRepeat && counted.items >= countedItems.first && Number.isInteger(Math.log2(counted.items));
  if (isEarlyCount || counted.items === countedItems.max) step.hottestShare = counted.hottest / counted.items;
  if (counted.items < countedItems.max) return;
  counts.clear();
  step.counted = { items: 0, hottest: 0, isRepeat: true };
}

/** Asks for the states that items have needed since the last call. */
export function requestStates({ keyed, commands }: OwnerState): void {
  for (const step of keyed!.steps)
    if (step.toLoad.length > 0) commands.push({ type: "load-states", step: step.name, keys: step.toLoad.splice(0) });
}

/** Returns the keys' records. A key is not evicted or written while its state is being loaded, so the rows are current. */
export function recordLoaded(
  { keyed }: OwnerState,
  name: string,
  keys: string[],
  found: Map<string, KeyValue>,
): KeyRecord[] {
  const { records } = keyed!.steps.find((step) => step.name === name)!;
  return keys.map((key) => {
    const record = records.get(key)!;
    record.stored = record.latest = found.get(key) ?? null;
    keyed!.cachedBytes += record.stored?.state.length ?? 0;
    return record;
  });
}

/** The last state that the entries have left for each key, if it differs from the stored one. */
export function changesOf({ keyed }: OwnerState, entries: readonly ItemEntry[], idleMs: number): KeyChanges[] {
  return keyed!.steps.map((step) => {
    const values = new Map<string, KeyValue>();
    const isTimed = !!(step.idleMs ?? step.expireMs);
    for (const { turns } of entries) {
      const { record, result } = turns?.find((turn) => turn.step === step) ?? {};
      if (!result) continue;
      const { key, stored } = record!;
      if (!stored?.state.equals(result.state) || (isTimed && stored.seenMs !== result.seenMs)) values.set(key, result);
      else if (values.has(key)) values.set(key, result);
    }
    return { step: step.name, values, expiredMs: step.expireMs && idleMs - step.expireMs };
  });
}

/** The entries are committed. Frees their turns, and what the cache has no room for. */
export function releaseTurns(owner: OwnerState, entries: readonly ItemEntry[], changes: readonly KeyChanges[]): void {
  const keyed = owner.keyed!;
  keyed.steps.forEach(({ records }, index) => {
    for (const [key, value] of changes[index]!.values) {
      const record = records.get(key)!;
      keyed.cachedBytes += value.state.length - (record.stored?.state.length ?? 0);
      record.stored = value;
    }
  });
  for (const { turns = [] } of entries) {
    for (const { record } of turns) {
      if (!record) continue;
      record.turns.shift();
      record.next--;
      if (record.turns.length > 0) continue;
      record.latest = record.stored;
      if ((record.stored?.state.length ?? 0) < keptBytesMin) forgetCopy(owner, record);
    }
  }
  for (const step of keyed.steps) evict(owner, step);
  sendForgets(owner);
}

/** The oldest keys go first. That needs no work for each use of a key, and a hot key is soon loaded again. */
function evict(owner: OwnerState, step: KeyedStep): void {
  const keyed = owner.keyed!;
  for (const record of step.records.values()) {
    if (step.records.size <= cacheMax.keysPerStep && keyed.cachedBytes <= cacheMax.bytes) return;
    if (record.turns.length > 0 || record.stored === undefined) continue;
    step.records.delete(record.key);
    step.isComplete = false;
    keyed.cachedBytes -= record.stored?.state.length ?? 0;
    forgetCopy(owner, record);
  }
}

/** The processor's copy of the key's state is no longer used. The processor is told with the next commit. */
export function forgetCopy({ keyed }: OwnerState, record: KeyRecord): void {
  if (record.holderLayout > 0) keyed!.toForget.push({ record, processor: record.holder!, layout: record.holderLayout });
  record.holderLayout = 0;
}

function sendForgets(owner: OwnerState): void {
  const lists: { processor: ProcessorState; layout: number; ids: number[] }[] = [];
  for (const { record, processor, layout } of owner.keyed!.toForget.splice(0)) {
    // The key may have come back to the processor since.
    if (record.holder === processor && (record.holderLayout === layout || record.givenCount > 0)) continue;
    const list = lists.find((other) => other.processor === processor && other.layout === layout);
    if (list) list.ids.push(record.id);
    else lists.push({ processor, layout, ids: [record.id] });
  }
  for (const { processor, layout, ids } of lists) send(owner, processor, ["forget", layout, ids]);
}
