// Applies the end of an attempt to its run, for step.ts. policy/retry.ts decides on retries and fallbacks. This file
// adds what only runs have: tasks in doubt, owed undos, and the rule that a failing or cancelled run starts no more
// work.
//
// An attempt's `mode` says what it ran in place of the task's function: a schema "check", a "precheck", the "fallback"
// or the "undo". A run is advancing until it fails, is cancelled or completes.
import { doubtError } from "../../policy/doubt.ts";
import { logLineOf, nextAttempt, type NextAttempt } from "../../policy/retry.ts";
import { isFinished } from "../../store/records.ts";
import { encodeAddress } from "../../store/row-codec.ts";
import type { Failure } from "../../values/failure.ts";
import { workOf, type TaskAddress } from "../../workflow/address.ts";
import { encodeJobBody, encodeOutcomeBody, type AttemptResult, type AttemptSpec } from "../../workflow/attempt.ts";
import { INPUT } from "../../workflow/graph.ts";
import { dropClaim, recordInCache } from "./cache.ts";
import { moveTask, type CachedRun, type RunContext } from "./cached-run.ts";
import { childInputOf, startChild } from "./children.ts";
import { enqueue, log, scheduleEvent } from "./jobs.ts";
import { holdAttempt } from "./moves.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { failCall } from "./on-failure.ts";
import { clearOwedUndo, markUndoOwed } from "./owed-undos.ts";
import { endCheck } from "./receives.ts";
import { remakeFiles, rerunDependents } from "./remake.ts";
import { toTaskFailure, failTask, failUndo, stopWait } from "./run-state.ts";
import { storeUncheckedSignal } from "./waits.ts";

/** The decoded body of a job. */
export interface JobContent {
  spec: AttemptSpec;
  args: readonly Buffer[];
}

/** Returns false if a large value must first be read from the store. `ctx.missing` then lists that value. */
export function onAttemptEnd(ctx: RunContext, address: TaskAddress, job: JobContent, result: AttemptResult): boolean {
  const { run } = ctx;
  if (run.taskOf(address)?.state !== "queued") {
    const { step, part } = encodeAddress(address);
    throw new Error(`an outcome came for step ${step}, part ${part}, which has no job`);
  }
  if (result.outcome.kind === "needs-files") {
    const remake = remakeFiles(ctx, address, job.spec, result.outcome);
    if (remake === "begun") dropClaim(ctx, address, job.spec);
    if (remake !== "impossible") return remake === "begun";
  }
  // A call's precheck evaluates its `when`. If that passes, a child run starts in place of another job. If the batch is
  // full (`bytesLeft`), the outcome is stored as an event and handled later.
  const startsChild =
    result.outcome.kind === "precheck" && run.stepOf(address.step).child && run.isAdvancingAt(address);
  if (!startsChild) applyOutcome(ctx, address, job, result);
  else if (ctx.bytesLeft < 0)
    scheduleEvent(ctx, "outcome", address, 0, encodeOutcomeBody(encodeJobBody(job.spec, job.args), result));
  else {
    const input = childInputOf(ctx, address);
    if (!input) return false;
    startChild(ctx, address, input);
  }
  return true;
}

function applyOutcome(ctx: RunContext, address: TaskAddress, { spec, args }: JobContent, result: AttemptResult): void {
  const { run } = ctx;
  const { outcome, value, ms, node } = result;
  const { attempt, mode } = spec;
  if (result.usage && mode !== "precheck" && mode !== "check" && mode !== "lookup")
    ctx.changes.usages.push({ ...encodeAddress(address), ...result.usage });
  if (spec.cache ?? "cache" in outcome) recordInCache(ctx, address, spec, result);
  if (spec.message !== undefined && outcome.kind === "done") return endCheck(ctx, address, spec.message, { value });
  if (outcome.kind === "done" || outcome.kind === "skipped") {
    // The schema dropped ("stripped") fields of the input, so the input as it was given is erased. The exception is a
    // run that Flyball 0.1.0 started, which is known by having no `salt`. Such a run has no hash of its input, and
    // needs the input itself to recognize a repeated start.
    if ("stripped" in outcome && address.step === INPUT && (run.header.salt || run.header.parent))
      ctx.changes.inputsToErase.push({ run: run.key });
    const state = mode === "fallback" ? "fallback" : outcome.kind;
    if (outcome.kind === "done" && outcome.cache?.hasChanged) rerunDependents(ctx, address);
    if ("until" in outcome) run.scopeOf(address).untilAnswer = outcome.until;
    if (state === "done") clearOwedUndo(ctx, address);
    else markUndoOwed(ctx, address, spec);
    return moveTask(ctx, address, state, { attempt, value, error: spec.error, ms, node });
  }

  const step = run.stepOf(address.step);
  const doubt = unknownEffectOf(result);
  // Only the task's own function (no mode) and an undo can have an effect. `unsure` records that there may be an effect
  // to undo, and `once` says that the task is at-most-once.
  if (doubt !== undefined && !mode && step.undo) spec = { ...spec, unsure: true };
  if (doubt !== undefined && spec.once && (!mode || mode === "undo")) return putInDoubt(ctx, address, spec, doubt);

  // A newer version of Flyball may have stored a kind of outcome that the policy does not know.
  const next = nextAttempt(step, encodeAddress(address), spec, outcome, ctx.now) as NextAttempt | undefined;
  if (!next) throw new NeedsNewerVersion(`an attempt that ended as "${outcome.kind}"`);
  const { action, error } = next;
  if (error && mode === "check" && step.verb === "signal") {
    // A bad signal is not the run's fault, so the run goes on waiting for a good signal.
    log(ctx, address, attempt, `refused: ${error.message}`);
    return moveTask(ctx, address, "stopped", { attempt, ms, node, error });
  }
  if (error && spec.message !== undefined) return failCheck(ctx, address, spec.message, error);
  const willRun =
    action === "retry" ? mayContinue(run, address, spec) : action === "fallback" && run.isAdvancingAt(address);
  const line = logLineOf(next, willRun);
  const purpose = willRun && !step.role && isOnlyForUndo(run, address) ? ", so that its result can be undone" : "";
  if (line) log(ctx, address, attempt, line + purpose);
  if (error && (action !== "retry" || !willRun)) markUndoOwed(ctx, address, spec);
  if (error && !willRun) (step.role === "onFailure" ? failCall : failTask)(ctx, address, error, { attempt, ms, node });
  else queueAgain(ctx, address, { spec: next.spec, args }, next.delayMs);
}

