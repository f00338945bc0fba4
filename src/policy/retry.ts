import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import { spread } from "../values/names.ts";
import { formatDuration } from "../values/units.ts";
import type { Retries } from "../workflow/graph.ts";
import type { AttemptOutcome, AttemptSpec } from "../workflow/attempt.ts";

/** The back-off of a plain count, and of an overloaded service that names no time. */
export const defaultBackOff = { delayMs: 200, factor: 2, delayMsMax: 30_000 };

/**
 * The pause after the nth failure. It is lengthened by up to a quarter, by `salt`, so that tasks which failed
 * together do not return together.
 */
function backOffMs(policy: Omit<Retries, "count">, failures: number, salt: string): number {
  const jitter = 1 + spread(`${salt}:${failures}`) / 2 ** 34;
  const grown = policy.delayMs * Math.min(policy.factor ** (failures - 1), 2 ** 50);
  return Math.round(Math.min(policy.delayMsMax, grown * jitter));
}

/** Another attempt: the ticket's counters that change, and the pause before it. */
export interface Again {
  counters: Partial<AttemptSpec>;
  delayMs: number;
}

/** Undefined if the task has no retry left. */
export function afterFailure(retries: Retries | undefined, spec: AttemptSpec, salt: string): Again | undefined {
  const failures = (spec.failures ?? 0) + 1;
  if (!retries || failures > retries.count) return undefined;
  const counters = { failures, overloads: undefined, overloadedSince: undefined };
  return { counters, delayMs: backOffMs(retries, failures, salt) };
}

/** An overload spends no retry, but one that goes on for too long becomes a failure. */
export function afterOverload(
  { overloadedSince, overloads = 0 }: AttemptSpec,
  { error, retryAfterMs }: Extract<AttemptOutcome, { kind: "overloaded" }>,
  now: number,
  salt: string,
): Again | Failure {
  overloadedSince ??= now;
  // A service that keeps saying "at once" still gets a pause.
  const delayMs = Math.max(
    retryAfterMs ?? 0,
    backOffMs(defaultBackOff, overloads + 1, salt) / (retryAfterMs === undefined ? 1 : 8),
  );
  if (now + delayMs - overloadedSince <= limits.overloadedMs)
    return { counters: { overloadedSince, overloads: overloads + 1 }, delayMs };
  return {
    ...error,
    ownMessage: undefined,
    message: `${error.message} (not over within ${formatDuration(limits.overloadedMs)})`,
  };
}
