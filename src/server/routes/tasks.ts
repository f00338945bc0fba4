import { z } from "zod";
import { readInputs, readResult } from "../../client/task-values.ts";
import { findParts, readParts, slowestParts, type PartStatus, type Place } from "../../client/tasks.ts";
import { SHARED_POOL, WHOLE } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { plural } from "../../values/units.ts";
import { taskLabel } from "../../workflow/graph.ts";
import { cursor, index, pageSize, text } from "../params.ts";
import { preview } from "../preview.ts";
import { Refusal } from "../refusal.ts";
import { route, type Ask } from "../route.ts";
import { LogPage, PartPage, Task, TaskState, TaskValues, type Part } from "../shapes/runs.ts";
import { iso, runOf, taskOf } from "./lookup.ts";

const attemptsMax = 200;
const element = index.optional().describe("For a map: the index of one element");
const ofElement = z.strictObject({ element });

async function presentParts(store: Store, { step }: Place, parts: PartStatus[]): Promise<Part[]> {
  const { members } = await store.cluster.view(SHARED_POOL);
  return parts.map(({ part, lease, ...status }) => ({
    ...status,
    element: part === WHOLE ? undefined : part * (step.batch ?? 1),
    node: members.find(({ id }) => id === lease)?.info.name,
  }));
}

/** None until the map's list is known. */
async function partCount(store: Store, { record, index: step }: Place): Promise<number> {
  return (await store.details.rows({ run: record.key, step, from: WHOLE, to: 0 }, 1))[0]?.count ?? 0;
}

async function askedTask(ask: Ask<{ element?: number }, unknown>): ReturnType<typeof taskOf> {
  const task = await taskOf(ask, ask.param("task"), ask.query.element);
  const count = task.part === WHOLE ? 0 : await partCount(ask.store, task);
  if (task.part < count) return task;
  const size = task.step.batch ? `${count} ${count === 1 ? "batch" : "batches"}` : plural(count, "element");
  throw new Refusal(404, `"${task.step.name}" has ${size}, so there is no element ${ask.query.element}`);
}

const one = route({
  name: "getTask",
  method: "get",
  path: "/runs/{id}/tasks/{task}",
  summary: "Get a task, or one element of a map, with its attempts",
  query: ofElement,
  answer: Task,
  async handle(ask) {
    const { store } = ask;
    const task = await askedTask(ask);
    const { record, index: step, part } = task;
    const [status] = await presentParts(store, task, await readParts(store, task, part, part + 1));
    const remarks = await store.details.logs(record.key, { step, part, source: "engine" }, attemptsMax);
    const attempts = remarks.map((line) => ({
      attempt: line.attempt,
      at: iso(line.at),
      undo: line.step < 0,
      text: line.text,
    }));
    return { ...status!, attempts };
  },
});

const values = route({
  name: "getTaskValues",
  method: "get",
  path: "/runs/{id}/tasks/{task}/values",
  summary: "Get the start of a task's inputs and output, as text",
  query: ofElement,
  answer: TaskValues,
  async handle(ask) {
    const task = await askedTask(ask);
    const inputs = await readInputs(ask.store, task.graph, task, task.part);
    const output = await readResult(ask.store, task.record.key, task.index, task.part);
    return {
      inputs: inputs.map(({ value, ...input }) => ({ ...input, value: value && preview(value.is, inputs.length) })),
      output: output && preview(output.is),
    };
  },
});

const output = route({
  name: "getTaskOutput",
  method: "get",
  path: "/runs/{id}/tasks/{task}/output",
  summary: "Get a task's whole output",
  query: ofElement,
  answer: z.unknown(),
  async handle(ask) {
    const { record, index: step, part } = await askedTask(ask);
    const result = await readResult(ask.store, record.key, step, part);
    if (!result) throw new Refusal(404, `"${ask.param("task")}" has no result`);
    return result.is;
  },
});

const elements = route({
  name: "listElements",
  method: "get",
  path: "/runs/{id}/tasks/{task}/elements",
  summary: "List the elements of a map",
  query: z.strictObject({
    show: z
      .enum([...TaskState.exclude(["pending"]).options, "slowest"])
      .optional()
      .describe("Only those in this state, or the slowest"),
    from: index.default(0).describe("The index to begin at, such as the `next` of the page before"),
    limit: pageSize(50, 1000),
  }),
  answer: PartPage,
  async handle(ask) {
    const { store } = ask;
    const { show, from, limit } = ask.query;
    const task = await taskOf(ask, ask.param("task"), from);
    const found = await (show === "slowest"
      ? slowestParts(store, task, limit)
      : show
        ? findParts(store, task, show, task.part, limit + 1)
        : readParts(store, task, task.part, Math.min(task.part + limit + 1, await partCount(store, task))));
    const parts = await presentParts(store, task, found);
    return { elements: parts.slice(0, limit), next: parts[limit]?.element };
  },
});

const logs = route({
  name: "getLogs",
  method: "get",
  path: "/runs/{id}/logs",
  summary: "Get the latest lines that a run's tasks logged, oldest first",
  query: z.strictObject({ task: text.optional(), element, before: cursor, limit: pageSize(200, 1000) }),
  answer: LogPage,
  async handle(ask) {
    const { store, query } = ask;
    if (query.element !== undefined && query.task === undefined)
      throw new Refusal(400, "an element needs the task that it is of", "task");
    const task = query.task === undefined ? undefined : await taskOf(ask, query.task, query.element);
    const record = task?.record ?? (await runOf(ask));
    const { steps } = await store.runs.graph(record.graph);
    const part = task?.part === WHOLE ? undefined : task?.part;
    const found = await store.details.logs(
      record.key,
      { step: task?.index, part, before: query.before },
      query.limit + 1,
    );
    const lines = found.slice(-query.limit).map(({ run: _, step, part, at, ...line }) => ({
      ...line,
      at: iso(at),
      task: taskLabel(steps[Math.abs(step)]!, part),
      undo: step < 0,
    }));
    return { lines, next: found.length > query.limit ? lines[0]!.id : undefined };
  },
});

export const taskRoutes = [one, values, output, elements, logs];
