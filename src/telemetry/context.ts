// The types that telemetry.ts shares with its three outputs: metrics, traces and logs.
import type { Resource } from "@opentelemetry/resources";
import type { Member, PoolView } from "../store/cluster.ts";
import type { Store } from "../store/store.ts";
import type { RunChange } from "./change-feed.ts";

/** The state of the cluster that a node read with its last heartbeat. A `Member` is the store's record of a node. */
export interface HeartbeatView {
  /** The nodes of all pools, and this pool's controller and assigned roles. */
  view: PoolView;
  self: Member;
  /** The nodes of the same pool, including this node. */
  peers: Member[];
  /** The time of the heartbeat, on this process's monotonic clock. */
  at: number;
}

/** The node that the telemetry describes. */
export interface TelemetryContext {
  store: Store;
  pool: number;
  name: string;
  /** OpenTelemetry's description of the process that sends the data. */
  resource: Resource;
  /** Shows a warning to the user. */
  notice: (message: string) => void;
  heartbeat?: HeartbeatView;
  /** The names of recently seen nodes, by lease. Nodes that have left are included, because spans still name them. */
  nodeNames: Map<number, string>;
}

/** One output of telemetry: metrics, traces or logs. */
export interface TelemetryOutput {
  /** Receives the task results, log lines and ends of runs that this node has stored. */
  onChanges(changes: RunChange[]): Promise<void>;
  /** Sends all that is still queued. */
  close(): Promise<void>;
}
