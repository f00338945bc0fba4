// Finds out which other share groups wait in the same place as a run's task. `why` uses it.
import { groupsOfPriority, priorityOf } from "../policy/share-group.ts";
import { Queries } from "./queries.ts";

export interface Rivals {
  /** The highest priority that waits, or -Infinity if nothing does. */
  priority: number;
  /** Whether another tenant waits with the same priority as the run. */
  hasPeers: boolean;
}

export class RivalQueries extends Queries {
  /** Looks among the jobs of these task queues that need no permit. */
  inQueues(group: number, pool: number, queueIds: readonly number[]): Promise<Rivals> {
    return this.#read(group, "flyball.queue WHERE pool = $4 AND limit_id IS NULL", pool, queueIds);
  }

  /** Looks among the tasks that wait for this limit and key, in all task queues. */
  async atLimit(group: number, limitId: number): Promise<Rivals> {
    const select = "SELECT queue_id AS id FROM flyball.limit_queues WHERE limit_id = $1";
    const queueIds = (await this.sql.query<{ id: number }>(select, limitId)).map(({ id }) => id);
    return this.#read(group, "flyball.permits WHERE limit_id = $4", limitId, queueIds);
  }

  /** Each `min` is one step in an index, however many tasks wait. */
  async #read(group: number, rows: string, place: number, queueIds: readonly number[]): Promise<Rivals> {
    const first = (where: string): string =>
      `(SELECT min(share_group) FROM ${rows} AND queue_id = $5 AND holder IS NULL ${where})`;
    const select = `SELECT ${first("")} AS top,
      coalesce(${first("AND share_group >= $2 AND share_group < $1")}, ${first("AND share_group > $1 AND share_group <= $3")}) AS peer`;
    const rivals: Rivals = { priority: -Infinity, hasPeers: false };
    for (const queueId of queueIds) {
      const params = [group, ...groupsOfPriority(priorityOf(group)), place, queueId];
      const { top, peer } = (await this.firstRow<{ top: number | null; peer: number | null }>(select, ...params))!;
      if (top !== null) rivals.priority = Math.max(rivals.priority, priorityOf(top));
      rivals.hasPeers ||= peer !== null;
    }
    return rivals;
  }
}
