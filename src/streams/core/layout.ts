import type { Encoded } from "../../values/codec.ts";
import type { WorkflowGraph } from "../../workflow/graph.ts";
import { assignmentsOf, type RunnablePlan, type ClusterRouting } from "./assignments.ts";
import type { ProcessorHandle } from "../processor-pool.ts";

/** A plan on particular seats. Each item stays with the layout that admitted it, so a new one starts without a pause. */
export class PlanLayout {
  readonly id: number;
  readonly plan: RunnablePlan;
  readonly assignments: ClusterRouting[];
  /** By cluster. */
  readonly processors: ProcessorHandle[][];
  readonly size: number;
  /** Its items that are under way. */
  inFlight = 0;
  /** Its first item, until its scans have been given their state. */
  #itemAwaitingState: number | undefined;
  readonly #graph: WorkflowGraph;
  #admissions = 0;

  /** `seats` has enough for the arrangement, with the nearest first. */
  constructor(
    id: number,
    graph: WorkflowGraph,
    plan: RunnablePlan,
    processors: readonly ProcessorHandle[],
    isPaced: boolean,
  ) {
    this.id = id;
    this.#graph = graph;
    this.plan = plan;
    this.assignments = assignmentsOf(graph, plan);
    this.processors = assignProcessors(this.assignments, plan, processors);
    this.size = this.processors.flat().length;
    this.assignments.forEach(({ plannedSteps }, cluster) => {
      for (const processor of this.processors[cluster]!) {
        processor.outbox.add(["assign", id, { plannedSteps, isPaced }]);
        processor.steps = plannedSteps.map(({ step }) => step);
        processor.layoutCount++;
        processor.lastLayoutId = id;
        processor.lastAdmission = 0;
      }
    });
  }

  /** A seat of each cluster. Replicas take turns, but one that has fallen behind is passed over. */
  route(item: number): ProcessorHandle[] {
    if (this.#admissions++ === 0) this.#itemAwaitingState = item;
    return this.processors.map((replicas) => {
      const processor = replicas.reduce((a, b) =>
        (b.items.size - a.items.size || b.lastAdmission - a.lastAdmission) < 0 ? b : a,
      );
      processor.lastAdmission = this.#admissions;
      return processor;
    });
  }

  /** Hands its scans their state, once every item before its first is committed. */
  sendScanStates(committed: number, states: ReadonlyMap<string, Encoded>): void {
    if (this.#itemAwaitingState === undefined || this.#itemAwaitingState > committed) return;
    this.#itemAwaitingState = undefined;
    this.assignments.forEach(({ plannedSteps }, cluster) => {
      for (const { step } of plannedSteps) {
        const { verb, name } = this.#graph.steps[step]!;
        if (verb === "scan")
          this.processors[cluster]![0]!.outbox.add(["state", this.id, step, states.has(name)], states.get(name));
      }
    });
  }

  unassign(): void {
    for (const processor of this.processors.flat()) {
      processor.outbox.add(["unassign", this.id]);
      processor.layoutCount--;
    }
  }
}

/** The clusters that each item visits most often get the owner's own seats, and a seat keeps its tasks where it can. */
function assignProcessors(
  assignments: readonly ClusterRouting[],
  { clusters }: RunnablePlan,
  processors: readonly ProcessorHandle[],
): ProcessorHandle[][] {
  const free = new Set(processors);
  const assigned: ProcessorHandle[][] = [];
  for (const cluster of [...clusters.keys()].sort((a, b) => clusters[a]!.replicas - clusters[b]!.replicas)) {
    const steps = new Set(assignments[cluster]!.plannedSteps.map(({ step }) => step));
    const affinity = (processor: ProcessorHandle): number =>
      processor.steps.filter((step) => steps.has(step)).length / (processor.steps.length + 1) -
      (processor.host.linkCost ? 1 : 0);
    assigned[cluster] = [...free].sort((a, b) => affinity(b) - affinity(a)).slice(0, clusters[cluster]!.replicas);
    for (const processor of assigned[cluster]) free.delete(processor);
  }
  return assigned;
}
