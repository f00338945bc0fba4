import type { Failure } from "../../values/failure.ts";
import { formatDuration } from "../../values/units.ts";
import type { Step } from "../../workflow/graph.ts";
import { retryAfterFailure, retryAfterOverload, type RetryDecision } from "../../policy/retry.ts";
import type { AttemptOutcome, AttemptSpec } from "../../workflow/attempt.ts";
import type { TaskCrash } from "../transport/protocol.ts";

/** What follows an attempt that gave no result: another call after a pause, or the end. */
export type NextAttempt = { spec: AttemptSpec; delayMs: number } | { error: Failure };

type OutcomeWithoutResult = Extract<AttemptOutcome, { kind: "gate" | "failed" | "overloaded" }>;

export function nextAttemptOf(
  step: Step,
  spec: AttemptSpec,
  outcome: OutcomeWithoutResult,
  now: number,
  salt: string,
): NextAttempt {
  const toRetry = ({ counters, delayMs }: RetryDecision): NextAttempt => ({
    spec: { ...spec, ...counters, attempt: spec.attempt + 1 },
    delayMs,
  });
  if (outcome.kind === "gate")
    return { spec: { ...spec, mode: undefined, gate: { key: outcome.key, cost: outcome.cost } }, delayMs: 0 };
  if (outcome.kind === "overloaded") {
    const afterRefusal = retryAfterOverload(spec, outcome, now, salt);
    return "counters" in afterRefusal
      ? toRetry(afterRefusal)
      : nextAttemptOf(step, spec, { kind: "failed", error: afterRefusal }, now, salt);
  }
  const { error, final } = outcome;
  if (spec.mode === "fallback" || spec.mode === "check") return { error };
  const retry = !final && retryAfterFailure(step.retries, spec, salt);
  if (retry) return toRetry(retry);
  return step.fallback ? { spec: { ...spec, mode: "fallback", error }, delayMs: 0 } : { error };
}

/** For the log. */
export function describeFailure(
  { kind, error }: Exclude<OutcomeWithoutResult, { kind: "gate" }>,
  next: NextAttempt,
): string {
  const summary = `${kind}: ${error.name}: ${error.message}`;
  if ("error" in next || next.spec.mode === "fallback") return summary;
  return `${summary}; trying again${next.delayMs > 0 ? ` in ${formatDuration(next.delayMs)}` : ""}`;
}

/** How a task goes on whose last attempt took an earlier processor down. */
export function nextAttemptAfterCrash(step: Step, spec: AttemptSpec, crash: TaskCrash, salt: string): NextAttempt {
  const { count, error, final, fallbackCrashed } = crash;
  if (fallbackCrashed) return { error };
  const last = { ...spec, attempt: Math.max(1, spec.attempt - 1), failures: count - 1 };
  return nextAttemptOf(step, last, { kind: "failed", error, final: final || undefined }, 0, salt);
}