/** Only a message that does not fit its schema is dropped. If the schema itself throws, the step fails and the message stays. */
function failCheck(ctx: RunContext, given: TaskAddress, message: number, error: Failure): void {
  const isRefusal = error.name === "InputError";
  endCheck(ctx, given, message, isRefusal ? { refusal: error.message } : {});
  const whole = workOf(given);
  if (isRefusal || ctx.run.taskOf(whole)?.state !== "waiting") return;
  stopWait(ctx, whole);
  failTask(ctx, whole, error);
}

/** If the attempt may have had its effect although it has no result, gives the reason. */
function unknownEffectOf({ outcome }: AttemptResult): string | undefined {
  if (outcome.kind === "lost") return outcome.reason;
  const isUnknown = outcome.kind === "crashed" || (outcome.kind === "failed" && (outcome.timedOut ?? outcome.unknown));
  return isUnknown ? outcome.error.message : undefined;
}

function putInDoubt(ctx: RunContext, address: TaskAddress, spec: AttemptSpec, reason: string): void {
  const error = doubtError(reason);
  log(ctx, address, spec.attempt, error.message);
  markUndoOwed(ctx, address, spec);
  moveTask(ctx, address, "doubt", { attempt: spec.attempt, error });
  if (address.kind === "undo") failUndo(ctx, toTaskFailure(ctx.run, address, error));
}

/** Whether the task's run or scope has stopped, so that the task could run again only to give its undo a result. */
function isOnlyForUndo(run: CachedRun, address: TaskAddress): boolean {
  return address.kind !== "undo" && !run.isAdvancingAt(address);
}

/**
 * Whether the task may have another attempt. A run that has failed or was cancelled starts only undos, and the tasks
 * whose undos lack a result. After a person's cancel, such tasks start only if a retry asks for it. That sets
 * `repeats`. `forUndo` marks an attempt that was already started for its undo.
 */
function mayContinue(run: CachedRun, address: TaskAddress, { unsure, once, forUndo }: AttemptSpec): boolean {
  if (!isOnlyForUndo(run, address)) return true;
  const { cancelled, repeats } = run.stopReason;
  return !!(forUndo ?? (unsure && !once)) && !isFinished(run.state) && (!cancelled || !!repeats);
}

/**
 * Queues the task's next attempt after a pause, or marks the task as stopped if the run no longer wants the attempt.
 */
export function queueAgain(ctx: RunContext, address: TaskAddress, { spec, args }: JobContent, delayMs = 0): void {
  if (!mayContinue(ctx.run, address, spec) || (ctx.deploy && holdAttempt(ctx, address, spec))) {
    if (spec.message !== undefined) return endCheck(ctx, address, spec.message, {});
    // The check of a signal is put off until the run is retried.
    if (spec.mode === "check" && address.step !== INPUT) return storeUncheckedSignal(ctx, address, args[0]!);
    markUndoOwed(ctx, address, spec);
    dropClaim(ctx, address, spec);
    return moveTask(ctx, address, "stopped", { attempt: spec.attempt - 1 });
  }
  if (isOnlyForUndo(ctx.run, address)) spec = { ...spec, forUndo: true };
  if (delayMs > 0) scheduleEvent(ctx, "requeue", address, delayMs, encodeJobBody(spec, args));
  else enqueue(ctx, address, spec, args);
}
