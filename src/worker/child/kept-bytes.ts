// Measures the files that an attempt leaves behind, for its usage and for the backpressure on makers of files.
import { existsSync, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { filesIn, type Encoded } from "../../values/codec.ts";

/** A folder with more entries than this is measured only in part, because the reads block the worker's thread. */
const entriesMax = 2000;

/** The size of the attempt's folder, and of the files in its result that are its own outputs. */
export function keptBytesOf(
  folder: string | undefined,
  result: Encoded,
  madeSets: ReadonlySet<string> | undefined,
): number {
  const folderBytes = folder === undefined || !existsSync(folder) ? 0 : measureFolder(folder);
  if (!madeSets) return folderBytes;
  const made = filesIn(result).filter(({ set }) => madeSets.has(set));
  const sizes = new Map(made.map(({ set, name, size }) => [`${set}/${name}`, size]));
  return [...sizes.values()].reduce((sum, size) => sum + size, folderBytes);
}

function measureFolder(root: string): number {
  const folders = [root];
  let [bytes, entries] = [0, 0];
  try {
    for (const folder of folders) {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (++entries > entriesMax) return bytes;
        const path = join(folder, entry.name);
        if (entry.isDirectory()) folders.push(path);
        else bytes += lstatSync(path).size;
      }
    }
  } catch {
    // The folder is gone, or something that the task started is still changing it.
  }
  return bytes;
}
