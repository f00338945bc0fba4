// The edges between a graph's steps, and the rule for when a step may start. Runs and streams both use them.
import { INPUT, refsOf, type WorkflowGraph, type Step } from "./graph.ts";

/** A graph's edges in both directions, by step index. An edge may lead from outside a block to a step inside it. */
export interface StepEdges {
  predecessors: number[][];
  successors: number[][];
}

/**
 * The steps whose values a step receives: as named arguments (`needs`), as its `argument`, such as a call's input, or
 * as the list that it iterates over. Each `ref` names such a step.
 */
export function sourcesOf(step: Step): number[] {
  const refs = [...step.needs.map(([, ref]) => ref), ...refsOf(step.argument), ...(step.list ? [step.list] : [])];
  return [...new Set(refs.map((ref) => ref.step))];
}

export function edgesOf(graph: WorkflowGraph): StepEdges {
  const predecessors = graph.steps.map((step, index) => {
    // `after` lists the steps that must finish first, although their values are not used.
    const direct = [...new Set([...sourcesOf(step), ...step.after])];
    if (index === (step.body ?? INPUT)) return direct;
    // Nothing starts before the input has passed its schema, whether or not it reads the input.
    if (step.body === undefined) return direct.length > 0 ? direct : [INPUT];
    // Inside a block, a step waits for the "body" step, and for the element's key if there is one.
    const hasKey = step.role !== "key" && graph.steps[step.body + 1]!.role === "key";
    return [...new Set([...direct, hasKey ? step.body + 1 : step.body])];
  });
  const successors = graph.steps.map((): number[] => []);
  predecessors.forEach((sources, index) => sources.forEach((source) => successors[source]!.push(index)));
  return { predecessors, successors };
}

export function isReady(edges: StepEdges, step: number, hasValue: (step: number) => boolean): boolean {
  return edges.predecessors[step]!.every(hasValue);
}
