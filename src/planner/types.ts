/** Times may be in any one unit. Rates are items for each such unit. */
export interface Task {
  readonly id: string;
  /** How long the task holds a processor for one item. */
  readonly time: number;
  /** Further time until its result is there, with the processor free. */
  readonly wait?: number;
  /** `false` where it must run once for an item. */
  readonly duplicable?: boolean;
  /** Takes items one at a time in order: one copy, one replica. */
  readonly ordered?: boolean;
}

export interface Edge {
  readonly from: string;
  readonly to: string;
  /** How long the transfer takes between two processors. It is free within one. */
  readonly time: number;
  /** The first part of `time`, which also holds the sender. */
  readonly send?: number;
  /** The last part of `time`, which also holds the receiver. */
  readonly receive?: number;
  /** Edges from one task with the same value share one transfer into a cluster. */
  readonly value?: string | number;
  /** The size that a reader worked `time` out from. The planner doesn't use it. */
  readonly bytes?: number;
}

export interface Graph {
  readonly tasks: readonly Task[];
  readonly edges: readonly Edge[];
}

export interface Machine {
  readonly processors: number;
  /** How many transfers a processor takes part in at once, sending and receiving together. Default 4. */
  readonly ports?: number;
}

/** One figure asks for the best of the other. Both ask for the fewest processors that meet the two. */
export interface Objective {
  readonly throughput?: number;
  readonly latency?: number;
}

/** Which tasks share a processor, and how many processors take items in turn. Every plan is one. */
export interface Placement {
  readonly clusters: readonly {
    readonly replicas: number;
    /** Starts, where given, suggest who goes first. */
    readonly tasks: readonly { readonly id: string; readonly start?: number }[];
  }[];
}

export type Unit = "s" | "ms";

export type Effort = "low" | "normal" | "high";

export interface SearchOptions {
  /** Counted in steps, so the same call gives the same plan on any machine. Default `"normal"`. */
  readonly effort?: Effort;
  readonly seed?: number;
  /** One more place to start from, such as the plan now running. Ignored if it doesn't fit the graph. */
  readonly from?: Placement;
  /** The unit of the graph's times. It only affects the wording of messages. Default `"s"`. */
  readonly unit?: Unit;
}

export interface Cluster {
  /** Item `n` goes to replica `n mod replicas`. */
  readonly replicas: number;
  /** By start, which counts from the item's arrival. */
  readonly tasks: readonly { readonly id: string; readonly start: number }[];
}

export interface Transfer {
  readonly from: string;
  readonly to: string;
  readonly fromCluster: number;
  readonly toCluster: number;
  readonly start: number;
}

/** All that is needed to check a plan. Item `n` arrives at `n / throughput`. */
export interface Timetable {
  readonly throughput: number;
  readonly latency: number;
  readonly clusters: readonly Cluster[];
  readonly transfers: readonly Transfer[];
}

/** What no plan can beat. */
export interface Bounds {
  /** The least latency on this machine, at any rate. */
  readonly latency: number;
  /** The most throughput on this machine, or `null` where no task takes time. */
  readonly throughput: number | null;
  /** The fewest processors at this rate. */
  readonly processors: number;
}

/** What would give out first if items came faster. */
export interface Bottleneck {
  readonly kind: "processor" | "ordered" | "ports" | "transfer";
  readonly cluster: number;
  /** The ordered task, or the two ends of the transfer. Empty for the other kinds. */
  readonly tasks: readonly string[];
}

export interface Plan extends Timetable {
  /** Utilisation is the busy share of each replica, and of its ports, from 0 to 1. */
  readonly clusters: readonly (Cluster & { readonly utilisation: number; readonly portUtilisation: number })[];
  readonly processors: number;
  /** The rate at which a processor or an ordered task is full, or `null` if none ever is. */
  readonly computationRate: number | null;
  /** The rate at which ports are full or a transfer outlasts its cycle, or `null` with no transfer. */
  readonly communicationRate: number | null;
  readonly bottleneck: Bottleneck | null;
  readonly bounds: Bounds;
}
