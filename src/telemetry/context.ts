import type { Resource } from "@opentelemetry/resources";
import type { Member, PoolView } from "../store/cluster.ts";
import type { Store } from "../store/store.ts";
import type { RunChange } from "./change-feed.ts";

/** What a node learned with a beat. */
export interface HeartbeatView {
  view: PoolView;
  self: Member;
  /** The nodes of its pool, itself included. */
  peers: Member[];
  /** On this process's monotonic clock. */
  at: number;
}

/** The node that telemetry tells of. */
export interface TelemetryContext {
  store: Store;
  pool: number;
  name: string;
  resource: Resource;
  notice: (message: string) => void;
  heartbeat?: HeartbeatView;
  /** By lease: the names of the nodes that it has seen lately, gone or not. */
  nodeNames: Map<number, string>;
}

/** Metrics, traces or logs. */
export interface TelemetryOutput {
  onChanges(changes: RunChange[]): Promise<void>;
  /** Sends what is left. */
  close(): Promise<void>;
}
