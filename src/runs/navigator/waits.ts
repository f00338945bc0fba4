import { GIVEN, WHOLE } from "../../store/records.ts";
import { decode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { formatDuration, parseDuration } from "../../values/units.ts";
import { Arguments, ensureValue, resolveHandles } from "./arguments.ts";
import { failTask, isAdvancing } from "./run-state.ts";
import { startTask, log, scheduleEvent } from "./jobs.ts";
import { decodeMessage } from "./messages.ts";
import { taskOf, hasValue, isStartable, moveTask, stepOf, type CachedRun, type RunContext } from "./cached-run.ts";

/** How long an event is put off while an earlier signal is being checked. */
const checkPauseMs = 200;

function startWait(ctx: RunContext, step: number, ms: number | undefined, toDate = false): void {
  moveTask(ctx, step, WHOLE, "waiting", { ms });
  if (ms !== undefined) scheduleEvent(ctx, "timer", step, WHOLE, ms);
  if (toDate) ctx.changes.events.at(-1)!.waitsForDate = true;
}

/** False if the duration had to be asked for. */
export function startSleep(ctx: RunContext, step: number): boolean {
  const { sleepMs, argument, name } = stepOf(ctx.run, step);
  if (!argument) {
    startWait(ctx, step, sleepMs);
    return true;
  }
  const what = `the duration of "${name}"`;
  const encoded = resolveHandles(ctx, argument, what);
  if (!encoded) return false;
  const given = decode(encoded);
  const ms = parseDuration(given instanceof Date ? Math.max(0, given.getTime() - ctx.now) : given, what);
  startWait(ctx, step, ms, given instanceof Date && ms > 0);
  return true;
}

/** False if the signal's value had to be asked for. */
export function awaitSignal(ctx: RunContext, step: number): boolean {
  const { run } = ctx;
  const whole = taskOf(run, step, WHOLE);
  const isWaiting = whole?.state === "waiting";
  const { timeoutMs } = stepOf(run, step);
  if (!isWaiting && !isStartable(whole)) return true;
  if (hasValue(taskOf(run, step, GIVEN))) {
    if (!ensureValue(ctx, step, GIVEN)) return false;
    moveTask(ctx, step, WHOLE, "done", { value: taskOf(run, step, GIVEN)!.value });
    if (isWaiting && timeoutMs) ctx.changes.timersToDrop.push({ run: run.key, step });
  } else if (!isWaiting) {
    startWait(ctx, step, timeoutMs);
  }
  return true;
}

/** The first good value is kept, whether or not the step is waiting yet, and also if the run is ending or has ended. */
export function onSignal(ctx: RunContext, step: number, body: Buffer): void {
  const given = taskOf(ctx.run, step, GIVEN);
  if (given?.state === "queued") return scheduleEvent(ctx, "signal", step, GIVEN, checkPauseMs, body);
  if (!isStartable(given) || hasValue(taskOf(ctx.run, step, WHOLE)))
    return log(ctx, step, WHOLE, 0, "a signal came too late, and was ignored");
  const { checked, value } = decodeMessage("signal", body);
  if (checked) moveTask(ctx, step, GIVEN, "done", { value });
  else if (isAdvancing(ctx.run)) startTask(ctx, step, GIVEN, new Arguments().add(value), "check");
  else storeUncheckedSignal(ctx, step, value);
}

/** A run that is ending starts no check of a signal's schema, so the value is stored as it was sent, for a retry. */
export function storeUncheckedSignal(ctx: RunContext, step: number, value: Encoded): void {
  moveTask(ctx, step, GIVEN, "waiting", { value });
}

/** The signals that `keepUnchecked` has stored. */
export function uncheckedSignals(run: CachedRun): number[] {
  return run.compiled.graph.steps.flatMap(({ verb }, step) =>
    verb === "signal" && taskOf(run, step, GIVEN)?.state === "waiting" ? step : [],
  );
}

/** The run goes forward again. The values of its unchecked signals must be at hand. */
export function checkStoredSignals(ctx: RunContext): void {
  for (const step of uncheckedSignals(ctx.run))
    startTask(ctx, step, GIVEN, new Arguments().add(taskOf(ctx.run, step, GIVEN)!.value!), "check");
}

export function onTimer(ctx: RunContext, step: number): void {
  const { run } = ctx;
  if (taskOf(run, step, WHOLE)?.state !== "waiting") return;
  // A run that was cancelled while it was set aside still has its timers.
  if (run.stopReason.cancelled) return moveTask(ctx, step, WHOLE, "stopped");
  const { verb, name, timeoutMs, fallback } = stepOf(run, step);
  if (verb === "sleep") return moveTask(ctx, step, WHOLE, "done", { value: UNDEFINED });

  // A signal that came in time wins, however late it is looked at.
  const given = taskOf(run, step, GIVEN);
  if (hasValue(given)) return;
  if (given?.state === "queued") return scheduleEvent(ctx, "timer", step, WHOLE, checkPauseMs);
  const error = {
    name: "TimeoutError",
    message: `the signal "${name}" did not come within ${formatDuration(timeoutMs!)}`,
  };
  if (fallback) startTask(ctx, step, WHOLE, new Arguments(), "fallback", error);
  else failTask(ctx, step, WHOLE, error);
}
