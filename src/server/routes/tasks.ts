import { z } from "zod";
import { readInputs, readResult } from "../../client/task-values.ts";
import { findParts, readParts, slowestParts, type PartStatus, type RunStep } from "../../client/tasks.ts";
import { SHARED_POOL } from "../../store/records.ts";
import { decodeAddress, encodeAddress, isUndoRow } from "../../store/row-codec.ts";
import type { Store } from "../../store/store.ts";
import { plural } from "../../values/units.ts";
import { addressLabel, taskAddress } from "../../workflow/address.ts";
import { cursorParam, indexParam, pageSize, textParam } from "../params.ts";
import { preview } from "../preview.ts";
import { ApiError } from "../api-error.ts";
import { route, type RouteRequest } from "../route.ts";
import {
  ApiLogPage,
  ApiPartPage,
  ApiTask,
  ApiTaskState,
  ApiTaskValues,
  type ApiPart,
} from "../../client/schemas/runs.ts";
import { iso, requestedRun, findTask } from "./lookup.ts";

const attemptsMax = 200;
const element = indexParam.optional().describe("For a map: the index of one element");
const elementQuery = z.strictObject({ element });

async function presentParts(store: Store, { step }: RunStep, parts: PartStatus[]): Promise<ApiPart[]> {
  const { members } = await store.cluster.view(SHARED_POOL);
  return parts.map(({ part, lease, ...status }) => ({
    ...status,
    element: part === undefined ? undefined : part * (step.batch ?? 1),
    node: members.find(({ id }) => id === lease)?.info.name,
  }));
}

/** None until the map's list is known. */
async function partCount(store: Store, { record, index }: RunStep): Promise<number> {
  return (await store.details.taskRow(taskAddress(record.key, index)))?.count ?? 0;
}

async function requestedTask(request: RouteRequest<{ element?: number }, unknown>): ReturnType<typeof findTask> {
  const task = await findTask(request, request.param("task"), request.query.element);
  if (task.address.part === undefined) return task;
  const count = await partCount(request.store, task);
  if (task.address.part < count) return task;
  const size = task.step.batch ? `${count} ${count === 1 ? "batch" : "batches"}` : plural(count, "element");
  throw new ApiError(404, `"${task.step.name}" has ${size}, so there is no element ${request.query.element}`);
}

const getTask = route({
  name: "getTask",
  method: "get",
  path: "/runs/{id}/tasks/{task}",
  summary: "Get a task, or one element of a map, with its attempts",
  query: elementQuery,
  response: ApiTask,
  async handle(request) {
    const { store } = request;
    const task = await requestedTask(request);
    const { run, step, part } = encodeAddress(task.address);
    const [status] = await presentParts(store, task, await readParts(store, task, part, part + 1));
    const engineLines = await store.details.logs(run, { step, part, source: "engine" }, attemptsMax);
    const attempts = engineLines.map((line) => ({
      attempt: line.attempt,
      at: iso(line.at),
      undo: isUndoRow(line),
      text: line.text,
    }));
    return { ...status!, attempts };
  },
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
    const inputs = await readInputs(request.store, task.graph, task, task.address.part);
    const output = await readResult(request.store, task.address);
    return {
      inputs: inputs.map(({ value, ...input }) => ({
        ...input,
        value: value && preview(value.decoded, inputs.length),
      })),
      output: output && preview(output.decoded),
    };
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
    const { address } = await requestedTask(request);
    const result = await readResult(request.store, address);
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
    const { store } = request;
    const { show, from, limit } = request.query;
    const task = await findTask(request, request.param("task"), from);
    const first = task.address.part!;
    const found = await (show === "slowest"
      ? slowestParts(store, task, limit)
      : show
        ? findParts(store, task, show, first, limit + 1)
        : readParts(store, task, first, Math.min(first + limit + 1, await partCount(store, task))));
    const parts = await presentParts(store, task, found);
    return { elements: parts.slice(0, limit), next: parts[limit]?.element };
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
    const { store, query } = request;
    if (query.element !== undefined && query.task === undefined)
      throw new ApiError(400, "an element needs the task that it is of", "task");
    const task = query.task === undefined ? undefined : await findTask(request, query.task, query.element);
    const record = task?.record ?? (await requestedRun(request));
    const graph = await store.runs.graph(record.graph);
    const found = await store.details.logs(
      record.key,
      { step: task?.index, part: task?.address.part, before: query.before },
      query.limit + 1,
    );
    const lines = found.slice(-query.limit).map(({ run, step, part, at, ...line }) => ({
      ...line,
      at: iso(at),
      task: addressLabel(graph, decodeAddress(run, { step, part }, graph)),
      undo: isUndoRow({ step, part }),
    }));
    return { lines, next: found.length > query.limit ? lines[0]!.id : undefined };
  },
});

export const taskRoutes = [getTask, getTaskValues, output, listElements, getLogs];
