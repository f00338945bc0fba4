// Turns what an attempt reports about the cache into rows. The navigator does that for runs, and the owner for streams.
import type { CacheWrites } from "../store/cache-writes.ts";
import { encodeList, filesIn, type Encoded } from "../values/codec.ts";
import type { CacheReport } from "../workflow/cache.ts";

export function cacheWritesOf(
  { use, entry }: CacheReport,
  result: Encoded,
  names: { workflow: string; task: string },
): Pick<CacheWrites, "cacheEntries" | "cacheUses"> {
  if (!use) return { cacheEntries: [], cacheUses: [] };
  const { key, ids } = use;
  const cacheUses = ids.map((id) => ({ id, key }));
  if (!entry) return { cacheEntries: [], cacheUses };
  const value = entry.folder ? encodeList([result, Buffer.from(entry.folder, "base64")]) : result;
  const files = filesIn(value).flatMap((file) => [file, ...(file.companions ?? [])]);
  const sizes = new Map(files.map(({ set, name, size }) => [`${set}/${name}`, size]));
  const size = [...sizes.values()].reduce((sum, bytes) => sum + bytes, value.length);
  return { cacheEntries: [{ key, ...names, value, size, details: JSON.stringify(entry.details) }], cacheUses };
}
