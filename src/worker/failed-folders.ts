// Keeps the folders (a task gets one for its files, as `ctx.dir`) of failed attempts for people to inspect, up to a
// maximum number and size. `AttemptFolder` calls it in a worker, and so does runs/dead-folders.ts in the node.
//
// `ownerFolder` is the folder of a run or a stream. Its subfolder `failed` has a symbolic link to each kept folder. A
// link's name holds the time and the size, so that any process can decide which folders to remove.
import { existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync, statfsSync, symlinkSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { removeTreeSync } from "../runtime/remove-tree.ts";
import { listFolder } from "../store/folders.ts";

/** The most that one run or stream keeps. The size is a share of the free disk space, so a full disk keeps nothing. */
const keptMax = { count: 100, shareOfFreeSpace: 0.25 };

export interface FailedFolder {
  /** The name of its link. */
  name: string;
  bytes: number;
}

/** Returns the folders that don't fit within `keptMax`. `folders` has the newest first, and the newest are kept. */
export function chooseEvictions(folders: readonly FailedFolder[], freeBytes: number): FailedFolder[] {
  let count = 0;
  let bytesLeft = keptMax.shareOfFreeSpace * freeBytes;
  return folders.filter(({ bytes }) => {
    if (count === keptMax.count || bytes >= bytesLeft) return true;
    count++;
    bytesLeft -= bytes;
    return false;
  });
}

/** Adds a link to the folder, and removes the folders that no longer fit. Returns whether this folder remains. */
export function keepFailedFolder(ownerFolder: string, path: string): boolean {
  const linksFolder = join(ownerFolder, "failed");
  if (isKept(ownerFolder, path)) return true;
  try {
    const name = `${Date.now()}-${sizeOf(path)}-${basename(path).slice(-100)}`;
    mkdirSync(linksFolder, { recursive: true });
    symlinkSync(relative(linksFolder, path), join(linksFolder, name));
  } catch {
    // The usual cause is a full disk. A folder without a link would never be counted or evicted.
    removeFolder(path);
  }
  try {
    evict(linksFolder);
  } catch {
    // Another process has removed a link or the whole run meanwhile. The next failure evicts again.
  }
  return existsSync(path);
}

export function isKept(ownerFolder: string, path: string): boolean {
  return listFolder(join(ownerFolder, "failed")).some((name) => name.endsWith(`-${basename(path).slice(-100)}`));
}

function evict(linksFolder: string): void {
  const folders: FailedFolder[] = [];
  for (const name of listFolder(linksFolder).sort().reverse()) {
    if (existsSync(join(linksFolder, name))) folders.push({ name, bytes: Number(name.split("-")[1]) || 0 });
    // A later attempt has removed the folder, so its link is removed too.
    else rmSync(join(linksFolder, name), { force: true });
  }
  // These are the number of free blocks on the disk, and the size of a block.
  const { bavail, bsize } = statfsSync(linksFolder);
  for (const { name } of chooseEvictions(folders, bavail * bsize)) {
    removeFolder(resolve(linksFolder, readlinkSync(join(linksFolder, name))));
    rmSync(join(linksFolder, name), { force: true });
  }
}

/** The disk space that the folder's files take, in bytes. The system counts that in blocks of 512 bytes. */
function sizeOf(folder: string): number {
  let bytes = 0;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    bytes += entry.isDirectory() ? sizeOf(path) : 512 * (lstatSync(path, { throwIfNoEntry: false })?.blocks ?? 0);
  }
  return bytes;
}

export function removeFolder(path: string): void {
  try {
    removeTreeSync(path);
  } catch {
    // Something still writes into the folder, which then stays until the run is pruned.
  }
}
