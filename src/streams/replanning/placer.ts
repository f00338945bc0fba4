import type { WorkflowGraph } from "../../workflow/graph.ts";
import { safePlan, type RunnablePlan } from "../core/assignments.ts";
import type { ProcessorPool } from "../processor-pool.ts";
import type { ItemPipeline } from "../core/pipeline.ts";
import type { ProcessorHost } from "../transport/host.ts";
import { HostQuota } from "./host-quota.ts";

/** A plan, with where its processors are to be. */
export interface PlacedPlan {
  plan: RunnablePlan;
  isPaced: boolean;
  /** How many it has on each site, and how many it could have had. */
  shares: Map<ProcessorHost, { count: number; available: number }>;
}

/** How long the most items that were there at once are remembered: once to twice this. */
const peakMs = 3000;

/** Asks the sites for processors, and keeps the pipeline on the best layout that the ready ones allow. */
export class Placer {
  /** Without one, it goes by the safe plan. */
  desired: PlacedPlan | undefined;
  /** The most processors that an elastic stream asks for. */
  processorsMax = Infinity;
  /** Its plan is the safe one, on however many processors it has. */
  readonly isAlwaysSafePlan: boolean;
  readonly #graph: WorkflowGraph;
  readonly #pool: ProcessorPool;
  readonly #pipeline: ItemPipeline;
  readonly #hosts: () => ProcessorHost[];
  /** It needs no more processors than it has items. With an objective, it keeps those that its plan has. */
  readonly #isElastic: boolean;
  readonly #quotas = new WeakMap<ProcessorHost, HostQuota>();
  #safePlan: RunnablePlan | undefined;
  #peaks = { now: 1, before: 1, since: 0 };

  constructor(
    graph: WorkflowGraph,
    pool: ProcessorPool,
    pipeline: ItemPipeline,
    hosts: () => ProcessorHost[],
    isElastic: boolean,
  ) {
    this.#graph = graph;
    this.#pool = pool;
    this.#pipeline = pipeline;
    this.#hosts = hosts;
    this.#isElastic = isElastic;
    this.isAlwaysSafePlan = isElastic && !graph.steps.some(({ verb }) => verb === "scan");
  }

  /** Whether the pipeline runs the target. */
  get isOnDesiredPlan(): boolean {
    const { desired } = this;
    const layout = this.#pipeline.layout;
    if (!desired || !layout) return false;
    return this.isAlwaysSafePlan ? layout.processors[0]!.length === sizeOf(desired) : layout.plan === desired.plan;
  }

  get isOnSafePlan(): boolean {
    return this.#pipeline.layout?.plan === this.#safePlan;
  }

  /** Takes the number of unfinished items, and says whether that is a reason to `place` again. */
  recordItemCount(items: number, now: number): boolean {
    const before = this.#peak;
    if (now - this.#peaks.since > peakMs) this.#peaks = { now: 1, before: this.#peaks.now, since: now };
    this.#peaks.now = Math.max(this.#peaks.now, items);
    return this.#peak > before && before <= this.#pool.processors.length;
  }

  /** The processors that a plan may count on, by site, the nearest first. */
  availableProcessors(now: number): Map<ProcessorHost, number> {
    let remaining = this.#isElastic ? this.#peak : Infinity;
    const availableProcessors = new Map<ProcessorHost, number>();
    for (const host of this.#hosts()) {
      const available = Math.min(remaining, this.#quotaOf(host).available(now));
      if (available > 0) availableProcessors.set(host, available);
      remaining -= available;
    }
    return availableProcessors;
  }

  place(now: number): void {
    const hosts = this.#hosts();
    if ([...(this.desired?.shares.keys() ?? [])].some((host) => !hosts.includes(host) || host.slots === 0))
      this.desired = undefined;
    const processors = this.#pool.resize(this.#requestProcessors(hosts, now));
    const { desired } = this;
    const pipeline = this.#pipeline;
    const inUse = pipeline.layout?.processors.flat();
    const isIntact = !!inUse && inUse.every((processor) => processors.includes(processor));

    if (desired && !this.isAlwaysSafePlan && processors.length === sizeOf(desired)) {
      if (!isIntact || !this.isOnDesiredPlan) pipeline.setLayout(desired.plan, processors, desired.isPaced);
    } else if (processors.length === 0) {
      // What is under way may finish on seats that are no longer wanted.
      pipeline.clearLayout();
    } else if (!isIntact || (this.isOnSafePlan && inUse.length < processors.length)) {
      pipeline.setLayout((this.#safePlan = safePlan(this.#graph, processors.length)), processors, false);
    }
  }

  get #peak(): number {
    return Math.min(this.processorsMax, Math.max(this.#peaks.now, this.#peaks.before));
  }

  /** Tells each site what is wanted of it, and gives how many seats to have there. */
  #requestProcessors(hosts: ProcessorHost[], now: number): Map<ProcessorHost, number> {
    const { desired } = this;
    const nearest = hosts.find(({ slots }) => slots > 0);
    let remaining = this.#isElastic || !desired ? this.#peak : Infinity;
    return new Map(
      hosts.map((host) => {
        const { count, available } = desired?.shares.get(host) ?? {
          count: !desired && host === nearest ? host.slots : 0,
          available: Infinity,
        };
        // A plan that takes all it was offered might do better with more.
        const wanted = Math.min(remaining, count >= available ? host.slots : count);
        remaining -= wanted;
        this.#quotaOf(host).request(wanted, now);
        return [host, Math.min(host.share, wanted, this.isAlwaysSafePlan ? Infinity : count)];
      }),
    );
  }

  #quotaOf(host: ProcessorHost): HostQuota {
    if (!this.#quotas.has(host)) this.#quotas.set(host, new HostQuota(host));
    return this.#quotas.get(host)!;
  }
}

function sizeOf({ plan }: PlacedPlan): number {
  return plan.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
}
