// Gives a dry run the file values that a real run would make, without storing a file.
import { basename } from "node:path";
import type { FileStore } from "../../files/file-store.ts";
import { withStoredFiles } from "../../files/values.ts";
import { filesIn, hasFiles, mapFiles, type Encoded } from "../../values/codec.ts";
import { isStored, type StoredFile } from "../../values/file.ts";
import { shortHash } from "../../worker/cache/input-parts.ts";

export class UnstoredFiles {
  readonly #files: FileStore;
  /** By the made-up id of its set: where each file is. */
  readonly #sources = new Map<string, string>();

  constructor(files: FileStore) {
    this.#files = files;
  }

  /** Replaces the new files of the value with files that look stored. */
  async describe(value: Encoded): Promise<Encoded> {
    if (!hasFiles(value)) return value;
    return withStoredFiles(value, async (sources) => {
      const described = new Map<string, StoredFile>();
      for (const source of sources) {
        const set = `unstored-${shortHash(source)}`;
        this.#sources.set(set, source);
        described.set(source, { set, name: basename(source), ...(await this.#files.hash(source)) });
      }
      return described;
    });
  }

  /** Returns the value with a path for each file, at which a function can read it. */
  async locate(value: Encoded): Promise<Encoded> {
    const paths: string[] = [];
    for (const file of filesIn(value)) {
      const local = this.#sources.has(file.set) ? undefined : await this.#files.fetch(file);
      local?.release();
      paths.push(local?.path ?? this.#sources.get(file.set)!);
    }
    return mapFiles(value, (file) => (isStored(file) ? { ...file, path: paths.shift() } : file));
  }
}
