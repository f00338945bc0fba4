// Decides whether an error rules out further attempts: it is `Fatal`, the task's `retries.when` declines it, or it is a
// 4xx answer to an `http` task. A worker calls this, because only a worker has the thrown error and the user's `when`.
// The outcome is then `final`, so retry.ts spends no retry on it, and overload.ts takes it for no sign of overload.
import { excerpt } from "../values/errors.ts";
import { fromFailure, toFailure } from "../values/failure.ts";
import { isFatal } from "../workflow/actions.ts";
import type { AttemptSpec, OutcomeOf } from "../workflow/attempt.ts";
import type { StepCode } from "../workflow/definition.ts";
import type { Step } from "../workflow/graph.ts";
import { kindOfStatus } from "./error-kinds.ts";

export interface FailedTask {
  step: Pick<Step, "retries" | "via">;
  code: Pick<StepCode, "retryWhen">;
  spec: Pick<AttemptSpec, "mode">;
}

/** Returns words that can follow "because", or undefined if the error allows another attempt. */
export function whyNoRetry({ step, code, spec }: FailedTask, thrown: unknown): string | undefined {
  // A fallback and a schema are never retried, whatever they throw.
  if (spec.mode === "fallback" || spec.mode === "check") return undefined;
  if (isFatal(thrown)) return "the error is fatal";
  if (code.retryWhen) return askRetryWhen(code.retryWhen, thrown);
  if (step.via !== "http" || spec.mode) return undefined;
  const status = toFailure(thrown).fields?.status;
  const isClientError = typeof status === "number" && status >= 400 && kindOfStatus(status) === "own";
  return isClientError ? `the status ${status} says that the request is at fault` : undefined;
}

/** A `when` that fails counts as a no, because a repeat that the user has not allowed may do harm. */
function askRetryWhen(when: NonNullable<StepCode["retryWhen"]>, thrown: unknown): string | undefined {
  try {
    // `when` can always read fields, even if the task threw text or null.
    const answer = when(typeof thrown === "object" && thrown !== null ? thrown : fromFailure(toFailure(thrown)));
    if (!(answer instanceof Promise)) return answer ? undefined : "retries.when returned false";
    answer.catch(() => {});
    return "retries.when returned a promise, and must return a boolean";
  } catch (error) {
    const { name, message } = toFailure(error);
    return `retries.when threw ${name}: ${excerpt(message, 200)}`;
  }
}

/** Marks the failure as final, if there is a reason. A task that has no `retries` needs no explanation. */
export function withNoRetry(
  { step }: FailedTask,
  outcome: OutcomeOf<"failed">,
  reason: string | undefined,
): OutcomeOf<"failed"> {
  if (reason === undefined) return outcome;
  return { ...outcome, final: true, error: step.retries ? { ...outcome.error, noRetry: reason } : outcome.error };
}

/** A timeout has no thrown error, so `retries.when` gets one that is made from the outcome. */
export function judgeTimeout(task: FailedTask, outcome: OutcomeOf<"failed">): OutcomeOf<"failed"> {
  return withNoRetry(task, outcome, whyNoRetry(task, fromFailure(outcome.error)));
}
