// Splits maps and `each` blocks in the planner's graph, so that a plan can run one item's elements on several
// processors. A list step becomes several slices, each with an equal share of its parts, and a task that gathers their
// results. The planner may still put them all on one processor, and then nothing is split. planning-request.ts calls it.
import type { Edge, Graph, Task } from "../../planner/index.ts";
import { sliceId } from "../core/list-slices.ts";

/** How one list step is split. */
export interface ListSplit {
  name: string;
  count: number;
  /** The step that supplies the list, if the list step reads nothing else of it. Each slice then gets only its share. */
  listSource?: string | undefined;
  /** The edge that would carry this many bytes. */
  edgeOf(bytes: number): Omit<Edge, "from" | "to">;
  resultBytes: number;
}

/** The time that gathering takes, in seconds. The slices have all the step's measured time. */
const gatherSeconds = 5e-6;

export function splitList({ tasks, edges }: Graph, { name, count, listSource, edgeOf, resultBytes }: ListSplit): Graph {
  const at = tasks.findIndex(({ id }) => id === name);
  const task = tasks[at]!;
  const ids = Array.from({ length: count }, (_, slice) => sliceId({ name, slice, count }));
  // Elements that wait overlap anyway, so each slice waits as long as the whole step.
  const slices = ids.map((id): Task => ({ ...task, id, time: task.time / count, duplicable: false }));
  const inputs = edges.flatMap((edge): Edge[] => {
    if (edge.to !== name) return [edge];
    if (edge.from !== listSource) return ids.map((to) => ({ ...edge, to }));
    return ids.map((to) => ({ ...edgeOf(edge.bytes! / count), from: edge.from, to, value: to }));
  });
  const results = ids.map((from): Edge => ({ ...edgeOf(resultBytes / count), from, to: name }));
  return {
    tasks: tasks.toSpliced(at, 1, ...slices, { id: name, time: gatherSeconds, duplicable: false }),
    edges: [...inputs, ...results],
  };
}
