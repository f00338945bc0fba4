// Sleeps and signals, which are the steps that wait without a job. advance.ts starts them, and step.ts hands them their
// timers and the values that were sent.
//
// Two addresses appear here. `whole` is the step itself. `given` holds a signal's value as it was sent, and is "queued"
// while a job checks that value against the signal's schema.
import { decode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { formatDuration, parseDuration } from "../../values/units.ts";
import { taskAddress, withKind, type TaskAddress } from "../../workflow/address.ts";
import { Arguments, ensureValue, resolveHandles } from "./arguments.ts";
import { failTask, stopWait } from "./run-state.ts";
import { dropTimer, startTask, startWait, log, scheduleEvent } from "./jobs.ts";
import { decodeMessage } from "./messages.ts";
import { hasEarlierMessage, leaveMailbox } from "./receives.ts";
import { hasValue, isStartable } from "./task-state.ts";
import { moveTask, type CachedRun, type RunContext } from "./cached-run.ts";

/**
 * How long a timer or a signal is put off while an earlier signal is being checked. A shorter pause answers sooner, but
 * costs more commits.
 */
const checkPauseMs = 200;

/** Returns false if the duration is a value that must first be read from the store. */
export function startSleep(ctx: RunContext, whole: TaskAddress): boolean {
  const { sleepMs, argument, name } = ctx.run.stepOf(whole.step);
  const what = `the duration of "${name}"`;
  // The duration is either fixed (`sleepMs`) or taken from another step's result (`argument`).
  const encoded = argument && resolveHandles(ctx, ctx.run.scopeOf(whole), argument, what);
  if (argument && !encoded) return false;
  const durationOrDate = encoded ? decode(encoded) : sleepMs;
  const isDate = durationOrDate instanceof Date;
  const ms = parseDuration(isDate ? Math.max(0, durationOrDate.getTime() - ctx.now) : durationOrDate, what);
  startWait(ctx, whole, ms);
  // Mark the new timer, so that it is not moved if the store's clock is set back.
  if (isDate && ms > 0) ctx.changes.events.at(-1)!.waitsForDate = true;
  return true;
}

/** A signal may be sent before the block that holds its step has begun, so its value is kept in the root scope. */
function givenOf({ run, step }: TaskAddress): TaskAddress {
  return taskAddress(run, step, undefined, "given");
}

/**
 * Finishes the step if its signal has come, and otherwise starts the wait. Returns false if the signal's value must
 * first be read from the store.
 */
export function awaitSignal(ctx: RunContext, whole: TaskAddress): boolean {
  const { run } = ctx;
  const task = run.taskOf(whole);
  const given = givenOf(whole);
  const isWaiting = task?.state === "waiting";
  const { timeoutMs } = run.stepOf(whole.step);
  if (!isWaiting && !isStartable(task)) return true;
  if (hasValue(run.taskOf(given))) {
    if (!ensureValue(ctx, given)) return false;
    moveTask(ctx, whole, "done", { value: run.taskOf(given)!.value });
    if (isWaiting && timeoutMs) dropTimer(ctx, whole);
  } else if (!isWaiting) {
    startWait(ctx, whole, timeoutMs);
  }
  return true;
}

/**
 * Handles a signal that was sent. The first valid value is kept, even if the step is not waiting yet or the run has
 * failed or ended.
 */
export function onSignal(ctx: RunContext, given: TaskAddress, body: Buffer): void {
  const task = ctx.run.taskOf(given);
  const whole = withKind(given, "work");
  if (task?.state === "queued") return scheduleEvent(ctx, "signal", given, checkPauseMs, body);
  if (!isStartable(task) || hasValue(ctx.run.onlyScopeOf(given.step)?.wholeOf(given.step)))
    return log(ctx, whole, 0, "a signal came too late, and was ignored");
  const { checked, value } = decodeMessage("signal", body);
  // `checked` says that the sender has applied the schema. A run is advancing until it fails, is cancelled or
  // completes.
  if (checked) moveTask(ctx, given, "done", { value });
  else if (ctx.run.isAdvancing) startTask(ctx, given, new Arguments().add(value), { mode: "check" });
  else storeUncheckedSignal(ctx, given, value);
}

/**
 * A run that has failed or was cancelled starts no job to check a signal against its schema. The value is stored as it
 * was sent, and is checked if the run is retried.
 */
export function storeUncheckedSignal(ctx: RunContext, given: TaskAddress, value: Encoded): void {
  moveTask(ctx, given, "waiting", { value });
}

/** The signals that `storeUncheckedSignal` has stored. */
export function uncheckedSignals(run: CachedRun): TaskAddress[] {
  return run.compiled.graph.steps.flatMap(({ verb }, step) => {
    const given = taskAddress(run.key, step, undefined, "given");
    return verb === "signal" && run.taskOf(given)?.state === "waiting" ? given : [];
  });
}

/** Called when a retry makes the run continue its work. The values of its unchecked signals must be in memory. */
export function checkStoredSignals(ctx: RunContext): void {
  for (const given of uncheckedSignals(ctx.run))
    startTask(ctx, given, new Arguments().add(ctx.run.taskOf(given)!.value!), { mode: "check" });
}

export function onTimer(ctx: RunContext, whole: TaskAddress, body: Buffer): void {
  const { run } = ctx;
  if (run.taskOf(whole)?.state !== "waiting") return;
  // A cancel usually deletes the run's timers, but not if the run was set aside after an error (see quarantine.ts).
  if (run.stopReason.cancelled) return stopWait(ctx, whole);
  const { verb, name, timeoutMs, fallback, message: messageName } = run.stepOf(whole.step);
  if (body.length > 0 && hasEarlierMessage(run, whole, decode(body) as number))
    return scheduleEvent(ctx, "timer", whole, checkPauseMs, body);
  if (verb === "sleep") return moveTask(ctx, whole, "done", { value: UNDEFINED });

  // A signal that came in time wins, even if the navigator sees it late.
  const given = verb === "signal" ? run.taskOf(givenOf(whole)) : undefined;
  if (hasValue(given)) return;
  if (given?.state === "queued") return scheduleEvent(ctx, "timer", whole, checkPauseMs, body);
  if (verb === "receive") leaveMailbox(run, whole);
  const message = `the ${messageName ? `message "${messageName}"` : `signal "${name}"`} did not come within ${formatDuration(timeoutMs!)}`;
  const error = { name: "TimeoutError", message };
  log(ctx, whole, 0, fallback ? `${message}; using the fallback` : message);
  if (fallback) startTask(ctx, whole, new Arguments(), { mode: "fallback", error });
  else failTask(ctx, whole, error);
}
