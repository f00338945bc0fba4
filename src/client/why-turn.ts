// Says whether a queued task waits behind a higher priority, or for its tenant's turn. why.ts adds that to its reason.
import { shareGroupOf } from "../policy/share-group.ts";
import type { Member } from "../store/cluster.ts";
import type { RunRecord } from "../store/records.ts";
import type { Rivals } from "../store/rivals.ts";
import type { Store } from "../store/store.ts";

/** Returns a function that gives the words for a task queue and a limit, or "". It reads each of them only once. */
export function turnNotes(
  store: Store,
  record: RunRecord,
  nodes: readonly Member[],
): (queueId: number, limitId: number | null) => Promise<string> {
  const group = shareGroupOf(record);
  const notes = new Map<number, Promise<string>>();
  return (queueId, limitId) => {
    if (notes.has(limitId ?? queueId)) return notes.get(limitId ?? queueId)!;
    // A node reports the task queues that wait for its slots, and those compete with each other.
    const competing = nodes
      .map(({ report }) => report?.dispatcher.runnable ?? [])
      .filter((ids) => ids.includes(queueId));
    const rivals =
      limitId === null
        ? store.rivals.inQueues(group, record.pool, [...new Set([queueId, ...competing.flat()])])
        : store.rivals.atLimit(group, limitId);
    const note = rivals.then((found) => describeRivals(record, found));
    notes.set(limitId ?? queueId, note);
    return note;
  };
}

function describeRivals({ priority = 0, tenant }: RunRecord, rivals: Rivals): string {
  if (rivals.priority > priority)
    return `; tasks with the priority ${rivals.priority} wait too, and go before this run's priority ${priority}`;
  if (!rivals.hasPeers) return "";
  return tenant === undefined
    ? "; the runs with no tenant take turns with the tenants that wait too"
    : `; the tenant "${tenant}" takes turns with the other tenants that wait too`;
}
