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
  feeds: Map<number, Feed[]>;
}

/** Turns a plan into what each cluster runs, and whom it sends what. */
export function briefsOf(graph: Graph, { clusters, transfers = [] }: Arrangement): ClusterBrief[] {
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
  const briefs = duties.map((own): ClusterBrief => ({
    duties: [...own.values()],
    takesInput: own.has(INPUT),
    feeds: new Map(),
  }));
  const senders = new Map(transfers.map((one) => [`${indexes.get(one.from)}>${one.toCluster}`, one.fromCluster]));
  const homeOf = (step: number): number => duties.findIndex((own) => own.has(step));

  duties.forEach((own, cluster) => {
    const needed = new Set([...own.keys()].flatMap((step) => sourcesOf(graph.steps[step]!)));
    for (const source of new Set([...own.keys()].flatMap((step) => before[step]!))) {
      if (own.has(source)) continue;
      const sender = senders.get(`${source}>${cluster}`) ?? homeOf(source);
      const { feeds } = briefs[sender]!;
      feeds.set(source, [...(feeds.get(source) ?? []), { cluster, needsValue: needed.has(source) }]);
      const duty = duties[sender]!.get(source)!;
      duty.ships = needed.has(source) ? "value" : (duty.ships ?? "token");
    }
  });
  refsOf(graph.output).forEach(({ step }, index) => duties[homeOf(step)]!.get(step)!.outputs.push(index));
  return briefs;
}

/** Needs no measurement: the whole graph on every processor, but for the scans, which share one of their own. */
export function safeArrangement({ steps }: Graph, processors: number): Arrangement {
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
