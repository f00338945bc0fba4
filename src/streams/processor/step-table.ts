// What a processor works out once about each step of its graph. task-tracker.ts looks it up for every item.
import { INPUT, refsOf, type Step, type WorkflowGraph } from "../../workflow/graph.ts";
import { enclosingBlocks, nestingOf, type Body } from "../../workflow/nesting.ts";
import { edgesOf, sourcesOf, type StepEdges } from "../../workflow/readiness.ts";
import { dependentsOf, hasState } from "../../workflow/keyed.ts";

/**
 * How the graph uses the list of results of a map or an `each`: as one value, only as the list of other maps and
 * `each` blocks, or not at all.
 */
export type ListUse = "whole" | "elements" | "none";

/** All lists are by step. */
export interface StepTable {
  steps: Step[];
  edges: StepEdges;
  bodyOf: Body[];
  /** The outermost block that holds the step, or else the step itself. A plan names only these. */
  outermost: number[];
  /**
   * The steps of the same body whose values must be kept until the step ends. For a block, that includes the values
   * that its steps read. For a "body" step, they are those of the body's output.
   */
  sources: number[][];
  /** The steps that may go on when the step ends, at any depth. A "body" step stands for its body's output. */
  followers: number[][];
  /**
   * Whether the step also runs for a failed item. Scans and windows do, or their states would depend on timing. A
   * window's dependents do, because a closed window is yielded only once. So do all the steps that these need.
   */
  runsAfterFailure: boolean[];
  listUse: ListUse[];
}

export function stepTableOf(graph: WorkflowGraph): StepTable {
  const { steps } = graph;
  const edges = edgesOf(graph);
  const { bodyOf, outerSources, outerSteps } = nestingOf(graph);
  const outermost = steps.map((_, index) => enclosingBlocks(steps, index)[0] ?? index);
  const sources = steps.map((step, index) => {
    const all = step.output ? bodyOf[index]!.outputSources : [...sourcesOf(step), ...outerSources[index]!];
    return [...new Set(all)].filter((source) => bodyOf[source] === bodyOf[index]);
  });

  const followers = edges.successors.map((successors) => [...successors]);
  steps.forEach(({ output }, index) => refsOf(output).forEach(({ step }) => followers[step]!.push(index)));

  const isNeeded = steps.map(hasState);
  steps.forEach(({ verb }, window) => {
    if (verb === "window") dependentsOf(graph, window).forEach((isDependent, step) => (isNeeded[step] ||= isDependent));
  });
  for (let step = steps.length - 1; step > INPUT; step--)
    if (isNeeded[step])
      for (const source of [...edges.predecessors[step]!, ...outerSteps[step]!]) isNeeded[source] = true;
  const runsAfterFailure = outermost.map((step) => isNeeded[step]!);
  return { steps, edges, bodyOf, outermost, sources, followers, runsAfterFailure, listUse: listUsesOf(graph) };
}

function listUsesOf({ steps, output }: WorkflowGraph): ListUse[] {
  const uses = steps.map((): ListUse => "none");
  for (const { list } of steps)
    if (list && uses[list.step] !== "whole") uses[list.step] = list.path.length === 0 ? "elements" : "whole";
  const refs = steps.flatMap((step) => [
    ...step.needs.map(([, ref]) => ref),
    ...refsOf(step.argument),
    ...refsOf(step.output),
  ]);
  for (const { step } of [...refs, ...refsOf(output)]) uses[step] = "whole";
  return uses;
}
