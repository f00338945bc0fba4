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

/** The steps and, for those that are blocks, all steps inside them at any depth. */
export function withInnerSteps({ steps }: WorkflowGraph, outer: readonly number[]): number[] {
  const found = new Set(outer);
  for (const step of found) {
    const bodies = steps[step]!.bodies ?? [];
    if (bodies.length > 0) steps.forEach(({ body }, inner) => bodies.includes(body!) && found.add(inner));
  }
  return [...found];
}

/** The steps with the same name as this one. There are several only after a deploy has given a loop a new body. */
export function namesakesOf({ steps }: WorkflowGraph, step: number): number[] {
  return steps.flatMap(({ name }, index) => (name === steps[step]!.name ? index : []));
}
