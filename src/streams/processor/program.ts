// Turns a cluster's share of a plan into the tables that task-tracker.ts reads for each item.
import type { ClusterAssignment, PlannedStep } from "../transport/protocol.ts";
import type { ClusterProgram } from "./state.ts";
import type { StepTable } from "./step-table.ts";
import { isOrdered } from "../../workflow/keyed.ts";

export function createProgram(
  table: StepTable,
  { plannedSteps: assigned, isPaced, isReplicated }: ClusterAssignment,
): ClusterProgram {
  const byStep = new Map(assigned.map((planned) => [planned.step, planned]));
  const plannedSteps = table.outermost.map((outermost, step): PlannedStep | undefined => {
    const planned = byStep.get(outermost);
    return planned && outermost !== step ? { step, start: planned.start, outputs: [] } : planned;
  });
  const readerCounts = table.steps.map(() => 0);
  table.sources.forEach((sources, step) => {
    if (plannedSteps[step]) for (const source of sources) readerCounts[source]!++;
  });
  const scans = assigned.filter(({ step }) => isOrdered(table.steps[step]!));
  return {
    plannedSteps,
    keyQueues: new Map(),
    isReplicated: !!isReplicated,
    stepCount: assigned.length,
    isPaced,
    sendsValues: assigned.some(({ recipients, share, step }) => recipients ?? share ?? table.steps[step]!.keyed),
    followers: table.followers.map((steps) => steps.filter((step) => plannedSteps[step])),
    readerCounts,
    scans: new Map(scans.map(({ step }) => [step, { queue: new Set() }])),
  };
}

/** The program for an item of which this processor runs only the keyed step. It shares the keys' states with `program`. */
export function guestProgram(table: StepTable, program: ClusterProgram, step: number): ClusterProgram {
  const plannedSteps = [{ step, start: program.plannedSteps[step]!.start, outputs: [] }];
  const own = createProgram(table, { plannedSteps, isPaced: program.isPaced });
  return { ...own, keyQueues: program.keyQueues, isGuest: true };
}
