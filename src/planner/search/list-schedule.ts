import type { DagNode } from "../graph/dag.ts";
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { TimedTransfer } from "../timetable/builder.ts";
import { ClusterDemand, replicasFor } from "../timetable/demand.ts";
import { fitTransfer } from "../timetable/cluster-resources.ts";

export interface ListScheduleOptions {
  readonly order: readonly DagNode[];
  readonly clusters: number;
  /** Each cluster's replicas. Without them, one item is planned alone and clusters grow as they fill. */
  readonly replicas?: readonly number[];
  /** How much a transfer counts against a cluster beyond its delay. It keeps families of tasks together. */
  readonly transferPenalty: number;
  /** Tasks without inputs that each cluster runs for itself, when it first needs them. */
  readonly localRoots: ReadonlySet<DagNode>;
}

/** Gives each task in turn to the cluster where it can start first. Returns nothing if one finds no room. */
export function listSchedule(problem: Problem, options: ListScheduleOptions): Mapping | undefined {
  const { builder, dag, period } = problem;
  const { order, clusters, replicas, localRoots } = options;
  const clustersOf: number[][] = dag.nodes.map(() => []);
  const tracker = new DemandTracker(problem, clusters, replicas);
  builder.clear();
  for (let cluster = 0; cluster < clusters; cluster++)
    builder.resourcesOf(cluster).reset((replicas?.[cluster] ?? Infinity) * period, 0);
  const place = (node: DagNode, cluster: number): boolean => {
    const firstNew = builder.transfers.length;
    clustersOf[node.index]!.push(cluster);
    if (!builder.place(node, cluster, clustersOf, 0)) return false;
    tracker.add(node, cluster, builder.transfers.slice(firstNew));
    return true;
  };
  for (const node of order) {
    if (localRoots.has(node)) continue;
    const cluster = bestCluster(problem, node, tracker, options);
    if (cluster === undefined) return undefined;
    for (const { from } of node.inputs)
      if (localRoots.has(from) && !builder.copyIn(from, cluster) && !place(from, cluster)) return undefined;
    if (!place(node, cluster)) return undefined;
  }
  return { clustersOf, replicas: replicas ?? tracker.demands.map(() => 0), order, notBefore: [] };
}

/** The demand on each cluster so far, and the processors left for clusters to grow into. */
class DemandTracker {
  readonly demands: ClusterDemand[];
  private readonly problem: Problem;
  private readonly fixed: readonly number[] | undefined;
  private readonly needs: number[];
  private spare: number;

  constructor(problem: Problem, clusters: number, fixed: readonly number[] | undefined) {
    this.demands = Array.from({ length: clusters }, () => new ClusterDemand());
    this.problem = problem;
    this.fixed = fixed;
    this.needs = this.demands.map(() => 0);
    this.spare = problem.processors;
  }

  hasRoomFor(node: DagNode, cluster: number): boolean {
    const { demands, fixed, needs } = this;
    const demand = demands[cluster]!;
    // One empty cluster is as good as the next.
    if (demand.taskCount === 0 && cluster > 0 && demands[cluster - 1]!.taskCount === 0)
      if (fixed?.[cluster] === fixed?.[cluster - 1]) return false;
    const needed = fixed?.[cluster] ?? Math.max(needs[cluster]!, replicasFor(this.problem, demand.load + node.time));
    if (needed > 1 && (node.ordered || demand.hasOrdered)) return false;
    return fixed !== undefined || needed - needs[cluster]! <= Math.max(0, this.spare);
  }

  add(node: DagNode, cluster: number, transfers: readonly TimedTransfer[]): void {
    const demand = this.demands[cluster]!;
    demand.addTask(node);
    for (const { edge, source } of transfers) {
      demand.addTransfer(edge.time, edge.receive);
      this.demands[source.cluster]!.addTransfer(edge.time, edge.send);
      this.recount(source.cluster);
    }
    this.recount(cluster);
  }

  private recount(cluster: number): void {
    const need = this.demands[cluster]!.minReplicas(this.problem);
    this.spare -= need - this.needs[cluster]!;
    this.needs[cluster] = need;
  }
}

function bestCluster(
  problem: Problem,
  node: DagNode,
  tracker: DemandTracker,
  options: ListScheduleOptions,
): number | undefined {
  let best: number | undefined;
  let bestScore = Infinity;
  problem.counter.steps += tracker.demands.length >> 1;
  for (let cluster = 0; cluster < tracker.demands.length; cluster++) {
    if (!tracker.hasRoomFor(node, cluster)) continue;
    // Asking the ports is slow, so only a cluster that could win without them is asked.
    if (score(problem, node, cluster, options, false) >= bestScore) continue;
    const exact = score(problem, node, cluster, options, true);
    if (exact >= bestScore) continue;
    best = cluster;
    bestScore = exact;
  }
  return best;
}

/** When the task could start in the cluster, plus the penalty for its transfers. Books nothing. */
function score(
  problem: Problem,
  node: DagNode,
  cluster: number,
  options: ListScheduleOptions,
  checkPorts: boolean,
): number {
  const { builder, counter, ports } = problem;
  const resources = builder.resourcesOf(cluster);
  let ready = 0;
  let traffic = 0;
  let firstSent = Infinity;
  for (const edge of node.inputs) {
    if (options.localRoots.has(edge.from)) {
      const { time, duration } = edge.from;
      ready = Math.max(ready, builder.copyIn(edge.from, cluster)?.end ?? resources.fitWork(0, time) + duration);
      continue;
    }
    const source = builder.lastCopyOf(edge.from)!;
    const transfer = builder.findTransfer(edge, cluster);
    if (source.cluster === cluster) ready = Math.max(ready, source.end);
    else if (transfer) ready = Math.max(ready, transfer.start + transfer.edge.time);
    else {
      const start = checkPorts
        ? fitTransfer(edge, builder.resourcesOf(source.cluster), resources, source.end)
        : source.end;
      ready = Math.max(ready, start + edge.time);
      firstSent = Math.min(firstSent, start);
      traffic += edge.time;
    }
  }
  counter.steps += 2 + node.inputs.length * (checkPorts ? 3 : 1);
  if (traffic > 0) ready = Math.max(ready, firstSent + traffic / ports);
  return resources.fitWork(ready, node.time) + options.transferPenalty * traffic;
}
