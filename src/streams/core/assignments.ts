// Turns a plan into what each cluster runs and where its values go, for layouts.ts. It also makes the safe plan, which
// placement.ts uses until the planner has made a plan.
import type { Placement, Transfer } from "../../planner/index.ts";
import { INPUT, refsOf, type WorkflowGraph } from "../../workflow/graph.ts";
import { edgesOf, sourcesOf } from "../../workflow/readiness.ts";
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
  /** By step. */
  recipients: Map<number, Recipient[]>;
}

export function assignmentsOf(graph: WorkflowGraph, { clusters, transfers = [] }: RunnablePlan): ClusterRouting[] {
  const { predecessors: before } = edgesOf(graph);
  const indexes = new Map(graph.steps.map(({ name }, index) => [name, index]));
  const assignments = clusters.map(({ tasks }): ClusterRouting => {
    const plannedSteps = tasks.map(({ id, start = 0 }) => ({
      step: indexes.get(id)!,
      start: 1000 * start,
      outputs: [],
    }));
    return { plannedSteps, takesInput: plannedSteps.some(({ step }) => step === INPUT), recipients: new Map() };
  });
  const plannedSteps = assignments.map((cluster) => new Map(cluster.plannedSteps.map((one) => [one.step, one])));
  const senders = new Map(
    transfers.map((transfer) => [`${indexes.get(transfer.from)}>${transfer.toCluster}`, transfer.fromCluster]),
  );
  const firstClusterOf = (step: number): number => plannedSteps.findIndex((clusterSteps) => clusterSteps.has(step));

  // For each step that a cluster depends on but does not run, find the cluster that sends its result.
  plannedSteps.forEach((clusterSteps, cluster) => {
    const needed = new Set([...clusterSteps.keys()].flatMap((step) => sourcesOf(graph.steps[step]!)));
    for (const source of new Set([...clusterSteps.keys()].flatMap((step) => before[step]!))) {
      if (clusterSteps.has(source)) continue;
      const sender = senders.get(`${source}>${cluster}`) ?? firstClusterOf(source);
      const { recipients } = assignments[sender]!;
      recipients.set(source, [...(recipients.get(source) ?? []), { cluster, needsValue: needed.has(source) }]);
      const planned = plannedSteps[sender]!.get(source)!;
      planned.sends = needed.has(source) ? "value" : (planned.sends ?? "token");
    }
  });
  refsOf(graph.output).forEach(({ step }, index) => plannedSteps[firstClusterOf(step)]!.get(step)!.outputs.push(index));
  return assignments;
}

/**
 * The safe plan needs no measurements. Every processor runs the whole graph, except that one processor runs only the
 * scans, and no other runs them.
 */
export function safePlan({ steps }: WorkflowGraph, processors: number): RunnablePlan {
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
