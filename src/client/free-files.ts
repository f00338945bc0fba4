// Deletes the stored files that nothing refers to, by mark and sweep. `prune` calls it, and so does a node in the
// background. files/garbage.ts has the rules that make it safe beside running work. Every step may be interrupted and
// repeated, and several processes may sweep at once.
import type { FileStore } from "../files/file-store.ts";
import { deletableUntil, type SweepFacts } from "../files/garbage.ts";
import type { SetInfo } from "../files/local-sets.ts";
import { filesAtOnce } from "../files/values.ts";
import { forEachLimited } from "../runtime/for-each-limited.ts";
import type { OwnerKind } from "../store/file-references.ts";
import { hasExited } from "../store/process-identity.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/** The keys of what a dry run would have deleted. */
export type WouldDelete = Record<OwnerKind, Set<number | string>>;

export interface SweepOptions {
  /** Looks only at the sets that were released since the last sweep, and lists no others. */
  onlyNew?: boolean;
  /** Makes it a dry run. */
  wouldDelete?: WouldDelete;
  /** Called between finding the released sets and searching for their references. */
  beforeSearch?: () => Promise<unknown>;
  onProgress?: () => Promise<void>;
  signal?: AbortSignal;
}

/** `searchMs` is how long the search of the store took. */
export async function freeFiles(
  store: Store,
  files: FileStore,
  options: SweepOptions = {},
): Promise<{ bytes: number; searchMs: number }> {
  const { onlyNew, wouldDelete, beforeSearch, onProgress, signal } = options;
  const { fileReferences } = store;
  if (!wouldDelete) await fileReferences.collectReleases();
  const released = await fileReferences.takeReleased({ onlyNew, dryRun: !!wouldDelete });
  // The sets are listed before the nodes are read, so whoever made one of them is either among those nodes or gone.
  const listed = new Map<string, SetInfo>();
  if (!onlyNew) for await (const info of files.list()) listed.set(info.set, info);
  const uploads = onlyNew || wouldDelete ? [] : await files.listUploads();
  const candidates = new Set([...released.keys(), ...listed.keys()]);
  if (candidates.size + uploads.length === 0) return { bytes: 0, searchMs: 0 };
  const facts = await readFacts(store);
  await beforeSearch?.();

  const searchedAt = performance.now();
  // A value may move to a table that the search has passed, as a loop's state does, so the search is made twice.
  for (let pass = 0; pass < 2 && candidates.size > 0; pass++)
    await dropReferenced(store, candidates, released, options);
  const searchMs = performance.now() - searchedAt;
  if (!wouldDelete) await fileReferences.awaitDurability();

  let bytes = 0;
  const gone: string[] = [];
  await forEachLimited([...candidates], filesAtOnce, async (set) => {
    signal?.throwIfAborted();
    const until = deletableUntil(set, released.get(set), facts);
    const info = onlyNew ? await files.find(set) : listed.get(set);
    if (info && info.usedAt > until) return;
    const size = info ? await info.bytes() : 0;
    if (info && !wouldDelete && !(await files.delete(set, info.usedAt))) return;
    bytes += size;
    if (released.has(set)) gone.push(set);
    await onProgress?.();
  });
  if (wouldDelete) return { bytes, searchMs };
  await fileReferences.forget(gone);
  for (const { set, startedAt, abort } of uploads)
    if (startedAt <= deletableUntil(set, undefined, facts)) await abort();
  return { bytes, searchMs };
}

/** In a dry run, the sets of the rows that would have been deleted count as released. */
async function dropReferenced(
  store: Store,
  candidates: Set<string>,
  released: Map<string, number>,
  { wouldDelete, onProgress, signal }: SweepOptions,
): Promise<void> {
  for await (const { kind, owner, sets } of store.fileReferences.search(onProgress)) {
    signal?.throwIfAborted();
    const wouldGo = kind && wouldDelete?.[kind].has(owner);
    for (const set of sets) {
      if (wouldGo) released.set(set, Infinity);
      else candidates.delete(set);
    }
    if (candidates.size === 0) return;
  }
}

async function readFacts(store: Store): Promise<SweepFacts> {
  const { now, members } = await store.cluster.view(SHARED_POOL);
  const exited = members.filter(({ info }) => hasExited(info));
  // A stream keeps its items while its node gets a new lease, so its files may be older than any lease.
  const streamsSince = (await store.fileReferences.oldestUnfinishedStream(exited.map(({ id }) => id))) ?? Infinity;
  const joins = members.filter((member) => !exited.includes(member)).map(({ joinedAt }) => joinedAt);
  // A transaction that ends after this is read has its rows found by the search, or has none.
  const heldSince = await store.fileReferences.oldestHold();
  return { storeId: store.id, now, workSince: Math.min(streamsSince, ...joins), heldSince };
}
