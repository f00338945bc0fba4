import { decode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { formatDuration, parseDuration } from "../../values/units.ts";
import { taskAddress, withKind, type TaskAddress } from "../../workflow/address.ts";
import { Arguments, ensureValue, resolveHandles } from "./arguments.ts";
import { failTask } from "./run-state.ts";
import { startTask, log, scheduleEvent } from "./jobs.ts";
import { decodeMessage } from "./messages.ts";
import { hasValue, isStartable, moveTask, type CachedRun, type RunContext } from "./cached-run.ts";

/** How long an event is put off while an earlier signal is being checked. */
const checkPauseMs = 200;

function startWait(ctx: RunContext, whole: TaskAddress, ms: number | undefined, toDate = false): void {
  moveTask(ctx, whole, "waiting", { ms });
  if (ms !== undefined) scheduleEvent(ctx, "timer", whole, ms);
  if (toDate) ctx.changes.events.at(-1)!.waitsForDate = true;
}

/** False if the duration had to be asked for. */
export function startSleep(ctx: RunContext, whole: TaskAddress): boolean {
  const { sleepMs, argument, name } = ctx.run.stepOf(whole.step);
  if (!argument) {
    startWait(ctx, whole, sleepMs);
    return true;
  }
  const what = `the duration of "${name}"`;
  const encoded = resolveHandles(ctx, argument, what);
  if (!encoded) return false;
  const given = decode(encoded);
  const ms = parseDuration(given instanceof Date ? Math.max(0, given.getTime() - ctx.now) : given, what);
  startWait(ctx, whole, ms, given instanceof Date && ms > 0);
  return true;
}

/** False if the signal's value had to be asked for. */
export function awaitSignal(ctx: RunContext, whole: TaskAddress): boolean {
  const { run } = ctx;
  const task = run.taskOf(whole);
  const given = withKind(whole, "given");
  const isWaiting = task?.state === "waiting";
  const { timeoutMs } = run.stepOf(whole.step);
  if (!isWaiting && !isStartable(task)) return true;
  if (hasValue(run.taskOf(given))) {
    if (!ensureValue(ctx, given)) return false;
    moveTask(ctx, whole, "done", { value: run.taskOf(given)!.value });
    if (isWaiting && timeoutMs) ctx.changes.timersToDrop.push({ run: run.key, step: whole.step });
  } else if (!isWaiting) {
    startWait(ctx, whole, timeoutMs);
  }
  return true;
}

/** The first good value is kept, whether or not the step is waiting yet, and also if the run is ending or has ended. */
export function onSignal(ctx: RunContext, given: TaskAddress, body: Buffer): void {
  const task = ctx.run.taskOf(given);
  const whole = withKind(given, "work");
  if (task?.state === "queued") return scheduleEvent(ctx, "signal", given, checkPauseMs, body);
  if (!isStartable(task) || hasValue(ctx.run.taskOf(whole)))
    return log(ctx, whole, 0, "a signal came too late, and was ignored");
  const { checked, value } = decodeMessage("signal", body);
  if (checked) moveTask(ctx, given, "done", { value });
  else if (ctx.run.isAdvancing) startTask(ctx, given, new Arguments().add(value), "check");
  else storeUncheckedSignal(ctx, given, value);
}

/** A run that is ending starts no check of a signal's schema, so the value is stored as it was sent, for a retry. */
export function storeUncheckedSignal(ctx: RunContext, given: TaskAddress, value: Encoded): void {
  moveTask(ctx, given, "waiting", { value });
}

/** The signals that `keepUnchecked` has stored. */
export function uncheckedSignals(run: CachedRun): TaskAddress[] {
  return run.compiled.graph.steps.flatMap(({ verb }, step) => {
    const given = taskAddress(run.key, step, undefined, "given");
    return verb === "signal" && run.taskOf(given)?.state === "waiting" ? given : [];
  });
}

/** The run goes forward again. The values of its unchecked signals must be at hand. */
export function checkStoredSignals(ctx: RunContext): void {
  for (const given of uncheckedSignals(ctx.run))
    startTask(ctx, given, new Arguments().add(ctx.run.taskOf(given)!.value!), "check");
}

export function onTimer(ctx: RunContext, whole: TaskAddress): void {
  const { run } = ctx;
  if (run.taskOf(whole)?.state !== "waiting") return;
  // A run that was cancelled while it was set aside still has its timers.
  if (run.stopReason.cancelled) return moveTask(ctx, whole, "stopped");
  const { verb, name, timeoutMs, fallback } = run.stepOf(whole.step);
  if (verb === "sleep") return moveTask(ctx, whole, "done", { value: UNDEFINED });

  // A signal that came in time wins, however late it is looked at.
  const given = run.taskOf(withKind(whole, "given"));
  if (hasValue(given)) return;
  if (given?.state === "queued") return scheduleEvent(ctx, "timer", whole, checkPauseMs);
  const error = {
    name: "TimeoutError",
    message: `the signal "${name}" did not come within ${formatDuration(timeoutMs!)}`,
  };
  if (fallback) startTask(ctx, whole, new Arguments(), "fallback", error);
  else failTask(ctx, whole, error);
}
