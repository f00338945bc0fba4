// Turns a cluster's share of a plan into the tables that task-tracker.ts reads for each item.
import type { ClusterAssignment, PlannedStep } from "../transport/protocol.ts";
import type { ClusterProgram } from "./state.ts";
import type { StepTable } from "./step-table.ts";

export function createProgram(
  table: StepTable,
  { plannedSteps: assigned, isPaced }: ClusterAssignment,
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
  const scans = assigned.filter(({ step }) => table.steps[step]!.verb === "scan");
  return {
    plannedSteps,
    stepCount: assigned.length,
    isPaced,
    sendsValues: assigned.some((planned) => planned.recipients ?? planned.share),
    followers: table.followers.map((steps) => steps.filter((step) => plannedSteps[step])),
    readerCounts,
    scans: new Map(scans.map(({ step }) => [step, { queue: new Set() }])),
  };
}
