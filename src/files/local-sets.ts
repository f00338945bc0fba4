// The sets of files on this machine's disk, each in a folder `sets/ID` under the files folder. Without S3 these are the
// stored files, and with S3 they are a cache. `FileStore` is the only caller.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, statSync, utimesSync } from "node:fs";
import { opendir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { makePrivateFolder } from "../store/folders.ts";
import { InputError } from "../values/errors.ts";
import type { FileContents, StoredFile } from "../values/file.ts";
import { hashFile, hashTree } from "./digests.ts";
import { copyTree, flush, pathsOf } from "./disk.ts";
import { codeOf } from "./errors.ts";
import { checkSealed, seal } from "./seal.ts";
import { bytesOf, listTree, type TreeEntry } from "./tree.ts";

export interface SetInfo {
  set: string;
  /** When the set was stored or last reused, in milliseconds since 1970. */
  usedAt: number;
  bytes(): Promise<number>;
}

/** A file to add to a set. It is renamed if `mayMove` is set and that is safe, and copied otherwise. */
export interface SetMember {
  source: string;
  mayMove: boolean;
}

export function randomId(): string {
  return randomUUID().replaceAll("-", "");
}

/** A stored value may be damaged, and its text must never lead out of a folder. */
export function checkFileName(name: string): string {
  if (name !== "" && name !== "." && name !== ".." && !/[/\0]/.test(name)) return name;
  throw new InputError(`${JSON.stringify(name)} is not the name of a file`);
}

export class LocalSets {
  readonly folder: string;

  constructor(filesDir: string) {
    this.folder = join(filesDir, "sets");
  }

  folderOf(set: string): string {
    return join(this.folder, checkFileName(set));
  }

  pathOf({ set, name }: StoredFile): string {
    return join(this.folderOf(set), checkFileName(name));
  }

  check(file: StoredFile): Promise<TreeEntry[] | undefined> {
    return checkSealed(this.pathOf(file), file);
  }

  /** Makes an empty set. Returns the folders that must be flushed for it to last. */
  create(set: string): string[] {
    const [folder, filesDir] = [this.folderOf(set), dirname(this.folder)];
    const isFirst = !existsSync(this.folder);
    if (isFirst) makePrivateFolder(filesDir);
    mkdirSync(folder, { recursive: true });
    return isFirst ? [folder, this.folder, filesDir] : [folder, this.folder];
  }

  /** Adds a file to a set that no value names yet. Returns the paths that must be flushed for it to last. */
  async add(
    set: string,
    { source, mayMove }: SetMember,
    nowMs: number,
    signal?: AbortSignal,
  ): Promise<{ file: StoredFile; paths: string[] }> {
    const name = basename(source);
    const path = join(this.folderOf(set), name);
    let entries = await listTree(source);
    // A file with another name could be changed through that name.
    const isOwn = entries.every(({ isLinked, type, stats }) => !isLinked && (type !== "file" || stats.nlink === 1n));
    if (!(mayMove && isOwn && tryRename(source, path))) {
      await copyTree(source, entries, path);
      entries = await listTree(path);
    }
    const { size, digest, kind } = await hashTree(path, entries, (at, stats) =>
      hashFile(at, Number(stats.size), signal),
    );
    seal(path, entries, digest, nowMs);
    return { file: { set, name, size, digest, ...(kind && { kind }) }, paths: pathsOf(path, entries) };
  }

  /**
   * Puts a file into a set that other processes may be reading or filling too. `write` makes the file in a set of its
   * own, whose id it gets, and a rename then makes the file appear whole. A damaged file is replaced.
   */
  async install(file: StoredFile, write: (draft: string) => Promise<string[]>): Promise<void> {
    const draft = `tmp-${randomId()}`;
    try {
      this.create(draft);
      await flush(await write(draft));
      const [from, to] = [this.pathOf({ ...file, set: draft }), this.pathOf(file)];
      const folders = this.create(file.set);
      if (await this.check(file)) return;
      if (file.kind === "folder") tryRename(to, join(this.folderOf(draft), randomId()));
      // If another process has just installed the same folder, the rename fails.
      await rename(from, to).catch(async (error: unknown) => {
        if (!(await this.check(file))) throw error;
      });
      await flush(folders);
    } finally {
      await rm(this.folderOf(draft), { recursive: true, force: true });
    }
  }

  /** Marks the set as used now. Returns whether it exists. */
  touch(set: string): boolean {
    try {
      utimesSync(this.folderOf(set), new Date(), new Date());
      return true;
    } catch {
      return false;
    }
  }

  /** The rename makes the set vanish at once, so nobody finds half of it. With `unusedSince`, a set that was used later stays. */
  async delete(set: string, unusedSince = Infinity): Promise<void> {
    const [folder, doomed] = [this.folderOf(set), this.folderOf(`tmp-${randomId()}`)];
    if (!(usedAt(folder) <= unusedSince)) return;
    if (!tryRename(folder, doomed)) return rm(folder, { recursive: true, force: true });
    if (usedAt(doomed) > unusedSince && tryRename(doomed, folder)) return;
    await rm(doomed, { recursive: true, force: true, maxRetries: 2 });
  }

  async *list(): AsyncGenerator<SetInfo> {
    if (!existsSync(this.folder)) return;
    for await (const { name: set } of await opendir(this.folder)) {
      const folder = this.folderOf(set);
      const info = { set, usedAt: usedAt(folder), bytes: () => listTree(folder).then(bytesOf, () => 0) };
      if (!Number.isNaN(info.usedAt)) yield info;
    }
  }
}

export function isSameContents(a: FileContents, b: FileContents): boolean {
  return a.digest === b.digest && a.kind === b.kind;
}

/** NaN if the folder is gone. */
function usedAt(folder: string): number {
  return statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? NaN;
}

function tryRename(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (["ENOENT", "EXDEV", "ENOTEMPTY", "EACCES", "ENOSPC"].includes(codeOf(error)!)) return false;
    throw error;
  }
}
