// Adds a run's new jobs, events and log lines to `ctx.changes`. The other files of the navigator call it.
import { firstMode, limitOf } from "../../policy/limit.ts";
import { partsInFlightMax } from "../../policy/map.ts";
import type { EventType } from "../../store/records.ts";
import { encodeAddress } from "../../store/row-codec.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { workOf, type TaskAddress } from "../../workflow/address.ts";
import { encodeJobBody, type AttemptSpec } from "../../workflow/attempt.ts";
import type { Arguments } from "./arguments.ts";
import { owedSpecFields } from "./owed-undos.ts";
import { moveTask, type RunContext } from "./cached-run.ts";

/**
 * How many parts of a map go before the first task of the next run. A higher number favours old runs, and a lower
 * number favours small runs.
 */
const ranksPerRun = 16;

/**
 * Older runs go first, but each part of a map ranks a little later, as if it belonged to a later run. So runs finish
 * roughly in the order in which they began, and yet a small run does not wait for the whole of a huge run.
 */
function rankOf({ run, newestKey }: RunContext, { part = 0 }: TaskAddress): number {
  return part < partsInFlightMax ? run.key * ranksPerRun + part : newestKey * ranksPerRun + partsInFlightMax;
}

export function enqueue(ctx: RunContext, address: TaskAddress, spec: AttemptSpec, args: readonly Buffer[]): void {
  const { run } = ctx;
  const { step, part } = encodeAddress(address);
  const body = encodeJobBody(spec, args);
  moveTask(ctx, address, "queued");
  ctx.bytesLeft -= body.length;
  ctx.changes.jobs.push({
    run: run.key,
    step,
    part,
    shard: run.header.shard,
    queueId: run.compiled.queueIds[address.step]![address.kind === "undo" ? "undo" : "task"],
    rank: rankOf(ctx, address),
    limit: spec.mode ? undefined : limitOf(run.stepOf(address.step), spec.precheck),
    body,
    decoded: { spec, args },
    claimed: false,
  });
}

/** Queues a task's first attempt, or its first since the run was retried. */
export function startTask(
  ctx: RunContext,
  address: TaskAddress,
  args: Arguments,
  mode = firstMode(ctx.run.stepOf(address.step)),
  error?: AttemptSpec["error"],
): void {
  const { run } = ctx;
  const spec: AttemptSpec = {
    runId: run.id,
    runKey: run.key,
    salt: run.header.salt,
    attempt: (run.taskOf(address)?.attempt ?? 0) + 1,
    mode,
    round: run.taskOf(workOf(address))?.round || undefined,
    once: run.stepOf(address.step).effect === "at-most-once" || undefined,
    fetchBytes: args.fetchBytes || undefined,
    error,
  };
  const owedFields = owedSpecFields(run, address);
  enqueue(ctx, address, owedFields ? { ...spec, ...owedFields } : spec, args.list);
}

/** Stores an event that the run itself receives after the delay. */
export function scheduleEvent(
  { run, changes }: RunContext,
  type: EventType,
  address: TaskAddress,
  delayMs: number,
  body = UNDEFINED,
): void {
  const { step, part } = encodeAddress(address);
  changes.events.push({ run: run.key, shard: run.header.shard, type, step, part, delayMs, body });
}

export function log({ changes }: RunContext, address: TaskAddress, attempt: number, text: string): void {
  changes.logs.push({ ...encodeAddress(address), attempt, source: "engine", text });
}
