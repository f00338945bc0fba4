import type { PausedJob } from "../store/details.ts";
import type { QueueRow, TaskRow } from "../store/history.ts";
import { childRunId, type RunRecord } from "../store/records.ts";
import { decodePart } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import type { Failure } from "../values/failure.ts";
import { taskLabel, type Step } from "../workflow/graph.ts";
import { decodeJobBody } from "../workflow/attempt.ts";
import type { DisplayState } from "./status.ts";

/** A step of a run. */
export interface RunStep {
  record: RunRecord;
  index: number;
  step: Step;
}

/** One task: a step that is no map, or one element or batch of a map. */
export interface PartStatus {
  part: number | undefined;
  label: string;
  state: DisplayState;
  attempt: number;
  durationMs?: number;
  error?: Failure;
  /** The lease under which it runs or ran. */
  lease?: number;
  /** The id of the run that it called. */
  child?: string;
}

function partStatus(
  { record, step }: RunStep,
  storedPart: number,
  row: TaskRow | undefined,
  job: QueueRow | PausedJob | undefined,
): PartStatus {
  const part = decodePart(storedPart);
  const label = taskLabel(step, part);
  const hasChild =
    step.child && row && row.attempt > 0 && row.state !== "skipped" && (part !== undefined || !step.list);
  const child = hasChild ? childRunId(record.id, step.name, part, row.round) : undefined;
  if (job && row?.state !== "done") {
    const lease = ("holder" in job && job.holder) || undefined;
    const { attempt } = decodeJobBody(job.body).spec;
    return { part, label, state: lease ? "running" : "queued", attempt, lease, child };
  }
  if (!row) return { part, label, state: "pending", attempt: 0 };
  const { state, attempt, ms, error, node } = row;
  const durationMs = state === "waiting" ? undefined : (ms ?? undefined);
  const displayState = state === "doubt" ? "in-doubt" : state;
  return { part, label, state: displayState, attempt, durationMs, error, lease: node ?? undefined, child };
}

/** Every part from `from` to short of `to`, whether or not it has begun. */
export async function readParts({ details }: Store, runStep: RunStep, from: number, to: number): Promise<PartStatus[]> {
  const range = { run: runStep.record.key, step: runStep.index, from, to };
  const count = Math.max(0, to - from);
  const byPart = <T extends { part: number }>(items: T[]): Map<number, T> =>
    new Map(items.map((item) => [item.part, item]));
  // In the order in which a task moves, so that one which moves meanwhile is not missed.
  const jobs = byPart([...(await details.pausedJobs(range)), ...(await details.jobs(range, count))]);
  const rows = byPart(await details.partRows(range, count));
  return Array.from({ length: count }, (_, offset) => from + offset).map((part) =>
    partStatus(runStep, part, rows.get(part), jobs.get(part)),
  );
}

/** The first `count` parts from `from` on that are in the state. */
export async function findParts(
  { details }: Store,
  runStep: RunStep,
  state: Exclude<DisplayState, "pending">,
  from: number,
  count: number,
): Promise<PartStatus[]> {
  const range = { run: runStep.record.key, step: runStep.index, from, to: 2 ** 31 - 1 };
  if (state === "queued" || state === "running") {
    const jobs = await details.jobs(range, count, state === "running");
    return jobs.map((job) => partStatus(runStep, job.part, undefined, job));
  }
  const rows = await details.partRows(range, count, state === "in-doubt" ? "doubt" : state);
  return rows.map((row) => partStatus(runStep, row.part, row, undefined));
}

export async function slowestParts({ details }: Store, runStep: RunStep, count: number): Promise<PartStatus[]> {
  const rows = await details.slowestParts(runStep.record.key, runStep.index, count);
  return rows.map((row) => partStatus(runStep, row.part, row, undefined));
}
