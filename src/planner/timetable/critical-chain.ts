// Finds the critical chain of a solution, which is the critical path with the waits for a busy processor included.
// search/anneal.ts and phases/shorten-path.ts aim their changes at these tasks, because they decide the latency.
import type { Problem } from "../problem.ts";
import type { PlacedCopy } from "./builder.ts";
import type { Solution } from "./timetabler.ts";

/**
 * Returns the placed tasks of the chain, from the last to the first. Each one waited for the next in the list, either
 * for its result or for its processor.
 */
export function criticalChain({ dag, counter }: Problem, { copies, latency, mapping, period }: Solution): PlacedCopy[] {
  const chain: PlacedCopy[] = [];
  let at = copies.findLastIndex((copy) => copy.end === latency);
  while (at >= 0) {
    const copy = copies[at]!;
    const cycle = mapping.replicas[copy.cluster]! * period;
    /** Whether the other task frees the processor just when `copy` starts, for the same item or for another. */
    const isBlocker = ({ cluster, start, node }: PlacedCopy): boolean => {
      if (cluster !== copy.cluster || node.time === 0) return false;
      const gap = Math.abs(copy.start - start - node.time);
      return gap <= dag.epsilon || Math.abs(gap - Math.round(gap / cycle) * cycle) <= dag.epsilon;
    };
    chain.push(copy);
    // Whatever a copy waited for was placed before it, so one pass backwards finds the whole chain.
    let before = copy.start > copy.readyAt ? at - 1 : -1;
    while (before >= 0 && !isBlocker(copies[before]!)) before--;
    at = before >= 0 || !copy.lastInput ? before : copies.lastIndexOf(copy.lastInput, at);
  }
  counter.spent += copies.length;
  return chain;
}
