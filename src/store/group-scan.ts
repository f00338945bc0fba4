// The rules by which a poll finds the share groups that have work waiting. Both drivers follow them.
//
// A scan skips from one group to the next in an index, highest priority first, and stops after a number of groups, so a
// poll costs the same however many tenants there are. The next scan continues after the last group that this one saw
// (the cursor). It still reads the higher priorities and the first group of the cursor's priority, so a higher priority
// is found at once.
import { groupBounds, priorityOf } from "../policy/share-group.ts";

/** Higher numbers give the node more to choose from, but make each poll slower. */
export const scanLimits = {
  /** The groups that one scan reads, unless the node asks for more. */
  groups: 32,
  /** The keys of a limit that are read for one group. */
  keysPerGroup: 8,
  /** A group's waiting tasks are counted up to this number. */
  counted: 16,
};

/**
 * While there are more groups than a scan reads, they share one part in this many of a poll's events, and the oldest
 * events get the rest. Old events lie together on the disk, so a higher number is faster, but a late tenant waits longer.
 */
export const crowdedDivisor = { starts: 8, others: 4 };

/** Where a scan of the groups has got to. */
export interface ScanPosition {
  /** The scan continues after this group. Without it, the scan begins again. */
  after?: number;
}

/** The tasks of one task queue that need a permit, or those that need none. */
export interface QueueKind {
  queueId: number;
  isLimited: boolean;
}

/** A node's request to scan up to `count` groups of a task queue. */
export interface QueueScan extends QueueKind, ScanPosition {
  count: number;
}

/** The positions of the two scans for events. */
export interface EventCursors {
  starts?: number;
  others?: number;
}

/**
 * Visits the groups of one scan, beginning with `first`. `seek` returns the first row of a group with at least that number.
 * It is always called after a row, so it may read ahead. The result is undefined if the scan has seen every group.
 */
export function scanGroups<Row extends { group: number }>(
  first: Row | undefined,
  { after, count }: ScanPosition & { count: number },
  seek: (group: number) => Row | undefined,
  visit: (row: Row) => void,
): ScanPosition | undefined {
  let position: ScanPosition | undefined;
  for (let row = first, seen = 1; row; seen++) {
    visit(row);
    let last = row.group;
    if (seen >= count) [position, last] = [{ after: last }, groupBounds.high - 1];
    else if (after !== undefined && after > last && priorityOf(after) === priorityOf(last))
      [position, last] = [{}, after];
    row = seek(last + 1);
  }
  return position;
}
