import type { NodeInfo, NodeReport } from "../store/cluster.ts";

/** How many slots have each role. A node has at most one navigator. */
export interface Split {
  navigators: number;
  dispatchers: number;
}

/** A node, with its roles and its last report. */
export interface NodeState extends Split {
  info: NodeInfo;
  report?: NodeReport;
}

export interface Observation {
  /** In milliseconds, on the store's clock. */
  now: number;
  /** Those that are not leaving. */
  nodes: readonly NodeState[];
  /** The sizes of the spaces: events that are due, and waiting tasks that more slots could run. */
  events: number;
  tasks: number;
}

/** The work of one role. */
export interface Demand {
  waiting: number;
  /** How many are done each second. */
  perSecond: number;
  /** How many slots that keeps busy. */
  busy: number;
}

/** What a pool has and what it has to do. */
export interface Load {
  now: number;
  nodes: number;
  slots: number;
  events: Demand & { cachedRuns: number };
  /** `slotsEach` is the share of a slot that a task in flight takes. */
  tasks: Demand & { running: number; slotsEach: number };
  /** The share of their time in which the nodes with work wait for the store. */
  storeBusy: number;
  /** How long a slot takes to start. */
  startMs: number;
}

/** The roles that a pool should have. The counts are cut to what it has, and are at least 1. */
export interface Target extends Split {
  /** A navigator has a slot to itself. If not, it runs beside its node's dispatchers. */
  exclusive?: boolean;
  /** A dispatcher that stops kills those of its tasks that may be repeated. If not, all drain. */
  kill?: boolean;
  /** The counts hold even if no node is then left for some workflow or label. */
  pinned?: boolean;
  /** Each node has this many tasks in flight, in place of what admission would choose. */
  inFlight?: number;
  /** For an autoscaler. Default: the slots that the roles take. */
  wanted?: number;
  /** For `flyball why`: what follows "because", for each count. */
  reasons?: { navigators?: string; dispatchers?: string; wanted?: string };
}

export interface RoleChange {
  node: NodeState;
  role: "navigator" | "dispatcher";
  action: "start" | "stop";
  /** A navigator would take a slot from the node's dispatchers. */
  exclusive: boolean;
}

export interface InformationStrategy {
  measure(observation: Observation): Load;
}

/** Called about once a second. `memory` is what the last call gave, and is lost when another node becomes controller. */
export interface OptimizationStrategy<Memory = unknown> {
  optimize(load: Load, current: Split, memory: Memory | undefined): { target: Target; memory?: Memory };
}

/** The changes that cost least are made first. */
export interface SelectionStrategy {
  cost(change: RoleChange): number;
}

export interface Strategies {
  information: InformationStrategy;
  optimization: OptimizationStrategy;
  selection: SelectionStrategy;
}
