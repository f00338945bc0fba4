import type { Node } from "../graph/dag.ts";
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Delivery } from "../timetable/board.ts";
import { Demand, replicasFor } from "../timetable/demand.ts";
import { fitTransfer } from "../timetable/site.ts";

export interface ListOptions {
  readonly order: readonly Node[];
  readonly clusters: number;
  /** Each cluster's replicas. Without them, one item is planned alone and clusters grow as they fill. */
  readonly replicas?: readonly number[];
  /** How much a transfer counts against a cluster beyond its delay. It keeps families of tasks together. */
  readonly stickiness: number;
  /** Tasks without inputs that each cluster runs for itself, when it first needs them. */
  readonly everywhere: ReadonlySet<Node>;
}

/** Gives each task in turn to the cluster where it can start first. Returns nothing if one finds no room. */
export function listSchedule(problem: Problem, options: ListOptions): Mapping | undefined {
  const { board, dag, period } = problem;
  const { order, clusters, replicas, everywhere } = options;
  const homes: number[][] = dag.nodes.map(() => []);
  const tally = new Tally(problem, clusters, replicas);
  board.clear();
  for (let cluster = 0; cluster < clusters; cluster++)
    board.site(cluster).reset((replicas?.[cluster] ?? Infinity) * period, 0);
  const place = (node: Node, cluster: number): boolean => {
    const booked = board.deliveries.length;
    homes[node.index]!.push(cluster);
    if (!board.place(node, cluster, homes, 0)) return false;
    tally.add(node, cluster, board.deliveries.slice(booked));
    return true;
  };
  for (const node of order) {
    if (everywhere.has(node)) continue;
    const cluster = bestCluster(problem, node, tally, options);
    if (cluster === undefined) return undefined;
    for (const { from } of node.inputs)
      if (everywhere.has(from) && !board.copyIn(from, cluster) && !place(from, cluster)) return undefined;
    if (!place(node, cluster)) return undefined;
  }
  return { homes, replicas: replicas ?? tally.demands.map(() => 0), order, notBefore: [] };
}

/** The demand on each cluster so far, and the processors left for clusters to grow into. */
class Tally {
  readonly demands: Demand[];
  private readonly problem: Problem;
  private readonly fixed: readonly number[] | undefined;
  private readonly needs: number[];
  private spare: number;

  constructor(problem: Problem, clusters: number, fixed: readonly number[] | undefined) {
    this.demands = Array.from({ length: clusters }, () => new Demand());
    this.problem = problem;
    this.fixed = fixed;
    this.needs = this.demands.map(() => 0);
    this.spare = problem.processors;
  }

  isOpenTo(node: Node, cluster: number): boolean {
    const { demands, fixed, needs } = this;
    const demand = demands[cluster]!;
    // One empty cluster is as good as the next.
    if (demand.tasks === 0 && cluster > 0 && demands[cluster - 1]!.tasks === 0)
      if (fixed?.[cluster] === fixed?.[cluster - 1]) return false;
    const needed = fixed?.[cluster] ?? Math.max(needs[cluster]!, replicasFor(this.problem, demand.load + node.time));
    if (needed > 1 && (node.ordered || demand.pinned)) return false;
    return fixed !== undefined || needed - needs[cluster]! <= Math.max(0, this.spare);
  }

  add(node: Node, cluster: number, deliveries: readonly Delivery[]): void {
    const demand = this.demands[cluster]!;
    demand.addTask(node);
    for (const { arc, source } of deliveries) {
      demand.addTransfer(arc.time, arc.receive);
      this.demands[source.cluster]!.addTransfer(arc.time, arc.send);
      this.recount(source.cluster);
    }
    this.recount(cluster);
  }

  private recount(cluster: number): void {
    const need = this.demands[cluster]!.replicas(this.problem);
    this.spare -= need - this.needs[cluster]!;
    this.needs[cluster] = need;
  }
}

function bestCluster(problem: Problem, node: Node, tally: Tally, options: ListOptions): number | undefined {
  let best: number | undefined;
  let bestScore = Infinity;
  problem.meter.steps += tally.demands.length >> 1;
  for (let cluster = 0; cluster < tally.demands.length; cluster++) {
    if (!tally.isOpenTo(node, cluster)) continue;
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
function score(problem: Problem, node: Node, cluster: number, options: ListOptions, askPorts: boolean): number {
  const { board, meter, ports } = problem;
  const site = board.site(cluster);
  let ready = 0;
  let traffic = 0;
  let firstSent = Infinity;
  for (const arc of node.inputs) {
    if (options.everywhere.has(arc.from)) {
      const { time, span } = arc.from;
      ready = Math.max(ready, board.copyIn(arc.from, cluster)?.end ?? site.fitWork(0, time) + span);
      continue;
    }
    const source = board.copyOf(arc.from)!;
    const delivered = board.delivered(arc, cluster);
    if (source.cluster === cluster) ready = Math.max(ready, source.end);
    else if (delivered) ready = Math.max(ready, delivered.start + delivered.arc.time);
    else {
      const start = askPorts ? fitTransfer(arc, board.site(source.cluster), site, source.end) : source.end;
      ready = Math.max(ready, start + arc.time);
      firstSent = Math.min(firstSent, start);
      traffic += arc.time;
    }
  }
  meter.steps += 2 + node.inputs.length * (askPorts ? 3 : 1);
  if (traffic > 0) ready = Math.max(ready, firstSent + traffic / ports);
  return site.fitWork(ready, node.time) + options.stickiness * traffic;
}
