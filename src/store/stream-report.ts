// The report that a stream's owner stores for `status` and the dashboard. Times are in seconds and rates in items a
// second, as in the planner's files.
import type { Graph as CostGraph, Plan } from "../planner/types.ts";

/** With neither figure, the stream runs as fast as it can. */
export interface StreamObjective {
  throughput?: number;
  /** The 95th percentile from admission to commit. */
  latency?: number;
}

export function hasObjective({ throughput, latency }: StreamObjective): boolean {
  return throughput !== undefined || latency !== undefined;
}

export interface PlanReport {
  plan: Plan;
  /** The measured costs from which the plan was made. Task ids are the names of the steps, "(input)" included. */
  graph: CostGraph;
  /** For each cluster, the names of the nodes on which its replicas are. */
  nodes: string[][];
  /** What would limit the throughput first, in words. */
  bottleneck: string;
}

/** Measured over the last few seconds. */
export interface StreamMeasurements {
  throughput: number;
  /** From admission to commit. Absent until an item is committed. */
  latency?: { median: number; p95: number };
  /** The 95th percentile of the time that items waited before they were admitted. */
  queueing?: number;
  /** The rate at which the source offers items. Absent while it offers more than is taken. */
  arrivals?: number;
}

export interface StreamReport {
  /** The name of the node that owns the stream, or last did. */
  node: string;
  processors: number;
  inFlight: number;
  /** How often the plan has changed. */
  replans: number;
  /** Absent at first, while the stream runs on a default plan and measures its steps. */
  planned?: PlanReport;
  measured: StreamMeasurements;
  /** Why the objective is not met, and what would meet it. */
  unmet?: string;
  /** What the stream waits for, if it makes no progress. */
  waiting?: string;
}
