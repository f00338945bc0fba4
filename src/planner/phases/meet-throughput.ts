import type { Arc, Node } from "../graph/dag.ts";
import { compacted, type Mapping, mappingOf } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import { replicasFor } from "../timetable/demand.ts";

/** A larger cluster is not weighed for duplication: the copies would rarely pay, and finding them is slow. */
const DUPLICATED_TASKS_MAX = 64;

interface Group {
  readonly number: number;
  readonly nodes: Set<Node>;
  load: number;
  pinned: boolean;
}

/**
 * Phase 1: meet the throughput on unlimited processors. Each task begins as a cluster with the replicas that its
 * time needs. A transfer that outlasts the cycle at either end is then removed, by clustering its ends or by
 * duplicating its producer, unless more replicas are the only way to keep up.
 */
export function meetThroughput(problem: Problem): Mapping {
  const { dag } = problem;
  const homes = dag.nodes.map((node): Group[] => [
    { number: node.index, nodes: new Set([node]), load: node.time, pinned: node.ordered },
  ]);
  const cycleOf = (group: Group): number => (group.pinned ? 1 : replicasFor(problem, group.load)) * problem.period;
  for (const arc of dag.arcs.toSorted((a, b) => b.time - a.time))
    for (const receiver of [...homes[arc.to.index]!]) {
      const senders = homes[arc.from.index]!;
      if (senders.includes(receiver) || receiver.nodes.size === 0) continue;
      const sender = senders.reduce((a, b) => (cycleOf(b) > cycleOf(a) ? b : a));
      if (arc.time > Math.min(cycleOf(sender), cycleOf(receiver)))
        removeTransfer(problem, homes, arc, sender, receiver);
    }
  problem.meter.steps += 10 * dag.size;
  const numbers = homes.map((home) => home.map((group) => group.number));
  return compacted(mappingOf(dag, numbers));
}

function removeTransfer(problem: Problem, homes: Group[][], arc: Arc, sender: Group, receiver: Group): void {
  const fits = (load: number, pinned: boolean): boolean => !pinned || replicasFor(problem, load) === 1;
  const canCluster = fits(sender.load + receiver.load, sender.pinned || receiver.pinned);
  const copies = ancestorsToCopy(arc.from, sender, receiver);
  const copiedLoad = copies?.reduce((load, node) => load + node.time, 0) ?? Infinity;
  const canDuplicate = copies !== undefined && fits(receiver.load + copiedLoad, receiver.pinned);
  // Clustering would queue the consumer behind the producer's other consumers; a copy lets them run side by side.
  const keepsParallelism = arc.from.outputs.some(({ to }) => sender.nodes.has(to)) && copiedLoad < arc.time;
  if (canDuplicate && (keepsParallelism || !canCluster)) for (const node of copies) join(homes, node, receiver);
  else if (canCluster) {
    const [small, large] = sender.nodes.size < receiver.nodes.size ? [sender, receiver] : [receiver, sender];
    for (const node of small.nodes) {
      homes[node.index] = homes[node.index]!.filter((group) => group !== small);
      join(homes, node, large);
    }
    small.nodes.clear();
  }
}

function join(homes: Group[][], node: Node, group: Group): void {
  if (group.nodes.has(node)) return;
  homes[node.index]!.push(group);
  group.nodes.add(node);
  group.load += node.time;
  group.pinned ||= node.ordered;
}

/** The producer and its ancestors in its cluster, whose transfers a lone copy would bring back. */
function ancestorsToCopy(producer: Node, sender: Group, receiver: Group): Node[] | undefined {
  if (sender.nodes.size > DUPLICATED_TASKS_MAX) return undefined;
  const found = new Set([producer]);
  for (const node of found) {
    if (!node.duplicable) return undefined;
    for (const { from } of node.inputs) if (sender.nodes.has(from) && !receiver.nodes.has(from)) found.add(from);
  }
  return [...found];
}
