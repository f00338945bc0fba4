// Chooses which of a poll's events the next batch handles, and in which order, when they are of several share groups. It is
// pure, and the batcher calls it. An event that is left out stays in the store, and a later poll returns it.
import { DEFAULT_GROUP, priorityOf } from "../policy/share-group.ts";
import type { InShareGroup, StoredEvent } from "../store/records.ts";
import { groupBy } from "../values/group-by.ts";

/**
 * How many runs a batch starts for the groups that have many jobs waiting anyway. Fewer make batches shorter, so another
 * group's run is seen sooner, but they delay the runs that the same groups have in other task queues.
 */
const backlogStarts = { usual: 64, besideUrgent: 8 };

/** What the dispatcher knows of the groups. */
export interface GroupStates {
  isUrgent(work: InShareGroup): boolean;
  hasBacklog(work: InShareGroup): boolean;
}

/**
 * The navigator stops when its batch is full, so higher priorities come first, and then the groups that have few events.
 * Each run's events keep their order.
 */
export function smallGroupsFirst(events: StoredEvent[]): StoredEvent[] {
  if (events.every(({ group }) => group === events[0]!.group)) return events;
  const groups = [...groupBy(events, ({ group = DEFAULT_GROUP }) => group)];
  groups.sort(([a, ofA], [b, ofB]) => priorityOf(b) - priorityOf(a) || ofA.length - ofB.length);
  return groups.flatMap(([, ofGroup]) => ofGroup);
}

/** Keeps only the first start events of each group that has a backlog. `isUrgent` says that the batch must be short anyway. */
export function withoutBacklogStarts(events: StoredEvent[], states: GroupStates, isUrgent: boolean): StoredEvent[] {
  const starts = events.filter((event) => event.type === "start" && states.hasBacklog(event));
  if (starts.length <= backlogStarts.besideUrgent) return events;
  const hasUrgent = isUrgent || events.some((event) => !states.hasBacklog(event) && states.isUrgent(event));
  const byGroup = groupBy(starts, ({ group }) => group);
  const kept = Math.ceil(backlogStarts[hasUrgent ? "besideUrgent" : "usual"] / byGroup.size);
  const held = new Set([...byGroup.values()].flatMap((ofGroup) => ofGroup.slice(kept)));
  return events.filter((event) => !held.has(event));
}

/** The start events of the first groups, as long as those have fewer than `count` together. The events must be in groups. */
export function startsOfSmallGroups(events: readonly StoredEvent[], count: number): StoredEvent[] {
  const starts = events.filter(({ type }) => type === "start");
  const firstLeftOut = starts[count - 1];
  return firstLeftOut ? starts.slice(0, count).filter(({ group }) => group !== firstLeftOut.group) : starts;
}
