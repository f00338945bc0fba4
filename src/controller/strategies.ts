// The public interfaces of the three strategies by which the controller decides roles: one measures the load, one
// chooses how many slots each role gets, and one selects the nodes that change. Users may replace each of them.
// `decideRoles` calls them. Events are the work of navigators, and tasks are the work of dispatchers.
import type { NodeInfo, NodeReport } from "../store/cluster.ts";

/** A number of navigators, and a number of slots that run tasks (`dispatchers`). A node has at most one navigator. */
export interface Split {
  navigators: number;
  dispatchers: number;
}

/** A node with its roles, its fixed facts (`info`), and the status that came with its last heartbeat (`report`). */
export interface NodeState extends Split {
  info: NodeInfo;
  report?: NodeReport;
}

/** The input of the information strategy. */
export interface Observation {
  /** In milliseconds, on the store's clock. */
  now: number;
  /** The nodes that are not leaving. */
  nodes: readonly NodeState[];
  /** The number of events that are due, and of waiting tasks that more slots could run. */
  events: number;
  tasks: number;
}

/** The work of one role. */
export interface Demand {
  waiting: number;
  /** How many events or tasks are finished each second. */
  perSecond: number;
  /** How many slots this work keeps busy. */
  busy: number;
}

/** A pool's capacity and its work. */
export interface Load {
  now: number;
  nodes: number;
  slots: number;
  /** `cachedRuns` is how many runs the navigators hold in memory. */
  events: Demand & { cachedRuns: number };
  /** `slotsEach` is the share of a slot that a task in flight takes. */
  tasks: Demand & { running: number; slotsEach: number };
  /** The share of their time in which the nodes with work wait for the store. */
  storeBusy: number;
  /** How long a worker takes to start. */
  startMs: number;
}

/** The roles that a pool should have. Each count is raised to at least 1, and lowered to what the pool has. */
export interface Target extends Split {
  /** Whether a navigator has a slot to itself. Otherwise it runs beside its node's dispatchers. */
  exclusive?: boolean;
  /** Whether a dispatcher that stops kills those of its tasks that may be repeated. Otherwise all of them finish. */
  kill?: boolean;
  /** Whether a node may kill repeatable tasks that hold the slots of streams, where that repays the lost work. */
  preempt?: boolean;
  /**
   * Whether the counts hold even if no node that has the right code and labels for some task is left with a dispatcher.
   */
  pinned?: boolean;
  /** Each node has this many tasks in flight, in place of what admission would choose. */
  inFlight?: number;
  /** The number of slots to report to an autoscaler. By default it is the slots that the roles take. */
  wanted?: number;
  /** The reason for each count, as it follows "because" in `flyball why`. */
  reasons?: { navigators?: string; dispatchers?: string; wanted?: string };
}

/** A possible change on one node, for which the selection strategy gives a cost. */
export interface RoleChange {
  node: NodeState;
  role: "navigator" | "dispatcher";
  action: "start" | "stop";
  /** A navigator would take a slot from the node's dispatchers. */
  exclusive: boolean;
}

/** Computes the load of the pool from the nodes' reports. */
export interface InformationStrategy {
  measure(observation: Observation): Load;
}

/**
 * Chooses the counts of the roles, about once a second. `memory` is the state that the last call returned, and is lost
 * when another node becomes controller.
 */
export interface OptimizationStrategy<Memory = unknown> {
  optimize(load: Load, current: Split, memory: Memory | undefined): { target: Target; memory?: Memory };
}

/** Chooses the nodes that change their roles. The changes that cost least are made first. */
export interface SelectionStrategy {
  cost(change: RoleChange): number;
}

export interface Strategies {
  information: InformationStrategy;
  optimization: OptimizationStrategy;
  selection: SelectionStrategy;
}
