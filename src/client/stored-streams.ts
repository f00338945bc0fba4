// Reads and cancels streams through the store, so it works from any process. The command line and the API call it.
// stream.ts has the handle of a stream that runs in this process.
import { setTimeout as sleep } from "node:timers/promises";
import { hasExited } from "../store/process-identity.ts";
import { SHARED_POOL, type CodeDigests } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { StreamMeasurements, PlanReport, StreamObjective } from "../store/stream-report.ts";
import type { StreamRecord } from "../store/streams.ts";
import { logLinesIn, type StreamLogLine } from "../streams/pending-log.ts";
import { NotFoundError } from "../values/errors.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { matchesFilter, type ListFilter } from "./find-runs.ts";
import { streamPages } from "./prune-streams.ts";

const cancelWaitMs = 5000;
const pollMs = 100;
/** For each stored state, the state that is shown while no node owns the stream. */
const unownedStates = { running: "interrupted", completed: "completed" } as const;

/** Times are in seconds and rates in items a second, as in the planner's files. */
export interface StreamSummary extends CodeDigests {
  id: string;
  workflow: string;
  /** `interrupted`: it is unfinished and no node owns it. The same id resumes it. */
  state: "running" | "interrupted" | "completed" | "stopped";
  live: boolean;
  objective: StreamObjective;
  /** `committed` includes the items that failed or were dropped. */
  items: { committed: number; failed: number; dropped: number; inFlight: number };
  /** The node that owns the stream, or that owned it last. */
  node?: string;
  processors: number;
  /** Absent until the first plan is made. */
  predicted?: { throughput: number; latency: number };
  /** Measured over the last few seconds in which the stream ran. */
  measured?: StreamMeasurements;
  /** Why the objective is not met, and what would meet it. */
  unmet?: string;
  /** The reason why the stream makes no progress, if it is stuck. */
  waiting?: string;
  createdAt: Date;
  updatedAt: Date;
  endedAt?: Date;
}

export interface StreamDetail extends StreamSummary {
  graph: WorkflowGraph;
  /**
   * The current plan with the measured costs from which it was made, its nodes and its bottleneck. Absent until the
   * first plan is made.
   */
  planned?: PlanReport;
  /** How often the plan has changed. */
  replans: number;
}

/** `isOwned` is true if the stream has an owner whose process is not known to have exited. */
export function summarizeStream(record: StreamRecord, isOwned: boolean): StreamSummary {
  // `report` has the measurements and the plan that the stream's owner stored last.
  const { id, workflow, live, objective, committed, failed, dropped, report } = record;
  // A completed stream that is opened again stays stored as completed until it gets more inputs.
  const state = record.state === "stopped" ? "stopped" : isOwned ? "running" : unownedStates[record.state];
  const currentReport = state === "running" ? report : undefined;
  const plan = report?.planned?.plan;
  return {
    id,
    workflow,
    state,
    live,
    objective,
    code: record.code,
    lastCode: record.lastCode,
    items: { committed, failed, dropped, inFlight: currentReport?.inFlight ?? 0 },
    node: report?.node,
    processors: currentReport?.processors ?? 0,
    predicted: plan && { throughput: plan.throughput, latency: plan.latency },
    measured: report?.measured,
    unmet: report?.unmet,
    waiting: currentReport?.waiting,
    createdAt: new Date(record.createdAt),
    updatedAt: new Date(record.updatedAt),
    endedAt: record.endedAt === null || state === "running" ? undefined : new Date(record.endedAt),
  };
}

/** The leases whose processes are not known to be gone. */
async function liveLeases(store: Store): Promise<Set<number | null>> {
  const { members } = await store.cluster.view(SHARED_POOL);
  return new Set(members.filter(({ info }) => !hasExited(info)).map(({ id }) => id));
}

async function summarizeAll(store: Store, records: StreamRecord[]): Promise<StreamSummary[]> {
  const leases = await liveLeases(store);
  return records.map((record) => summarizeStream(record, leases.has(record.owner)));
}

async function findStream(store: Store, id: string): Promise<StreamRecord> {
  const record = await store.streams.get(id);
  if (!record) throw new NotFoundError(`there is no stream ${id} in ${store.location}`);
  return record;
}

type StreamPage = { streams: StreamSummary[]; next?: number };

/** A page of streams, newest first. `before` is the `next` of the page before. */
export async function listStreams(store: Store, count: number, before?: number): Promise<StreamPage> {
  const records = await store.streams.list(count + 1, before);
  const streams = await summarizeAll(store, records.slice(0, count));
  return { streams, next: records.length > count ? records[count - 1]!.key : undefined };
}

/** The latest `count` streams that match. */
export async function findStreams(store: Store, filter: ListFilter, count: number): Promise<StreamSummary[]> {
  const found: StreamSummary[] = [];
  for await (const page of streamPages(store)) {
    found.push(...(await summarizeAll(store, page)).filter((stream) => matchesFilter(stream, filter)));
    if (found.length >= count) break;
  }
  return found.slice(0, count);
}

export async function readStream(store: Store, id: string): Promise<StreamDetail> {
  const record = await findStream(store, id);
  const [summary] = await summarizeAll(store, [record]);
  const { planned, replans = 0 } = record.report ?? {};
  return { ...summary!, graph: await store.runs.graph(record.graph), planned, replans };
}

/** Stops the stream, and waits a short time for its owner to release it. The same id still resumes the stream. */
export async function cancelStream(store: Store, id: string): Promise<StreamDetail> {
  await store.streams.cancel((await findStream(store, id)).key);
  for (const deadline = performance.now() + cancelWaitMs; performance.now() < deadline; await sleep(pollMs)) {
    const { owner } = await findStream(store, id);
    const member = (await store.cluster.view(SHARED_POOL)).members.find((other) => other.id === owner);
    if (!member) break;
    // With no node up, nobody else would end the lease of a process that is gone.
    if (hasExited(member.info)) await store.cluster.revokeLease(member, null);
  }
  return readStream(store, id);
}

/**
 * Yields what the stream's tasks have logged, one commit at a time. With `follow`, it goes on while the stream runs.
 */
export async function* readStreamLog(store: Store, id: string, follow: boolean): AsyncGenerator<StreamLogLine[]> {
  for (let seq = 0; ; await sleep(pollMs)) {
    const record = await findStream(store, id);
    const isLastRead = !follow || !(await liveLeases(store)).has(record.owner);
    // A chunk has the log lines of one commit, and `seq` is that commit's sequence number.
    for (let chunk; (chunk = await store.streams.logAfter(record.key, seq)); seq = chunk.seq)
      yield logLinesIn(chunk.data);
    if (isLastRead) return;
  }
}
