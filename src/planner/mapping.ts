import { type DagEdge, byLongestPath, type Dag, type DagNode } from "./graph/dag.ts";

/** For each node, by index, the clusters that hold a copy of it. */
export type ClustersByNode = readonly (readonly number[])[];

/** Every decision in a plan but the times, which the timetabler derives from it. */
export interface Mapping {
  readonly clustersOf: ClustersByNode;
  /** For each cluster, the replicas it would like. It gets more if it needs them, and fewer if others do. */
  readonly replicas: readonly number[];
  /** Who chooses a time first. Every node comes after its inputs. */
  readonly order: readonly DagNode[];
  /** For each node, a time before which it leaves the processor to others. Empty if none is held back. */
  readonly notBefore: readonly number[];
}

/** A mapping with no wishes about replicas, and the longest path ahead first. */
export function mappingOf(dag: Dag, clustersOf: ClustersByNode): Mapping {
  let count = 0;
  for (const clusters of clustersOf) for (const cluster of clusters) count = Math.max(count, cluster + 1);
  return {
    clustersOf,
    replicas: new Array<number>(count).fill(0),
    order: priorityOrder(dag, clustersOf),
    notBefore: [],
  };
}

export function priorityOrder(dag: Dag, clustersOf: ClustersByNode): DagNode[] {
  return byLongestPath(dag, (edge) => (needsTransfer(edge, clustersOf) ? edge.time : 0));
}

/** `includes`, which V8 calls out for; this loop it inlines, and the search spends much of its time here. */
export function hasCluster(clusters: readonly number[], cluster: number): boolean {
  for (let i = 0; i < clusters.length; i++) if (clusters[i] === cluster) return true;
  return false;
}

/** Whether some copy of the arc's consumer has no producer beside it. */
function needsTransfer({ from, to }: DagEdge, clustersOf: ClustersByNode): boolean {
  return clustersOf[to.index]!.some((cluster) => !clustersOf[from.index]!.includes(cluster));
}

/** The arc whose transfer brings this arc's value into the cluster: the quickest that has a consumer there. */
export function carrierEdge(edge: DagEdge, cluster: number, clustersOf: ClustersByNode): DagEdge {
  return edge.sameValue?.find((other) => clustersOf[other.to.index]!.includes(cluster)) ?? edge;
}

/** Pours the second cluster of each pair into the first. No cluster may be in two pairs. */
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
  return {
    clustersOf: clustersOf.map((clusters) => clusters.map((cluster) => numbers.get(cluster)!)),
    replicas: used.map((cluster) => replicas[cluster]!),
    order,
    notBefore,
  };
}
