import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import { hash32 } from "../values/names.ts";
import { formatDuration } from "../values/units.ts";
import { defaultBackOff, type Retries } from "../workflow/graph.ts";
import type { AttemptOutcome, AttemptSpec } from "../workflow/attempt.ts";

/**
 * The pause after the nth failure. It is lengthened by up to a quarter, by `salt`, so that tasks which failed
 * together do not return together.
 */
function backOffMs(policy: Omit<Retries, "count">, failures: number, jitterSeed: string): number {
  const jitter = 1 + hash32(`${jitterSeed}:${failures}`) / 2 ** 34;
  const exponentialMs = policy.delayMs * Math.min(policy.factor ** (failures - 1), 2 ** 50);
  return Math.round(Math.min(policy.delayMsMax, exponentialMs * jitter));
}

/** Another attempt: the ticket's counters that change, and the pause before it. */
export interface RetryDecision {
  counters: Partial<AttemptSpec>;
  delayMs: number;
}

/** Undefined if the task has no retry left. */
export function retryAfterFailure(
  retries: Retries | undefined,
  spec: AttemptSpec,
  jitterSeed: string,
): RetryDecision | undefined {
  const failures = (spec.failures ?? 0) + 1;
  if (!retries || failures > retries.count) return undefined;
  const counters = { failures, overloads: undefined, overloadedSince: undefined };
  return { counters, delayMs: backOffMs(retries, failures, jitterSeed) };
}

/** An overload spends no retry, but one that goes on for too long becomes a failure. */
export function retryAfterOverload(
  { overloadedSince, overloads = 0 }: AttemptSpec,
  { error, retryAfterMs }: Extract<AttemptOutcome, { kind: "overloaded" }>,
  now: number,
  jitterSeed: string,
): RetryDecision | Failure {
  overloadedSince ??= now;
  // A service that keeps saying "at once" still gets a pause.
  const delayMs = Math.max(
    retryAfterMs ?? 0,
    backOffMs(defaultBackOff, overloads + 1, jitterSeed) / (retryAfterMs === undefined ? 1 : 8),
  );
  if (now + delayMs - overloadedSince <= limits.overloadedMs)
    return { counters: { overloadedSince, overloads: overloads + 1 }, delayMs };
  return {
    ...error,
    ownMessage: undefined,
    message: `${error.message} (not over within ${formatDuration(limits.overloadedMs)})`,
  };
}
