import type { Graph } from "../../workflow/graph.ts";
import { safePlan, type Arrangement } from "../briefs.ts";
import type { Crew } from "../crew.ts";
import type { Pipeline } from "../pipeline.ts";
import type { Site } from "../site.ts";
import { Allotment } from "./allotment.ts";

/** A plan, with where its processors are to be. */
export interface Target {
  arrangement: Arrangement;
  paced: boolean;
  /** How many it has on each site, and how many it could have had. */
  shares: Map<Site, { count: number; available: number }>;
}

/** How long the most items that were there at once are remembered: once to twice this. */
const peakMs = 3000;

/** Asks the sites for processors, and keeps the pipeline on the best layout that the ready ones allow. */
export class Placer {
  /** Without one, it goes by the safe plan. */
  desired: Target | undefined;
  /** The most processors that an elastic stream asks for. */
  processorsMax = Infinity;
  /** Its plan is the safe one, on however many processors it has. */
  readonly isAlwaysSafePlan: boolean;
  readonly #graph: Graph;
  readonly #crew: Crew;
  readonly #pipeline: Pipeline;
  readonly #sites: () => Site[];
  /** It needs no more processors than it has items. With an objective, it keeps those that its plan has. */
  readonly #isElastic: boolean;
  readonly #quotas = new WeakMap<Site, Allotment>();
  #safePlan: Arrangement | undefined;
  #peaks = { now: 1, before: 1, since: 0 };

  constructor(graph: Graph, crew: Crew, pipeline: Pipeline, sites: () => Site[], isElastic: boolean) {
    this.#graph = graph;
    this.#crew = crew;
    this.#pipeline = pipeline;
    this.#sites = sites;
    this.#isElastic = isElastic;
    this.isAlwaysSafePlan = isElastic && !graph.steps.some(({ verb }) => verb === "scan");
  }

  /** Whether the pipeline runs the target. */
  get isOnDesiredPlan(): boolean {
    const { desired } = this;
    const layout = this.#pipeline.layout;
    if (!desired || !layout) return false;
    return this.isAlwaysSafePlan ? layout.seats[0]!.length === sizeOf(desired) : layout.arrangement === desired.arrangement;
  }

  get isOnSafePlan(): boolean {
    return this.#pipeline.layout?.arrangement === this.#safePlan;
  }

  /** Takes the number of unfinished items, and says whether that is a reason to `place` again. */
  recordItemCount(items: number, now: number): boolean {
    const before = this.#peak;
    if (now - this.#peaks.since > peakMs) this.#peaks = { now: 1, before: this.#peaks.now, since: now };
    this.#peaks.now = Math.max(this.#peaks.now, items);
    return this.#peak > before && before <= this.#crew.seats.length;
  }

  /** The processors that a plan may count on, by site, the nearest first. */
  availableProcessors(now: number): Map<Site, number> {
    let left = this.#isElastic ? this.#peak : Infinity;
    const availableProcessors = new Map<Site, number>();
    for (const site of this.#sites()) {
      const available = Math.min(left, this.#quotaOf(site).available(now));
      if (available > 0) availableProcessors.set(site, available);
      left -= available;
    }
    return availableProcessors;
  }

  place(now: number): void {
    const sites = this.#sites();
    if ([...(this.desired?.shares.keys() ?? [])].some((site) => !sites.includes(site) || site.slots === 0))
      this.desired = undefined;
    const seats = this.#crew.resize(this.#requestProcessors(sites, now));
    const { desired } = this;
    const pipeline = this.#pipeline;
    const inUse = pipeline.layout?.seats.flat();
    const isIntact = !!inUse && inUse.every((seat) => seats.includes(seat));

    if (desired && !this.isAlwaysSafePlan && seats.length === sizeOf(desired)) {
      if (!isIntact || !this.isOnDesiredPlan) pipeline.setLayout(desired.arrangement, seats, desired.paced);
    } else if (seats.length === 0) {
      // What is under way may finish on seats that are no longer wanted.
      pipeline.clearLayout();
    } else if (!isIntact || (this.isOnSafePlan && inUse.length < seats.length)) {
      pipeline.setLayout((this.#safePlan = safePlan(this.#graph, seats.length)), seats, false);
    }
  }

  get #peak(): number {
    return Math.min(this.processorsMax, Math.max(this.#peaks.now, this.#peaks.before));
  }

  /** Tells each site what is wanted of it, and gives how many seats to have there. */
  #requestProcessors(sites: Site[], now: number): Map<Site, number> {
    const { desired } = this;
    const nearest = sites.find(({ slots }) => slots > 0);
    let left = this.#isElastic || !desired ? this.#peak : Infinity;
    return new Map(
      sites.map((site) => {
        const { count, available } = desired?.shares.get(site) ?? {
          count: !desired && site === nearest ? site.slots : 0,
          available: Infinity,
        };
        // A plan that takes all it was offered might do better with more.
        const wanted = Math.min(left, count >= available ? site.slots : count);
        left -= wanted;
        this.#quotaOf(site).request(wanted, now);
        return [site, Math.min(site.share, wanted, this.isAlwaysSafePlan ? Infinity : count)];
      }),
    );
  }

  #quotaOf(site: Site): Allotment {
    if (!this.#quotas.has(site)) this.#quotas.set(site, new Allotment(site));
    return this.#quotas.get(site)!;
  }
}

function sizeOf({ arrangement }: Target): number {
  return arrangement.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
}
