// The one interface to stored files, for a disk and for S3. Workers and clients get it from `openFiles`.
//
// Files are stored in sets, which never change. The outputs of an attempt are a set with a random id, so deleting it
// harms no other result. A file from outside is a set of its own, whose id comes from its name and contents, so it is
// copied only once.
import { basename } from "node:path";
import { filesLocation, filesUrl, storeLocation } from "../store/location.ts";
import type { FileContents, StoredFile } from "../values/file.ts";
import { digest } from "../values/names.ts";
import { changingFileError, Digests } from "./digests.ts";
import { flush } from "./disk.ts";
import { DamagedFileError, fileError } from "./errors.ts";
import { isSameContents, LocalSets, randomId, type SetInfo, type SetMember } from "./local-sets.ts";
import type { TreeEntry } from "./tree.ts";

export interface FilesPlace {
  /** The files folder on this machine. */
  filesDir: string;
  /** Set if the files are stored in S3. */
  filesUrl?: string;
}

/** Reads the options `store` and `files`. */
export function filesPlace({ store, files }: { store?: string; files?: string }): FilesPlace {
  return { filesDir: filesLocation(storeLocation(store), files), filesUrl: filesUrl(files) };
}

/** Whether the set is a file from outside, which any number of results may share. */
export function isInputSet(set: string): boolean {
  return set.startsWith("in-");
}

/** A stored file that is on this machine and whole. It stays there at least until `release`. */
export interface LocalFile {
  path: string;
  entries: TreeEntry[];
  release(): void;
}

export class FileStore {
  readonly filesDir: string;
  readonly #local: LocalSets;
  readonly #digests: Digests;
  /** The copies of inputs that are under way, by set. */
  readonly #imports = new Map<string, Promise<void>>();

  constructor({ filesDir }: FilesPlace) {
    this.filesDir = filesDir;
    this.#local = new LocalSets(filesDir);
    this.#digests = new Digests(filesDir);
  }

  /** Hashes any file or folder. An unchanged large file is not read again. */
  hash(path: string): Promise<FileContents> {
    return this.#digests.ofPath(path).catch((error: unknown) => {
      throw fileError(`read the file ${path}`, error);
    });
  }

  /** Stores files with different names as a new set. They are durable when it resolves. */
  async storeOutputs(members: readonly SetMember[], signal?: AbortSignal): Promise<StoredFile[]> {
    const [set, nowMs] = [`out-${randomId()}`, Date.now()];
    const files: StoredFile[] = [];
    let current = members[0]!;
    try {
      const paths = [this.#local.create(set)];
      for (current of members) {
        const added = await this.#local.add(set, current, nowMs, signal);
        files.push(added.file);
        paths.unshift(added.paths);
      }
      await flush(paths.flat());
      return files;
    } catch (error) {
      await this.#local.delete(set).catch(() => {});
      throw fileError(`store the file "${basename(current.source)}"`, error);
    }
  }

  /** Stores a copy of a file that is not the engine's own, unless the same copy is stored already. */
  async storeInput(source: string): Promise<StoredFile> {
    const [contents, name] = [await this.hash(source), basename(source)];
    const file = { set: `in-${digest(name, contents.digest, contents.kind)}`, name, ...contents };
    let copy = this.#imports.get(file.set);
    if (!copy)
      this.#imports.set(file.set, (copy = this.#import(source, file).finally(() => this.#imports.delete(file.set))));
    await copy.catch((error: unknown) => {
      throw fileError(`store the file ${source}`, error);
    });
    return file;
  }

  async #import(source: string, file: StoredFile): Promise<void> {
    // The touch comes first, so that a prune which finds the set unused does not delete it after the check.
    if (this.#local.touch(file.set) && (await this.#local.check(file))) return;
    await this.#local.install(file, async (draft) => {
      const copy = await this.#local.add(draft, { source, mayMove: false }, Date.now());
      if (!isSameContents(copy.file, file)) throw changingFileError(source);
      return copy.paths;
    });
  }

  /** Gets the file onto this machine. Throws `DamagedFileError` if it is missing or was changed. */
  async fetch(file: StoredFile): Promise<LocalFile> {
    const entries = await this.#local.check(file);
    if (!entries)
      throw new DamagedFileError(`the stored file "${file.name}" is missing or damaged (${this.locate(file)})`);
    return { path: this.#local.pathOf(file), entries, release: () => {} };
  }

  /** Whether the file and its companions are stored and unchanged. It downloads nothing. */
  async isWhole(file: StoredFile): Promise<boolean> {
    for (const one of [file, ...(file.companions ?? [])]) if (!(await this.#local.check(one))) return false;
    return true;
  }

  /** Where the file is stored, as a path or a URL for people. */
  locate(file: StoredFile): string {
    return this.#local.pathOf(file);
  }

  /** Marks the set as used now, which protects it from a `delete` with an earlier `unusedSince`. */
  touch(set: string): Promise<void> {
    this.#local.touch(set);
    return Promise.resolve();
  }

  /** With `unusedSince`, a set that was stored or reused after that time stays. */
  delete(set: string, unusedSince?: number): Promise<void> {
    return this.#local.delete(set, unusedSince);
  }

  /** All sets, also those that a crash has left half written. */
  list(): AsyncIterable<SetInfo> {
    return this.#local.list();
  }
}

const opened = new Map<string, FileStore>();

/** A process has one `FileStore` for each place. Opening it does no I/O. */
export function openFiles(place: FilesPlace): FileStore {
  const key = `${place.filesDir}\0${place.filesUrl}`;
  if (!opened.has(key)) opened.set(key, new FileStore(place));
  return opened.get(key)!;
}
