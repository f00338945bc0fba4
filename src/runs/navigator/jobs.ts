import type { EventType, JobLimit } from "../../store/records.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { digestNumber } from "../../values/names.ts";
import type { Step } from "../../workflow/graph.ts";
import { encodeJobBody, type AttemptMode, type AttemptSpec } from "../../workflow/attempt.ts";
import type { Arguments } from "./arguments.ts";
import { owedSpecFields } from "./owed-undos.ts";
import { taskOf, moveTask, stepOf, type RunContext } from "./cached-run.ts";

/** The most parts of one map that are in the queue at a time, and the most that one step starts. */
export const queuedPartsMax = 4096;

const ranksPerRun = 16;

/**
 * Older runs go first, but a map's parts rank ever later, as if they belonged to later runs. So runs finish roughly in
 * the order in which they began, and yet a small one does not wait for the whole of a huge one.
 */
function rankOf({ run, newestKey }: RunContext, part: number): number {
  return part < queuedPartsMax ? run.key * ranksPerRun + Math.max(part, 0) : newestKey * ranksPerRun + queuedPartsMax;
}

export function jobLimitOf(
  { limit }: Step,
  { mode, gate: precheck }: Pick<AttemptSpec, "mode" | "gate">,
): JobLimit | undefined {
  if (!limit || mode) return undefined;
  const { key, cost } = precheck ?? { key: limit.key ?? "", cost: limit.cost ?? 1 };
  return {
    id: digestNumber(limit.name, key),
    weight: limit.perSecond ? 1 : cost,
    capacity: limit.concurrency ?? Number.MAX_SAFE_INTEGER,
    gapMs: limit.perSecond ? (1000 * cost) / limit.perSecond : 0,
  };
}

export function enqueue(ctx: RunContext, step: number, part: number, spec: AttemptSpec, args: readonly Buffer[]): void {
  const { run } = ctx;
  const body = encodeJobBody(spec, args);
  moveTask(ctx, step, part, "queued");
  ctx.bytesLeft -= body.length;
  ctx.changes.jobs.push({
    run: run.key,
    step,
    part,
    shard: run.shard,
    queueId: run.compiled.queueIds[Math.abs(step)]![step < 0 ? "undo" : "task"],
    rank: rankOf(ctx, part),
    limit: jobLimitOf(stepOf(run, step), spec),
    body,
    decoded: { spec, args },
    claimed: false,
  });
}

/** Queues a task's first attempt, or its first since the run was retried. */
export function startTask(
  ctx: RunContext,
  step: number,
  part: number,
  args: Arguments,
  mode?: AttemptMode,
  error?: AttemptSpec["error"],
): void {
  const { run } = ctx;
  const spec: AttemptSpec = {
    runId: run.id,
    runKey: run.key,
    salt: run.salt,
    attempt: (taskOf(run, step, part)?.attempt ?? 0) + 1,
    mode,
    round: taskOf(run, Math.abs(step), part)?.round || undefined,
    once: stepOf(run, step).effect === "at-most-once" || undefined,
    fetchBytes: args.fetchBytes || undefined,
    error,
  };
  const owedFields = owedSpecFields(run, step, part);
  enqueue(ctx, step, part, owedFields ? { ...spec, ...owedFields } : spec, args.list);
}

/**
 * A task that is skipped must not use up its limit, so a worker is asked first. With an undo, the answer of `when` is
 * stored before the task runs, because the task's own effect may change what `when` would say after a crash.
 */
export function firstMode({ limit, when, undo }: Step): AttemptMode | undefined {
  return limit?.computed || (when && (limit || undo)) ? "gate" : undefined;
}

/** An event from the run to its later self. */
export function scheduleEvent(
  { run, changes }: RunContext,
  type: EventType,
  step: number,
  part: number,
  delayMs: number,
  body = UNDEFINED,
): void {
  changes.events.push({ run: run.key, shard: run.shard, type, step, part, delayMs, body });
}

export function log({ run, changes }: RunContext, step: number, part: number, attempt: number, text: string): void {
  changes.logs.push({ run: run.key, step, part, attempt, source: "engine", text });
}
