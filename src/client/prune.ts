// Deletes finished runs, for `flyball prune` and for a node's `retain` option (`runRetention`). A run and its
// descendants (a family) are deleted in one transaction. Their other rows and their folders follow in small
// transactions, which a later prune can finish. On a full disk, `withSizeThatFits` repeats a transaction with smaller
// and smaller sizes.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { removeTree } from "../runtime/remove-tree.ts";
import { groupClaimsFolder, publishClaimsFolder, runFolder } from "../store/folders.ts";
import { DiskFullError, withSizeThatFits } from "../store/full-disk.ts";
import type { RunFamily } from "../store/pruner.ts";
import { groupIdOf, SHARED_POOL, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../values/errors.ts";
import { deleteStreams, expiredStreams } from "./prune-streams.ts";

const runsPerPage = 200;
/** A transaction of these sizes blocks other writers for some tens of milliseconds. A larger family is not split. */
const descendantsPerTransaction = 1000;
const rowsPerTransaction = 5000;

/** Numbers of runs, without their descendants. A run that both owes an undo and is in doubt counts as owing. */
export interface PruneCounts {
  deleted: number;
  kept: Record<NonNullable<RunFamily["keepReason"]>, number>;
}

export function emptyPruneCounts(): PruneCounts {
  return { deleted: 0, kept: { owesUndo: 0, inDoubt: 0, unfinished: 0 } };
}

/** The finished runs that ended at least `ageMs` ago and that no other run called, a page at a time. */
export async function* expiredRuns(store: Store, ageMs: number): AsyncGenerator<RunRecord[]> {
  const cutoff = (await store.cluster.view(SHARED_POOL)).now - ageMs;
  for (let after = 0; ;) {
    const page = await store.pruner.listRuns(after, runsPerPage);
    yield page.filter(({ endedAt, parent }) => !parent && endedAt !== null && endedAt <= cutoff);
    // A run's key is its number in the store. Keys follow the order of creation, so all later runs are too young.
    if (page.length < runsPerPage || page[0]!.createdAt > cutoff) return;
    after = page.at(-1)!.key;
    await yieldToWriters();
  }
}

/** Pauses between two transactions, so that other writers and this process's own work get a turn. */
function yieldToWriters(): Promise<void> {
  return sleep(2);
}

interface DeleteOptions {
  force?: boolean;
  /** Makes it a dry run, which adds the keys of the runs and their descendants to this set. */
  wouldDelete?: Set<number | string>;
  counts?: PruneCounts;
}

/**
 * Deletes the runs with all that belongs to them, and adds to the counts. A run is kept if it or any of its descendants
 * is unfinished. Without `force`, a run that owes an undo or is in doubt is kept too.
 */
export async function deleteRuns(
  store: Store,
  filesDir: string,
  roots: readonly Pick<RunRecord, "key">[],
  { force = false, wouldDelete, counts = emptyPruneCounts() }: DeleteOptions = {},
): Promise<PruneCounts> {
  const left: RunFamily[] = [];
  for (const family of roots.length > 0 ? await store.pruner.families(roots.map(({ key }) => key)) : []) {
    const { keepReason } = family;
    if (keepReason && (!force || keepReason === "unfinished")) counts.kept[keepReason]++;
    else left.push(family);
  }
  if (wouldDelete) {
    counts.deleted += left.length;
    for (const { key, id, descendants } of left)
      for (const run of [key, ...(descendants > 0 ? await store.pruner.descendants(id) : [])]) wouldDelete.add(run);
    return counts;
  }
  // The first call of `clearLeftovers` finishes the work of an interrupted prune.
  for (await clearLeftovers(store, filesDir); left.length > 0; await clearLeftovers(store, filesDir)) {
    const { tried, deleted } = await deleteFirst(store, left, force);
    left.splice(0, tried);
    counts.deleted += deleted;
  }
  return counts;
}

/** Deletes the first families of the list, as many as fit in one transaction. */
async function deleteFirst(
  { pruner }: Store,
  families: readonly RunFamily[],
  force: boolean,
): Promise<{ tried: number; deleted: number }> {
  let descendants = 0;
  const fitting = families.filter((family) => (descendants += family.descendants) <= descendantsPerTransaction).length;
  try {
    return await withSizeThatFits(Math.max(1, fitting), async (tried) => ({
      tried,
      deleted: await pruner.delete(families.slice(0, tried), { force }),
    }));
  } catch (error) {
    if (!(error instanceof DiskFullError)) throw error;
    // The disk has no room to delete even this one family at once, so its descendants follow later, in small
    // transactions.
    return { tried: 1, deleted: await pruner.delete(families.slice(0, 1), { force, rootsOnly: true }) };
  }
}

/** Removes the rows and the folders of runs that are deleted already. */
export async function clearLeftovers({ pruner, history }: Store, filesDir: string): Promise<void> {
  for (let leftovers; (leftovers = await pruner.listDeleted(runsPerPage)).length > 0;) {
    for (const { id, key, hasOrphans } of leftovers) {
      // Orphans are the descendants of a run that was deleted without them, on a full disk.
      while (
        hasOrphans &&
        (await withSizeThatFits(descendantsPerTransaction, (count) => pruner.deleteOrphans(id, count)))
      )
        await yieldToWriters();
      for (const folder of [runFolder(filesDir, id, key), publishClaimsFolder(filesDir, id)]) await removeTree(folder);
    }
    for (const group of new Set(leftovers.flatMap(({ id }) => groupIdOf(id) ?? []))) {
      const claims = groupClaimsFolder(filesDir, group);
      if (existsSync(claims) && (await history.runs({ group }, 1)).length === 0) await removeTree(claims);
    }
    // `purgeRows` returns true when the runs have no rows left.
    const keys = leftovers.map(({ key }) => key);
    while (!(await withSizeThatFits(rowsPerTransaction, (count) => pruner.purgeRows(keys, count))))
      await yieldToWriters();
  }
}

/** Deletes finished runs and streams once they are `ageMs` old, until the signal aborts. */
export async function runRetention(
  store: Store,
  filesDir: string,
  ageMs: number,
  signal: AbortSignal,
  notice: (message: string) => void,
): Promise<void> {
  // The pause between two checks is a quarter of the age, but between a second and a minute.
  const pauseMs = Math.min(60_000, Math.max(1000, ageMs / 4));
  // The first check comes soon, because the node may have been started on a full disk.
  for (let lastError = "", waitMs = 1000; await sleep(waitMs, true, { signal }).catch(() => false); waitMs = pauseMs) {
    try {
      for await (const page of expiredRuns(store, ageMs)) {
        if (signal.aborted) return;
        await deleteRuns(store, filesDir, page);
      }
      for await (const page of expiredStreams(store, ageMs)) await deleteStreams(store, filesDir, page);
      await store.pruner.cleanUp({ background: true });
    } catch (error) {
      // A folder that cannot be removed is no reason to stop the node's work.
      if (!signal.aborted && messageOf(error) !== lastError)
        notice(`cannot delete old runs: ${(lastError = messageOf(error))}`);
    }
  }
}
