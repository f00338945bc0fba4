// Turns a stream's measurements and hosts into a request for the planner, and spreads the resulting plan over the
// hosts. The replanner calls both.
import type { WorkflowGraph } from "../../workflow/graph.ts";
import type { PlacedPlan } from "../core/events.ts";
import type { AvailableHost } from "../core/placement.ts";
import type { CoreSnapshot } from "../core/snapshot.ts";
import type { LinkCost } from "../transport/host.ts";
import type { RateBound } from "./bottleneck.ts";
import type { PlanningRequest } from "./propose.ts";
import type { PlanEnvironment, PlanTarget } from "./choose.ts";
import { costGraph, type StreamCosts } from "./costs.ts";
import type { CostVariation } from "./item-trace.ts";
import type { SharedLoad } from "./shared-bounds.ts";

/** A stream's measurements, with its hosts and its latest plan (`desired`). */
export interface PlanningMeasurements extends Pick<CoreSnapshot, "hosts" | "desired" | "isOnDesiredPlan"> {
  now: number;
  costs: StreamCosts;
  variation: CostVariation | undefined;
  /** The bounds from the owner's thread, the source, the store, the consumer and the cores. */
  load: SharedLoad | undefined;
  /** The mean time of a commit, and the mean size of an item's input, result and scan states. */
  commitMs: number;
  itemBytes: number;
  /** For how long the oldest waiting item has been waiting for the processors. */
  behindMs: number;
}

/**
 * The request describes two environments to plan for: the nearest host alone, and all hosts together. `hosts` has the
 * nearest first. A host's `available` is the number of processors that a plan may use there, and only another node has
 * a `linkCost`, the time to send it a value.
 */
export function planningRequestOf(
  graph: WorkflowGraph,
  { costs, variation, load, commitMs, itemBytes, desired }: PlanningMeasurements,
  target: PlanTarget,
  hosts: AvailableHost[],
): PlanningRequest {
  // `shares` says how many processors the latest plan has on each host.
  const shares = [...(desired?.shares ?? [])];
  const fits = shares.every(([id, { count }]) => hosts.some((host) => host.id === id && count <= host.available));
  const environmentOf = (used: AvailableHost[], isCurrent: boolean): PlanEnvironment => {
    const remote = used.filter(({ linkCost }) => linkCost);
    const worst = (field: keyof LinkCost): number => Math.max(0, ...remote.map(({ linkCost }) => linkCost![field]));
    const processors = used.reduce((sum, { available }) => sum + available, 0);
    const remoteProcessors = remote.reduce((sum, { available }) => sum + available, 0);
    // A value between two remote processors passes through the owner.
    const hops = Math.min(2, remoteProcessors);
    const transferMs = itemBytes * worst("msPerByte");
    // Only the remote processors' items cross the network.
    const link: RateBound = {
      kind: "link",
      text: "the link between the nodes",
      remedy: "Smaller inputs and results would help",
      rate: (1000 * processors) / (remoteProcessors * transferMs),
    };
    // This machine's cores do not bound a plan that uses other machines too.
    const shared = load?.bounds.filter(({ kind }) => kind !== "cores" || remote.length === 0) ?? [];
    return {
      graph: costGraph(graph, costs, { fixedMs: hops * worst("fixedMs"), msPerByte: hops * worst("msPerByte") }),
      processors,
      // The seconds that an item spends outside its tasks: in its commit, in the pipes, and on the network both ways.
      overhead: (commitMs + costs.link.fixedMs + 2 * worst("fixedMs") + transferMs) / 1000,
      current: fits && isCurrent ? desired?.plan : undefined,
      variation,
      bounds: [...shared, link],
      machine: remote.length === 0 ? load?.machine : undefined,
    };
  };
  return {
    target,
    oneNode: environmentOf(hosts.slice(0, 1), shares.length <= 1),
    allNodes: hosts.length > 1 ? environmentOf(hosts, shares.length > 1) : undefined,
  };
}

/** Says where the processors go. Each host is filled before the next. */
export function spreadOverHosts(processors: number, hosts: AvailableHost[]): PlacedPlan["shares"] {
  const shares: PlacedPlan["shares"] = new Map();
  for (const { id, available } of hosts) {
    if (processors > 0) shares.set(id, { count: Math.min(processors, available), available });
    processors -= available;
  }
  return shares;
}
