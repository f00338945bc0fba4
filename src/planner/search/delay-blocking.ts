import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import type { Solution } from "../timetable/timetabler.ts";

/**
 * Starting everything early is not always best: the first task of the next item may take the very time that the
 * last task of this one needs. This move holds back whatever a later item does in the way of `copy`.
 */
export function delayBlockingTasks(
  { dag, period }: Problem,
  current: Solution,
  mapping: Mapping,
  copy: PlacedCopy,
): Mapping | undefined {
  if (copy.start <= copy.readyAt) return undefined;
  const cycle = current.mapping.replicas[copy.cluster]! * period;
  const earlier = current.copies.filter(({ cluster, start }) => cluster === copy.cluster && start < copy.readyAt);
  for (const { start, node } of earlier) {
    // The time that the copy wanted, as the item some turns behind sees it.
    const cycles = Math.ceil((copy.readyAt - start - node.time + dag.epsilon) / cycle);
    const wantedEnd = copy.readyAt + copy.node.time - cycles * cycle;
    if (cycles < 1 || wantedEnd <= start + dag.epsilon) continue;
    const notBefore = dag.nodes.map(({ index }) => mapping.notBefore[index] ?? 0);
    for (const other of earlier) if (other.start >= start) notBefore[other.node.index] = wantedEnd;
    return { ...mapping, notBefore };
  }
  return undefined;
}
