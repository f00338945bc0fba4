import type { Work } from "../execute/slot/slot.ts";
import type { Catalog } from "../execute/slot/wire.ts";
import type { Job } from "../space/records.ts";
import { laneOf, signature, type Step } from "../workflow/graph.ts";
import type { Ticket } from "../workflow/ticket.ts";
import type { Pass } from "./admission.ts";

/** A task that this node has the code and the labels for. */
export interface Lane {
  id: number;
  signature: string;
  workflow: string;
  /** From this node's code, not from any run's stored graph: a new timeout or label holds from the deploy on. */
  step: Step;
  /** Its jobs that are claimed and have not ended. */
  inFlight: number;
}

/** A claimed job, from its claim to its end. */
export interface Task extends Work {
  job: Job;
  lane: Lane;
  ticket: Ticket;
  args: Buffer[];
  /** Absent where it is not the task itself that runs, but its fallback or the like. */
  pass?: Pass;
}

export function hasLabels(step: Step, labels: readonly string[]): boolean {
  return (step.on ?? []).every((label) => labels.includes(label));
}

export function lanesOf(graphs: Catalog["graphs"], pool: number, labels: readonly string[]): Lane[] {
  return graphs.flatMap(({ graph }) =>
    graph.steps
      .filter((step) => hasLabels(step, labels))
      .map((step) => {
        const own = signature(graph, step);
        return { id: laneOf(pool, own), signature: own, workflow: graph.name, step, inFlight: 0 };
      }),
  );
}

/** Whether the task may be killed to free its slot. */
export function isRepeatable({ lane, ticket }: Task): boolean {
  return !ticket.once && (lane.step.effect === "none" || lane.step.effect === "idempotent");
}
