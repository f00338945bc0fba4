import { isFinished } from "../../store/records.ts";
import { encodeAddress } from "../../store/row-codec.ts";
import type { Failure } from "../../values/failure.ts";
import { limits } from "../../values/limits.ts";
import { formatDuration } from "../../values/units.ts";
import type { TaskAddress } from "../../workflow/address.ts";
import { INPUT } from "../../workflow/graph.ts";
import { retryAfterFailure, retryAfterOverload } from "../../policy/retry.ts";
import {
  decodeJobBody,
  encodeOutcomeBody,
  encodeJobBody,
  type AttemptOutcome,
  type AttemptResult,
  type AttemptSpec,
} from "../../workflow/attempt.ts";
import { childInputOf, startChild } from "./children.ts";
import { toTaskFailure, failTask, failUndo, isAdvancing, mayRepeatInDoubt } from "./run-state.ts";
import { enqueue, log, scheduleEvent } from "./jobs.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { clearOwedUndo, markUndoOwed } from "./owed-undos.ts";
import { taskOf, moveTask, stepOf, type CachedRun, type RunContext } from "./cached-run.ts";
import { storeUncheckedSignal } from "./waits.ts";

/** An attempt that has ended, with the job that it was made for. */
export interface AttemptEvent {
  address: TaskAddress;
  spec: AttemptSpec;
  args: readonly Buffer[];
  result: AttemptResult;
}

type OutcomeOf<K extends AttemptOutcome["kind"]> = Extract<AttemptOutcome, { kind: K }>;

/** A fallback is other code than its task, so it starts with none of the task's setbacks counted against it. */
const clearedCounters: Partial<AttemptSpec> = {
  strikes: undefined,
  crashes: undefined,
  losses: undefined,
  overloads: undefined,
  overloadedSince: undefined,
};

/** Takes in an attempt's end. False if it must wait for a value that had to be asked for. */
export function onAttemptEnd(ctx: RunContext, event: AttemptEvent): boolean {
  const { address, spec, result } = event;
  if (taskOf(ctx.run, address)?.state !== "queued") {
    const { step, part } = encodeAddress(address);
    throw new Error(`an outcome came for step ${step}, part ${part}, which has no job`);
  }
  if (result.outcome.kind !== "gate" || !stepOf(ctx.run, address.step).child || !isAdvancing(ctx.run))
    applyOutcome(ctx, event);
  else if (ctx.bytesLeft < 0)
    scheduleEvent(ctx, "outcome", address, 0, encodeOutcomeBody(encodeJobBody(spec, event.args), result));
  else {
    const input = childInputOf(ctx, address);
    if (!input) return false;
    startChild(ctx, address, input);
  }
  return true;
}

/** What an attempt's end means: a result, another attempt, a fallback, a doubt or a failure. */
function applyOutcome(ctx: RunContext, event: AttemptEvent): void {
  const { address, spec, result } = event;
  const { outcome, value, ms, node } = result;
  switch (outcome.kind) {
    case "done":
    case "skipped": {
      if ("stripped" in outcome && address.step === INPUT) eraseGivenInput(ctx);
      const state = spec.mode === "fallback" ? "fallback" : outcome.kind;
      if (state === "done") clearOwedUndo(ctx, address);
      else markUndoOwed(ctx, address, spec);
      return moveTask(ctx, address, state, { attempt: spec.attempt, value, error: spec.error, ms, node });
    }
    case "gate": {
      const { kind: _, ...precheck } = outcome;
      return queueAgain(ctx, event, { ...spec, mode: undefined, gate: precheck }, 0);
    }
    case "returned":
      return queueAgain(ctx, event, spec, outcome.delayMs ?? 0);
    case "failed":
      if (!outcome.timedOut && !outcome.unknown) return onFailure(ctx, event, outcome.error, outcome.final);
      return onUnknownEffect(ctx, event, outcome.error.message, (next) =>
        onFailure(ctx, next, outcome.error, outcome.final),
      );
    case "overloaded":
      return onOverload(ctx, event, outcome);
    case "crashed":
      return onUnknownEffect(ctx, event, outcome.error.message, (next) => onCrash(ctx, next, outcome));
    case "lost":
      return onUnknownEffect(ctx, event, outcome.reason, (next) => onLoss(ctx, next, outcome.reason));
    default:
      throw new NeedsNewerVersion(`an attempt that ended as "${(outcome as AttemptOutcome).kind}"`);
  }
}

/**
 * The attempt may have had its effect, and has no result. An at-most-once task is now in doubt. Any other goes on with
 * `otherwise`, and remembers this attempt if it has an undo.
 */
function onUnknownEffect(
  ctx: RunContext,
  event: AttemptEvent,
  reason: string,
  otherwise: (event: AttemptEvent) => void,
): void {
  const { address } = event;
  const { mode, once, attempt } = event.spec;
  const unsure = !mode && stepOf(ctx.run, address.step).undo;
  const spec = unsure ? { ...event.spec, unsure } : event.spec;
  if (!once || (mode && mode !== "undo")) return otherwise({ ...event, spec });

  const error = { name: "InDoubt", message: `it runs at most once, and may or may not have had its effect: ${reason}` };
  log(ctx, address, attempt, error.message);
  markUndoOwed(ctx, address, spec);
  moveTask(ctx, address, "doubt", { attempt, error });
  if (address.kind === "undo") failUndo(ctx, toTaskFailure(ctx.run, address, error));
}

