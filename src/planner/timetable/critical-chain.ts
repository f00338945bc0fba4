// Finds the critical chain of a solution (a candidate plan with its times). The chain is the critical path with the
// waits for a busy processor included. search/anneal.ts and phases/shorten-path.ts aim their changes at these tasks,
// because they decide the latency. A copy is one task (`node`) in one cluster.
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
    // The period is the time between two items, so a replica's timetable repeats after this time.
    const cycle = mapping.replicas[copy.cluster]! * period;
    /** Whether the other task frees the processor just when `copy` starts, for the same item or for another. */
    const isBlocker = ({ cluster, start, node }: PlacedCopy): boolean => {
      if (cluster !== copy.cluster || node.time === 0) return false;
      const gap = Math.abs(copy.start - start - node.time);
      // For another item the gap is a whole number of cycles. `epsilon` allows for rounding errors.
      return gap <= dag.epsilon || Math.abs(gap - Math.round(gap / cycle) * cycle) <= dag.epsilon;
    };
    chain.push(copy);
    // A copy that starts after its inputs are ready (`readyAt`) may have waited for the processor. Otherwise it waited
    // for the producer of its `lastInput`. Either task comes earlier in `copies`, so the search only goes backwards.
    let before = copy.start > copy.readyAt ? at - 1 : -1;
    while (before >= 0 && !isBlocker(copies[before]!)) before--;
    at = before >= 0 || !copy.lastInput ? before : copies.lastIndexOf(copy.lastInput, at);
  }
  // The search measures its effort with this counter.
  counter.spent += copies.length;
  return chain;
}
