// The routes that show streams: their list, one stream with its plan and timetable, and its trade-off curve.
import { z } from "zod";
import type { StreamSummary } from "../../client/stored-streams.ts";
import { unroll } from "../../planner/unroll.ts";
import type { PlanReport } from "../../client/records.ts";
import { findCurve } from "../curve.ts";
import { cursorParam, pageSize } from "../params.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import { route } from "../route.ts";
import { ApiCurve, ApiStream, ApiStreamList } from "../../client/schemas/streams.ts";
import type { ApiStreamPlan, ApiStreamSummary } from "../../client/schemas/streams.ts";
import { presentGraph } from "./workflows.ts";

/** The most bars in a timetable. More would slow the dashboard and could not be told apart. */
const barsMax = 2000;

function presentStream({ createdAt, updatedAt: _, endedAt, ...stream }: StreamSummary): ApiStreamSummary {
  return { ...stream, createdAt: createdAt.toISOString(), endedAt: endedAt?.toISOString() };
}

function presentPlan({ plan, graph, nodes, bottleneck }: PlanReport): ApiStreamPlan {
  const { throughput, latency, processors, clusters } = plan;
  // The timetable shows enough items to fill the pipeline and to give every replica a turn.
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
  async handle({ client, query }) {
    const { streams, next } = await client.listStreams(query.limit, query.before);
    return { streams: streams.map(presentStream), next };
  },
});

const getStream = route({
  name: "getStream",
  method: "get",
  path: "/streams/{id}",
  summary: "Get a stream with its plan, and what is asked, predicted and measured",
  response: ApiStream,
  async handle({ client, param }) {
    const { graph, planned, replans, ...stream } = await client.readStream(param("id")).catch(rethrowAs(404));
    return { ...presentStream(stream), graph: presentGraph(graph), replans, plan: planned && presentPlan(planned) };
  },
});

const getCurve = route({
  name: "getCurve",
  method: "get",
  path: "/streams/{id}/curve",
  summary: "Get the trade-off between throughput and latency at a stream's measured costs",
  query: z.strictObject({
    processors: z.coerce.number().int().min(1).max(256).optional().describe("By default, as many as the stream has"),
  }),
  response: ApiCurve,
  statuses: {
    409: "The stream has no plan yet, or the curve takes too long to find",
    429: "Other curves are being found",
  },
  async handle({ client, param, query, pauseTimeout }) {
    const { planned, processors: current } = await client.readStream(param("id")).catch(rethrowAs(404));
    if (!planned) throw new ApiError(409, "the stream is still measuring its tasks");
    const processors = query.processors ?? Math.max(current, planned.plan.processors);
    return { processors, plans: await pauseTimeout(() => findCurve(planned.graph, processors)) };
  },
});

export const streamRoutes = [list, getStream, getCurve];
