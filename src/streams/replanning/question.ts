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
export function questionOf(
  graph: Graph,
  { costs, commitMs, itemBytes }: Reading,
  aim: Aim,
  rooms: Map<Site, number>,
  target: Target | undefined,
): Question {
  const fits = target && [...target.places].every(([site, { count }]) => count <= (rooms.get(site) ?? 0));
  const spanning = (target?.places.size ?? 0) > 1;
  const setting = (sites: Site[], current: boolean): NonNullable<Question["far"]> => {
    const remote = sites.filter(({ distance }) => distance);
    const worst = (field: keyof LinkCost): number => Math.max(0, ...remote.map(({ distance }) => distance![field]));
    const roomOn = (some: Site[]): number => some.reduce((sum, site) => sum + rooms.get(site)!, 0);
    const [processors, abroad] = [roomOn(sites), roomOn(remote)];
    // Between two processors abroad, a value goes by way of the owner.
    const hops = Math.min(2, abroad);
    const carryMs = itemBytes * worst("msPerByte");
    return {
      graph: costGraph(graph, costs, { fixedMs: hops * worst("fixedMs"), msPerByte: hops * worst("msPerByte") }),
      processors,
      overhead: (commitMs + costs.link.fixedMs + 2 * worst("fixedMs") + carryMs) / 1000,
      current: fits && current ? target.arrangement : undefined,
      rateMax: (1000 * processors) / (abroad * carryMs),
    };
  };
  const sites = [...rooms.keys()];
  return {
    aim,
    near: setting(sites.slice(0, 1), !spanning),
    far: sites.length > 1 ? setting(sites, spanning) : undefined,
  };
}

/** Where so many processors go: each site is filled before the next. */
export function placesOf(processors: number, rooms: Map<Site, number>): Target["places"] {
  const places: Target["places"] = new Map();
  for (const [site, room] of rooms) {
    if (processors > 0) places.set(site, { count: Math.min(processors, room), room });
    processors -= room;
  }
  return places;
}
