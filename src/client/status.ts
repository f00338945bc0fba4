// Builds the status of a run and of each of its steps from the store's rows. The library's `run.status()` returns it,
// and `flyball show`, the progress line and the API build on it.
import type { PendingEvent, QueueRow, RunFilter, PartCount, TaskRow } from "../store/history.ts";
import { isFinished } from "../store/records.ts";
import type { CodeDigests, RunRecord, RunState, TaskFailure, TaskState } from "../store/records.ts";
import { decodePart, encodeStep, isWholeRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { groupBy } from "../values/group-by.ts";
import type { Failure } from "../values/failure.ts";
import type { AddressKind } from "../workflow/address.ts";
import { taskLabel, type WorkflowGraph, type Step } from "../workflow/graph.ts";
import type { Verb } from "../workflow/verbs.ts";
import type { TaskProgress } from "../values/progress.ts";
import { decodeJobBody } from "../workflow/attempt.ts";
import type { ApiRunSummary } from "./schemas/runs.ts";
import type { Unsettled } from "./errors.ts";
import { listUnsettled } from "./unsettled.ts";

export type DisplayState = Exclude<TaskState, "doubt"> | "in-doubt" | "pending" | "queued" | "running";

export interface TaskStatus {
  name: string;
  /** The kind of step, such as "task", "map" or "sleep". */
  verb: Verb;
  state: DisplayState;
  attempt: number;
  durationMs?: number;
  error?: Failure & { task: string };
  /** What the running attempt last gave to `ctx.progress`. For a map, it is that of the first running element. */
  progress?: TaskProgress & { task: string };
  /**
   * For a map, or a call that starts a child run for each element of a list: how many elements (or batches) it has, and
   * how many are in each state.
   */
  parts?: { total: number } & Partial<Record<DisplayState, number>>;
  undo?: DisplayState;
}

export interface RunSummary {
  id: string;
  workflow: string;
  state: Exclude<RunState, "retrying">;
  createdAt: Date;
  endedAt?: Date;
  error?: TaskFailure;
  undoError?: TaskFailure;
  parent?: string;
}

export interface RunStatus extends RunSummary, CodeDigests {
  version?: string;
  tasks: TaskStatus[];
  /** The tasks and undos that wait for a person, in the run and its children. */
  unsettled: Unsettled[];
}

/** The stored data of a run's tasks, without their values and without a row for each element of a map. */
export interface RunDetail {
  record: RunRecord;
  graph: WorkflowGraph;
  rows: TaskRow[];
  jobs: QueueRow[];
  /** How many parts of each step are in each state. */
  stateCounts: PartCount[];
  events: PendingEvent[];
}

export function summarizeRun({ id, workflow, state, createdAt, endedAt, stopReason, parent }: RunRecord): RunSummary {
  return {
    id,
    workflow,
    state: state === "retrying" ? "running" : state,
    createdAt: new Date(createdAt),
    endedAt: endedAt === null ? undefined : new Date(endedAt),
    // The errors of a run that is being retried stay stored until a navigator has handled the retry.
    ...(state !== "retrying" && { error: stopReason.error, undoError: stopReason.undoError }),
    parent: parent?.id,
  };
}

/** The summary as the API gives it, with times as text. */
export function presentRun(record: RunRecord): ApiRunSummary {
  const summary = summarizeRun(record);
  return { ...summary, createdAt: summary.createdAt.toISOString(), endedAt: summary.endedAt?.toISOString() };
}

export type StateCounts = Partial<Record<RunSummary["state"], number>>;

/** A run that is being retried counts as running. */
export async function countRuns(store: Store, filter: RunFilter): Promise<StateCounts> {
  const { retrying, ...counts } = await store.history.runCounts(filter);
  if (retrying) counts.running = (counts.running ?? 0) + retrying;
  return counts;
}

export async function readRunDetail({ runs, history }: Store, record: RunRecord): Promise<RunDetail> {
  // A task moves from the queue to the events to its row. Reading in that order may see a task twice, but never misses
  // one.
  const jobs = await history.jobs(record.key);
  const events = await history.events(record.key);
  const [graph, rows, stateCounts] = await Promise.all([
    runs.graph(record.graph),
    history.tasks(record.key, 1000),
    history.partCounts(record.key),
  ]);
  return { record, graph, rows, jobs, stateCounts, events };
}

export async function readStatus(store: Store, record: RunRecord): Promise<RunStatus> {
  return { ...buildStatus(await readRunDetail(store, record)), unsettled: await listUnsettled(store, record) };
}

function byStep<T extends { step: number }>(items: T[]): (step: number) => T[] {
  const groups = groupBy(items, ({ step }) => step);
  return (step) => groups.get(step) ?? [];
}

export function buildStatus(detail: RunDetail): Omit<RunStatus, "unsettled"> {
  const { record, graph } = detail;
  // An undo is stored as "owed" as soon as its task may have had its effect, but it is shown only once the run is
  // ending.
  const isVisible = ({ state }: TaskRow | PartCount): boolean => state !== "owed" || record.owesUndo;
  const [rows, stateCounts] = [byStep(detail.rows.filter(isVisible)), byStep(detail.stateCounts.filter(isVisible))];
  const [jobs, events] = [byStep(detail.jobs), byStep(detail.events)];
  const stepStatus = (step: Step, index: number, kind: AddressKind): TaskStatus => {
    // Rows store a step's own work and its undo under different step numbers.
    const key = encodeStep(index, kind);
    const own = { record, rows: rows(key), jobs: jobs(key), stateCounts: stateCounts(key), events: events(key) };
    return taskStatus(step, own, kind === "undo");
  };

  const tasks = graph.steps.map((step, index) => {
    // A call also has an undo if its child workflow has tasks to undo.
    const undo = step.undo || step.child?.undoes ? stepStatus(step, index, "undo").state : "pending";
    return { ...stepStatus(step, index, "work"), undo: undo === "pending" || undo === "undone" ? undefined : undo };
  });
  return {
    ...summarizeRun(record),
    code: record.code,
    lastCode: record.lastCode,
    version: graph.version || undefined,
    // Step 0 is the input, which users do not see as a task.
    tasks: tasks.slice(1),
  };
}

export function progressOf({ fraction, note }: QueueRow, task: string): TaskStatus["progress"] {
  return fraction === null ? undefined : { fraction, note: note ?? undefined, task };
}

export function displayState(state: PartCount["state"]): DisplayState {
  return state === "doubt" ? "in-doubt" : state;
}

/**
 * Builds the status of a step or of its undo. The "whole" row is that of the step itself, and not of one of its parts.
 */
function taskStatus(step: Step, detail: Omit<RunDetail, "graph">, isUndo: boolean): TaskStatus {
  const { record, rows, jobs, stateCounts, events } = detail;
  const whole = rows.find(isWholeRow);
  const hasResult = whole && ["done", "skipped", "fallback"].includes(whole.state);
  // A step that has a `list` has parts, and shows the job or the error of any of them.
  const job = jobs.find((row) => step.list || isWholeRow(row));
  const errorRow = rows.find((row) => row.error && (step.list || isWholeRow(row)));
  const status: TaskStatus = {
    name: step.name,
    verb: step.verb,
    state: whole ? displayState(whole.state) : "pending",
    attempt: job && !hasResult ? decodeJobBody(job.body).spec.attempt : ((errorRow ?? whole)?.attempt ?? 0),
    durationMs: whole?.state === "waiting" ? undefined : (whole?.ms ?? undefined),
    error: errorRow && { ...errorRow.error!, task: taskLabel(step, decodePart(errorRow.part)) },
    progress: job && progressOf(job, taskLabel(step, decodePart(job.part))),
  };
  if (step.list && (whole || stateCounts.length > 0)) {
    const counts: Partial<Record<DisplayState, number>> = Object.fromEntries(
      stateCounts.map(({ state, count }) => [displayState(state), count]),
    );
    status.parts = { total: whole?.count ?? 0, ...counts };
    // An unfinished map shows the first of these states that any of its parts is in.
    const order: DisplayState[] = ["running", "queued", "failed", "in-doubt", "owed", "waiting"];
    const defaultState = isUndo ? (counts.done ? "done" : "pending") : isFinished(record.state) ? "stopped" : "running";
    if (!whole || whole.state === "waiting") status.state = order.find((state) => counts[state]) ?? defaultState;
  } else if (!hasResult && job) {
    // `holder` is the node that has claimed the job.
    status.state = job.holder === null ? "queued" : "running";
  } else if (!hasResult && events.some(({ type }) => ["outcome", "lost", "requeue"].includes(type))) {
    // The navigator has not yet handled the end of an attempt ("outcome") or the loss of its node ("lost"), or the task
    // waits to be tried again ("requeue").
    status.state = events.some(({ type }) => type === "outcome") ? "running" : "queued";
  }
  return status;
}
