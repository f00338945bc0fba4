// Finds cache keys in the store, and explains those that are not there. The look-ups that arrive together share their
// queries. It only reads, so a dry run uses it just as a node does.
import { changedParts, chooseEarlier, describeChanges, findFolderChange, missReasons } from "../policy/cache.ts";
import type { StoredClaim, StoredEntry } from "../store/cache.ts";
import type { Store } from "../store/store.ts";
import type { Encoded } from "../values/codec.ts";
import type { CacheKey, CacheMiss, EntryDetails, KeyParts } from "../workflow/cache.ts";
import type { Catalog } from "../worker/protocol.ts";

export interface CacheHit {
  value: Encoded;
  createdAt: number;
  details: EntryDetails;
}

/** More keys in one query would hold the thread, or a connection, for too long. */
const keysPerQuery = 2000;

/** Returns a function that reads one key. The calls of one turn of the event loop become one call of `readMany`. */
function batched<T>(readMany: (keys: string[]) => Promise<Map<string, T>>): (key: string) => Promise<T | undefined> {
  let next: { keys: string[]; rows: Promise<Map<string, T>> } | undefined;
  return async (key) => {
    if (!next || next.keys.length >= keysPerQuery) {
      const keys: string[] = [];
      const rows = new Promise((resolve) => process.nextTick(resolve)).then(() => {
        if (next?.keys === keys) next = undefined;
        return readMany(keys);
      });
      next = { keys, rows };
    }
    next.keys.push(key);
    return (await next.rows).get(key);
  };
}

/** Stores what the code of the cached tasks consists of, so that a later miss can name the piece that has changed. */
export function saveCodeParts(store: Store, { codeParts = {} }: Catalog): Promise<void> {
  return store.codeParts.put(Object.entries(codeParts));
}

export class CacheFinder {
  readonly entry: (key: string) => Promise<StoredEntry | undefined>;
  readonly claim: (key: string) => Promise<StoredClaim | undefined>;
  readonly #store: Store;
  readonly #recent: (id: string) => Promise<EntryDetails | undefined>;
  /** By the digest of a task's code. */
  readonly #codeParts: Map<string, Promise<KeyParts | undefined>>;
  readonly #hasEntries = new Map<string, Promise<boolean>>();
  #lastLargeRead: Promise<unknown> = Promise.resolve();

  constructor(store: Store, { codeParts = {} }: Pick<Catalog, "codeParts"> = {}) {
    this.#store = store;
    this.entry = batched((keys) => store.cache.entries(keys));
    this.claim = batched((keys) => store.cache.claims(keys));
    this.#recent = batched((ids) => store.cache.recent(ids));
    this.#codeParts = new Map(Object.entries(codeParts).map(([code, parts]) => [code, Promise.resolve(parts)]));
  }

  /** Large values are read one at a time, each after `waitForRoom`. */
  async find(key: CacheKey, waitForRoom?: () => Promise<void>): Promise<CacheHit | CacheMiss> {
    const entry = await this.entry(key.key);
    if (!entry) return this.explain(key);
    const details = JSON.parse(entry.details) as EntryDetails;
    const reason = findFolderChange(details, key);
    if (reason) return { reason, rejectedAt: entry.createdAt, outputs: details.outputs };
    const value = entry.value ?? (await this.#readLarge(entry, waitForRoom));
    return value ? { value, createdAt: entry.createdAt, details } : this.find(key, waitForRoom);
  }

  /** Compares the key with the one that its task used last. */
  async explain(key: CacheKey): Promise<CacheMiss> {
    const [byLabel, byInput] = await Promise.all(key.ids.map(this.#recent));
    const earlier = chooseEarlier(key, byLabel, byInput);
    if (!earlier) return { reason: missReasons.isNew, outputs: byInput?.outputs };
    const codeChanges = await this.#codeChanges(earlier.parts.code!, key.parts.code!);
    const reason = describeChanges(earlier.parts, key.parts, codeChanges) || missReasons.isNew;
    return { reason, outputs: earlier.outputs };
  }

  /** For a dry run. The answer for a digest is read once. */
  hasEntryOfCode(digest: string): Promise<boolean> {
    if (!this.#hasEntries.has(digest)) this.#hasEntries.set(digest, this.#store.cache.hasEntryOfCode(digest));
    return this.#hasEntries.get(digest)!;
  }

  #readLarge(entry: StoredEntry, waitForRoom?: () => Promise<void>): Promise<Encoded | undefined> {
    const read = this.#lastLargeRead.then(waitForRoom).then(() => this.#store.cache.value(entry));
    this.#lastLargeRead = read.catch(() => {});
    return read;
  }

  async #codeChanges(before: string, now: string): Promise<string[]> {
    if (before === now) return [];
    const [old, current] = await Promise.all([before, now].map((code) => this.#partsOf(code)));
    if (!old || !current) return [];
    return changedParts(old, current).filter((part) => part !== "its code" && old[part] && current[part]);
  }

  #partsOf(code: string): Promise<KeyParts | undefined> {
    if (!this.#codeParts.has(code)) this.#codeParts.set(code, this.#store.codeParts.get(code));
    return this.#codeParts.get(code)!;
  }
}
