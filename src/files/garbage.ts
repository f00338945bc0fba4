// The rules for when a set of files that no row refers to may be deleted. They are pure, and client/free-files.ts
// applies them. The danger is a reference that is not committed yet: a result on its way, a cache hit, or a start.
//
// A process that takes an existing set touches it first. So a set that was last used before its last reference was committed
// has no such reference on its way, except in a caller's transaction, which may stay open for any time and so announces
// itself. A set that never had a reference may belong to an attempt that is still running.

const hourMs = 3_600_000;
const graceMs = {
  /** For the commit that follows a touch. */
  commit: hourMs,
  /** For a copy of a caller's file that never had a reference, since the caller holds no lease. */
  input: 24 * hourMs,
  /** For a set that never had a reference, while a node or a stream is older than the set. */
  attempt: 7 * 24 * hourMs,
  /** For the difference between the clocks of the store and of the files. */
  clocks: hourMs / 6,
  /** For a draft that is being written, and for a set that another process is deleting. */
  draft: 24 * hourMs,
  deletion: 2000,
};

/** The first characters of the ids of the sets that a process makes before it knows its store's id. */
export const unknownStore = "000000000000";

/** Stores may share a folder or a bucket, so the id of a set begins with the id of its store. */
export function newSetId(prefix: string, storeId: string, hex: string): string {
  return prefix + storeId + hex.slice(storeId.length);
}

/** Undefined for a name that is not that of a finished set. */
export function storeOfSet(set: string): string | undefined {
  return /^(?:in|out|temporary)-([\da-f]{12})[\da-f]{20}$/.exec(set)?.[1];
}

export interface SweepFacts {
  storeId: string;
  now: number;
  /** When the oldest live node joined, or the oldest unfinished stream began. It is Infinity if there is neither. */
  workSince: number;
  /** When the oldest open transaction of a caller began, of those that have taken files. */
  heldSince?: number;
}

/**
 * A set with no reference may go if it was last used at or before the returned time. `releasedAt` is when the last of its
 * deleted references was committed, if it ever had one.
 */
export function deletableUntil(set: string, releasedAt: number | undefined, facts: SweepFacts): number {
  const { storeId, now, workSince, heldSince = Infinity } = facts;
  if (set.startsWith("tmp-")) return now - (/^tmp-[\da-f]+$/.test(set) ? graceMs.deletion : graceMs.draft);
  const owner = storeOfSet(set);
  const beforeHolds = heldSince - graceMs.clocks;
  if (releasedAt !== undefined && (owner === storeId || owner === unknownStore))
    return Math.min(beforeHolds, Math.max(releasedAt, now - graceMs.commit));
  if (owner !== storeId) return -Infinity;
  const beforeAllWork = Math.min(beforeHolds, Math.max(workSince - graceMs.clocks, now - graceMs.attempt));
  return set.startsWith("in-") ? Math.min(beforeAllWork, now - graceMs.input) : beforeAllWork;
}
