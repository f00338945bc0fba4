import { z } from "zod";
import { findRuns } from "../../client/find-runs.ts";
import { readRunDetail, buildStatus, type RunDetail } from "../../client/status.ts";
import { listUnsettled } from "../../client/unsettled.ts";
import { whyWaiting } from "../../client/why.ts";
import { countMax } from "../../store/history.ts";
import type { RunRecord } from "../../store/records.ts";
import { encodeStep, isWholeRow } from "../../store/row-codec.ts";
import type { Store } from "../../store/store.ts";
import { tracePositionsOf } from "../../telemetry/trace-ids.ts";
import { attemptStart, criticalPath, stepTimesOf } from "../../telemetry/timeline.ts";
import { decode } from "../../values/codec.ts";
import { cursorParam, pageSize, textParam, timeParam } from "../params.ts";
import { route } from "../route.ts";
import {
  ApiRun,
  ApiRunCounts,
  ApiRunPage,
  runStates,
  type ApiFailure,
  type ApiTaskSummary,
} from "../../client/schemas/runs.ts";
import { presentRun, requestedRun } from "./lookup.ts";

const inlineBytesMax = 64 * 1024;
const listedErrorChars = 500;
/** A search looks at the time only between windows of keys, so this leaves room for one more within 200 ms. */
const quickSearchMs = 100;

/** A list needs no stacks. */
function shortenError(error: ApiFailure | undefined): ApiFailure | undefined {
  if (!error) return undefined;
  const { name, message, task, attempt, runId } = error;
  return { name, message: message.slice(0, listedErrorChars), task, attempt, runId };
}

const listRuns = route({
  name: "listRuns",
  method: "get",
  path: "/runs",
  summary: "List runs, newest first",
  query: z.strictObject({
    state: z
      .string()
      .transform((given) => given.split(","))
      .pipe(z.array(z.enum(runStates)))
      .optional()
      .describe("One state, or several with commas between"),
    workflow: textParam.optional(),
    prefix: textParam
      .optional()
      .describe("The start of the id: `ID/` for runs started together, `ID~` for a run's children"),
    q: textParam.optional().describe("Text in the id or the error. A run with exactly this id comes first"),
    roots: z.stringbool().optional().describe("Only runs that no other run called"),
    since: timeParam.optional().describe("Created at or after this time, such as 2030-01-31T12:00:00Z"),
    until: timeParam.optional().describe("Created before this time"),
    quick: z
      .stringbool()
      .optional()
      .describe(`Stop looking after ${quickSearchMs} ms. The page may then be short or empty, and \`next\` goes on`),
    before: cursorParam,
    limit: pageSize(50, 1000),
  }),
  response: ApiRunPage,
  async handle({ store, query: { state, prefix, q, quick, limit, ...rest } }) {
    const query = { ...rest, states: state, idPrefix: prefix, text: q };
    const { runs, next } = await findRuns(store, query, limit, quick ? quickSearchMs : undefined);
    return {
      runs: runs
        .map(presentRun)
        .map((run) => ({ ...run, error: shortenError(run.error), undoError: shortenError(run.undoError) })),
      next,
    };
  },
});

const countRuns = route({
  name: "countRuns",
  method: "get",
  path: "/counts",
  summary: `Count the runs in each state, up to ${countMax.toLocaleString("en")}`,
  response: ApiRunCounts,
  async handle({ store }) {
    const { retrying, ...others } = await store.search.counts();
    return { ...others, running: Math.min(countMax, others.running + retrying) };
  },
});

async function presentTasks(store: Store, detail: RunDetail): Promise<Pick<ApiRun, "tasks" | "criticalPath">> {
  const { record, graph } = detail;
  const statuses = buildStatus(detail).tasks;
  // The row of a task that is being tried again is from an earlier attempt.
  const isRowCurrent = (step: number): boolean => !["queued", "running"].includes(statuses[step - 1]?.state ?? "");
  const rows = new Map(
    detail.rows.filter((row) => isWholeRow(row) && isRowCurrent(row.step)).map((row) => [row.step, row]),
  );
  const firstStarts = await store.details.firstStarts(
    record.key,
    graph.steps.flatMap(({ verb }, step) => (verb === "map" ? [step] : [])),
  );
  const stepTimes = stepTimesOf(graph, record, rows, firstStarts);
  const offset = (at: number | undefined): number | undefined => at && Math.max(0, Math.round(at - record.createdAt));
  const tasks = statuses.map(({ verb: _, undo, error, ...status }, index): ApiTaskSummary => {
    const { readyAt, startedAt, endedAt } = stepTimes[index + 1]!;
    const undoRow = rows.get(encodeStep(index + 1, "undo"));
    return {
      ...status,
      error: shortenError(error),
      undo: undo && { state: undo, startMs: offset(attemptStart(undoRow)), endMs: offset(undoRow?.at) },
      readyMs: offset(readyAt),
      startMs: offset(startedAt),
      endMs: offset(endedAt),
    };
  });
  return { tasks, criticalPath: criticalPath(graph, stepTimes).map((step) => graph.steps[step]!.name) };
}

async function presentValues(
  store: Store,
  { key, state }: RunRecord,
): Promise<Pick<ApiRun, "input" | "output" | "omitted">> {
  const bytes = await store.details.valueBytes(key);
  const present = state === "completed" ? (["input", "output"] as const) : (["input"] as const);
  const omitted = present.filter((name) => bytes[name] > inlineBytesMax);
  return {
    input: omitted.includes("input") ? undefined : decode(await store.runs.givenInput(key)),
    output:
      state !== "completed" || omitted.includes("output") ? undefined : (decode(await store.runs.output(key)) ?? null),
    omitted,
  };
}

const getRun = route({
  name: "getRun",
  method: "get",
  path: "/runs/{id}",
  summary: "Get a run with its tasks, their times and what it waits for",
  response: ApiRun,
  async handle(request) {
    const { store } = request;
    const record = await requestedRun(request);
    const detail = await readRunDetail(store, record);
    return {
      ...presentRun(record),
      version: detail.graph.version || undefined,
      graph: record.graph,
      ...(await presentValues(store, record)),
      ...(await presentTasks(store, detail)),
      waitingFor: await whyWaiting(store, record, detail),
      unsettled: await listUnsettled(store, record),
      traceId: (await tracePositionsOf(store, [record]))[0]!.traceId,
    };
  },
});

const getInput = route({
  name: "getInput",
  method: "get",
  path: "/runs/{id}/input",
  summary: "Get a run's input, whatever its size",
  response: z.unknown(),
  handle: async (request) => decode(await request.store.runs.givenInput((await requestedRun(request)).key)),
});

export const runRoutes = [listRuns, countRuns, getRun, getInput];
