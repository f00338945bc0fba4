// A mapping is a candidate plan without its times: which tasks are in which clusters, and in what order. The search
// changes mappings, and timetable/timetabler.ts gives each one its times. A node is a task of the graph.
import { type DagEdge, byLongestPath, type Dag, type DagNode } from "./graph/dag.ts";

/** For each node of the graph, by its index, the clusters that have a copy of it. */
export type ClustersByNode = readonly (readonly number[])[];

/** Every decision in a plan except the times. */
export interface Mapping {
  readonly clustersOf: ClustersByNode;
  /** The replicas that each cluster requests. A cluster gets more if it needs them, and fewer if others need them. */
  readonly replicas: readonly number[];
  /** The order in which the nodes are given their times. Every node comes after its inputs. */
  readonly order: readonly DagNode[];
  /** For each node, a time before which it may not start. The list is empty if no node is delayed. */
  readonly notBefore: readonly number[];
}

/** A mapping that requests no replicas and has its nodes in `priorityOrder`. `dag` is the graph. */
export function mappingOf(dag: Dag, clustersOf: ClustersByNode): Mapping {
  let count = 0;
  for (const clusters of clustersOf) for (const cluster of clusters) count = Math.max(count, cluster + 1);
  const replicas = new Array<number>(count).fill(0);
  return { clustersOf, replicas, order: priorityOrder(dag, clustersOf), notBefore: [] };
}

/**
 * Sorts the nodes by their longest path to the end of the graph, longest first. An edge's time counts only if its value
 * must be sent to another cluster.
 */
export function priorityOrder(dag: Dag, clustersOf: ClustersByNode): DagNode[] {
  return byLongestPath(dag, ({ from, to, time }) =>
    clustersOf[to.index]!.every((cluster) => hasCluster(clustersOf[from.index]!, cluster)) ? 0 : time,
  );
}

/** The same as `includes`. The search spends much of its time here, and V8 inlines this loop but not `includes`. */
export function hasCluster(clusters: readonly number[], cluster: number): boolean {
  for (let i = 0; i < clusters.length; i++) if (clusters[i] === cluster) return true;
  return false;
}

/**
 * Several edges may carry the same value, which is sent into a cluster only once. Returns the edge that is used for
 * that transfer: the quickest of those whose consumer is in the cluster.
 */
export function carrierEdge(edge: DagEdge, cluster: number, clustersOf: ClustersByNode): DagEdge {
  // `sameValue` lists those edges, quickest first.
  return edge.sameValue?.find((other) => clustersOf[other.to.index]!.includes(cluster)) ?? edge;
}

/** Merges the second cluster of each pair into the first. No cluster may be in two pairs. */
export function mergeClusters(mapping: Mapping, pairs: readonly (readonly [number, number])[]): Mapping {
  const into = new Map(pairs.map(([kept, removed]) => [removed, kept]));
  const clustersOf = mapping.clustersOf.map((clusters) =>
    clusters.some((cluster) => into.has(cluster))
      ? [...new Set(clusters.map((each) => into.get(each) ?? each))]
      : clusters,
  );
  return { clustersOf, replicas: mapping.replicas.map(() => 0), order: mapping.order, notBefore: [] };
}

/** Renumbers the clusters so that none is empty. */
export function compactClusters({ clustersOf, replicas, order, notBefore }: Mapping): Mapping {
  const used = [...new Set(clustersOf.flat())];
  const numbers = new Map(used.map((cluster, number) => [cluster, number]));
  const renumbered = clustersOf.map((clusters) => clusters.map((cluster) => numbers.get(cluster)!));
  return { clustersOf: renumbered, replicas: used.map((cluster) => replicas[cluster]!), order, notBefore };
}
