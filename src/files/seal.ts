// A stored file is sealed: it is made read-only, and the fraction of a second in its mtime is set from its digest. Any
// write breaks the seal, also one by root, so a `stat` tells whether a file is unchanged. The ctime cannot tell that,
// because it changes with each hard link.
import { chmodSync, utimesSync, type BigIntStats } from "node:fs";
import { join } from "node:path";
import type { FileContents } from "../values/file.ts";
import { InputError } from "../values/errors.ts";
import { hashTree, smallFileBytes } from "./digests.ts";
import { bytesOf, isExecutable, listTree, type TreeEntry } from "./tree.ts";

/** The fraction counts steps of 10 µs, which survive the rounding of `utimes`. */
const stepsPerSecond = 100_000;

function fractionOf(digest: string): number {
  return 1 + (parseInt(digest.slice(0, 8), 16) % (stepsPerSecond - 1));
}

export function readOnlyMode(stats: BigIntStats): number {
  return isExecutable(stats) ? 0o555 : 0o444;
}

/** Folders get the mtime too, since it shows an added or a removed entry. They stay writable, so they can be deleted. */
export function seal(root: string, entries: readonly TreeEntry[], digest: string, nowMs = Date.now()): void {
  const seconds = Math.floor(nowMs / 1000) - 2 + (fractionOf(digest) + 0.5) / stepsPerSecond;
  for (const { within, type, stats } of entries) {
    if (type === "link") continue;
    chmodSync(join(root, within), type === "file" ? readOnlyMode(stats) : 0o755);
    utimesSync(join(root, within), seconds, seconds);
  }
}

export function hasSeal({ mtimeNs }: BigIntStats, digest: string): boolean {
  return Number((mtimeNs % 1_000_000_000n) / 10_000n) === fractionOf(digest);
}

/**
 * Returns the entries of a stored file or folder, or undefined if it is missing or has other contents. A file that has
 * only lost its seal, as when the project was copied, is hashed and sealed again.
 */
export async function checkSealed(root: string, expected: FileContents): Promise<TreeEntry[] | undefined> {
  const entries = await listTree(root).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
  });
  if (!entries || bytesOf(entries) !== expected.size) return undefined;
  const { type, stats } = entries[0]!;
  if ((type === "folder") !== (expected.kind === "folder")) return undefined;
  // A task may have changed the mode through a hard link.
  if (type === "file" && isExecutable(stats) !== (expected.kind === "executable")) {
    chmodSync(root, expected.kind ? 0o555 : 0o444);
    stats.mode ^= 0o100n;
  }
  const isSealed = entries.every((entry) => entry.type === "link" || hasSeal(entry.stats, expected.digest));
  if (isSealed && expected.size > smallFileBytes) return entries;
  if ((await hashTree(root, entries)).digest !== expected.digest) return undefined;
  if (!isSealed) seal(root, entries, expected.digest);
  return entries;
}
