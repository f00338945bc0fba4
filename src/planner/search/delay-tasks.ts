// Inserts idle time into a timetable, as one of the changes that the search in anneal.ts tries. Starting every task
// early is not always best, because the first task of the next item may take the very time that the last task of this
// item needs.
import type { Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import type { Solution } from "../timetable/timetabler.ts";

/**
 * `copy` is one task (`node`) in one cluster of the timetable `current`. If it starts after its inputs are ready
 * (`readyAt`) because tasks of later items have the processor, this returns the earliest start of each task
 * (`notBefore`), with those tasks delayed. Otherwise it returns nothing.
 */
export function delaysFor({ dag, period }: Problem, current: Solution, copy: PlacedCopy): number[] | undefined {
  if (copy.start <= copy.readyAt) return undefined;
  // The period is the time between two items, so each replica gets an item once in every cycle.
  const cycle = current.mapping.replicas[copy.cluster]! * period;
  const earlier = current.copies.filter(({ cluster, start }) => cluster === copy.cluster && start < copy.readyAt);
  for (const { start, node } of earlier) {
    // This earlier task runs again in every cycle. Its first repetition that ends after the copy is ready comes
    // `cycles` cycles later. `wantedEnd` is when the copy would end if it started at once, counted from the arrival of
    // that later item. `epsilon` allows for rounding errors.
    const cycles = Math.ceil((copy.readyAt - start - node.time + dag.epsilon) / cycle);
    const wantedEnd = copy.readyAt + copy.node.time - cycles * cycle;
    // Skip the task if that repetition is for the same item, or starts only after the copy would end.
    if (cycles < 1 || wantedEnd <= start + dag.epsilon) continue;
    const notBefore = dag.nodes.map(({ index }) => current.mapping.notBefore[index] ?? 0);
    for (const other of earlier) if (other.start >= start) notBefore[other.node.index] = wantedEnd;
    return notBefore;
  }
  return undefined;
}
