// How long an attempt may run, and how long an attempt or a worker has to end once it is told to. The worker applies
// these rules itself, and the node applies the same rules to a worker that is too blocked to do so.
import type { TaskCall } from "./child/task-call.ts";

/** How long a stopped task has to return. A command gets longer, because it is sent SIGTERM and only later SIGKILL. */
export const stopGraceMs = { failed: 100, other: 1000, command: 2000 };

/** The longest that exit hooks may take. A longer time lets more slow hooks finish, and lets a stuck one delay a run. */
export const exitGraceMs = 3000;

/** Whether the call is the work of a task with an undo, as against its `when`, its fallback or the undo itself. */
export function hasResultToUndo({ step, spec }: Pick<TaskCall, "step" | "spec">): boolean {
  return !!step.undo && !spec.mode;
}

/** A signal's timeout is for its wait, not for its schema or its fallback. */
export function timeoutOf({ step }: Pick<TaskCall, "step">): number | undefined {
  return step.verb === "signal" ? undefined : step.timeoutMs;
}
