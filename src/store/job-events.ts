// Takes jobs out of the queue without an outcome, when their lease is revoked or their run stops. cluster.ts and
// sqlite/writes.ts call it.
import type { SqlStatement } from "./driver.ts";

/**
 * Replaces each job that matches `where` with an event for its navigator: `lost` if the job's lease was revoked, or
 * `withdrawn` if its run is stopping. `where` may use the parameters.
 */
export function moveJobsToEvents(type: "lost" | "withdrawn", where: string, ...params: unknown[]): SqlStatement[] {
  return [
    [
      `INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body, share_group)
       SELECT pool, shard, flyball.now_ms(), '${type}', run, step, part, body, share_group FROM flyball.queue WHERE ${where}`,
      ...params,
    ],
    [`DELETE FROM flyball.queue WHERE ${where}`, ...params],
  ];
}
