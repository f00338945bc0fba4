// The lines that describe a task's failure. The views print them, and the search by error finds text that is copied
// from them.
import { noRetryNote, type Failure } from "../values/failure.ts";
import { describeRoleTask } from "./role-labels.ts";

type ShownFailure = Pick<Failure, "name" | "message" | "noRetry"> & { task: string; attempt: number; runId?: string };

export function describeFailure(failure: ShownFailure, what = "task"): string {
  const { task, attempt, runId, name } = failure;
  const message = failure.message + noRetryNote(failure);
  const inChild = runId ? ` of the child run ${runId}` : "";
  const role = describeRoleTask(task);
  // The sentence keeps the capital letter of `what`.
  const subject = role ? (/^[A-Z]/.test(what) ? "T" : "t") + role.slice(1) : `${what} "${task}"`;
  return `${subject}${inChild} failed${attempt > 0 ? ` on attempt ${attempt}` : ""}: ${name === "Error" ? "" : `${name}: `}${message}`;
}

/** The short form, for a table's cell. `hasFailedHandler` says that the run's `onFailure` has failed too. */
export function summarizeFailure(failure: ShownFailure | undefined, hasFailedHandler: boolean): string {
  // A table shows only the first line of a cell, so the note comes first.
  const note = hasFailedHandler ? "(onFailure failed) " : "";
  return note + (failure ? `${describeRoleTask(failure.task) ?? failure.task}: ${failure.message}` : "");
}

type RunFailures = Partial<Record<"error" | "undoError" | "onFailureError", ShownFailure>>;

/** Each form in which the views and the logs print the failures of a run. */
export function printedLines({ error, undoError, onFailureError }: RunFailures): string[] {
  const formsOf = (failure: ShownFailure | undefined, what?: string): string[] =>
    failure
      ? [
          `then ${describeFailure(failure, what)}`,
          summarizeFailure(failure, !!onFailureError) + noRetryNote(failure),
          `${failure.task}: ${failure.message}`,
          `${failure.task}: ${failure.name}: ${failure.message}`,
        ]
      : [];
  return [...formsOf(error), ...formsOf(undoError, "the undo of"), ...formsOf(onFailureError)];
}

/** Text that has every word which `printedLines` adds to the fields of a failure. */
export function printedWords(): string {
  const tasks = ["-", "(onFailure)", ...["key", "until", "pause"].map((role) => `-[0]/- (${role})`)];
  const samples = tasks.map((task) => ({ task, attempt: 1, runId: "-", name: "-", message: "-", noRetry: "-" }));
  return samples.flatMap((error) => printedLines({ error, undoError: error, onFailureError: error })).join(" ");
}
