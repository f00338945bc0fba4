import { z } from "zod";
import { findRuns } from "../../client/find-runs.ts";
import { readDetail, statusOf, type RunDetail } from "../../client/status.ts";
import { listUnsettled } from "../../client/unsettled.ts";
import { whyWaiting } from "../../client/why.ts";
import { countMax } from "../../store/history.ts";
import { WHOLE, type RunRecord } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { lineageOf } from "../../telemetry/ids.ts";
import { attemptStart, criticalPath, stretchesOf } from "../../telemetry/timeline.ts";
import { decode } from "../../values/codec.ts";
import { cursor, pageSize, text, time } from "../params.ts";
import { route } from "../route.ts";
import { Run, RunCounts, RunPage, runStates, type Failure, type TaskSummary } from "../shapes/runs.ts";
import { presentRun, runOf } from "./lookup.ts";

const inlineBytesMax = 64 * 1024;
const listedErrorChars = 500;
/** A search looks at the time only between windows of keys, so this leaves room for one more within 200 ms. */
const quickMs = 100;

/** A list needs no stacks. */
function brief(error: Failure | undefined): Failure | undefined {
  if (!error) return undefined;
  const { name, message, task, attempt, runId } = error;
  return { name, message: message.slice(0, listedErrorChars), task, attempt, runId };
}

const list = route({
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
    workflow: text.optional(),
    prefix: text
      .optional()
      .describe("The start of the id: `ID/` for runs started together, `ID~` for a run's children"),
    q: text.optional().describe("Text in the id or the error. A run with exactly this id comes first"),
    roots: z.stringbool().optional().describe("Only runs that no other run called"),
    since: time.optional().describe("Created at or after this time, such as 2030-01-31T12:00:00Z"),
    until: time.optional().describe("Created before this time"),
    quick: z
      .stringbool()
      .optional()
      .describe(`Stop looking after ${quickMs} ms. The page may then be short or empty, and \`next\` goes on`),
    before: cursor,
    limit: pageSize(50, 1000),
  }),
  answer: RunPage,
  async handle({ store, query: { state, prefix, q, quick, limit, ...rest } }) {
    const query = { ...rest, states: state, idPrefix: prefix, text: q };
    const { runs, next } = await findRuns(store, query, limit, quick ? quickMs : undefined);
    return {
      runs: runs.map(presentRun).map((run) => ({ ...run, error: brief(run.error), undoError: brief(run.undoError) })),
      next,
    };
  },
});

const counts = route({
  name: "countRuns",
  method: "get",
  path: "/counts",
  summary: `Count the runs in each state, up to ${countMax.toLocaleString("en")}`,
  answer: RunCounts,
  async handle({ store }) {
    const { retrying, ...others } = await store.search.counts();
    return { ...others, running: Math.min(countMax, others.running + retrying) };
  },
});

async function presentTasks(store: Store, detail: RunDetail): Promise<Pick<Run, "tasks" | "criticalPath">> {
  const { record, graph } = detail;
  const statuses = statusOf(detail).tasks;
  // The row of a task that is being tried again is from an earlier attempt.
  const current = (step: number): boolean => !["queued", "running"].includes(statuses[step - 1]?.state ?? "");
  const rows = new Map(
    detail.rows.filter(({ step, part }) => part === WHOLE && current(step)).map((row) => [row.step, row]),
  );
  const firstStarts = await store.details.firstStarts(
    record.key,
    graph.steps.flatMap(({ verb }, step) => (verb === "map" ? [step] : [])),
  );
  const stretches = stretchesOf(graph, record, rows, firstStarts);
  const offset = (at: number | undefined): number | undefined => at && Math.max(0, Math.round(at - record.createdAt));
  const tasks = statuses.map(({ verb: _, undo, error, ...status }, place): TaskSummary => {
    const { readyAt, startedAt, endedAt } = stretches[place + 1]!;
    const undone = rows.get(-place - 1);
    return {
      ...status,
      error: brief(error),
      undo: undo && { state: undo, startMs: offset(attemptStart(undone)), endMs: offset(undone?.at) },
      readyMs: offset(readyAt),
      startMs: offset(startedAt),
      endMs: offset(endedAt),
    };
  });
  return { tasks, criticalPath: criticalPath(graph, stretches).map((step) => graph.steps[step]!.name) };
}

async function presentValues(
  store: Store,
  { key, state }: RunRecord,
): Promise<Pick<Run, "input" | "output" | "omitted">> {
  const bytes = await store.details.valueBytes(key);
  const present = state === "completed" ? (["input", "output"] as const) : (["input"] as const);
  const omitted = present.filter((name) => bytes[name] > inlineBytesMax);
  return {
    input: omitted.includes("input") ? undefined : decode(await store.runs.given(key)),
    output:
      state !== "completed" || omitted.includes("output") ? undefined : (decode(await store.runs.output(key)) ?? null),
    omitted,
  };
}

const one = route({
  name: "getRun",
  method: "get",
  path: "/runs/{id}",
  summary: "Get a run with its tasks, their times and what it waits for",
  answer: Run,
  async handle(ask) {
    const { store } = ask;
    const record = await runOf(ask);
    const detail = await readDetail(store, record);
    return {
      ...presentRun(record),
      version: detail.graph.version || undefined,
      graph: record.graph,
      ...(await presentValues(store, record)),
      ...(await presentTasks(store, detail)),
      waitingFor: await whyWaiting(store, record, detail),
      unsettled: await listUnsettled(store, record),
      traceId: (await lineageOf(store, [record]))[0]!.traceId,
    };
  },
});

const input = route({
  name: "getInput",
  method: "get",
  path: "/runs/{id}/input",
  summary: "Get a run's input, whatever its size",
  answer: z.unknown(),
  handle: async (ask) => decode(await ask.store.runs.given((await runOf(ask)).key)),
});

export const runRoutes = [list, counts, one, input];
