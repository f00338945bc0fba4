import { INPUT, refsOf, type Graph, type Step } from "./graph.ts";

/** A graph's edges in both directions, by step index. */
export interface Links {
  before: number[][];
  after: number[][];
}

/** The steps whose values a step receives. */
export function sourcesOf(step: Step): number[] {
  const refs = [...step.needs.map(([, ref]) => ref), ...refsOf(step.argument), ...(step.list ? [step.list] : [])];
  return [...new Set(refs.map((ref) => ref.step))];
}

export function link(graph: Graph): Links {
  // Nothing starts before the input has passed its schema, whether or not it reads the input.
  const before = graph.steps.map((step, index) => {
    const direct = [...new Set([...sourcesOf(step), ...step.after])];
    return direct.length > 0 || index === INPUT ? direct : [INPUT];
  });
  const after = graph.steps.map((): number[] => []);
  before.forEach((sources, index) => sources.forEach((source) => after[source]!.push(index)));
  return { before, after };
}

export function isReady(links: Links, step: number, hasValue: (step: number) => boolean): boolean {
  return links.before[step]!.every(hasValue);
}

/** Like `isReady`, but it also looks behind the steps that have a value, down to the input. */
export function areAllEarlierDone(links: Links, step: number, hasValue: (step: number) => boolean): boolean {
  const earlier = new Set(links.before[step]);
  for (const one of earlier) {
    if (!hasValue(one)) return false;
    for (const before of links.before[one]!) earlier.add(before);
  }
  return true;
}