/** A run that 0.1.0 started has no fingerprint, and needs its input as given to recognize a repeated start. */
function eraseGivenInput({ run, changes }: RunContext): void {
  if (run.salt || run.parent) changes.inputsToErase.push({ run: run.key });
}

/** A pause before another attempt is over. */
export function requeue(ctx: RunContext, address: TaskAddress, jobBody: Buffer): void {
  const { spec, args } = decodeJobBody(jobBody);
  queueAgain(ctx, { address, args }, spec, 0);
}

/** A run that is ending starts only its undos, and the tasks that must run again to give an undo its result. */
function mayContinue(run: CachedRun, address: TaskAddress, { unsure, once, forUndo }: AttemptSpec): boolean {
  if (address.kind === "undo" || isAdvancing(run)) return true;
  return !!(forUndo ?? (unsure && !once)) && !isFinished(run.state) && mayRepeatInDoubt(run);
}

function queueAgain(
  ctx: RunContext,
  { address, args }: Pick<AttemptEvent, "address" | "args">,
  spec: AttemptSpec,
  delayMs: number,
): void {
  const { run } = ctx;
  if (!mayContinue(run, address, spec)) {
    if (spec.mode === "check" && address.step !== INPUT) return storeUncheckedSignal(ctx, address, args[0]!);
    markUndoOwed(ctx, address, spec);
    return moveTask(ctx, address, "stopped", { attempt: spec.attempt - 1 });
  }
  const next: AttemptSpec = address.kind === "undo" || isAdvancing(run) ? spec : { ...spec, forUndo: true };
  if (delayMs > 0) scheduleEvent(ctx, "requeue", address, delayMs, encodeJobBody(next, args));
  else enqueue(ctx, address, next, args);
}

function retryTask(
  ctx: RunContext,
  event: AttemptEvent,
  counters: Partial<AttemptSpec>,
  delayMs: number,
  message: string,
): void {
  const { address, spec } = event;
  const pause = delayMs > 0 ? ` in ${formatDuration(delayMs)}` : "";
  const purpose = address.kind === "undo" || isAdvancing(ctx.run) ? "" : ", so that its result can be undone";
  const suffix = mayContinue(ctx.run, address, spec) ? `; trying again${pause}${purpose}` : "";
  log(ctx, address, spec.attempt, message + suffix);
  queueAgain(ctx, event, { ...spec, ...counters, attempt: spec.attempt + 1 }, delayMs);
}

function jitterSeed({ spec, address }: AttemptEvent): string {
  const { step, part } = encodeAddress(address);
  return `${spec.runId}:${step}:${part}`;
}

function onFailure(ctx: RunContext, event: AttemptEvent, error: Failure, final = false): void {
  const { address, spec, args, result } = event;
  const { retries, fallback, verb } = stepOf(ctx.run, address.step);
  const message = `${spec.mode === "fallback" ? "the fallback failed" : "failed"}: ${error.name}: ${error.message}`;
  const details = { attempt: spec.attempt, ms: result.ms, node: result.node };

  if (spec.mode === "check" && verb === "signal") {
    // The run is not at fault, and goes on waiting for a better one.
    log(ctx, address, spec.attempt, `refused: ${error.message}`);
    return moveTask(ctx, address, "stopped", { ...details, error });
  }
  const isRetryable = spec.mode !== "fallback" && spec.mode !== "check";
  const retry =
    isRetryable && mayContinue(ctx.run, address, spec) && !final && retryAfterFailure(retries, spec, jitterSeed(event));
  if (retry) return retryTask(ctx, event, retry.counters, retry.delayMs, message);
  log(ctx, address, spec.attempt, message);
  markUndoOwed(ctx, address, spec);
  if (isRetryable && fallback && address.kind !== "undo" && isAdvancing(ctx.run)) {
    const { unsure: _unsure, once: _once, alone: _alone, ...rest } = spec;
    return enqueue(ctx, address, { ...rest, ...clearedCounters, mode: "fallback", error }, args);
  }
  failTask(ctx, address, error, details);
}

function onOverload(ctx: RunContext, event: AttemptEvent, outcome: OutcomeOf<"overloaded">): void {
  const next = retryAfterOverload(event.spec, outcome, ctx.now, jitterSeed(event));
  if ("counters" in next) retryTask(ctx, event, next.counters, next.delayMs, `overloaded: ${outcome.error.message}`);
  else onFailure(ctx, event, next);
}

function onCrash(ctx: RunContext, event: AttemptEvent, { error, blame }: OutcomeOf<"crashed">): void {
  const { crashes = 0, strikes = 0 } = event.spec;
  if (blame !== "alone") {
    // One bystander in a thousand need not run alone; one that stands by twice is a suspect.
    const alone = blame === "running" || strikes > 0 || undefined;
    return retryTask(ctx, event, { strikes: strikes + 1, alone }, 0, `its worker died: ${error.message}`);
  }
  if (crashes + 1 < limits.crashes)
    return retryTask(ctx, event, { crashes: crashes + 1, alone: true }, 0, `crashed: ${error.message}`);
  onFailure(
    ctx,
    event,
    { ...error, message: `it crashed its process ${limits.crashes} times: ${error.message}` },
    true,
  );
}

function onLoss(ctx: RunContext, event: AttemptEvent, reason: string): void {
  const losses = (event.spec.losses ?? 0) + 1;
  if (losses < limits.lostAttempts) return retryTask(ctx, event, { losses }, 0, `cut short: ${reason}`);
  onFailure(ctx, event, { name: "Crash", message: `it was cut short ${losses} times, last because ${reason}` }, true);
}
