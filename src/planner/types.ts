// The planner's public types: the graph and the objective that go in, and the plan that comes out. A task here is a
// vertex of the graph, like a step of a workflow. Times may be in any one unit, and rates are items for each such unit.

export interface Task {
  readonly id: string;
  /** How long the task keeps a processor busy for one item. */
  readonly time: number;
  /** Further time until the task's result is ready, during which the processor is free. */
  readonly wait?: number;
  /** `false` if the task must run only once for each item. */
  readonly duplicable?: boolean;
  /**
   * An ordered task takes items one at a time and in order, like a scan. It cannot be duplicated, and its cluster has
   * only one replica.
   */
  readonly ordered?: boolean;
}

export interface Edge {
  readonly from: string;
  readonly to: string;
  /** How long the transfer takes between two processors. Within one processor it takes no time. */
  readonly time: number;
  /** The first part of `time`, during which the sender's processor is busy too, encoding the value. */
  readonly send?: number;
  /** The last part of `time`, during which the receiver's processor is busy too, decoding the value. */
  readonly receive?: number;
  /**
   * A name for the value that the edge carries. Edges from one task with the same name share one transfer into a
   * cluster.
   */
  readonly value?: string | number;
  /** The size from which `readGraph` computed `time`. The planner doesn't use it. */
  readonly bytes?: number;
}

export interface Graph {
  readonly tasks: readonly Task[];
  readonly edges: readonly Edge[];
}

/** The processors that a plan may use. They are all alike. */
export interface Machine {
  readonly processors: number;
  /** How many transfers a processor takes part in at once, sending and receiving together. Default 4. */
  readonly ports?: number;
}

/**
 * The goal of a plan. Give one field to get the best value of the other. Give both to get the fewest processors that
 * meet them.
 */
export interface Objective {
  readonly throughput?: number;
  readonly latency?: number;
}

/** Says which tasks share a processor, and how many processors take items in turn. A `Plan` is also a placement. */
export interface Placement {
  readonly clusters: readonly {
    readonly replicas: number;
    /** The optional start times suggest the order of the tasks. */
    readonly tasks: readonly { readonly id: string; readonly start?: number }[];
  }[];
}

export type Unit = "s" | "ms";

export type Effort = "low" | "normal" | "high";

export interface SearchOptions {
  /**
   * Effort is counted in operations and not in time, so the same call gives the same plan on any machine. Default
   * `"normal"`.
   */
  readonly effort?: Effort;
  /** The seed of the search's random choices. */
  readonly seed?: number;
  /** Another starting point for the search, such as the running plan. It is ignored if it doesn't fit the graph. */
  readonly from?: Placement;
  /** The unit of the graph's times. It only affects the wording of messages. Default `"s"`. */
  readonly unit?: Unit;
}

export interface Cluster {
  /** Item `n` goes to replica `n mod replicas`. */
  readonly replicas: number;
  /** The tasks in the order of their start times, which count from the item's arrival. */
  readonly tasks: readonly { readonly id: string; readonly start: number }[];
}

/** The sending of task `from`'s result to task `to` in another cluster. `start` counts from the item's arrival. */
export interface Transfer {
  readonly from: string;
  readonly to: string;
  readonly fromCluster: number;
  readonly toCluster: number;
  readonly start: number;
}

/** The part of a plan that `verify` checks. Item `n` arrives at `n / throughput`. */
export interface Timetable {
  readonly throughput: number;
  readonly latency: number;
  readonly clusters: readonly Cluster[];
  readonly transfers: readonly Transfer[];
}

/** Theoretical bounds that no plan can beat. */
export interface Bounds {
  /** The least latency on this machine, at any rate. */
  readonly latency: number;
  /** The most throughput on this machine, or `null` if no task takes time. */
  readonly throughput: number | null;
  /** The fewest processors at this rate. */
  readonly processors: number;
}

/** The resource that would be full first if items came faster. */
export interface Bottleneck {
  readonly kind: "processor" | "ordered" | "ports" | "transfer";
  readonly cluster: number;
  /** The ordered task, or the two ends of the transfer. Empty for the other kinds. */
  readonly tasks: readonly string[];
}

export interface Plan extends Timetable {
  /** Utilisation is the busy share of each replica, and of its ports (see `Machine`), from 0 to 1. */
  readonly clusters: readonly (Cluster & { readonly utilisation: number; readonly portUtilisation: number })[];
  readonly processors: number;
  /** The rate at which a processor or an ordered task is full, or `null` if none ever is. */
  readonly computationRate: number | null;
  /**
   * The rate at which ports are full or a transfer takes longer than the time between two items of one replica, or
   * `null` with no transfer.
   */
  readonly communicationRate: number | null;
  readonly bottleneck: Bottleneck | null;
  readonly bounds: Bounds;
}
