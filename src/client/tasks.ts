// Reads one task of a run at a time: a step, or one part of a map. A task's row holds its latest state, and its job
// exists only while it is queued or running. The API's task routes show these, and status.ts has the summary for each
// whole step.
import type { PausedJob } from "../store/details.ts";
import type { QueueRow, TaskRow } from "../store/history.ts";
import { childRunId, SHARED_POOL, type RunRecord } from "../store/records.ts";
import { decodePart, encodePart, isUndoRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { formatTime } from "../values/units.ts";
import { taskAddress } from "../workflow/address.ts";
import { decodeJobBody } from "../workflow/attempt.ts";
import { taskLabel, type Step, type WorkflowGraph } from "../workflow/graph.ts";
import type { ApiPart, ApiPartPage, ApiTask } from "./schemas/runs.ts";
import { displayState, progressOf, type DisplayState } from "./status.ts";

const attemptsMax = 200;

/** A step of a run, or one part of that step. */
export interface RunStep {
  record: RunRecord;
  graph: WorkflowGraph;
  index: number;
  step: Step;
  part?: number;
}

/**
 * The stored data of one part. A job is newer than the row, unless the row has a result. A `PausedJob` waits for the
 * delay before a retry.
 */
interface StoredPart {
  part: number;
  row?: TaskRow;
  job?: QueueRow | PausedJob;
}

export async function findStep(store: Store, record: RunRecord, name: string): Promise<RunStep> {
  const graph = await store.runs.graph(record.graph);
  const names = graph.steps.map((step) => step.name);
  const index = names.indexOf(name);
  if (index >= 0) return { record, graph, index, step: graph.steps[index]! };
  throw new InputError(`"${record.workflow}" has no task "${name}"; ${suggestName(name, names.slice(1))}`);
}

/** A map has no parts until its list is known. */
export async function countParts(store: Store, { record, index }: RunStep): Promise<number> {
  return (await store.details.taskRow(taskAddress(record.key, index)))?.count ?? 0;
}

export async function readTask(store: Store, task: RunStep): Promise<ApiTask> {
  // The store has a special part number for a whole step, so a step and a part are read in the same way.
  const part = encodePart(task.part);
  const [status] = await presentParts(store, task, await readPartRange(store, task, part, part + 1));
  // The engine logs one line for each attempt that gave no result.
  const lines = await store.details.logs(task.record.key, { step: task.index, part, source: "engine" }, attemptsMax);
  const attempts = lines.map((line) => {
    return { attempt: line.attempt, at: formatTime(line.at), undo: isUndoRow(line), text: line.text };
  });
  return { ...status!, attempts };
}

type PartSelection = Exclude<DisplayState, "pending"> | "slowest" | undefined;

/** Lists a map's parts from `task.part` on: all of them, those in one state, or the slowest. */
export async function listParts(store: Store, task: RunStep, show: PartSelection, count: number): Promise<ApiPartPage> {
  // Reading one extra part shows whether there is a next page.
  const parts = await presentParts(store, task, await selectParts(store, task, show, count + 1));
  return { elements: parts.slice(0, count), next: show === "slowest" ? undefined : parts[count]?.element };
}

async function selectParts(store: Store, task: RunStep, show: PartSelection, count: number): Promise<StoredPart[]> {
  const { record, index, part: from = 0 } = task;
  if (!show) return readPartRange(store, task, from, Math.min(from + count, await countParts(store, task)));
  // `to` is the largest 32-bit integer, so the range has no upper bound.
  const range = { run: record.key, step: index, from, to: 2 ** 31 - 1 };
  if (show === "queued" || show === "running")
    return (await store.details.jobs(range, count, show === "running")).map((job) => ({ part: job.part, job }));
  const rows = await (show === "slowest"
    ? store.details.slowestParts(record.key, index, count)
    : store.details.partRows(range, count, show === "in-doubt" ? "doubt" : show));
  return rows.map((row) => ({ part: row.part, row }));
}

/** Reads each part from `from` up to but not including `to`, whether or not it has begun. */
async function readPartRange({ details }: Store, task: RunStep, from: number, to: number): Promise<StoredPart[]> {
  const range = { run: task.record.key, step: task.index, from, to };
  const count = Math.max(0, to - from);
  // A task moves from the pause before a retry, to the queue, to its row. Reading in that order misses no task.
  const queued = [...(await details.pausedJobs(range)), ...(await details.jobs(range, count))];
  const jobs = new Map(queued.map((job) => [job.part, job]));
  const rows = new Map((await details.partRows(range, count)).map((row) => [row.part, row]));
  const parts = Array.from({ length: count }, (_, offset) => from + offset);
  return parts.map((part) => ({ part, row: rows.get(part), job: jobs.get(part) }));
}

async function presentParts(store: Store, { record, step }: RunStep, parts: StoredPart[]): Promise<ApiPart[]> {
  const { members } = await store.cluster.view(SHARED_POOL);
  const nodeName = (lease: number | null): string | undefined => members.find(({ id }) => id === lease)?.info.name;
  return parts.map(({ part: storedPart, row, job }): ApiPart => {
    const part = decodePart(storedPart);
    // A call has a child run once it has started. A call over a `list` has one for each part, and none for the whole
    // step.
    const hasChild =
      step.child && row && row.attempt > 0 && row.state !== "skipped" && (part !== undefined || !step.list);
    const common = {
      label: taskLabel(step, part),
      element: part === undefined ? undefined : part * (step.batch ?? 1),
      // `round` counts how often the call was undone. Each round has a new child run.
      child: hasChild ? childRunId(record.id, step.name, part, row.round) : undefined,
    };
    if (job && row?.state !== "done") {
      // `holder` is the lease of the node that has claimed the job.
      const lease = "holder" in job ? job.holder : null;
      const { attempt } = decodeJobBody(job.body).spec;
      const progress = "holder" in job ? progressOf(job, common.label) : undefined;
      return { ...common, state: lease ? "running" : "queued", attempt, node: nodeName(lease), progress };
    }
    if (!row) return { ...common, state: "pending", attempt: 0 };
    const { state, attempt, ms, error, node } = row;
    const durationMs = state === "waiting" ? undefined : (ms ?? undefined);
    return { ...common, state: displayState(state), attempt, durationMs, error, node: nodeName(node) };
  });
}
