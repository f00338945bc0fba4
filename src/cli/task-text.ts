// Puts the status of tasks and blocks into words, for `flyball show` and the progress line.
import type { ElementStatus } from "../client/path-status.ts";
import type { TaskStatus } from "../client/status.ts";
import { noRetryNote, type Failure } from "../values/failure.ts";
import { describeProgress } from "../values/progress.ts";
import { formatCount, formatDuration, plural } from "../values/units.ts";
import { describeRoleTask } from "../workflow/role-labels.ts";
import { formatCounts, table } from "./terminal.ts";

/** Says how far a map or a block has come, such as "3 done, 1 running of 8" or "iteration 4". */
export function describeExtent({ state, parts, iteration, pausedUntil, case: chosen, winner }: TaskStatus): string {
  if (parts) {
    const { total, ...counts } = parts;
    return `${formatCounts(counts) || "none"} of ${formatCount(total)}`;
  }
  if (chosen !== undefined) return `case "${chosen}"`;
  if (winner !== undefined) return `won by "${winner}"`;
  if (iteration === undefined) return "";
  if (state === "done") return plural(iteration + 1, "iteration");
  return pausedUntil
    ? `paused after iteration ${iteration} until ${pausedUntil.toISOString()}`
    : `iteration ${iteration}`;
}

/** The error's task is named only if it is another than the row's own, whose label is `own`. */
function errorNote(error: Failure & { task?: string }, own: string): string {
  const { task = own, message } = error;
  return `${task === own ? "" : `${describeRoleTask(task) ?? task}: `}${message.slice(0, 100)}${noRetryNote(error)}`;
}

function row(name: string, { state, attempt, durationMs }: TaskStatus | ElementStatus, notes: unknown[]): string[] {
  const took = durationMs === undefined ? "" : formatDuration(durationMs);
  return [name, state, attempt ? String(attempt) : "", took, notes.filter(Boolean).join("; ")];
}

/** `prefix` is the start of the tasks' labels, such as `pages[2]/`. */
export function taskTable(tasks: readonly TaskStatus[], prefix = ""): string {
  const rows = tasks.map((task) => {
    const { name, undo, error, progress } = task;
    return row(name, task, [
      describeExtent(task),
      progress && `${progress.task === prefix + name ? "" : `${progress.task}: `}${describeProgress(progress)}`,
      undo && `undo ${undo}`,
      error && errorNote(error, prefix + name),
    ]);
  });
  return table([["TASK", "STATE", "ATTEMPT", "TOOK", ""], ...rows]);
}

export function elementTable(heading: string, elements: readonly ElementStatus[]): string {
  const rows = elements.map((one) => row(one.label, one, [one.error && errorNote(one.error, one.label), one.child]));
  return table([[heading, "STATE", "ATTEMPT", "TOOK", ""], ...rows]);
}
