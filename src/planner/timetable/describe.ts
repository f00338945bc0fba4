import { latencyBound, processorBound, throughputBound } from "../bounds.ts";
import type { Problem } from "../problem.ts";
import type { Bottleneck, Plan } from "../types.ts";
import { Demand } from "./demand.ts";
import type { Schedule } from "./timetabler.ts";

interface Limit extends Bottleneck {
  readonly rate: number;
}

/** A schedule as users see it: plain data, clusters by their first start, with its rates and bounds. */
export function describe({ dag, processors, ports }: Problem, found: Schedule, throughput: number): Plan {
  const copies = found.copies.toSorted((a, b) => a.start - b.start || a.end - b.end);
  const used = [...new Set(copies.map((copy) => copy.cluster))];
  const numbers = new Map(used.map((cluster, number) => [cluster, number]));
  const clusters = used.map((cluster) => ({
    replicas: found.mapping.replicas[cluster]!,
    tasks: [] as { id: string; start: number }[],
    demand: new Demand(),
  }));
  const computation: Limit[] = [];
  const communication: Limit[] = [];
  for (const { node, cluster: home, start } of copies) {
    const cluster = numbers.get(home)!;
    clusters[cluster]!.tasks.push({ id: node.id, start });
    clusters[cluster]!.demand.addTask(node);
    if (node.ordered) computation.push({ kind: "ordered", cluster, tasks: [node.id], rate: 1 / node.span });
  }
  const transfers = found.deliveries.map(({ arc, source, cluster: target, start }) => {
    const [fromCluster, toCluster] = [numbers.get(source.cluster)!, numbers.get(target)!];
    const [sender, receiver] = [clusters[fromCluster]!, clusters[toCluster]!];
    sender.demand.addTransfer(arc.time, arc.send);
    receiver.demand.addTransfer(arc.time, arc.receive);
    const cluster = sender.replicas <= receiver.replicas ? fromCluster : toCluster;
    const rate = clusters[cluster]!.replicas / arc.time;
    communication.push({ kind: "transfer", cluster, tasks: [arc.from.id, arc.to.id], rate });
    return { from: arc.from.id, to: arc.to.id, fromCluster, toCluster, start };
  });
  for (const [cluster, { replicas, demand }] of clusters.entries()) {
    computation.push({ kind: "processor", cluster, tasks: [], rate: replicas / demand.load });
    communication.push({ kind: "ports", cluster, tasks: [], rate: (replicas * ports) / demand.traffic });
  }
  const limit = lowest([...computation, ...communication]);
  const mostThroughput = throughputBound(dag, processors).rate;
  return {
    throughput,
    latency: found.latency,
    processors: clusters.reduce((total, cluster) => total + cluster.replicas, 0),
    clusters: clusters.map(({ replicas, tasks, demand }) => ({
      replicas,
      utilisation: Math.min(1, (demand.load * throughput) / replicas),
      portUtilisation: Math.min(1, (demand.traffic * throughput) / (replicas * ports)),
      tasks,
    })),
    transfers: transfers.sort((a, b) => a.start - b.start),
    computationRate: lowest(computation)?.rate ?? null,
    communicationRate: lowest(communication)?.rate ?? null,
    bottleneck: limit ? { kind: limit.kind, cluster: limit.cluster, tasks: limit.tasks } : null,
    bounds: {
      latency: latencyBound({ dag, processors, ports }),
      throughput: mostThroughput < Infinity ? mostThroughput : null,
      processors: processorBound(dag, 1 / throughput),
    },
  };
}

function lowest(limits: readonly Limit[]): Limit | undefined {
  let least: Limit | undefined;
  for (const limit of limits) if (limit.rate < (least?.rate ?? Infinity)) least = limit;
  return least;
}
