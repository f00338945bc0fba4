// Crash attribution: which task is suspected when a process dies, which must then run alone, and when it fails.
// A worker's handle and a stream's owner say what they saw with `crashOutcome`, and retry.ts applies `countCrash`.
import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import type { AttemptSpec, OutcomeOf } from "../workflow/attempt.ts";

export type CrashCounts = Pick<AttemptSpec, "strikes" | "crashes" | "alone">;

/** The outcome for one of the `startedCount` tasks that were running in a process when it died. */
export function crashOutcome(cause: string, startedCount: number, hadThread: boolean): OutcomeOf<"crashed"> {
  const blame = startedCount === 1 ? "alone" : hadThread ? "running" : "bystander";
  return { kind: "crashed", error: { name: "Crash", message: `the process ${cause}` }, blame };
}

/**
 * Gives the counts that change, or the failure if the task has crashed too often. Only a crash of a process that the task
 * had to itself counts towards that. Running alone is expensive, so a task that did not have the thread must do so only
 * after its second crash.
 */
export function countCrash(
  { crashes = 0, strikes = 0 }: CrashCounts,
  { error, blame }: OutcomeOf<"crashed">,
): CrashCounts | Failure {
  if (blame !== "alone") return { strikes: strikes + 1, alone: blame === "running" || strikes > 0 || undefined };
  if (crashes + 1 < limits.crashes) return { crashes: crashes + 1, alone: true };
  return { ...error, message: `it crashed its process ${limits.crashes} times: ${error.message}` };
}
