// Copies trees and flushes them to the disk, for the other files of this folder.
import { closeSync, constants, copyFileSync, fsync, mkdirSync, openSync, symlinkSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { forEachLimited } from "../runtime/for-each-limited.ts";
import { smallFileBytes } from "./digests.ts";
import { codeOf } from "./errors.ts";
import type { TreeEntry } from "./tree.ts";

/** Flushes that run together share a commit of the file system's journal. Each holds a file descriptor. */
const flushesAtOnce = 16;

/** The copy shares its blocks with the original where the file system can do that safely (a reflink). */
export async function copyOne(from: string, to: string, { stats }: TreeEntry): Promise<void> {
  if (stats.size <= smallFileBytes) copyFileSync(from, to, constants.COPYFILE_EXCL);
  else await copyFile(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
}

/** `to` must not exist. `placeFile` makes each plain file. */
export async function copyTree(
  from: string,
  entries: readonly TreeEntry[],
  to: string,
  placeFile = copyOne,
): Promise<void> {
  for (const entry of entries) {
    const path = join(to, entry.within);
    if (entry.type === "folder") mkdirSync(path);
    else if (entry.type === "link") symlinkSync(entry.target!, path);
    else await placeFile(join(from, entry.within), path, entry);
  }
}

export function pathsOf(root: string, entries: readonly TreeEntry[]): string[] {
  return entries.filter(({ type }) => type !== "link").map(({ within }) => join(root, within));
}

const fsyncAsync = promisify(fsync);

/** By path: the flush that is under way, and the one that follows it for all who have asked since it began. */
const flushes = new Map<string, { running: Promise<void>; next?: Promise<void> }>();

/** Resolves once the files and folders would survive a loss of power. */
export function flush(paths: readonly string[]): Promise<void> {
  return forEachLimited(paths, flushesAtOnce, flushShared);
}

/** Tasks that add to the same folder share its flushes (group commit). */
function flushShared(path: string): Promise<void> {
  const earlier = flushes.get(path);
  // The flush that is under way may have begun before the caller's change, so it does not count.
  if (earlier) return (earlier.next ??= earlier.running.catch(() => {}).then(() => flushShared(path)));
  const running = flushOne(path).finally(() => flushes.delete(path));
  flushes.set(path, { running });
  return running;
}

async function flushOne(path: string): Promise<void> {
  const fd = openSync(path, "r");
  try {
    await fsyncAsync(fd);
  } catch (error) {
    // Some network file systems cannot flush a folder.
    if (codeOf(error) !== "EINVAL" && codeOf(error) !== "ENOTSUP") throw error;
  } finally {
    closeSync(fd);
  }
}
