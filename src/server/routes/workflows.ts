// The routes that list the workflows and their schedules, and that give a graph in the form that the dashboard draws.
import { ApiGraph, ApiScheduleList, ApiWorkflowList } from "../../client/schemas/workflows.ts";
import { describeLimit } from "../../client/why.ts";
import { formatBytes, formatDuration } from "../../values/units.ts";
import type { Step, WorkflowGraph } from "../../workflow/graph.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import { rethrowAs } from "../api-error.ts";
import { route } from "../route.ts";

function joinPresent(...words: unknown[]): string {
  return words.filter(Boolean).join(", ");
}

/** Describes the options that the step has, in words. */
function settingsOf(step: Step): Record<string, string> {
  // `verb` is the kind of step. `via` names its built-in action, if it has one. `batch` is the number of a map's
  // elements in one task, and `on` lists the labels, such as "gpu", that a node must have to run the step.
  const { verb, effect, via, retries, timeoutMs, sleepMs, batch, limit, resources, on } = step;
  const settings = {
    effect: ["task", "map", "scan"].includes(verb) && effect,
    via,
    duration: sleepMs !== undefined && formatDuration(sleepMs),
    batch: batch && String(batch),
    retries: retries?.count && `${retries.count}${retries.when ? ", for some errors" : ""}`,
    timeout: timeoutMs && formatDuration(timeoutMs),
    limit: limit && joinPresent(limit.name, describeLimit(limit)),
    resources: joinPresent(
      resources?.cpus && `${resources.cpus} cpus`,
      resources?.memoryBytes && formatBytes(resources.memoryBytes),
    ),
    on: on?.join(", "),
    has: joinPresent(step.when && "when", step.fallback && "fallback", step.undo && "undo"),
  };
  return Object.fromEntries(Object.entries(settings).filter((entry): entry is [string, string] => !!entry[1]));
}

/** Puts a graph into the API's form. */
export function presentGraph({ name, version, steps }: WorkflowGraph): ApiGraph {
  return {
    name,
    version: version || undefined,
    steps: steps.map((step) => ({
      name: step.name,
      verb: step.verb,
      // A step receives the values of its `sources`, and only waits for the steps in `after`.
      sources: sourcesOf(step),
      after: step.after,
      // Whether the step runs for each element of a list.
      each: !!step.list,
      batch: step.batch,
      // The workflow that the step calls.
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
  handle: ({ client, param }) => client.findGraph(param("hash")).then(presentGraph, rethrowAs(404)),
});

const listWorkflows = route({
  name: "listWorkflows",
  method: "get",
  path: "/workflows",
  summary: "List the workflows that a node has served or that have runs",
  response: ApiWorkflowList,
  handle: async ({ client }) => ({ workflows: await client.listWorkflows() }),
});

const schedules = route({
  name: "listSchedules",
  method: "get",
  path: "/schedules",
  summary: "List the schedules, with the times that they skipped or missed",
  response: ApiScheduleList,
  handle: async ({ client }) => ({ schedules: await client.listSchedules() }),
});

export const workflowRoutes = [listWorkflows, getGraph, schedules];
