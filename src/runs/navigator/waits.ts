import { GIVEN, WHOLE } from "../../store/records.ts";
import { decode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { formatDuration, parseDuration } from "../../values/units.ts";
import { Arguments, atHand, encodeShape } from "./arguments.ts";
import { fail, isForward } from "./halt.ts";
import { begin, log, remind } from "./jobs.ts";
import { decodeMessage } from "./messages.ts";
import { cellOf, hasValue, isIdle, move, stepOf, type Run, type Turn } from "./run.ts";

/** How long an event is put off while an earlier signal is being checked. */
const checkPauseMs = 200;

function wait(turn: Turn, step: number, ms: number | undefined, toDate = false): void {
  move(turn, step, WHOLE, "waiting", { ms });
  if (ms !== undefined) remind(turn, "timer", step, WHOLE, ms);
  if (toDate) turn.changes.events.at(-1)!.toDate = true;
}

/** False if the duration had to be asked for. */
export function startSleep(turn: Turn, step: number): boolean {
  const { sleepMs, argument, name } = stepOf(turn.run, step);
  if (!argument) {
    wait(turn, step, sleepMs);
    return true;
  }
  const what = `the duration of "${name}"`;
  const encoded = encodeShape(turn, argument, what);
  if (!encoded) return false;
  const given = decode(encoded);
  const ms = parseDuration(given instanceof Date ? Math.max(0, given.getTime() - turn.now) : given, what);
  wait(turn, step, ms, given instanceof Date && ms > 0);
  return true;
}

/** False if the signal's value had to be asked for. */
export function awaitSignal(turn: Turn, step: number): boolean {
  const { run } = turn;
  const whole = cellOf(run, step, WHOLE);
  const waiting = whole?.state === "waiting";
  const { timeoutMs } = stepOf(run, step);
  if (!waiting && !isIdle(whole)) return true;
  if (hasValue(cellOf(run, step, GIVEN))) {
    if (!atHand(turn, step, GIVEN)) return false;
    move(turn, step, WHOLE, "done", { value: cellOf(run, step, GIVEN)!.value });
    if (waiting && timeoutMs) turn.changes.disarm.push({ run: run.key, step });
  } else if (!waiting) {
    wait(turn, step, timeoutMs);
  }
  return true;
}

/** The first good value is kept, whether or not the step is waiting yet, and also if the run is ending or has ended. */
export function signalArrived(turn: Turn, step: number, body: Buffer): void {
  const given = cellOf(turn.run, step, GIVEN);
  if (given?.state === "queued") return remind(turn, "signal", step, GIVEN, checkPauseMs, body);
  if (!isIdle(given) || hasValue(cellOf(turn.run, step, WHOLE)))
    return log(turn, step, WHOLE, 0, "a signal came too late, and was ignored");
  const { checked, value } = decodeMessage("signal", body);
  if (checked) move(turn, step, GIVEN, "done", { value });
  else if (isForward(turn.run)) begin(turn, step, GIVEN, new Arguments().add(value), "check");
  else keepUnchecked(turn, step, value);
}

/** A run that is ending starts no check of a signal's schema, so the value is stored as it was sent, for a retry. */
export function keepUnchecked(turn: Turn, step: number, value: Encoded): void {
  move(turn, step, GIVEN, "waiting", { value });
}

/** The signals that `keepUnchecked` has stored. */
export function uncheckedSignals(run: Run): number[] {
  return run.chart.graph.steps.flatMap(({ verb }, step) =>
    verb === "signal" && cellOf(run, step, GIVEN)?.state === "waiting" ? step : [],
  );
}

/** The run goes forward again. The values of its unchecked signals must be at hand. */
export function checkKeptSignals(turn: Turn): void {
  for (const step of uncheckedSignals(turn.run))
    begin(turn, step, GIVEN, new Arguments().add(cellOf(turn.run, step, GIVEN)!.value!), "check");
}

export function timerFired(turn: Turn, step: number): void {
  const { run } = turn;
  if (cellOf(run, step, WHOLE)?.state !== "waiting") return;
  // A run that was cancelled while it was set aside still has its timers.
  if (run.trouble.cancelled) return move(turn, step, WHOLE, "stopped");
  const { verb, name, timeoutMs, fallback } = stepOf(run, step);
  if (verb === "sleep") return move(turn, step, WHOLE, "done", { value: UNDEFINED });

  // A signal that came in time wins, however late it is looked at.
  const given = cellOf(run, step, GIVEN);
  if (hasValue(given)) return;
  if (given?.state === "queued") return remind(turn, "timer", step, WHOLE, checkPauseMs);
  const error = {
    name: "TimeoutError",
    message: `the signal "${name}" did not come within ${formatDuration(timeoutMs!)}`,
  };
  if (fallback) begin(turn, step, WHOLE, new Arguments(), "fallback", error);
  else fail(turn, step, WHOLE, error);
}
