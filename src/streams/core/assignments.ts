// Turns a plan into what each cluster runs and where its values go, for layouts.ts. It also makes the safe plan, the
// default that placement.ts uses until the planner has made a plan.
import type { Placement, Transfer } from "../../planner/index.ts";
import { INPUT, refsOf, type WorkflowGraph } from "../../workflow/graph.ts";
import { edgesOf, sourcesOf } from "../../workflow/readiness.ts";
import { collapseBlocks } from "./collapse-blocks.ts";
import type { PlannedStep } from "../transport/protocol.ts";

/** The fields of a plan that a stream needs. The start times of its tasks are in seconds. */
export type RunnablePlan = Placement & { readonly transfers?: readonly Transfer[] };

/** A cluster that gets a step's result from another cluster. */
export interface Recipient {
  cluster: number;
  /** If false, the cluster only needs to know that the step has ended. */
  needsValue: boolean;
}

export interface ClusterRouting {
  plannedSteps: PlannedStep[];
  takesInput: boolean;
  /** By step: the other clusters that need its result. */
  recipients: Map<number, Recipient[]>;
}

export function assignmentsOf(graph: WorkflowGraph, { clusters, transfers = [] }: RunnablePlan): ClusterRouting[] {
  const indexes = new Map(graph.steps.map(({ name }, index) => [name, index]));
  const { predecessors, sources } = plannedEdgesOf(graph, indexes);
  const assignments = clusters.map(({ tasks }): ClusterRouting => {
    const plannedSteps = tasks.map(({ id, start = 0 }) => ({
      step: indexes.get(id)!,
      start: 1000 * start,
      outputs: [],
    }));
    return { plannedSteps, takesInput: plannedSteps.some(({ step }) => step === INPUT), recipients: new Map() };
  });
  const plannedSteps = assignments.map((cluster) => new Map(cluster.plannedSteps.map((one) => [one.step, one])));
  // A transfer is the plan's record of a value that crosses between clusters. The keys are "step>receiving cluster".
  const senders = new Map(
    transfers.map((transfer) => [`${indexes.get(transfer.from)}>${transfer.toCluster}`, transfer.fromCluster]),
  );
  const firstClusterOf = (step: number): number => plannedSteps.findIndex((clusterSteps) => clusterSteps.has(step));

  // For each step that a cluster depends on but does not run, find the cluster that sends its result.
  plannedSteps.forEach((clusterSteps, cluster) => {
    const readSteps = new Set([...clusterSteps.keys()].flatMap((step) => sources.get(step)!));
    for (const source of new Set([...clusterSteps.keys()].flatMap((step) => predecessors.get(step)!))) {
      if (clusterSteps.has(source)) continue;
      const sender = senders.get(`${source}>${cluster}`) ?? firstClusterOf(source);
      const { recipients } = assignments[sender]!;
      recipients.set(source, [...(recipients.get(source) ?? []), { cluster, needsValue: readSteps.has(source) }]);
      const planned = plannedSteps[sender]!.get(source)!;
      // A token carries no value, and only says that the step has ended.
      planned.sends = readSteps.has(source) ? "value" : (planned.sends ?? "token");
    }
  });
  // The workflow's output is built from references to steps. One cluster sends each referenced value to the owner.
  refsOf(graph.output).forEach(({ step }, index) => plannedSteps[firstClusterOf(step)]!.get(step)!.outputs.push(index));
  return assignments;
}

/** By step: the steps that it depends on and those whose values it reads, where a block stands for all its steps. */
function plannedEdgesOf(
  graph: WorkflowGraph,
  indexes: Map<string, number>,
): Record<"predecessors" | "sources", Map<number, number[]>> {
  const collapsed = collapseBlocks(graph);
  const original = (step: number): number => indexes.get(collapsed.steps[step]!.name)!;
  const byStep = (lists: number[][]): Map<number, number[]> =>
    new Map(lists.map((steps, step) => [original(step), steps.map(original)]));
  return { predecessors: byStep(edgesOf(collapsed).predecessors), sources: byStep(collapsed.steps.map(sourcesOf)) };
}

/**
 * The safe plan needs no measurements. Without scans, every processor runs the whole graph. Scans get a processor each,
 * but only up to half of the processors, so the plan has about half the best rate or more wherever the work turns out
 * to be. The other processors run all other steps.
 */
export function safePlan(graph: WorkflowGraph, processors: number): RunnablePlan {
  // `verb` is the kind of a step. An ordered task is the planner's term for one that takes items one at a time, in
  // order.
  const tasks = collapseBlocks(graph).steps.map(({ name, verb }) => ({ id: name, ordered: verb === "scan" }));
  const scans = tasks.filter(({ ordered }) => ordered);
  if (scans.length === 0 || processors === 1) return { clusters: [{ replicas: processors, tasks }] };
  const others = tasks.filter(({ ordered }) => !ordered);
  // If the input is the only other step, one processor is enough for it.
  const count = Math.min(scans.length, others.length > 1 ? Math.floor(processors / 2) : processors - 1);
  const scanClusters = Array.from({ length: count }, (_, cluster) => ({
    replicas: 1,
    tasks: scans.filter((_, index) => Math.floor((index * count) / scans.length) === cluster),
  }));
  return { clusters: [{ replicas: processors - count, tasks: others }, ...scanClusters] };
}
