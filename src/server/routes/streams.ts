import { z } from "zod";
import { listStreams, readStream, type StreamSummary } from "../../client/stored-streams.ts";
import { unroll } from "../../planner/unroll.ts";
import type { PlanReport } from "../../store/stream-report.ts";
import { findCurve } from "../curve.ts";
import { cursorParam, pageSize } from "../params.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import { route } from "../route.ts";
import {
  ApiCurve,
  ApiStream,
  ApiStreamList,
  type ApiStreamPlan,
  type ApiStreamSummary,
} from "../../client/schemas/streams.ts";
import { presentGraph } from "./workflows.ts";

const barsMax = 2000;

function presentStream({ createdAt, updatedAt: _, endedAt, ...stream }: StreamSummary): ApiStreamSummary {
  return { ...stream, createdAt: createdAt.toISOString(), endedAt: endedAt?.toISOString() };
}

function presentPlan({ plan, graph, nodes, bottleneck }: PlanReport): ApiStreamPlan {
  const { throughput, latency, processors, clusters } = plan;
  // Enough to fill the pipeline and to give every replica a turn.
  const itemsWanted = Math.max(3, Math.ceil(latency * throughput) + 1, ...clusters.map(({ replicas }) => replicas));
  const items = Math.max(1, Math.min(itemsWanted, 32, Math.floor(barsMax / unroll(graph, plan, 1).length)));
  return {
    throughput,
    latency,
    processors,
    clusters: clusters.map(({ replicas, utilisation, tasks }, index) => ({
      replicas,
      utilisation,
      tasks: tasks.map(({ id }) => id),
      nodes: nodes[index] ?? [],
    })),
    costs: graph.tasks.map(({ id, time, wait = 0 }) => ({ task: id, time, wait })),
    bottleneck: { text: bottleneck, cluster: plan.bottleneck?.cluster },
    timetable: unroll(graph, plan, items).flatMap(({ kind, tasks, ...bar }) =>
      kind === "transfer" ? [] : [{ ...bar, kind, tasks: [...tasks] }],
    ),
  };
}

const list = route({
  name: "listStreams",
  method: "get",
  path: "/streams",
  summary: "List streams, newest first",
  query: z.strictObject({ before: cursorParam, limit: pageSize(50, 1000) }),
  response: ApiStreamList,
  async handle({ store, query }) {
    const { streams, next } = await listStreams(store, query.limit, query.before);
    return { streams: streams.map(presentStream), next };
  },
});

const getStream = route({
  name: "getStream",
  method: "get",
  path: "/streams/{id}",
  summary: "Get a stream with its plan, and what is asked, predicted and measured",
  response: ApiStream,
  async handle({ store, param }) {
    const { graph, planned, replans, ...stream } = await readStream(store, param("id")).catch(rethrowAs(404));
    return { ...presentStream(stream), graph: presentGraph(graph), replans, plan: planned && presentPlan(planned) };
  },
});

const getCurve = route({
  name: "getCurve",
  method: "get",
  path: "/streams/{id}/curve",
  summary: "Get the trade-off between throughput and latency at a stream's measured costs",
  query: z.strictObject({
    processors: z.coerce.number().int().min(1).max(256).optional().describe("By default, as many as it has"),
  }),
  response: ApiCurve,
  statuses: { 409: "It has no plan yet, or the curve takes too long to find", 429: "Other curves are being found" },
  async handle({ store, param, query, pauseTimeout }) {
    const { planned, processors: current } = await readStream(store, param("id")).catch(rethrowAs(404));
    if (!planned) throw new ApiError(409, "the stream is still measuring its tasks");
    const processors = query.processors ?? Math.max(current, planned.plan.processors);
    return { processors, plans: await pauseTimeout(() => findCurve(planned.graph, processors)) };
  },
});

export const streamRoutes = [list, getStream, getCurve];
