import type { DagEdge, DagNode } from "../graph/dag.ts";
import { compactClusters, type Mapping, mappingOf } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import { replicasFor } from "../timetable/demand.ts";

/** A larger cluster is not weighed for duplication: the copies would rarely pay, and finding them is slow. */
const DUPLICATED_TASKS_MAX = 64;

interface PartialCluster {
  readonly index: number;
  readonly nodes: Set<DagNode>;
  load: number;
  hasOrdered: boolean;
}

/**
 * Phase 1: meet the throughput on unlimited processors. Each task begins as a cluster with the replicas that its
 * time needs. A transfer that outlasts the cycle at either end is then removed, by clustering its ends or by
 * duplicating its producer, unless more replicas are the only way to keep up.
 */
export function meetThroughput(problem: Problem): Mapping {
  const { dag } = problem;
  const clustersOf = dag.nodes.map((node): PartialCluster[] => [
    { index: node.index, nodes: new Set([node]), load: node.time, hasOrdered: node.ordered },
  ]);
  const cycleOf = (cluster: PartialCluster): number =>
    (cluster.hasOrdered ? 1 : replicasFor(problem, cluster.load)) * problem.period;
  for (const edge of dag.edges.toSorted((a, b) => b.time - a.time))
    for (const receiver of [...clustersOf[edge.to.index]!]) {
      const senders = clustersOf[edge.from.index]!;
      if (senders.includes(receiver) || receiver.nodes.size === 0) continue;
      const sender = senders.reduce((a, b) => (cycleOf(b) > cycleOf(a) ? b : a));
      if (edge.time > Math.min(cycleOf(sender), cycleOf(receiver)))
        removeTransfer(problem, clustersOf, edge, sender, receiver);
    }
  problem.counter.steps += 10 * dag.size;
  const numbers = clustersOf.map((clusters) => clusters.map((cluster) => cluster.index));
  return compactClusters(mappingOf(dag, numbers));
}

function removeTransfer(
  problem: Problem,
  clustersOf: PartialCluster[][],
  edge: DagEdge,
  sender: PartialCluster,
  receiver: PartialCluster,
): void {
  const fits = (load: number, hasOrdered: boolean): boolean => !hasOrdered || replicasFor(problem, load) === 1;
  const canCluster = fits(sender.load + receiver.load, sender.hasOrdered || receiver.hasOrdered);
  const copies = ancestorsToCopy(edge.from, sender, receiver);
  const copiedLoad = copies?.reduce((load, node) => load + node.time, 0) ?? Infinity;
  const canDuplicate = copies !== undefined && fits(receiver.load + copiedLoad, receiver.hasOrdered);
  // Clustering would queue the consumer behind the producer's other consumers; a copy lets them run side by side.
  const keepsParallelism = edge.from.outputs.some(({ to }) => sender.nodes.has(to)) && copiedLoad < edge.time;
  if (canDuplicate && (keepsParallelism || !canCluster)) for (const node of copies) addCopy(clustersOf, node, receiver);
  else if (canCluster) {
    const [small, large] = sender.nodes.size < receiver.nodes.size ? [sender, receiver] : [receiver, sender];
    for (const node of small.nodes) {
      clustersOf[node.index] = clustersOf[node.index]!.filter((cluster) => cluster !== small);
      addCopy(clustersOf, node, large);
    }
    small.nodes.clear();
  }
}

function addCopy(clustersOf: PartialCluster[][], node: DagNode, cluster: PartialCluster): void {
  if (cluster.nodes.has(node)) return;
  clustersOf[node.index]!.push(cluster);
  cluster.nodes.add(node);
  cluster.load += node.time;
  cluster.hasOrdered ||= node.ordered;
}

/** The producer and its ancestors in its cluster, whose transfers a lone copy would bring back. */
function ancestorsToCopy(producer: DagNode, sender: PartialCluster, receiver: PartialCluster): DagNode[] | undefined {
  if (sender.nodes.size > DUPLICATED_TASKS_MAX) return undefined;
  const found = new Set([producer]);
  for (const node of found) {
    if (!node.duplicable) return undefined;
    for (const { from } of node.inputs) if (sender.nodes.has(from) && !receiver.nodes.has(from)) found.add(from);
  }
  return [...found];
}
