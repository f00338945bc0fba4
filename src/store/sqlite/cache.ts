// Stores the part of a batch that changes the cache. ../postgres/functions/cache.ts does the same for PostgreSQL.
import { cacheSql, putHoldsSql, releaseSql, type CacheWrites } from "../cache-writes.ts";
import type { Database } from "./database.ts";

const withValues = (sql: (rows: string) => string, count: number): string =>
  sql(`VALUES (${Array<string>(count).fill("?").join(", ")})`).replaceAll("flyball.", "");

const putEntries = withValues(cacheSql.putEntries, 8);
const putRecent = withValues(cacheSql.putRecent, 2);
const takeClaims = withValues(cacheSql.takeClaims, 4);
const putNotes = withValues(cacheSql.putNotes, 7);
const putHolds = withValues(putHoldsSql, 6);
const release = releaseSql("?", "?", "?").replaceAll("flyball.", "");
const markUsed = "UPDATE cache_entries SET used_at = ? WHERE key IN (SELECT value FROM json_each(?))";

export function writeCache(db: Database, writes: CacheWrites, now: number): void {
  const { cacheEntries, cacheUses, cacheClaims, cacheNotes } = writes;
  for (const { key, workflow, task, size, details, value } of cacheEntries)
    db.sql(putEntries).run(key, workflow, task, size, details, value, now, now);
  if (cacheUses.length > 0) {
    db.sql(markUsed).run(now, JSON.stringify(cacheUses.map(({ key }) => key)));
    db.runForRows(
      putRecent,
      cacheUses.map(({ id, key }) => [id, key]),
    );
  }
  for (const { key, owner, lease, label } of cacheClaims) if (lease) db.sql(takeClaims).run(key, owner, lease, label);
  for (const { key, owner, lease } of cacheClaims)
    if (!lease) db.sql("DELETE FROM cache_claims WHERE key = ? AND owner = ?").run(key, owner);
  for (const { run, step, part, set, isKept, producer } of writes.fileHolds)
    db.sql(putHolds).run(run, step, part, set, isKept ? "kept" : "held", producer);
  for (const { run, low, high } of writes.fileReleases) db.sql(release).run(run, low, high);
  if (cacheNotes.length === 0) return;
  const notes = cacheNotes.map(({ run, step, part, isReused, reason, prediction, facts }) => {
    return [run, step, part, Number(isReused), reason, prediction, facts];
  });
  db.runForRows(putNotes, notes);
}
