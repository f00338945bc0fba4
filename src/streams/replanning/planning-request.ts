import type { WorkflowGraph } from "../../workflow/graph.ts";
import type { LinkCost, ProcessorHost } from "../transport/host.ts";
import type { PlanningRequest } from "./propose.ts";
import type { PlanTarget } from "./choose.ts";
import { costGraph, type StreamCosts } from "./costs.ts";
import type { PlacedPlan } from "./placer.ts";

/** What a stream has measured. */
export interface PlanningMeasurements {
  now: number;
  costs: StreamCosts;
  /** What a commit takes, and the bytes of an item's input, result and states. */
  commitMs: number;
  itemBytes: number;
  /** For how long the oldest waiting item has been waiting for the processors. */
  behindMs: number;
}

/** `rooms` has the processors that each site could give, the nearest first. */
export function planningRequestOf(
  graph: WorkflowGraph,
  { costs, commitMs, itemBytes }: PlanningMeasurements,
  target: PlanTarget,
  availableByHost: Map<ProcessorHost, number>,
  desired: PlacedPlan | undefined,
): PlanningRequest {
  const fits = desired && [...desired.shares].every(([host, { count }]) => count <= (availableByHost.get(host) ?? 0));
  const spansNodes = (desired?.shares.size ?? 0) > 1;
  const environmentOf = (hosts: ProcessorHost[], isCurrent: boolean): NonNullable<PlanningRequest["allNodes"]> => {
    const remote = hosts.filter(({ linkCost }) => linkCost);
    const worst = (field: keyof LinkCost): number => Math.max(0, ...remote.map(({ linkCost }) => linkCost![field]));
    const availableOn = (subset: ProcessorHost[]): number =>
      subset.reduce((sum, host) => sum + availableByHost.get(host)!, 0);
    const [processors, remoteProcessors] = [availableOn(hosts), availableOn(remote)];
    // Between two processors abroad, a value goes by way of the owner.
    const hops = Math.min(2, remoteProcessors);
    const transferMs = itemBytes * worst("msPerByte");
    return {
      graph: costGraph(graph, costs, { fixedMs: hops * worst("fixedMs"), msPerByte: hops * worst("msPerByte") }),
      processors,
      overhead: (commitMs + costs.link.fixedMs + 2 * worst("fixedMs") + transferMs) / 1000,
      current: fits && isCurrent ? desired.plan : undefined,
      linkRateMax: (1000 * processors) / (remoteProcessors * transferMs),
    };
  };
  const hosts = [...availableByHost.keys()];
  return {
    target,
    oneNode: environmentOf(hosts.slice(0, 1), !spansNodes),
    allNodes: hosts.length > 1 ? environmentOf(hosts, spansNodes) : undefined,
  };
}

/** Where so many processors go: each site is filled before the next. */
export function spreadOverHosts(processors: number, availableByHost: Map<ProcessorHost, number>): PlacedPlan["shares"] {
  const shares: PlacedPlan["shares"] = new Map();
  for (const [host, available] of availableByHost) {
    if (processors > 0) shares.set(host, { count: Math.min(processors, available), available });
    processors -= available;
  }
  return shares;
}
