// The routes about the whole cluster: its nodes, its health, its measurements over time and the controller's decisions.
import { z } from "zod";
import { sampleRanges, type SampleRange } from "../../client/records.ts";
import { ApiCluster, ApiDecisionList, ApiHealth, ApiHistory } from "../../client/schemas/cluster.ts";
import { pageSize } from "../params.ts";
import { route } from "../route.ts";

/** The most runs that are listed for each reason to need a person: stranded, in doubt, or owing an undo. */
const attentionListedMax = 20;

const getCluster = route({
  name: "getCluster",
  method: "get",
  path: "/cluster",
  summary: "Get the nodes with their roles, the runs that need a person, the queues and the in-flight limits",
  response: ApiCluster,
  async handle({ client }) {
    const cluster = await client.readCluster(attentionListedMax);
    return { ...cluster, nodes: cluster.nodes.map(({ pid: _, ...node }) => node) };
  },
});

const getHealth = route({
  name: "getHealth",
  method: "get",
  path: "/health",
  summary: "See that the store answers, and how many nodes are up",
  response: ApiHealth,
  handle: ({ client }) => client.readHealth(),
});

const getHistory = route({
  name: "getHistory",
  method: "get",
  path: "/cluster/history",
  summary: "Get the cluster's measurements over time",
  // A range is how far back the history goes, such as "5m" for five minutes.
  query: z.strictObject({ range: z.enum(Object.keys(sampleRanges) as SampleRange[]).default("5m") }),
  response: ApiHistory,
  handle: ({ client, query }) => client.readHistory(query.range),
});

const listDecisions = route({
  name: "listDecisions",
  method: "get",
  path: "/cluster/decisions",
  summary: "List the controller's decisions, with the numbers on which they were based",
  query: z.strictObject({ limit: pageSize(100, 1000) }),
  response: ApiDecisionList,
  handle: async ({ client, query }) => ({ decisions: (await client.listDecisions(query.limit)).reverse() }),
});

export const clusterRoutes = [getCluster, getHealth, getHistory, listDecisions];
