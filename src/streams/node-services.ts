// What a node gives to the streams that it owns and to the processors that it supplies to other nodes.
// `Streaming` puts it together once, and passes it to each session.
import type { Budget } from "../admission/budget.ts";
import type { WorkerPool } from "../worker/parent/worker-pool.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { LocalHosts } from "./transport/local-hosts.ts";
import type { Bus } from "./transport/nats/bus.ts";
import type { OwnerNode } from "./ownership.ts";
import type { PermitClient } from "./permits.ts";
import type { NodeOutput } from "./transport/host.ts";

export interface NodeServices extends OwnerNode, NodeOutput {
  name: string;
  pool: number;
  labels: readonly string[];
  /** The graphs that the node has the code for, by hash. */
  graphs: ReadonlyMap<string, WorkflowGraph>;
  budget: Budget;
  permits: PermitClient;
  workers: WorkerPool;
  localHosts: LocalHosts;
  bus: Bus | undefined;
}
