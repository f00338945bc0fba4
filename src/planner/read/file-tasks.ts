// Builds a graph from tasks that exchange files, which is how the file formats WfFormat and Pegasus DAX describe
// workflows. wfformat.ts and dax.ts call this. File names are only compared, and no file is ever opened.
import { InputError } from "../../values/errors.ts";
import { checkSize } from "../graph/check.ts";
import { edgeKey } from "../graph/edges.ts";
import type { Edge, Graph } from "../types.ts";
import { quote } from "../format.ts";
import type { ReadContext } from "./fields.ts";

export interface FileTask {
  readonly id: string;
  readonly time: number;
  readonly reads: Set<string>;
  /** Each file that the task writes, with its size if the task states one. */
  readonly writes: Map<string, number | undefined>;
}

/**
 * Each link, a pair of parent and child ids, becomes an edge. The edge carries the files that its parent writes and its
 * child reads, at the size that the parent states. Files are matched edge by edge, because in real workflows several
 * tasks write the same name, and the tasks that read a file often state a wrong size.
 */
export function graphOfFileTasks(tasks: FileTask[], links: [string, string][], context: ReadContext): Graph {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const edges = new Map<string, Edge>();
  for (const [from, to] of links) {
    const key = edgeKey({ from, to });
    if (edges.has(key)) continue;
    const [parent, child] = [byId.get(from), byId.get(to)];
    // An unknown task is reported by `checkGraph`, as it is for every format.
    const bytes = parent && child ? sharedBytes(parent, child) : 0;
    edges.set(key, { from, to, time: context.transferTime(bytes), bytes });
    checkSize(edges.size, "edge");
  }
  return { tasks: tasks.map(({ id, time }) => ({ id, time })), edges: [...edges.values()] };
}

/** The total size of the files that the first task writes and the second task reads. */
function sharedBytes({ id, writes }: FileTask, { reads }: FileTask): number {
  let bytes = 0;
  // A task that splits or gathers has thousands of files and as many edges, so the loop takes the shorter list.
  for (const file of (writes.size < reads.size ? writes : reads).keys()) {
    if (!writes.has(file) || !reads.has(file)) continue;
    const size = writes.get(file);
    if (size === undefined) throw new InputError(`the size of ${quote(file)}, which ${quote(id)} writes, is missing`);
    bytes += size;
  }
  return bytes;
}
