import { hasExited } from "../node/identity.ts";
import { SHARED_POOL } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import type { Measured, PlanReport, StreamObjective } from "../space/stream-report.ts";
import type { StreamRecord } from "../space/streams.ts";
import { InputError } from "../values/errors.ts";
import type { Graph } from "../workflow/graph.ts";

/** Times are in seconds and rates in items a second, as in the planner's files. */
export interface StreamSummary {
  id: string;
  workflow: string;
  /** `interrupted`: it is unfinished and no node owns it. The same id resumes it. */
  state: "running" | "interrupted" | "completed" | "stopped";
  live: boolean;
  objective: StreamObjective;
  /** `committed` counts the failed and the dropped too. */
  items: { committed: number; failed: number; dropped: number; inFlight: number };
  /** The node that owns it, or last did. */
  node?: string;
  processors: number;
  /** Absent until the first plan is made. */
  predicted?: { throughput: number; latency: number };
  /** Over the last few seconds in which it ran. */
  measured?: Measured;
  /** Why the objective is not met, and what would meet it. */
  unmet?: string;
  /** What it waits for, if it stands still. */
  waiting?: string;
  createdAt: Date;
  updatedAt: Date;
  endedAt?: Date;
}

export interface StreamDetail extends StreamSummary {
  graph: Graph;
  /** The current plan with its cost graph, its nodes and its bottleneck. Absent until the first is made. */
  planned?: PlanReport;
  replans: number;
}

/** `owned`: its owner's process is not known to be gone. */
export function summarizeStream(record: StreamRecord, owned: boolean): StreamSummary {
  const { id, workflow, live, objective, committed, failed, dropped, report } = record;
  const state = record.state === "running" && !owned ? "interrupted" : record.state;
  const running = state === "running" ? report : undefined;
  const plan = report?.planned?.plan;
  return {
    id,
    workflow,
    state,
    live,
    objective,
    items: { committed, failed, dropped, inFlight: running?.inFlight ?? 0 },
    node: report?.node,
    processors: running?.processors ?? 0,
    predicted: plan && { throughput: plan.throughput, latency: plan.latency },
    measured: report?.measured,
    unmet: report?.unmet,
    waiting: running?.waiting,
    createdAt: new Date(record.createdAt),
    updatedAt: new Date(record.updatedAt),
    endedAt: record.endedAt === null ? undefined : new Date(record.endedAt),
  };
}

async function summarizeAll(space: Space, records: StreamRecord[]): Promise<StreamSummary[]> {
  const { members } = await space.cluster.view(SHARED_POOL);
  const leases = new Set<number | null>(members.filter(({ info }) => !hasExited(info)).map(({ id }) => id));
  return records.map((record) => summarizeStream(record, leases.has(record.owner)));
}

/** The latest streams, newest first. */
export async function listStreams(space: Space, count = 100): Promise<StreamSummary[]> {
  return summarizeAll(space, await space.streams.list(count));
}

export async function readStream(space: Space, id: string): Promise<StreamDetail> {
  const record = await space.streams.get(id);
  if (!record) throw new InputError(`there is no stream ${id} in ${space.location}`);
  const [summary] = await summarizeAll(space, [record]);
  const { planned, replans = 0 } = record.report ?? {};
  return { ...summary!, graph: await space.runs.graph(record.graph), planned, replans };
}

/** Counts an interrupted stream as stopped, so that it can be pruned. */
export async function giveUpStream(space: Space, id: string): Promise<StreamDetail> {
  const { key, owner } = (await space.streams.get(id))!;
  const member = (await space.cluster.view(SHARED_POOL)).members.find((one) => one.id === owner);
  // With no node up, nobody else would end the lease of a process that is gone.
  if (member && hasExited(member.info)) await space.cluster.revoke(member, null);
  if (!(await space.streams.giveUp(key)))
    throw new InputError(`the stream ${id} is running on ${member?.info.name}, which feeds it; stop it there`);
  return readStream(space, id);
}
