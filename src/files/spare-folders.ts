// Reuses the folders that attempts need only briefly. Removing a folder frees a block of the disk, which can take a
// millisecond, while a rename takes a fraction of that. So an emptied folder is moved aside for the next attempt.
import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { removeTreeSync } from "../runtime/remove-tree.ts";
import { makeAttemptFolder } from "../store/folders.ts";
import { randomId } from "./local-sets.ts";

const sparesMax = 64;

export class SpareFolders {
  readonly #parent: string;
  readonly #spares: string[] = [];
  #isPrepared = false;

  constructor(filesDir: string) {
    this.#parent = join(filesDir, "spare");
  }

  /** Makes an empty folder at the path, with its parents. */
  make(path: string): void {
    const spare = this.#spares.pop();
    if (!spare) return makeAttemptFolder(path);
    try {
      renameSync(spare, path);
    } catch {
      // The parent is missing, or the spare folder is gone.
      if (existsSync(spare)) this.#spares.push(spare);
      makeAttemptFolder(path);
    }
  }

  /** Removes a folder with all that it holds. Its path is never used again, so late writes to it fail. */
  remove(path: string): void {
    try {
      chmodSync(path, 0o700);
      for (const entry of readdirSync(path, { withFileTypes: true }))
        if (entry.isDirectory()) this.remove(join(path, entry.name));
        else unlinkSync(join(path, entry.name));
      if (this.#spares.length < sparesMax) return this.#keep(path);
    } catch {
      // The removal below deals with whatever is left.
    }
    try {
      removeTreeSync(path);
    } catch {
      // Something still writes into the folder, which then stays until the run is pruned.
    }
  }

  #keep(path: string): void {
    if (!this.#isPrepared) {
      mkdirSync(this.#parent, { recursive: true });
      process.once("exit", () => this.#spares.forEach((spare) => removeTreeSync(spare)));
      this.#isPrepared = true;
    }
    const spare = join(this.#parent, randomId());
    renameSync(path, spare);
    this.#spares.push(spare);
  }
}
