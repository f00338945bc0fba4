// A move that inserts idle time into a timetable, for anneal.ts. Starting every task early is not always best, because
// the first task of the next item may take the very time that the last task of this item needs.
import type { Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import type { Solution } from "../timetable/timetabler.ts";

/**
 * `copy` is one task in one cluster. If it starts late because tasks of later items have the processor, this returns
 * the earliest start of each task (`notBefore`), with those tasks delayed. Otherwise it returns nothing.
 */
export function delaysFor({ dag, period }: Problem, current: Solution, copy: PlacedCopy): number[] | undefined {
  if (copy.start <= copy.readyAt) return undefined;
  // Each replica gets an item once in every cycle.
  const cycle = current.mapping.replicas[copy.cluster]! * period;
  const earlier = current.copies.filter(({ cluster, start }) => cluster === copy.cluster && start < copy.readyAt);
  for (const { start, node } of earlier) {
    // The end of the time that the copy wanted, counted from the arrival of the item that is `cycles` cycles later.
    const cycles = Math.ceil((copy.readyAt - start - node.time + dag.epsilon) / cycle);
    const wantedEnd = copy.readyAt + copy.node.time - cycles * cycle;
    if (cycles < 1 || wantedEnd <= start + dag.epsilon) continue;
    const notBefore = dag.nodes.map(({ index }) => current.mapping.notBefore[index] ?? 0);
    for (const other of earlier) if (other.start >= start) notBefore[other.node.index] = wantedEnd;
    return notBefore;
  }
  return undefined;
}
