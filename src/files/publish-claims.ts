// Records which task has published to which path, so that a task fails instead of replacing another's file. publish.ts
// calls it. A claim is a symbolic link, because one call makes it with its contents and fails if it exists.
import { existsSync, lstatSync, mkdirSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../store/folders.ts";
import type { StoredFile } from "../values/file.ts";
import { digest } from "../values/names.ts";
import { ValueError } from "../values/storable.ts";
import { codeOf } from "./errors.ts";
import { randomId } from "./local-sets.ts";

export interface Publisher {
  /** The folder that records which task has published to which path. */
  claimsFolder: string;
  /** The task's label, for messages. */
  label: string;
  /** Tasks with the same key run one after another, so each may replace what the one before has published. */
  key: string;
  /** A task that is run again with `redo` is in a later round, and may replace what any earlier round published. */
  round: number;
  /** An earlier attempt may have crashed and left its hidden files. */
  isRepeat: boolean;
  /** The paths are claimed, and no file is written. */
  onlyChecks?: boolean;
}

type Claim = [key: string, round: number, contents: string, label: string];

export const advice = "give the files different names, or make publish a function that gives each its own folder";

/**
 * A published folder replaces all that it held, so a task also marks each folder above its paths. Both sides write before
 * they read, so of a folder and a path inside it, at least one notices the other.
 */
export function claimPaths(filesDir: string, byPath: ReadonlyMap<string, StoredFile>, publisher: Publisher): void {
  const { claimsFolder, label, round } = publisher;
  if (byPath.size === 0) return;
  if (!existsSync(claimsFolder)) {
    makePrivateFolder(filesDir);
    mkdirSync(claimsFolder, { recursive: true });
  }
  const key = digest(publisher.key);
  const claimOf = (contents: string): Claim => [key, round, contents, label.slice(0, 200)];
  const linkOf = (path: string, suffix = ""): string => join(claimsFolder, digest(path) + suffix);
  const refuse = (other: Claim | undefined, conflict: string): void => {
    if (other && other[0] !== key && other[1] >= round)
      throw new ValueError(`"${other[3]}" has published ${conflict}; ${advice}`);
  };
  for (const folder of foldersAbove(byPath.keys())) {
    if (!exists(linkOf(folder, "-inside"))) tryClaim(linkOf(folder, "-inside"), claimOf(""));
    refuse(read(linkOf(folder)), `${folder} as a whole, and "${label}" would publish into it`);
  }
  for (const [path, file] of byPath) {
    const other = tryClaim(linkOf(path), claimOf(file.digest)) ? undefined : read(linkOf(path));
    if (other && other[2] !== file.digest) {
      refuse(other, `another file as ${path}, which "${label}" would replace`);
      const draft = linkOf(path, `-${randomId()}`);
      tryClaim(draft, claimOf(file.digest));
      renameSync(draft, linkOf(path));
    }
    if (file.kind === "folder") refuse(read(linkOf(path, "-inside")), `into ${path}, which "${label}" would replace`);
  }
}

function foldersAbove(paths: Iterable<string>): Set<string> {
  const folders = new Set<string>();
  for (const path of paths)
    for (let folder = dirname(path); folder !== "/" && !folders.has(folder); folder = dirname(folder))
      folders.add(folder);
  return folders;
}

function exists(link: string): boolean {
  return !!lstatSync(link, { throwIfNoEntry: false });
}

/** Returns false if the link exists. */
function tryClaim(link: string, claim: Claim): boolean {
  try {
    symlinkSync(JSON.stringify(claim), link);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}

/** A stream's `retain` may remove a claim at any moment. */
function read(link: string): Claim | undefined {
  try {
    return exists(link) ? (JSON.parse(readlinkSync(link)) as Claim) : undefined;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
