import type { Graph } from "../../workflow/graph.ts";
import type { LinkCost, Site } from "../site.ts";
import type { Question } from "./advise.ts";
import type { Aim } from "./choose.ts";
import { costGraph, type Costs } from "./costs.ts";
import type { Target } from "./placer.ts";

/** What a stream has measured. */
export interface Reading {
  now: number;
  costs: Costs;
  /** What a commit takes, and the bytes of an item's input, result and states. */
  commitMs: number;
  itemBytes: number;
  /** For how long the oldest waiting item has been waiting for the processors. */
  behindMs: number;
}

/** `rooms` has the processors that each site could give, the nearest first. */
export function planningRequestOf(
  graph: Graph,
  { costs, commitMs, itemBytes }: Reading,
  aim: Aim,
  availableByHost: Map<Site, number>,
  desired: Target | undefined,
): Question {
  const fits = desired && [...desired.shares].every(([site, { count }]) => count <= (availableByHost.get(site) ?? 0));
  const spansNodes = (desired?.shares.size ?? 0) > 1;
  const environmentOf = (sites: Site[], isCurrent: boolean): NonNullable<Question["allNodes"]> => {
    const remote = sites.filter(({ linkCost: distance }) => distance);
    const worst = (field: keyof LinkCost): number => Math.max(0, ...remote.map(({ linkCost: distance }) => distance![field]));
    const availableOn = (subset: Site[]): number => subset.reduce((sum, site) => sum + availableByHost.get(site)!, 0);
    const [processors, remoteProcessors] = [availableOn(sites), availableOn(remote)];
    // Between two processors abroad, a value goes by way of the owner.
    const hops = Math.min(2, remoteProcessors);
    const transferMs = itemBytes * worst("msPerByte");
    return {
      graph: costGraph(graph, costs, { fixedMs: hops * worst("fixedMs"), msPerByte: hops * worst("msPerByte") }),
      processors,
      overhead: (commitMs + costs.link.fixedMs + 2 * worst("fixedMs") + transferMs) / 1000,
      current: fits && isCurrent ? desired.arrangement : undefined,
      linkRateMax: (1000 * processors) / (remoteProcessors * transferMs),
    };
  };
  const sites = [...availableByHost.keys()];
  return {
    aim,
    oneNode: environmentOf(sites.slice(0, 1), !spansNodes),
    allNodes: sites.length > 1 ? environmentOf(sites, spansNodes) : undefined,
  };
}

/** Where so many processors go: each site is filled before the next. */
export function spreadOverHosts(processors: number, availableByHost: Map<Site, number>): Target["shares"] {
  const shares: Target["shares"] = new Map();
  for (const [site, available] of availableByHost) {
    if (processors > 0) shares.set(site, { count: Math.min(processors, available), available });
    processors -= available;
  }
  return shares;
}
