import { readAttention, type Attention } from "../controller/attention.ts";
import type { NodeReport, PoolView } from "../store/cluster.ts";
import type { PoolCounts } from "../store/history.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { RunQuery } from "../store/run-query.ts";
import type { Store } from "../store/store.ts";
import { findRuns } from "./find-runs.ts";
import { liveMembers, allLiveMembers } from "./members.ts";
import { countRuns, summarizeRun, type RunSummary } from "./status.ts";

export interface NodeStatus {
  name: string;
  pid: number;
  state: "up" | "draining" | "unhealthy" | "silent";
  /** Why an unhealthy node cannot start workers. */
  problem?: string;
  slots: number;
  controller: boolean;
  /** It is a navigator if it has any. */
  shards: number;
  dispatchers: number;
  processors: number;
  running: number;
  tasksPerSecond: number;
  busySlots: number;
  joinedAt: Date;
  labels: string[];
  workflows: string[];
  /** The id of the `flyball run` that it is, if it is one. */
  run?: string;
}

export interface Overview {
  store: string;
  nodes: NodeStatus[];
  spaces: PoolCounts;
  /** How many slots the controller of the nodes could use, for an autoscaler. Absent while there is none. */
  slotsWanted?: number;
  /** The runs that need a person, whatever the filter. */
  attention: Attention;
  counts: Partial<Record<RunSummary["state"], number>>;
  /** The latest that match, newest first. */
  runs: RunSummary[];
}

function nodeState(report: NodeReport | undefined): NodeStatus["state"] {
  return report?.draining ? "draining" : report?.unhealthy ? "unhealthy" : "up";
}

/** `shared` is the view of the shared pool. */
export async function readNodes(store: Store, sharedView: PoolView): Promise<NodeStatus[]> {
  const nodes: NodeStatus[] = [];
  for (const pool of new Set(sharedView.members.map((member) => member.pool))) {
    const view = pool === SHARED_POOL ? sharedView : await store.cluster.view(pool);
    const holders = [...(await store.history.shardHolders(pool)).values()];
    const live = liveMembers(view, pool);
    for (const member of view.members.filter((other) => other.pool === pool)) {
      const { id, info, report } = member;
      const graphs = await Promise.all(info.graphs.map((hash) => store.runs.graph(hash)));
      nodes.push({
        name: info.name,
        pid: info.pid,
        state: live.includes(member) ? nodeState(report) : "silent",
        problem: report?.unhealthy?.cause,
        slots: info.slots,
        controller: view.controller === id,
        shards: holders.filter((holder) => holder === id).length,
        dispatchers: report?.dispatcher.slots ?? 0,
        processors: view.desired.nodes[id]?.processors ?? 0,
        running: report?.dispatcher.running ?? 0,
        tasksPerSecond: report?.dispatcher.tasksPerSecond ?? 0,
        busySlots: report?.dispatcher.busy ?? 0,
        joinedAt: new Date(member.joinedAt),
        labels: info.labels,
        workflows: graphs.map(({ name, version }) => (version ? `${name}@${version}` : name)),
        run: (await store.resumes.get(String(pool)))?.id,
      });
    }
  }
  return nodes;
}

export async function readOverview(store: Store, filter: RunQuery, runsMax: number): Promise<Overview> {
  const view = await store.cluster.view(SHARED_POOL);
  return {
    store: store.location,
    slotsWanted: view.desired.wanted,
    nodes: await readNodes(store, view),
    spaces: await store.history.poolCounts(),
    attention: await readAttention(store, allLiveMembers(view), runsMax),
    counts: await countRuns(store, {}),
    runs: (await findRuns(store, filter, runsMax, Infinity)).runs.map(summarizeRun),
  };
}
