// Lists what a file or a folder consists of, so that the other files here treat both alike. It decides what becomes of
// symbolic links: one that stays inside its folder is kept, and any other is replaced by what it points to.
import { lstatSync, readdirSync, readlinkSync, statSync, type BigIntStats } from "node:fs";
import { isAbsolute, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { InputError } from "../values/errors.ts";
import { codeOf, missingFileError } from "./errors.ts";

export interface TreeEntry {
  /** The path below the tree's root, which is empty for the root itself. */
  within: string;
  type: "file" | "folder" | "link";
  stats: BigIntStats;
  /** The path to which a link points. */
  target?: string;
  /** The entry was reached through a symbolic link, so it is not the tree's own. */
  isLinked: boolean;
}

/** How many entries are read with blocking calls, which are the cheapest, before other work gets a turn. */
const entriesPerTurn = 500;

/** The root comes first, and each folder comes before its entries, which are sorted by name. */
export async function listTree(root: string): Promise<TreeEntry[]> {
  const entries: TreeEntry[] = [];
  // `depth` is the number of real folders above the entry, up to the root or to the last link that was followed.
  const visit = async (within: string, depth: number, parents: readonly TreeEntry[]): Promise<void> => {
    const path = join(root, within);
    const entry = readEntry(path, within, depth, !!parents.at(-1)?.isLinked);
    if (entries.push(entry) % entriesPerTurn === 0) await nextTurn();
    if (entry.type !== "folder") return;
    if (parents.some(({ stats }) => stats.ino === entry.stats.ino && stats.dev === entry.stats.dev))
      throw new InputError(`the link ${path} leads to a folder that holds it`);
    const [inner, innerDepth] = [[...parents, entry], lstatSync(path).isSymbolicLink() ? 1 : depth + 1];
    for (const name of readdirSync(path).sort()) await visit(join(within, name), innerDepth, inner);
  };
  await visit("", 0, []);
  return entries;
}

function readEntry(path: string, within: string, depth: number, isLinked: boolean): TreeEntry {
  try {
    let stats = lstatSync(path, { bigint: true });
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(path);
      if (staysInside(target, depth)) return { within, type: "link", stats, target, isLinked };
      [stats, isLinked] = [statSync(path, { bigint: true }), true];
    }
    if (!stats.isFile() && !stats.isDirectory()) throw new InputError(`${path} is neither a file nor a folder`);
    return { within, type: stats.isFile() ? "file" : "folder", stats, isLinked };
  } catch (error) {
    throw codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR" ? missingFileError(path) : error;
  }
}

/**
 * Whether a link with `depth` folders above it points inside the outermost of them. A ".." after a name does not count,
 * because that name may be a link itself.
 */
export function staysInside(target: string, depth: number): boolean {
  const parts = target.split("/").filter((part) => part !== "" && part !== ".");
  const ups = parts.filter((part) => part === "..").length;
  return !isAbsolute(target) && ups < depth && !parts.slice(ups).includes("..");
}

export function isExecutable({ mode }: BigIntStats): boolean {
  return (mode & 0o100n) !== 0n;
}

export function bytesOf(entries: readonly TreeEntry[]): number {
  return entries.reduce((sum, { type, stats }) => sum + (type === "file" ? Number(stats.size) : 0), 0);
}
