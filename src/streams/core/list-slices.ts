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
