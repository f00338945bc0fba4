import type { RunRecord, TaskFailure } from "../space/records.ts";
import { FlyballError } from "../values/errors.ts";
import { fromFailure } from "../values/failure.ts";

export function describeFailure({ task, attempt, runId, name, message }: TaskFailure, what = "task"): string {
  const place = runId ? ` of the child run ${runId}` : "";
  return `${what} "${task}"${place} failed${attempt > 0 ? ` on attempt ${attempt}` : ""}: ${name === "Error" ? "" : `${name}: `}${message}`;
}

/** A run failed or was cancelled. If a task failed, `cause` is what it threw, with the user's own stack. */
export class RunError extends FlyballError {
  override name = "RunError";
  readonly runId: string;
  readonly state: "failed" | "cancelled";
  readonly task: string | undefined;
  readonly attempt: number | undefined;

  constructor({ id, state, trouble: { error, undoError } }: Pick<RunRecord, "id" | "state" | "trouble">) {
    const reason = state === "cancelled" || !error ? `run ${id} was cancelled` : describeFailure(error);
    super(
      undoError ? `${reason}; then ${describeFailure(undoError, "the undo of")}` : reason,
      error && { cause: fromFailure(error) },
    );
    this.runId = id;
    this.state = state === "cancelled" ? state : "failed";
    this.task = error?.task;
    this.attempt = error?.attempt;
  }
}

/** An item of a stream failed, or was dropped. `cause` is what its task threw, with the user's own stack. */
export class ItemError extends FlyballError {
  override name = "ItemError";
  readonly item: number;
  readonly task: string;
  readonly attempt: number;

  constructor(item: number, failure: TaskFailure) {
    const dropped = failure.name === "Dropped" && failure.attempt === 0;
    super(dropped ? `item ${item} was dropped: ${failure.message}` : describeFailure(failure), {
      cause: fromFailure(failure),
    });
    this.item = item;
    this.task = failure.task;
    this.attempt = failure.attempt;
  }
}
