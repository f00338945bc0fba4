// Lets a run that is retried take its `unique` key again, for `RunStore.postEvent`. A run holds that key by being
// unfinished (see start-keys.ts), so the retry locks the key as a start does, and leaves the run out if another has it.
import type { Sql } from "./driver.ts";

const hasUniqueKey = "start_key LIKE 'unique~%'";
/** PostgreSQL has room for only some thousands of locks in all. */
const keysPerTransaction = 250;

/** A condition on a row of `runs`. */
export const mayTakeKey = `(start_key IS NULL OR ended_at IS NULL OR NOT ${hasUniqueKey} OR
  (SELECT holder.key FROM flyball.runs holder WHERE holder.start_key = runs.start_key AND holder.ended_at IS NULL LIMIT 1) IS NULL)`;

export interface RetryGroup {
  ids: readonly string[];
  locksKeys?: string[];
}

/** Divides the runs among transactions. Of those that share a key, only the newest is retried. */
export async function groupsToRetry(sql: Sql, ids: readonly string[]): Promise<RetryGroup[]> {
  const keyed = await sql.query<{ id: string; name: string }>(
    `SELECT id, start_key AS name FROM flyball.runs WHERE id = ANY($1) AND ${hasUniqueKey} ORDER BY key + 0`,
    ids,
  );
  const keyedIds = new Set(keyed.map(({ id }) => id));
  const groups: RetryGroup[] = [{ ids: ids.filter((id) => !keyedIds.has(id)) }];
  const newest = [...new Map(keyed.map(({ name, id }) => [name, id]))];
  for (let from = 0; from < newest.length; from += keysPerTransaction) {
    const some = newest.slice(from, from + keysPerTransaction);
    groups.push({ ids: some.map(([, id]) => id), locksKeys: some.map(([name]) => name) });
  }
  return groups.filter((group) => group.ids.length > 0);
}
