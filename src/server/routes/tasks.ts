// The routes that show the tasks of a run: one task with its attempts and values, the elements of a map, and the log.
import { z } from "zod";
import { ApiLogPage, ApiPartPage, ApiTask, ApiTaskState, ApiTaskValues } from "../../client/schemas/runs.ts";
import type { RunStep } from "../../client/tasks.ts";
import { plural } from "../../values/units.ts";
import { taskAddress, type TaskAddress } from "../../workflow/address.ts";
import { ApiError } from "../api-error.ts";
import { cursorParam, indexParam, pageSize, textParam } from "../params.ts";
import { preview } from "../preview.ts";
import { route, type RouteRequest } from "../route.ts";
import { findTask, requestedRun } from "./lookup.ts";

const element = indexParam.optional().describe("For a map: the index of one element");
const elementQuery = z.strictObject({ element });

/**
 * Finds the task that the request names. The result has the run's `record`, the `step` with its `index` in the graph,
 * and the `part` if the request names an element of a map.
 */
async function requestedTask(request: RouteRequest<{ element?: number }>): Promise<RunStep> {
  const task = await findTask(request, request.param("task"), request.query.element);
  if (task.part === undefined) return task;
  const count = await request.client.countParts(task);
  if (task.part < count) return task;
  // A map with the option `batch` has several elements in each part, and the message calls such a part a batch.
  const size = task.step.batch ? `${count} ${count === 1 ? "batch" : "batches"}` : plural(count, "element");
  throw new ApiError(404, `"${task.step.name}" has ${size}, so there is no element ${request.query.element}`);
}

function addressOf({ record, index, part }: RunStep): TaskAddress {
  return taskAddress(record.key, index, part);
}

const getTask = route({
  name: "getTask",
  method: "get",
  path: "/runs/{id}/tasks/{task}",
  summary: "Get a task, or one element of a map, with its attempts",
  query: elementQuery,
  response: ApiTask,
  handle: async (request) => request.client.readTask(await requestedTask(request)),
});

const getTaskValues = route({
  name: "getTaskValues",
  method: "get",
  path: "/runs/{id}/tasks/{task}/values",
  summary: "Get the start of a task's inputs and output, as text",
  query: elementQuery,
  response: ApiTaskValues,
  async handle(request) {
    const task = await requestedTask(request);
    const found = await request.client.readInputs(task);
    // `preview` shortens a value to text. The more inputs there are, the less text each of them gets.
    const inputs = found.map((input) => ({
      ...input,
      value: input.value && preview(input.value.decoded, found.length),
    }));
    const output = await request.client.readResult(addressOf(task));
    return { inputs, output: output && preview(output.decoded) };
  },
});

const output = route({
  name: "getTaskOutput",
  method: "get",
  path: "/runs/{id}/tasks/{task}/output",
  summary: "Get a task's whole output",
  query: elementQuery,
  response: z.unknown(),
  async handle(request) {
    const result = await request.client.readResult(addressOf(await requestedTask(request)));
    if (!result) throw new ApiError(404, `"${request.param("task")}" has no result`);
    return result.decoded;
  },
});

const listElements = route({
  name: "listElements",
  method: "get",
  path: "/runs/{id}/tasks/{task}/elements",
  summary: "List the elements of a map",
  query: z.strictObject({
    show: z
      .enum([...ApiTaskState.exclude(["pending"]).options, "slowest"])
      .optional()
      .describe("Only those in this state, or the slowest"),
    from: indexParam.default(0).describe("The index to begin at, such as the `next` of the page before"),
    limit: pageSize(50, 1000),
  }),
  response: ApiPartPage,
  async handle(request) {
    const { show, from, limit } = request.query;
    return request.client.listParts(await findTask(request, request.param("task"), from), show, limit);
  },
});

const getLogs = route({
  name: "getLogs",
  method: "get",
  path: "/runs/{id}/logs",
  summary: "Get the latest lines that a run's tasks logged, oldest first",
  query: z.strictObject({ task: textParam.optional(), element, before: cursorParam, limit: pageSize(200, 1000) }),
  response: ApiLogPage,
  async handle(request) {
    const { client, query } = request;
    if (query.element !== undefined && query.task === undefined)
      throw new ApiError(400, "`element` needs `task`, the name of its map", "task");
    const task = query.task === undefined ? undefined : await findTask(request, query.task, query.element);
    const record = task?.record ?? (await requestedRun(request));
    return client.readLogPage(record, { step: task?.index, part: task?.part, before: query.before }, query.limit);
  },
});

export const taskRoutes = [getTask, getTaskValues, output, listElements, getLogs];
