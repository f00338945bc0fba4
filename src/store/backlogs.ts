// Counts the jobs that wait in task queues, for the backpressure on steps that make files.
import { Queries } from "./queries.ts";

export interface BacklogRow {
  queueId: number;
  group: number;
  count: number;
}

/** A queue's count stops here, which is far beyond any window of files. */
const countMax = 512;

export class BacklogQueries extends Queries {
  /** Counts the unclaimed jobs of each queue by share group. Jobs that wait for a permit count if `isLimited` is set. */
  count(pool: number, queues: readonly { id: number; isLimited: boolean }[]): Promise<BacklogRow[]> {
    const selects = queues.flatMap(({ isLimited }, index) => {
      const id = `$${index + 2}`;
      const plain = `flyball.queue WHERE pool = $1 AND queue_id = ${id} AND holder IS NULL AND limit_id IS NULL`;
      const limited = `flyball.limit_queues l CROSS JOIN flyball.permits p
        WHERE l.queue_id = ${id} AND p.limit_id = l.limit_id AND p.queue_id = l.queue_id AND p.holder IS NULL`;
      return (isLimited ? [plain, limited] : [plain]).map(
        (jobs) => `SELECT CAST(${id} AS bigint) AS "queueId", share_group AS "group", count(*) AS count
          FROM (SELECT share_group FROM ${jobs} LIMIT ${countMax}) jobs GROUP BY share_group`,
      );
    });
    return this.sql.query(selects.join(" UNION ALL "), pool, ...queues.map(({ id }) => id));
  }
}
