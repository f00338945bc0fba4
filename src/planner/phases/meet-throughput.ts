// Phase 1 of the heuristic in three-phases.ts, which meets the throughput as if there were unlimited processors. A
// cluster's cycle is the time between two items of one replica, and each of its transfers must fit into that time. The
// period is the time between two items of the stream. A node is a task of the graph, and the result is a mapping, which
// says which tasks are in which clusters.
import type { DagEdge, DagNode } from "../graph/dag.ts";
import { compactClusters, type Mapping, mappingOf } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import { replicasFor } from "../timetable/demand.ts";

/** Tasks of a larger cluster are not duplicated, because the copies would rarely pay off and finding them is slow. */
const DUPLICATED_TASKS_MAX = 64;

interface PartialCluster {
  readonly index: number;
  readonly nodes: Set<DagNode>;
  /** The processor time of the cluster's tasks for one item. */
  load: number;
  /** Whether the cluster has a task that takes items in order, and so cannot be replicated. */
  hasOrdered: boolean;
}

/** For each node, by its index, the clusters that have a copy of it. */
type ClusterLists = PartialCluster[][];

/**
 * Each task begins as a cluster with the replicas that its time needs. A transfer that is longer than the cycle at
 * either end is then removed, by merging its two clusters or by duplicating its producer. If neither is allowed, the
 * clusters get more replicas later.
 */
export function meetThroughput(problem: Problem): Mapping {
  const { dag } = problem;
  const clustersOf = dag.nodes.map((node): PartialCluster[] => [
    { index: node.index, nodes: new Set([node]), load: node.time, hasOrdered: node.ordered },
  ]);
  for (const edge of dag.edges.toSorted((a, b) => b.time - a.time))
    for (const receiver of [...clustersOf[edge.to.index]!])
      if (!clustersOf[edge.from.index]!.includes(receiver) && receiver.nodes.size > 0)
        removeSlowTransfer(problem, clustersOf, edge, receiver);
  // The search measures its effort with this counter. This phase counts as ten visits to each task and edge.
  problem.counter.spent += 10 * dag.size;
  const numbers = clustersOf.map((clusters) => clusters.map((cluster) => cluster.index));
  return compactClusters(mappingOf(dag, numbers));
}

function removeSlowTransfer(problem: Problem, clustersOf: ClusterLists, edge: DagEdge, receiver: PartialCluster): void {
  const cycleOf = ({ hasOrdered, load }: PartialCluster): number =>
    (hasOrdered ? 1 : replicasFor(problem, load)) * problem.period;
  const sender = clustersOf[edge.from.index]!.reduce((a, b) => (cycleOf(b) > cycleOf(a) ? b : a));
  if (edge.time <= Math.min(cycleOf(sender), cycleOf(receiver))) return;
  // `replicasFor` gives the replicas that a load needs to keep up with the rate.
  const fits = (load: number, hasOrdered: boolean): boolean => !hasOrdered || replicasFor(problem, load) === 1;
  const canMerge = fits(sender.load + receiver.load, sender.hasOrdered || receiver.hasOrdered);
  const copies = ancestorsToCopy(edge.from, sender, receiver);
  const copiedLoad = copies?.reduce((load, node) => load + node.time, 0) ?? Infinity;
  const canDuplicate = copies !== undefined && fits(receiver.load + copiedLoad, receiver.hasOrdered);
  // Merging would queue the consumer behind the producer's other consumers, while a duplicate lets them run in
  // parallel.
  const keepsParallelism = edge.from.outputs.some(({ to }) => sender.nodes.has(to)) && copiedLoad < edge.time;
  if (canDuplicate && (keepsParallelism || !canMerge)) for (const node of copies) addCopy(clustersOf, node, receiver);
  else if (canMerge) {
    const [small, large] = sender.nodes.size < receiver.nodes.size ? [sender, receiver] : [receiver, sender];
    for (const node of small.nodes) {
      clustersOf[node.index] = clustersOf[node.index]!.filter((cluster) => cluster !== small);
      addCopy(clustersOf, node, large);
    }
    small.nodes.clear();
  }
}

function addCopy(clustersOf: ClusterLists, node: DagNode, cluster: PartialCluster): void {
  if (cluster.nodes.has(node)) return;
  clustersOf[node.index]!.push(cluster);
  cluster.nodes.add(node);
  cluster.load += node.time;
  cluster.hasOrdered ||= node.ordered;
}

/**
 * The producer and its ancestors in its cluster. If only the producer were duplicated, its inputs would need transfers.
 * Returns undefined if they cannot all be duplicated.
 */
function ancestorsToCopy(producer: DagNode, sender: PartialCluster, receiver: PartialCluster): DagNode[] | undefined {
  if (sender.nodes.size > DUPLICATED_TASKS_MAX) return undefined;
  const found = new Set([producer]);
  for (const node of found) {
    if (!node.duplicable) return undefined;
    for (const { from } of node.inputs) if (sender.nodes.has(from) && !receiver.nodes.has(from)) found.add(from);
  }
  return [...found];
}
