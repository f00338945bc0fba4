// Finds the steps that follow a step, and may therefore read the files that it makes. Backpressure on disk uses this.
import { INPUT, type WorkflowGraph } from "./graph.ts";
import { edgesOf } from "./readiness.ts";

/** More would only make the count of their waiting tasks slower. A step further on holds back the makers in between. */
const laterStepsMax = 32;

/** The nearest steps that wait for this one, directly or through others. All come later in the graph, so none waits in a circle. */
export function laterSteps(graph: WorkflowGraph, step: number): number[] {
  const { successors } = edgesOf(graph);
  const blockOf = new Map(
    graph.steps.flatMap(({ bodies = [] }, block) => bodies.map((body) => [body, block] as const)),
  );
  const reached = new Set([step]);
  const found: number[] = [];
  for (const index of reached) {
    const { bodies = [], body = INPUT, verb } = graph.steps[index]!;
    if (index > step && !bodies.length && verb !== "body" && found.push(index) === laterStepsMax) break;
    for (const next of [...successors[index]!, ...(index > step ? bodies : [])]) reached.add(next);
    // The steps that follow a block get the output of its bodies.
    if (blockOf.has(body)) for (const next of successors[blockOf.get(body)!]!) reached.add(next);
  }
  return found;
}
