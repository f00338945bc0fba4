// Decides what follows an attempt that gave no result: another attempt, the fallback, or a failure. The navigator calls
// it for runs and `testRun`, and a processor and a stream's owner call it for streams.
//
// An attempt's `mode` says what it runs in place of the task's function: a schema "check", a "precheck", the "fallback"
// or the "undo". Its spec also carries the counts of what went wrong in earlier attempts.
import { noRetryNote, type Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import { hash32 } from "../values/names.ts";
import { formatDuration } from "../values/units.ts";
import type { AttemptOutcome, AttemptSpec } from "../workflow/attempt.ts";
import { defaultBackOff, type Step } from "../workflow/graph.ts";
import { afterLookup, backToLookup } from "./cache.ts";
import { countCrash } from "./crash.ts";

export interface NextAttempt {
  action: "retry" | "fallback" | "fail";
  /** The next attempt, or the last attempt if the task fails. */
  spec: AttemptSpec;
  delayMs: number;
  /**
   * Present if the attempt counts as failed. A caller that starts no further attempt fails the task with this error.
   */
  error?: Failure;
  /** The start of the line for the task's log. It is absent after a precheck, or an attempt that never began. */
  reason?: string;
  /** The attempt failed, but admission has excused the failure, so the next attempt does not use a retry. */
  isExcused?: true;
}

/**
 * The pause after an excused failure. It lets the lowered limit take effect, and it grows in case the limit must fall
 * again. A longer pause would delay the last tasks of a run.
 */
const excusedBackOff = { delayMs: 25, factor: 2, delayMsMax: 1000 };
/** An excused timeout counts as this many excused failures, because a task that always hangs would take long to fail. */
const timeoutExcuses = 4;

/**
 * A fallback runs different code than its task, so nothing that happened to the task counts against the fallback. These
 * fields count crashes (`strikes` are those in a shared worker), lost attempts, overloads and excused failures. The last
 * three say that the task needs its own worker, is at-most-once, and may have had its effect.
 */
const clearedForFallback: Partial<AttemptSpec> = {
  strikes: undefined,
  crashes: undefined,
  losses: undefined,
  overloads: undefined,
  overloadedSince: undefined,
  excuses: undefined,
  alone: undefined,
  once: undefined,
  unsure: undefined,
};

/** `task` holds the numbers under which the task is stored. They are used only to give each task a different jitter. */
export function nextAttempt(
  step: Step,
  task: { step: number; part: number },
  spec: AttemptSpec,
  outcome: Exclude<AttemptOutcome, { kind: "done" | "skipped" }>,
  now: number,
): NextAttempt {
  if (outcome.kind === "key") throw new Error("a look-up has ended without an answer from the cache");
  if (outcome.kind === "miss" || outcome.kind === "cache-wait")
    return { action: "retry", ...afterLookup(spec, outcome) };
  // The caller has found that the files cannot be made again.
  const ending =
    outcome.kind === "needs-files" ? ({ kind: "failed", error: outcome.error, final: true } as const) : outcome;
  const next = decide(step, task, spec, ending, now);
  // The task has lost its claim on the result, and another task may compute that before the next attempt.
  const looksAgain = spec.cache && !next.spec.mode && (outcome.kind !== "returned" || outcome.delayMs);
  return looksAgain && next.action === "retry" ? { ...next, spec: backToLookup(next.spec) } : next;
}

function decide(
  step: Step,
  task: { step: number; part: number },
  spec: AttemptSpec,
  outcome: Exclude<AttemptOutcome, { kind: "done" | "skipped" | "key" | "miss" | "cache-wait" | "needs-files" }>,
  now: number,
): NextAttempt {
  // A worker has judged a timeout that was counted ahead of time, and `fail` is about to count it again.
  if (spec.unjudged && outcome.kind === "failed") spec = { ...spec, unjudged: undefined, failures: spec.failures! - 1 };
  /** Exponential back-off, with up to 25% of jitter, so that tasks which failed together do not all retry together. */
  const backOffMs = ({ delayMs, factor, delayMsMax }: typeof defaultBackOff, count: number): number => {
    // The hash is below 2 ** 32, so the jitter is below 1.25. The cap of 2 ** 50 avoids 0 * Infinity.
    const jitter = 1 + hash32(`${spec.runId}:${task.step}:${task.part}:${count}`) / 2 ** 34;
    return Math.round(Math.min(delayMsMax, delayMs * Math.min(factor ** (count - 1), 2 ** 50) * jitter));
  };
  const retry = (reason: string, counts: Partial<AttemptSpec>, delayMs = 0, error?: Failure): NextAttempt => {
    return { action: "retry", spec: { ...spec, ...counts, attempt: spec.attempt + 1 }, delayMs, error, reason };
  };
  const fail = (error: Failure, isFinal = false, delayMsMin = 0): NextAttempt => {
    const what = spec.mode === "fallback" ? "the fallback failed" : "failed";
    const reason = `${what}: ${error.name}: ${error.message}${noRetryNote(error)}`;
    const failures = (spec.failures ?? 0) + 1;
    const isRetryable = spec.mode !== "fallback" && spec.mode !== "check";
    if (isRetryable && !isFinal && step.retries && failures <= step.retries.count) {
      const counts = { failures, overloads: undefined, overloadedSince: undefined };
      return retry(reason, counts, Math.max(delayMsMin, backOffMs(step.retries, failures)), error);
    }
    if (!isRetryable || !step.fallback || spec.mode === "undo")
      return { action: "fail", spec, delayMs: 0, error, reason };
    const fallbackSpec: AttemptSpec = { ...spec, ...clearedForFallback, mode: "fallback", error };
    return { action: "fallback", spec: fallbackSpec, delayMs: 0, error, reason };
  };

  switch (outcome.kind) {
    // The precheck has passed, so the same attempt now runs the task's function.
    case "precheck": {
      const { kind: _, ...precheck } = outcome;
      return { action: "retry", spec: { ...spec, mode: undefined, precheck }, delayMs: 0 };
    }
    // The attempt was given back before it began, so it does not count.
    case "returned":
      return { action: "retry", spec, delayMs: outcome.delayMs ?? 0 };
    case "failed": {
      const { error, overload } = outcome;
      if (outcome.killed && step.retries?.when) return askFirst(fail(error), spec);
      const retryAfterMs = Math.ceil(overload?.retryAfterMs ?? 0);
      // `final` says that another attempt would fail in the same way.
      if (retryAfterMs > limits.overloadedMs) return fail(error, outcome.final);
      const excuses = (spec.excuses ?? 0) + (overload?.kind === "timeout" ? timeoutExcuses : 1);
      if (outcome.suspectsLoad) return withLoadAdvice(fail(error, outcome.final, retryAfterMs));
      if (!outcome.excused || excuses > limits.excusedAttempts) return fail(error, outcome.final, retryAfterMs);
      // The decision has no `error`, so a run that starts no further attempt does not count the task as failed.
      const delayMs = Math.max(retryAfterMs, backOffMs(excusedBackOff, (spec.excuses ?? 0) + 1));
      return { ...retry(`failed: ${error.name}: ${error.message}`, { excuses }, delayMs), isExcused: true };
    }
    case "overloaded": {
      // The service has refused the call because it is busy. An overload does not count against `retries`, but an
      // overload that lasts too long becomes a failure.
      const { error, retryAfterMs } = outcome;
      const { overloadedSince = now, overloads = 0 } = spec;
      // A service that keeps asking for a retry at once still gets a short pause.
      const pauseMs = backOffMs(defaultBackOff, overloads + 1);
      const delayMs = retryAfterMs === undefined ? pauseMs : Math.max(retryAfterMs, pauseMs / 8);
      if (now + delayMs - overloadedSince <= limits.overloadedMs)
        return retry(`overloaded: ${error.message}`, { overloadedSince, overloads: overloads + 1 }, delayMs);
      const message = `${error.message} (the overload would last over ${formatDuration(limits.overloadedMs)})`;
      return fail({ ...error, ownMessage: undefined, message });
    }
    case "crashed": {
      const counts = countCrash(spec, outcome);
      // `countCrash` returns the new counts, or a failure if the task has crashed too often. Only a failure has a
      // message.
      if ("message" in counts) return fail(counts, true);
      return retry(`${outcome.blame === "alone" ? "crashed" : "its worker died"}: ${outcome.error.message}`, counts);
    }
    // The attempt was interrupted for a reason outside the task, such as the death of its node.
    case "lost": {
      if (outcome.preempted) return retry(`killed, because ${outcome.reason}`, { preempted: outcome.reason });
      const losses = (spec.losses ?? 0) + 1;
      if (losses < limits.lostAttempts) return retry(`cut short: ${outcome.reason}`, { losses });
      return fail({ name: "Crash", message: `it was cut short ${losses} times, last because ${outcome.reason}` }, true);
    }
  }
}

/**
 * Puts a retry off until a worker has asked `retries.when` about the error. The failure is counted already, because a
 * stream's owner never hears the answer.
 */
function askFirst(next: NextAttempt, { attempt }: AttemptSpec): NextAttempt {
  if (next.action !== "retry") return next;
  return { action: "retry", spec: { ...next.spec, attempt, unjudged: next.error }, delayMs: 0, error: next.error };
}

function withLoadAdvice(next: NextAttempt): NextAttempt {
  const advice =
    'too many tasks were probably running; the effect "idempotent" or a limit on this task would avoid that';
  return { ...next, reason: `${next.reason} (${advice})` };
}

/**
 * The line for the task's log. `willRun` is false if the caller will not start the next attempt, as in a failing run.
 */
export function logLineOf({ action, delayMs, reason, isExcused }: NextAttempt, willRun: boolean): string | undefined {
  if (!reason || action !== "retry" || !willRun) return reason;
  const again = `trying again${delayMs > 0 ? ` in ${formatDuration(delayMs)}` : ""}`;
  if (!isExcused) return `${reason}; ${again}`;
  return `${reason}; too many tasks were probably running, so Flyball lowered the concurrency and is ${again} without using a retry`;
}
