// Works out, once for each graph, all that the navigator needs to know about the graph's shape.
import {
  lookupSignature,
  queueIdOf,
  refsOf,
  signature,
  undoSignature,
  type WorkflowGraph,
} from "../../workflow/graph.ts";
import { verbs } from "../../workflow/verbs.ts";
import { nestingOf, type Nesting } from "../../workflow/nesting.ts";
import { edgesOf, type StepEdges } from "../../workflow/readiness.ts";
import { temporaryFlowOf, type TemporaryFlow } from "../../workflow/temporary.ts";
import { NeedsNewerVersion } from "./newer-version.ts";

/** The data that all runs of one graph in one pool share. */
export interface CompiledGraph extends Nesting {
  graph: WorkflowGraph;
  edges: StepEdges;
  /** By step: the task queue of its tasks, of their undos, and of their look-ups in the cache. */
  queueIds: { task: number; undo: number; lookup: number }[];
  /** By step: the steps of the same body that wait for it. */
  nextSteps: number[][];
  /** By step: the blocks of the same body inside which a step waits for it. */
  nextBlocks: number[][];
  /** The steps whose value something takes as a whole, and not only as the list that it iterates over. */
  usedWhole: Set<number>;
  hasReceives: boolean;
  hasLoops: boolean;
  /** Undefined if no step has the option `temporary`. */
  temporary: TemporaryFlow | undefined;
}

export function compileGraph(graph: WorkflowGraph, pool: number): CompiledGraph {
  const { steps } = graph;
  const queueIds = steps.map((step) => {
    // A verb is a kind of step, such as "task" or "map".
    if (!verbs.includes(step.verb)) throw new NeedsNewerVersion(`the verb "${step.verb}"`);
    const hash = signature(graph, step);
    const lookup = step.cache ? queueIdOf(pool, lookupSignature(hash)) : 0;
    return { task: queueIdOf(pool, hash), lookup, undo: step.undo ? queueIdOf(pool, undoSignature(hash)) : 0 };
  });
  const [edges, nesting] = [edgesOf(graph), nestingOf(graph)];
  const areSiblings = (a: number, b: number): boolean => steps[a]!.body === steps[b]!.body;
  // A loop starts its steps "until" and "pause" itself, and on-failure.ts starts "onFailure".
  const startsWhenReady = (step: number): boolean => (steps[step]!.role ?? "key") === "key";
  const nextSteps = edges.successors.map((list, step) =>
    list.filter((next) => areSiblings(step, next) && startsWhenReady(next)),
  );
  const nextBlocks = steps.map((): number[] => []);
  nesting.outerSteps.forEach((outer, block) => {
    for (const step of outer) if (areSiblings(step, block)) nextBlocks[step]!.push(block);
  });
  const hasReceives = steps.some(({ verb }) => verb === "receive");
  return {
    graph,
    edges,
    ...nesting,
    queueIds,
    nextSteps,
    nextBlocks,
    usedWhole: stepsUsedWhole(graph),
    hasReceives,
    temporary: temporaryFlowOf(graph),
    hasLoops: steps.some(({ loop }) => loop),
  };
}

function stepsUsedWhole({ steps, output }: WorkflowGraph): Set<number> {
  const refs = steps.flatMap((step) => [
    ...step.needs.map(([, ref]) => ref),
    ...refsOf(step.argument),
    ...refsOf(step.output),
    ...(step.list && step.list.path.length > 0 ? [step.list] : []),
  ]);
  return new Set([...refs, ...refsOf(output)].map(({ step }) => step));
}
