import type { Placement, Transfer } from "../planner/index.ts";
import { INPUT, refsOf, type Graph } from "../workflow/graph.ts";
import { link, sourcesOf } from "../workflow/readiness.ts";
import type { Duty } from "./letters.ts";

/** What a stream needs of a plan. Starts are in seconds. */
export type Arrangement = Placement & { readonly transfers?: readonly Transfer[] };

/** A cluster that another sends a step's result to. */
export interface Feed {
  cluster: number;
  /** If not, it only has to come after the step. */
  needsValue: boolean;
}

export interface ClusterBrief {
  duties: Duty[];
  takesInput: boolean;
  /** By step. */
  recipients: Map<number, Feed[]>;
}

/** Turns a plan into what each cluster runs, and whom it sends what. */
export function assignmentsOf(graph: Graph, { clusters, transfers = [] }: Arrangement): ClusterBrief[] {
  const { before } = link(graph);
  const indexes = new Map(graph.steps.map(({ name }, index) => [name, index]));
  const duties = clusters.map(
    ({ tasks }) =>
      new Map(
        tasks.map(({ id, start = 0 }): [number, Duty] => {
          const step = indexes.get(id)!;
          return [step, { step, start: 1000 * start, outputs: [] }];
        }),
      ),
  );
  const briefs = duties.map((clusterSteps): ClusterBrief => ({
    duties: [...clusterSteps.values()],
    takesInput: clusterSteps.has(INPUT),
    recipients: new Map(),
  }));
  const senders = new Map(transfers.map((transfer) => [`${indexes.get(transfer.from)}>${transfer.toCluster}`, transfer.fromCluster]));
  const firstClusterOf = (step: number): number => duties.findIndex((clusterSteps) => clusterSteps.has(step));

  duties.forEach((clusterSteps, cluster) => {
    const needed = new Set([...clusterSteps.keys()].flatMap((step) => sourcesOf(graph.steps[step]!)));
    for (const source of new Set([...clusterSteps.keys()].flatMap((step) => before[step]!))) {
      if (clusterSteps.has(source)) continue;
      const sender = senders.get(`${source}>${cluster}`) ?? firstClusterOf(source);
      const { recipients } = briefs[sender]!;
      recipients.set(source, [...(recipients.get(source) ?? []), { cluster, needsValue: needed.has(source) }]);
      const duty = duties[sender]!.get(source)!;
      duty.sends = needed.has(source) ? "value" : (duty.sends ?? "token");
    }
  });
  refsOf(graph.output).forEach(({ step }, index) => duties[firstClusterOf(step)]!.get(step)!.outputs.push(index));
  return briefs;
}

/** Needs no measurement: the whole graph on every processor, but for the scans, which share one of their own. */
export function safePlan({ steps }: Graph, processors: number): Arrangement {
  const tasks = steps.map(({ name, verb }) => ({ id: name, ordered: verb === "scan" }));
  const scans = tasks.filter(({ ordered }) => ordered);
  if (scans.length === 0 || processors === 1) return { clusters: [{ replicas: processors, tasks }] };
  return {
    clusters: [
      { replicas: processors - 1, tasks: tasks.filter(({ ordered }) => !ordered) },
      { replicas: 1, tasks: scans },
    ],
  };
}
