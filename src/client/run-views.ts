// The queries that show runs to people: one for each thing that `flyball show`, `flyball why` and the API's run routes
// display. Every function that this file exports is an operation of the client.
import { countMax } from "../store/history.ts";
import type { RunRecord } from "../store/records.ts";
import { encodeStep, isWholeRow } from "../store/row-codec.ts";
import type { RunQuery } from "../store/run-query.ts";
import type { Store } from "../store/store.ts";
import { attemptStart, criticalPath, stepTimesOf } from "../telemetry/timeline.ts";
import { tracePositionsOf } from "../telemetry/trace-ids.ts";
import { decode } from "../values/codec.ts";
import { findRuns, resolveId } from "./find-runs.ts";
import type { ApiFailure, ApiRun, ApiRunCounts, ApiRunPage, ApiTaskSummary } from "./schemas/runs.ts";
import { buildStatus, countRuns, presentRun, readRunDetail, readStatus, summarizeRun } from "./status.ts";
import type { RunDetail, RunStatus, RunSummary, StateCounts } from "./status.ts";
import { listUnsettled } from "./unsettled.ts";
import { whyWaiting, type WaitReason } from "./why.ts";

/** A larger input or output is left out of the API's run, which the dashboard reads again every second. */
const inlineBytesMax = 64 * 1024;
const listedErrorChars = 500;

/** Drops the error's stack and causes and shortens its message, because a list has no room for them. */
function shortenError(error: ApiFailure | undefined): ApiFailure | undefined {
  if (!error) return undefined;
  const { name, message, task, attempt, runId } = error;
  return { name, message: message.slice(0, listedErrorChars), task, attempt, runId };
}

export async function listRuns(
  store: Store,
  query: RunQuery,
  count: number,
  timeLimitMs?: number,
): Promise<ApiRunPage> {
  const { runs, next } = await findRuns(store, query, count, timeLimitMs);
  const shown = runs
    .map(presentRun)
    .map((run) => ({ ...run, error: shortenError(run.error), undoError: shortenError(run.undoError) }));
  return { runs: shown, next };
}

/** Each count stops at `countMax`, so that the query stays quick on a large store. */
export async function countByState(store: Store): Promise<ApiRunCounts> {
  const { retrying, ...others } = await store.search.counts();
  return { ...others, running: Math.min(countMax, others.running + retrying) };
}

export async function readRunInput(store: Store, { key }: RunRecord): Promise<unknown> {
  return decode(await store.runs.givenInput(key));
}

/** Only a completed run has an output. An output of `undefined` becomes null, so that JSON still shows it. */
export async function readRunOutput(store: Store, { key, state }: RunRecord): Promise<unknown> {
  return state === "completed" ? (decode(await store.runs.output(key)) ?? null) : undefined;
}

type RunReport = RunStatus & { input: unknown; output: unknown; waitingFor: string[] };

/** A run as `flyball show` prints it. */
export async function readRunReport(store: Store, record: RunRecord): Promise<RunReport> {
  return {
    ...(await readStatus(store, record)),
    input: await readRunInput(store, record),
    output: await readRunOutput(store, record),
    waitingFor: (await whyWaiting(store, record)).map(({ text }) => text),
  };
}

/**
 * A group (the runs that were started together under one id) as `flyball show` prints it. `troubled` lists its latest
 * runs that failed or are in doubt.
 */
export async function readGroup(store: Store, group: string): Promise<{ counts: StateCounts; troubled: RunSummary[] }> {
  const counts = await countRuns(store, { group });
  const troubled = await store.history.runs({ group, states: ["failed", "in-doubt"] }, 20);
  return { counts, troubled: troubled.map(summarizeRun) };
}

/** Says what the run with the id waits for. For a group, it does so for a few of the unfinished runs. */
export async function explainRuns(store: Store, id: string): Promise<(RunSummary & { reasons: WaitReason[] })[]> {
  const record = await resolveId(store, id);
  const records = record ? [record] : await store.history.runs({ group: id, unfinished: true }, 5);
  return Promise.all(records.map(async (run) => ({ ...summarizeRun(run), reasons: await whyWaiting(store, run) })));
}

/** A run as the API gives it, with the times of its tasks. */
export async function readRunTimeline(store: Store, record: RunRecord): Promise<ApiRun> {
  const detail = await readRunDetail(store, record);
  const bytes = await store.details.valueBytes(record.key);
  const present = record.state === "completed" ? (["input", "output"] as const) : (["input"] as const);
  const omitted = present.filter((name) => bytes[name] > inlineBytesMax);
  return {
    ...presentRun(record),
    version: detail.graph.version || undefined,
    graph: record.graph,
    input: omitted.includes("input") ? undefined : await readRunInput(store, record),
    output: omitted.includes("output") ? undefined : await readRunOutput(store, record),
    omitted,
    ...(await readTaskTimes(store, detail)),
    waitingFor: await whyWaiting(store, record, detail),
    unsettled: await listUnsettled(store, record),
    traceId: (await tracePositionsOf(store, [record]))[0]!.traceId,
  };
}

async function readTaskTimes(store: Store, detail: RunDetail): Promise<Pick<ApiRun, "tasks" | "criticalPath">> {
  const { record, graph } = detail;
  const statuses = buildStatus(detail).tasks;
  // The row of a task that is being tried again is from an earlier attempt. `statuses` leaves out step 0, the input, so
  // its indexes are one lower than those of the steps.
  const isRowCurrent = (step: number): boolean => !["queued", "running"].includes(statuses[step - 1]?.state ?? "");
  // A "whole" row is that of a step itself or of its undo, and not that of one part of a map.
  const currentRows = detail.rows.filter((row) => isWholeRow(row) && isRowCurrent(row.step));
  const rows = new Map(currentRows.map((row) => [row.step, row]));
  // `verb` is the kind of a step. A map starts when its first part starts.
  const mapSteps = graph.steps.flatMap(({ verb }, step) => (verb === "map" ? [step] : []));
  const stepTimes = stepTimesOf(graph, record, rows, await store.details.firstStarts(record.key, mapSteps));
  // The API gives each time in milliseconds since the run was created.
  const offset = (at: number | undefined): number | undefined => at && Math.max(0, Math.round(at - record.createdAt));
  const tasks = statuses.map(({ verb: _, undo, error, ...status }, index): ApiTaskSummary => {
    const { readyAt, startedAt, endedAt } = stepTimes[index + 1]!;
    // An undo's row is stored under a step number of its own.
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
