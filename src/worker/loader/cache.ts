// Keeps what the TypeScript compiler produced, so that the next start need not load it. `tsc.ts` uses it. Compiled code
// is as secret as its source, so the cache is in the user's own cache folder and nobody else can read it.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { memoize } from "../../values/memoize.ts";
import { digest } from "../../values/names.ts";

export interface CompilerOutput {
  code: string;
  /** The `mappings` field of the code's source map. */
  mappings?: string;
}

interface CacheEntry extends CompilerOutput {
  /** A hash of the source, the options and the compiler's version. */
  key: string;
  /** The other files that the compiler read, each with the hash of its text. */
  inputs: Record<string, string>;
}

/** An entry this old is deleted, so that the code of a removed project does not stay for ever. */
const entryAgeMsMax = 30 * 24 * 3600_000;

/** Holds one entry for each source file. A cache that cannot be used only makes the start slower. */
export class CompileCache {
  readonly #folder = openFolder();
  readonly #digestOf = memoize((path: string) => digest(new TextDecoder().decode(readFileSync(path))));
  #hasRemovedOldEntries = false;

  get(path: string, key: string): CompilerOutput | undefined {
    if (!this.#folder) return undefined;
    try {
      const entry = JSON.parse(readFileSync(join(this.#folder, digest(path)), "utf8")) as CacheEntry;
      const isFresh = ([input, known]: [string, string]): boolean => this.#digestOf(input) === known;
      const { code, mappings, inputs } = entry;
      return entry.key === key && Object.entries(inputs).every(isFresh) ? { code, mappings } : undefined;
    } catch {
      return undefined;
    }
  }

  set(path: string, entry: CacheEntry): void {
    if (!this.#folder) return;
    try {
      if (!this.#hasRemovedOldEntries) removeOldEntries(this.#folder);
      this.#hasRemovedOldEntries = true;
      const tempPath = join(this.#folder, randomUUID());
      writeFileSync(tempPath, JSON.stringify(entry), { mode: 0o600 });
      renameSync(tempPath, join(this.#folder, digest(path)));
    } catch {
      // The disk is full or read-only.
    }
  }
}

/** Refuses a folder that others can use, since they could read the code there or put their own in its place. */
function openFolder(): string | undefined {
  try {
    const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "flyball");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const { uid, mode } = statSync(folder);
    return uid === process.geteuid!() && (mode & 0o077) === 0 ? folder : undefined;
  } catch {
    return undefined;
  }
}

function removeOldEntries(folder: string): void {
  for (const name of readdirSync(folder)) {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > entryAgeMsMax) rmSync(join(folder, name), { force: true });
  }
}
