// Bounds the local copies of files that are stored in S3. All processes of a machine share the copies, and any of them
// may evict the sets that were used longest ago. A set that a live process has pinned is never evicted.
import { mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listFolder } from "../store/folders.ts";
import { parseBytes } from "../values/units.ts";
import { codeOf } from "./errors.ts";
import { randomId, type LocalSets } from "./local-sets.ts";

const defaults = { bytes: 10 * 2 ** 30, shareOfDisk: 0.25 };
/** Each set counts as at least this large, which bounds the number of small sets too. */
const setBytesMin = 64 * 1024;
/** The cache is measured about once for each `checkShare` of its limit that is added, and is then cut to `keptShare`. */
const [checkShare, keptShare] = [0.03, 0.8];

export interface CachedSet {
  set: string;
  usedAt: number;
  bytes: number;
  isPinned: boolean;
}

export function chooseEvictions(sets: readonly CachedSet[], bytesMax: number): CachedSet[] {
  let excess = sets.reduce((sum, { bytes }) => sum + bytes, -bytesMax);
  const oldestFirst = sets.filter(({ isPinned }) => !isPinned).sort((a, b) => a.usedAt - b.usedAt);
  return oldestFirst.filter(({ bytes }) => (excess -= bytes) + bytes > 0);
}

export class LocalCache {
  readonly #sets: LocalSets;
  readonly #pins: string;
  readonly #givenBytesMax: number | undefined;
  #eviction: Promise<void> | undefined;

  constructor(sets: LocalSets) {
    const given = process.env.FLYBALL_FILES_CACHE;
    this.#sets = sets;
    this.#pins = `${sets.folder}-pins`;
    this.#givenBytesMax = given ? parseBytes(given, "FLYBALL_FILES_CACHE") : undefined;
  }

  /** Keeps the set until the returned function is called or this process ends. */
  pin(set: string): () => void {
    const pin = join(this.#pins, `${set}.${process.pid}.${randomId()}`);
    this.#sets.prepare();
    mkdirSync(this.#pins, { recursive: true });
    writeFileSync(pin, "");
    this.#sets.touch(set);
    return () => rmSync(pin, { force: true });
  }

  /** Call this before adding `bytes`. The measurement is left to chance, so the processes need no shared counter. */
  async makeRoom(bytes: number): Promise<void> {
    const { blocks, bsize } = statfsSync(this.#pins);
    const bytesMax = this.#givenBytesMax ?? Math.min(defaults.bytes, defaults.shareOfDisk * blocks * bsize);
    if (Math.random() * checkShare * bytesMax > Math.max(bytes, setBytesMin)) return;
    await (this.#eviction ??= this.#evict(keptShare * bytesMax - bytes).finally(() => (this.#eviction = undefined)));
  }

  async #evict(bytesMax: number): Promise<void> {
    const listed: Omit<CachedSet, "isPinned">[] = [];
    for await (const info of this.#sets.list())
      listed.push({ set: info.set, usedAt: info.usedAt, bytes: Math.max(setBytesMin, await info.bytes()) });
    const pinned = this.#pinnedSets();
    // A draft's name begins with the set that it is for.
    const sets = listed.map((one) => ({ ...one, isPinned: pinned.has(one.set.replace(/^tmp-(.*)-\w+$/, "$1")) }));
    // A pin that comes later touches its set, which the deletion then notices.
    for (const { set, usedAt } of chooseEvictions(sets, bytesMax)) await this.#sets.delete(set, usedAt).catch(() => {});
  }

  #pinnedSets(): Set<string> {
    const pinned = new Set<string>();
    for (const name of listFolder(this.#pins)) {
      const [set, pid] = name.split(".");
      if (isAlive(Number(pid))) pinned.add(set!);
      else rmSync(join(this.#pins, name), { force: true });
    }
    return pinned;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
