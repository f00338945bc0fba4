// The outline of a graph is what views show of it: the steps that are directly inside one body, with each block as a
// single step. The steps that the builder adds by itself are left out.
import { INPUT, type Step, type WorkflowGraph } from "./graph.ts";
import { nestingOf, type Nesting } from "./nesting.ts";

const nestings = new WeakMap<WorkflowGraph, Nesting>();

/** Views ask for the nesting of the same stored graph again and again, so it is worked out only once. */
export function cachedNesting(graph: WorkflowGraph): Nesting {
  if (!nestings.has(graph)) nestings.set(graph, nestingOf(graph));
  return nestings.get(graph)!;
}

/** Whether users wrote the step, so that views list it. */
export function isListed({ verb, role }: Step): boolean {
  return verb !== "input" && verb !== "body" && !role;
}

/** The indexes of a body's listed steps, after that of its first step, which is the input or a "body" step. */
export function outlineOf(graph: WorkflowGraph, first = INPUT): number[] {
  return cachedNesting(graph).bodyOf[first]!.steps.filter((step) => step === first || isListed(graph.steps[step]!));
}

/** Returns a function that turns indexes of the graph into places in the outline, and drops those outside it. */
export function placesIn(outline: readonly number[]): (steps: readonly number[]) => number[] {
  const places = new Map(outline.map((step, place) => [step, place]));
  return (steps) => [...new Set(steps)].flatMap((step) => places.get(step) ?? []);
}

/** The step and, if it is a block, all steps inside it at any depth. They follow their block in the graph. */
export function withInnerSteps({ steps }: WorkflowGraph, step: number): number[] {
  const found = [step];
  const isInside = ({ body }: Step): boolean => body !== undefined && steps[body]!.block! >= step;
  for (let next = step + 1; steps[step]!.bodies && next < steps.length && isInside(steps[next]!); next++)
    found.push(next);
  return found;
}
