import { InputError } from "../../values/errors.ts";
import { checkSize, edgeName } from "../graph/check.ts";
import { edgeKey } from "../graph/edges.ts";
import type { Edge, Graph } from "../types.ts";
import { quote } from "../format.ts";
import type { ReadContext } from "./fields.ts";

/** A task that talks through files, as both WfFormat and DAX have them. File names are only ever compared. */
export interface FileTask {
  readonly id: string;
  readonly time: number;
  readonly reads: Set<string>;
  /** With the size that the job states, if it does. */
  readonly writes: Map<string, number | undefined>;
}

/**
 * An edge carries the files that its parent writes and its child reads, at the parent's size. Files are matched
 * edge by edge, since in real workflows several jobs write the same name and readers misstate sizes.
 */
export function graphOfFileTasks(
  tasks: readonly FileTask[],
  links: readonly [string, string][],
  context: ReadContext,
): Graph {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const edges = new Map<string, Edge>();
  for (const [from, to] of links) {
    const key = edgeKey({ from, to });
    if (edges.has(key)) continue;
    const [parent, child] = [byId.get(from), byId.get(to)];
    if (!parent || !child)
      throw new InputError(`${edgeName({ from, to })} names the unknown task ${quote(parent ? to : from)}`);
    const bytes = sharedBytes(parent, child);
    edges.set(key, { from, to, time: context.transferTime(bytes), bytes });
    checkSize(edges.size, "edge");
  }
  return { tasks: tasks.map(({ id, time }) => ({ id, time })), edges: [...edges.values()] };
}

function sharedBytes({ id, writes }: FileTask, { reads }: FileTask): number {
  let bytes = 0;
  // A job that splits or gathers has thousands of files and as many edges, so the shorter list is walked.
  for (const file of (writes.size < reads.size ? writes : reads).keys()) {
    if (!writes.has(file) || !reads.has(file)) continue;
    const size = writes.get(file);
    if (size === undefined) throw new InputError(`the size of ${quote(file)}, which ${quote(id)} writes, is missing`);
    bytes += size;
  }
  return bytes;
}
