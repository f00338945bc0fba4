// Says how long an attempt may run, and how long an attempt or a worker has to end once it is told to stop. `Attempt`
// applies these rules inside the worker. The node (`WorkerHandle`) applies them when the worker's thread is blocked.
import type { TaskCall } from "./child/task-call.ts";

/**
 * How long a task has to return after it is told to stop. A longer time lets it clean up, but delays its retry.
 * `failed` applies after a timeout or an uncaught error, and `other` after any other stop, such as a cancel. A command
 * gets longer, because it is sent SIGTERM first and SIGKILL later.
 */
export const stopGraceMs = { failed: 100, other: 1000, command: 2000 };

/** The longest that exit hooks may take. A longer time lets more slow hooks finish, and lets a stuck one delay a run. */
export const exitGraceMs = 3000;

/**
 * Whether the attempt runs the main function of a step that has an undo. `spec.mode` is set only if it runs other
 * code of the step, such as its `when`, fallback or undo.
 */
export function hasResultToUndo({ step, spec }: Pick<TaskCall, "step" | "spec">): boolean {
  return !!step.undo && !spec.mode;
}

/**
 * The timeout of a signal or a receive limits the wait for its value, so the attempts that run its schema or fallback have none.
 * `verb` is the kind of the step.
 */
export function timeoutOf({ step }: Pick<TaskCall, "step">): number | undefined {
  return step.verb === "signal" || step.verb === "receive" ? undefined : step.timeoutMs;
}
