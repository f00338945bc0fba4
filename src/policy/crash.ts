// Crash attribution: when a worker dies, these rules decide which task is suspected, when it must run alone, and when
// it fails. The worker pool and a stream's owner describe the crash with `crashOutcome`. retry.ts and the stream's
// owner then call `countCrash`.
import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import type { AttemptSpec, OutcomeOf } from "../workflow/attempt.ts";

/**
 * `strikes` counts the crashes while the task shared its process, and `crashes` those while it was alone there. `alone`
 * says that the next attempt must have a worker to itself.
 */
export type CrashCounts = Pick<AttemptSpec, "strikes" | "crashes" | "alone">;

/** The start of the cause of death of a worker that V8 has aborted. */
export const fullHeapCause = "ran out of memory (the JavaScript heap was full)";

/**
 * The outcome for one of the `startedCount` tasks that were running in a process when it died. `hadThread` says whether
 * this task's code was executing at that moment. A "bystander" had started, but was waiting.
 */
export function crashOutcome(cause: string, startedCount: number, hadThread: boolean): OutcomeOf<"crashed"> {
  const blame = startedCount === 1 ? "alone" : hadThread ? "running" : "bystander";
  return { kind: "crashed", error: { name: "Crash", message: `the process ${cause}` }, blame };
}

/**
 * Returns the counts that change, or a failure if the task has crashed too often. Only a crash while the task was alone
 * in its process counts towards the failure. A task whose code was executing at the crash runs alone next time. Running
 * alone is expensive, so any other task does that only after its second crash.
 */
export function countCrash(
  { crashes = 0, strikes = 0 }: CrashCounts,
  { error, blame }: OutcomeOf<"crashed">,
): CrashCounts | Failure {
  if (blame !== "alone") return { strikes: strikes + 1, alone: blame === "running" || strikes > 0 || undefined };
  if (crashes + 1 < limits.crashes) return { crashes: crashes + 1, alone: true };
  return { ...error, message: `it crashed its process ${limits.crashes} times: ${error.message}` };
}
