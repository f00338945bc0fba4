// Decides how a SQLite store gives its unused pages back to the file system after a prune. The driver carries that out.

export interface FileUsage {
  usedBytes: number;
  /** The size of the pages inside the file that hold nothing. */
  unusedBytes: number;
  /** The free space of the disk, plus the write-ahead log and the reserve file, whose space can be reused. */
  roomBytes: number;
  /**
   * Whether the file can move single pages (`auto_vacuum`). One that Flyball 0.1.0 made cannot, until it is rebuilt.
   */
  isIncremental: boolean;
  /** Whether any node has a lease, and would have to wait for a rebuild. */
  hasNodes: boolean;
}

/** `move` shortens the file in small transactions. `rebuild` is a VACUUM, which keeps all other writers waiting. */
export type ShrinkMethod = "nothing" | "move" | "rebuild" | "no room";

/** A rebuild of this much data takes about half a second. */
const smallBytesMax = 64 * 2 ** 20;
/** With more free space than this, a node leaves some unused pages for the runs that will soon fill them. */
const plentyOfRoomBytes = 256 * 2 ** 20;

/** A small store is rebuilt quickly, and through a copy in memory. */
export function isSmall(usedBytes: number): boolean {
  return usedBytes <= smallBytesMax;
}

/**
 * A rebuild copies the data twice: to memory or a temporary file, and from there to the write-ahead log. So a small
 * store needs disk space for one copy and a large store for two, with a margin.
 */
export function roomToRebuild(usedBytes: number): number {
  return (isSmall(usedBytes) ? 1.1 : 2.1) * usedBytes;
}

/** `background` means that a node is pruning. Its own work waits meanwhile, so it avoids slow steps and small gains. */
export function chooseShrinkMethod(usage: FileUsage, background: boolean): ShrinkMethod {
  const { usedBytes, unusedBytes, roomBytes, isIncremental, hasNodes } = usage;
  if (unusedBytes === 0) return "nothing";
  if (background && roomBytes > plentyOfRoomBytes && unusedBytes < Math.max(usedBytes / 3, 2 ** 20)) return "nothing";
  const isQuick = isSmall(usedBytes);
  const fits = roomToRebuild(usedBytes) <= roomBytes;
  // Moving a page takes longer the more unused pages there are, so a file that is mostly empty is better rebuilt.
  if (isIncremental) return (isQuick || !hasNodes) && fits && unusedBytes > usedBytes ? "rebuild" : "move";
  if (unusedBytes < usedBytes / 10 || (background && !isQuick)) return "nothing";
  return fits ? "rebuild" : "no room";
}
