// Decides which graph a new run of a workflow gets: the newest that a live node serves. The client and scheduler.ts
// call `currentGraphs` when they know only a workflow's name. While no node serves a workflow, a new run gets the graph
// that was last recorded in the store.
import { leaseMs, type Member, type PoolView } from "../store/cluster.ts";
import { hasExited } from "../store/process-identity.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { StoredGraph } from "../workflow/graph.ts";
import { newestVersions } from "../workflow/versions.ts";
import { usableSlots } from "./liveness.ts";

/**
 * The store's time, and its records of the nodes (`members`).
 */
type DeployView = Pick<PoolView, "members" | "now">;

/**
 * Returns the nodes whose graphs count for new runs. A node does not count if it is shutting down (`draining`), can run
 * no worker or has exited. Late heartbeats alone do not exclude a node: after an outage, an old node that reconnects
 * first would then roll a deploy back. But a node is excluded if it had been silent for `leaseMs` when another node
 * joined, because its lease is about to be revoked.
 */
export function availableNodes({ members, now }: DeployView, pool = SHARED_POOL): Member[] {
  const nodes = members.filter((member) => member.pool === pool);
  // `seenAt` below is the time of a node's last heartbeat. Joins that lie in the future, after the clock was set back,
  // are ignored.
  const lastJoin = Math.max(...nodes.map(({ joinedAt }) => joinedAt).filter((joinedAt) => joinedAt <= now));
  return nodes.filter(
    (node) =>
      !node.report?.draining &&
      !node.info.isReplaced &&
      usableSlots(node) > 0 &&
      node.seenAt + leaseMs >= lastJoin &&
      !hasExited(node.info),
  );
}

/** The graphs that the nodes have the code for, each once. */
export function graphsOf(store: Store, nodes: readonly Member[]): Promise<StoredGraph[]> {
  const hashes = new Set(nodes.flatMap(({ info }) => info.graphs));
  return Promise.all([...hashes].map(async (hash) => ({ hash, graph: await store.runs.graph(hash) })));
}

/** For each workflow, the graph with the highest version. Among equals it is the graph that was deployed last. */
async function newestByName(store: Store, graphs: readonly StoredGraph[]): Promise<Map<string, StoredGraph>> {
  return new Map(newestVersions(await store.deployOrder.sort(graphs)).map((one) => [one.graph.name, one]));
}

/** Stores the hash of each workflow's newest graph, for the times when no node serves the workflow. */
async function recordNewest(store: Store, graphs: readonly StoredGraph[]): Promise<void> {
  await store.workflows.put([...(await newestByName(store, graphs))].map(([name, { hash }]) => [name, hash]));
}

/**
 * Returns the graph that a new run of each workflow gets. Without `names`, it covers every workflow that a node has
 * ever served.
 */
export async function currentGraphs(
  store: Store,
  view: DeployView,
  names?: readonly string[],
): Promise<Map<string, StoredGraph>> {
  const served = await newestByName(store, await graphsOf(store, availableNodes(view)));
  const current = new Map([...served].filter(([name]) => names?.includes(name) ?? true));
  const missing = names?.filter((name) => !current.has(name));
  if (missing?.length === 0) return current;
  for (const { key: name, value: hash } of await store.workflows.list(missing))
    if (!current.has(name)) current.set(name, { hash, graph: await store.runs.graph(hash) });
  return current;
}

/**
 * Records a node's graphs as the latest deploy. A node of the shared pool (pool 0) calls this before it takes its
 * lease.
 */
export async function registerDeploy(store: Store, graphs: readonly StoredGraph[]): Promise<void> {
  await store.deployOrder.append(graphs.map(({ hash }) => hash));
  const others = await graphsOf(store, availableNodes(await store.cluster.view(SHARED_POOL)));
  await recordNewest(store, [...others, ...graphs]);
}

/**
 * Records the current graphs again after nodes have left. The controller calls `tick` after each heartbeat. The
 * recorder waits until the set of nodes is stable. Otherwise the shutdown of a cluster would look like a rollback
 * whenever an old node stops last.
 */
export class DeployRecorder {
  readonly #store: Store;
  #last = { nodes: "", since: 0, isRecorded: true };

  constructor(store: Store) {
    this.#store = store;
  }

  async tick(view: DeployView): Promise<void> {
    const available = availableNodes(view);
    const nodes = available.map(({ id }) => id).join();
    if (nodes !== this.#last.nodes) this.#last = { nodes, since: view.now, isRecorded: false };
    if (this.#last.isRecorded || Math.abs(view.now - this.#last.since) < leaseMs) return;
    this.#last.isRecorded = true;
    await recordNewest(this.#store, await graphsOf(this.#store, available));
  }
}
