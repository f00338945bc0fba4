import type { Graph } from "../../workflow/graph.ts";
import { safeArrangement, type Arrangement } from "../briefs.ts";
import type { Crew } from "../crew.ts";
import type { Pipeline } from "../pipeline.ts";
import type { Site } from "../site.ts";
import { Allotment } from "./allotment.ts";

/** A plan, with where its processors are to be. */
export interface Target {
  arrangement: Arrangement;
  paced: boolean;
  /** How many it has on each site, and how many it could have had. */
  places: Map<Site, { count: number; room: number }>;
}

/** How long the most items that were there at once are remembered: once to twice this. */
const peakMs = 3000;

/** Asks the sites for processors, and keeps the pipeline on the best layout that the ready ones allow. */
export class Placer {
  /** Without one, it goes by the safe plan. */
  target: Target | undefined;
  /** The most processors that an elastic stream asks for. */
  most = Infinity;
  /** Its plan is the safe one, on however many processors it has. */
  readonly plain: boolean;
  readonly #graph: Graph;
  readonly #crew: Crew;
  readonly #pipeline: Pipeline;
  readonly #sites: () => Site[];
  /** It needs no more processors than it has items. With an objective, it keeps those that its plan has. */
  readonly #elastic: boolean;
  readonly #allotments = new WeakMap<Site, Allotment>();
  #safe: Arrangement | undefined;
  #peaks = { now: 1, before: 1, since: 0 };

  constructor(graph: Graph, crew: Crew, pipeline: Pipeline, sites: () => Site[], elastic: boolean) {
    this.#graph = graph;
    this.#crew = crew;
    this.#pipeline = pipeline;
    this.#sites = sites;
    this.#elastic = elastic;
    this.plain = elastic && !graph.steps.some(({ verb }) => verb === "scan");
  }

  /** Whether the pipeline runs the target. */
  get onTarget(): boolean {
    const { target } = this;
    const layout = this.#pipeline.current;
    if (!target || !layout) return false;
    return this.plain ? layout.seats[0]!.length === sizeOf(target) : layout.arrangement === target.arrangement;
  }

  get onSafePlan(): boolean {
    return this.#pipeline.current?.arrangement === this.#safe;
  }

  /** Takes the number of unfinished items, and says whether that is a reason to `place` again. */
  notice(items: number, now: number): boolean {
    const before = this.#peak;
    if (now - this.#peaks.since > peakMs) this.#peaks = { now: 1, before: this.#peaks.now, since: now };
    this.#peaks.now = Math.max(this.#peaks.now, items);
    return this.#peak > before && before <= this.#crew.seats.length;
  }

  /** The processors that a plan may count on, by site, the nearest first. */
  rooms(now: number): Map<Site, number> {
    let left = this.#elastic ? this.#peak : Infinity;
    const rooms = new Map<Site, number>();
    for (const site of this.#sites()) {
      const room = Math.min(left, this.#allotmentOf(site).room(now));
      if (room > 0) rooms.set(site, room);
      left -= room;
    }
    return rooms;
  }

  place(now: number): void {
    const sites = this.#sites();
    if ([...(this.target?.places.keys() ?? [])].some((site) => !sites.includes(site) || site.slots === 0))
      this.target = undefined;
    const seats = this.#crew.staff(this.#ask(sites, now));
    const { target } = this;
    const pipeline = this.#pipeline;
    const held = pipeline.current?.seats.flat();
    const intact = !!held && held.every((seat) => seats.includes(seat));

    if (target && !this.plain && seats.length === sizeOf(target)) {
      if (!intact || !this.onTarget) pipeline.install(target.arrangement, seats, target.paced);
    } else if (seats.length === 0) {
      // What is under way may finish on seats that are no longer wanted.
      pipeline.uninstall();
    } else if (!intact || (this.onSafePlan && held.length < seats.length)) {
      pipeline.install((this.#safe = safeArrangement(this.#graph, seats.length)), seats, false);
    }
  }

  get #peak(): number {
    return Math.min(this.most, Math.max(this.#peaks.now, this.#peaks.before));
  }

  /** Tells each site what is wanted of it, and gives how many seats to have there. */
  #ask(sites: Site[], now: number): Map<Site, number> {
    const { target } = this;
    const home = sites.find(({ slots }) => slots > 0);
    let left = this.#elastic || !target ? this.#peak : Infinity;
    return new Map(
      sites.map((site) => {
        const { count, room } = target?.places.get(site) ?? {
          count: !target && site === home ? site.slots : 0,
          room: Infinity,
        };
        // A plan that takes all it was offered might do better with more.
        const wanted = Math.min(left, count >= room ? site.slots : count);
        left -= wanted;
        this.#allotmentOf(site).want(wanted, now);
        return [site, Math.min(site.share, wanted, this.plain ? Infinity : count)];
      }),
    );
  }

  #allotmentOf(site: Site): Allotment {
    if (!this.#allotments.has(site)) this.#allotments.set(site, new Allotment(site));
    return this.#allotments.get(site)!;
  }
}

function sizeOf({ arrangement }: Target): number {
  return arrangement.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
}
