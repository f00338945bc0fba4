// Gives the input folder of a cached task the same path whenever the task has the same inputs. Many tools write their
// command line into their output. With a random path in it, a file that is made again would get another digest, and
// everything after it would run again too.
import { existsSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { unlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { randomId } from "./local-sets.ts";

export interface StableLink {
  path: string;
  remove(): void;
}

/** Links a path that depends only on `key` to the folder. Returns undefined if another attempt is using that path. */
export function tryStableLink(filesDir: string, key: string, folder: string): StableLink | undefined {
  const path = join(filesDir, "inputs", key);
  const link = { path, remove: () => removeLink(path) };
  if (tryLink(folder, path)) return link;
  // A link to nothing is what a crash has left.
  if (existsSync(path)) return undefined;
  removeLink(path);
  return tryLink(folder, path, true) ? link : undefined;
}

function tryLink(folder: string, path: string, makesParent = false): boolean {
  try {
    if (makesParent) mkdirSync(dirname(path), { recursive: true });
    symlinkSync(relative(dirname(path), folder), path);
    return true;
  } catch {
    return false;
  }
}

/** The rename frees the path at once, and the slower removal need not be waited for. */
function removeLink(path: string): void {
  try {
    const doomed = `${path}-${randomId()}`;
    renameSync(path, doomed);
    unlink(doomed).catch(() => {});
  } catch {
    // There is no such link.
  }
}
