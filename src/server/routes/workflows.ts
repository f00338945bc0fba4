import { liveMembers } from "../../client/members.ts";
import { listSchedules } from "../../client/schedules.ts";
import { currentGraphs } from "../../controller/deploys.ts";
import { SHARED_POOL } from "../../store/records.ts";
import { formatBytes, formatDuration } from "../../values/units.ts";
import type { WorkflowGraph, StepLimit, Step } from "../../workflow/graph.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import { nextTime } from "../../workflow/schedule.ts";
import { ApiError } from "../api-error.ts";
import { route } from "../route.ts";
import { ApiGraph, ApiScheduleList, ApiWorkflowList, type ApiWorkflow } from "../../client/schemas/workflows.ts";
import { iso, presentRun } from "./lookup.ts";

const latestRunsMax = 10;

function joinPresent(...words: unknown[]): string {
  return words.filter(Boolean).join(", ");
}

function describeLimit({ name, concurrency, perSecond }: StepLimit): string {
  return joinPresent(
    name,
    concurrency && `${concurrency} at a time`,
    perSecond && `${Number(perSecond.toPrecision(3))}/s`,
  );
}

function settingsOf(step: Step): Record<string, string> {
  const { verb, effect, via, retries, timeoutMs, sleepMs, batch, limit, resources, on } = step;
  const settings = {
    effect: ["task", "map", "scan"].includes(verb) && effect,
    via,
    duration: sleepMs !== undefined && formatDuration(sleepMs),
    batch: batch && String(batch),
    retries: retries?.count && String(retries.count),
    timeout: timeoutMs && formatDuration(timeoutMs),
    limit: limit && describeLimit(limit),
    resources: joinPresent(
      resources?.cpus && `${resources.cpus} cpus`,
      resources?.memoryBytes && formatBytes(resources.memoryBytes),
    ),
    on: on?.join(", "),
    has: joinPresent(step.when && "when", step.fallback && "fallback", step.undo && "undo"),
  };
  return Object.fromEntries(Object.entries(settings).filter((entry): entry is [string, string] => !!entry[1]));
}

export function presentGraph({ name, version, steps }: WorkflowGraph): ApiGraph {
  return {
    name,
    version: version || undefined,
    steps: steps.map((step) => ({
      name: step.name,
      verb: step.verb,
      sources: sourcesOf(step),
      after: step.after,
      each: !!step.list,
      batch: step.batch,
      child: step.child?.name,
      schema: step.schema,
      settings: settingsOf(step),
    })),
  };
}

const getGraph = route({
  name: "getGraph",
  method: "get",
  path: "/graphs/{hash}",
  summary: "Get the graph of a run or a workflow. It never changes",
  response: ApiGraph,
  async handle({ store, param }) {
    if (!(await store.details.hasGraph(param("hash")))) throw new ApiError(404, `there is no graph ${param("hash")}`);
    return presentGraph(await store.runs.graph(param("hash")));
  },
});

const listWorkflows = route({
  name: "listWorkflows",
  method: "get",
  path: "/workflows",
  summary: "List the workflows that a node has served or that have runs",
  response: ApiWorkflowList,
  async handle({ store }) {
    const view = await store.cluster.view(SHARED_POOL);
    const deployed = await currentGraphs(store, view);
    const served = await Promise.all(
      liveMembers(view, SHARED_POOL).map(({ info }) => Promise.all(info.graphs.map((hash) => store.runs.graph(hash)))),
    );
    const workflows: ApiWorkflow[] = [];
    for (const name of [...new Set([...deployed.keys(), ...(await store.search.workflows())])].sort()) {
      const { runs } = await store.search.runs({ workflow: name }, latestRunsMax);
      const hash = deployed.get(name)?.hash ?? runs[0]?.graph;
      if (!hash) continue;
      const { version, steps, schedule } = await store.runs.graph(hash);
      const nodes = served.filter((graphs) => graphs.some((graph) => graph.name === name)).length;
      const next = schedule && nodes > 0 ? nextTime(schedule, view.now) : undefined;
      workflows.push({
        name,
        version: version || undefined,
        graph: hash,
        tasks: steps.length - 1,
        startable: deployed.has(name) && steps.every(({ verb }) => verb !== "scan"),
        nodes,
        latest: runs.map(presentRun).map(({ id, state, createdAt }) => ({ id, state, createdAt })),
        schedule: schedule && {
          cron: schedule.cron,
          timezone: schedule.timezone,
          nextAt: next ? iso(next) : undefined,
        },
      });
    }
    return { workflows };
  },
});

const schedules = route({
  name: "listSchedules",
  method: "get",
  path: "/schedules",
  summary: "List the schedules, with the times that they skipped or missed",
  response: ApiScheduleList,
  handle: async ({ store }) => ({ schedules: await listSchedules(store) }),
});

export const workflowRoutes = [listWorkflows, getGraph, schedules];
