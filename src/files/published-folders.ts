// Keeps a published folder from replacing files that are the user's own. publish.ts calls it. Each file of a published
// folder has a seal (see seal.ts) that comes from its path in the folder. That needs no record, so it holds on every node and
// after the project was moved or its store deleted.
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { ValueError } from "../values/storable.ts";
import { sha256 } from "./digests.ts";
import { hasSeal, seal } from "./seal.ts";
import type { TreeEntry } from "./tree.ts";

export function markPublished(root: string, entries: readonly TreeEntry[]): void {
  for (const entry of entries) seal(root, [entry], sha256(entry.within));
}

/** Says of each plain file below `root`, by its path there, whether it is as it was published. No link is followed. */
async function readMarks(root: string, folder = "", marks = new Map<string, boolean>()): Promise<Map<string, boolean>> {
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const within = join(folder, entry.name);
    if (entry.isDirectory()) await readMarks(root, within, marks);
    // The Finder of macOS writes this file into each folder that it shows.
    else if (entry.isFile() && entry.name !== ".DS_Store")
      marks.set(within, hasSeal(await lstat(join(root, within), { bigint: true }), sha256(within)));
  }
  return marks;
}

/** Throws if replacing the folder at `path` with `draft` would lose a file of the user's. */
export async function checkReplaceable(path: string, draft: string): Promise<void> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isDirectory()) return;
  const old = await readMarks(path).catch((error: unknown) => {
    // Another run is replacing the folder at this moment.
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return new Map<string, boolean>();
    throw error;
  });
  const unmarked = [...old].flatMap(([within, isMarked]) => (isMarked ? [] : within));
  if (unmarked.length === 0) return;
  const fresh = await readMarks(draft);
  // In a folder that was published, an edited file is written again. A file system with coarse times keeps no marks.
  const mayOverwrite = unmarked.length < old.size || ![...fresh.values()].includes(true);
  const lost = unmarked.find((within) => !mayOverwrite || !fresh.has(within));
  if (lost !== undefined)
    throw new ValueError(
      `cannot publish the folder ${path}, because that would delete ${join(path, lost)}, which was not published with it or has changed since; move or delete the old folder, or publish to another place`,
    );
}
