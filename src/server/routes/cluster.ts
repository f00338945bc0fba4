import { z } from "zod";
import { allLiveMembers } from "../../client/members.ts";
import { readNodes } from "../../client/overview.ts";
import { readAttention } from "../../controller/attention.ts";
import { SHARED_POOL } from "../../store/records.ts";
import { sampleRanges, type SampleRange } from "../../store/samples.ts";
import { queueLoadsOf } from "../../telemetry/sample.ts";
import { pageSize } from "../params.ts";
import { route } from "../route.ts";
import { ApiCluster, ApiDecisionList, ApiHistory } from "../../client/schemas/cluster.ts";
import { iso } from "./lookup.ts";

const attentionListedMax = 20;

const getCluster = route({
  name: "getCluster",
  method: "get",
  path: "/cluster",
  summary:
    "Get the nodes with their roles, the runs that need a person, the sizes of the spaces and the in-flight limits",
  response: ApiCluster,
  async handle({ store }) {
    const view = await store.cluster.view(SHARED_POOL);
    return {
      store: store.location,
      nodes: (await readNodes(store, view)).map(({ joinedAt, pid: _, ...node }) => ({
        ...node,
        joinedAt: joinedAt.toISOString(),
      })),
      slotsWanted: view.desired.wanted,
      attention: await readAttention(store, allLiveMembers(view), attentionListedMax),
      spaces: await store.history.poolCounts(),
      lanes: queueLoadsOf(allLiveMembers(view)),
    };
  },
});

const getHealth = route({
  name: "getHealth",
  method: "get",
  path: "/health",
  summary: "See that the store answers, and how many nodes are up",
  response: z.object({
    store: z.string(),
    nodes: z.int(),
    unhealthy: z.int().describe("How many of the nodes cannot start workers"),
  }),
  async handle({ store }) {
    const nodes = allLiveMembers(await store.cluster.view(SHARED_POOL));
    return {
      store: store.location,
      nodes: nodes.length,
      unhealthy: nodes.filter(({ report }) => report?.unhealthy).length,
    };
  },
});

const getHistory = route({
  name: "getHistory",
  method: "get",
  path: "/cluster/history",
  summary: "Get the cluster's figures over time",
  query: z.strictObject({ range: z.enum(Object.keys(sampleRanges) as SampleRange[]).default("5m") }),
  response: ApiHistory,
  async handle({ store, query: { range } }) {
    const { stepMs, count } = sampleRanges[range];
    const { now } = await store.cluster.view(SHARED_POOL);
    const from = (Math.floor(now / stepMs) - count + 1) * stepMs;
    const series: ApiHistory["series"] = {};
    for (const { at, sample } of await store.samples.list(range, now)) {
      const step = (at - from) / stepMs;
      if (step < 0 || step >= count) continue;
      for (const [name, value] of Object.entries(sample))
        (series[name] ??= Array<null>(count).fill(null))[step] = value;
    }
    return { from: iso(from), stepMs, steps: count, series };
  },
});

const listDecisions = route({
  name: "listDecisions",
  method: "get",
  path: "/cluster/decisions",
  summary: "List the controller's decisions and healings, with the figures behind them",
  query: z.strictObject({ limit: pageSize(100, 1000) }),
  response: ApiDecisionList,
  async handle({ store, query }) {
    const latest = (await store.history.decisions(query.limit)).reverse();
    return { decisions: latest.map(({ at, kind, text, figures }) => ({ at: iso(at), kind, text, figures })) };
  },
});

export const clusterRoutes = [getCluster, getHealth, getHistory, listDecisions];
