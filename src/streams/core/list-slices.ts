// Names the slices of a split list in a plan. A plan may split a map or an `each` into slices, each of which is a task
// of the planner's graph that runs an equal share of the parts. The task with the step's own name then gathers the
// results. replanning/split-lists.ts makes these names, and assignments.ts reads them.

export interface SliceName {
  /** The name of the step. */
  name: string;
  /** From 0. */
  slice: number;
  count: number;
}

/** A step could have such a name too. Its name wins, and then the list is not split. */
export function sliceId({ name, slice, count }: SliceName): string {
  return `${name} ${slice + 1}/${count}`;
}

export function parseSliceId(id: string): SliceName | undefined {
  const match = /^(.*) (\d+)\/(\d+)$/s.exec(id);
  return match ? { name: match[1]!, slice: Number(match[2]) - 1, count: Number(match[3]) } : undefined;
}

/**
 * Identifies a cluster by its tasks, because its number changes whenever a timetable is computed again. Slices that are
 * gathered in their own cluster are left out, so that the key is the same whether or not the planner's graph had them.
 */
export function clusterKey({ tasks }: { tasks: readonly { id: string }[] }): string {
  const ids = tasks.map(({ id }) => id);
  return JSON.stringify(ids.filter((id) => !ids.includes(parseSliceId(id)?.name ?? "")).sort());
}
