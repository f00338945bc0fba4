// Decides what a retry does to a run, without changing the run. The client calls this to refuse a retry with a reason, and
// the navigator calls it again when the event arrives, since the run may have changed in between.
import { isFinished } from "../../store/records.ts";
import { taskLabel } from "../../workflow/graph.ts";
import { isForward } from "./halt.ts";
import type { RetryOrder } from "./messages.ts";
import { isOwed } from "./owed.ts";
import { awaitsChild, cellOf, cellsOf, hasValue, isIdle, stepOf, type Run } from "./run.ts";
import { outdatedSteps, undosIn } from "./undo.ts";

export type TaskPlace = [step: number, part: number];

export type RetryPlan =
  /** The run has not ended, and only takes the person's decision. */
  | { action: "decide" }
  | { action: "go forward" }
  /** The run tries its unfinished undos again and then ends. `repeats` run first, to get a result to undo. */
  | { action: "finish undos"; repeats: TaskPlace[] }
  | { action: "refuse"; reason: string };

/** Whether only a person can say how the task or undo ended. */
export function isUnknown(run: Run, step: number, part: number): boolean {
  const cell = cellOf(run, step, part);
  if (cell?.state === "doubt") return !awaitsChild(run, step, part, cell);
  return !isForward(run) && cell?.state !== "queued" && isOwed(run, step, part);
}

export function unknownTasks(run: Run): TaskPlace[] {
  if (run.doubts + run.owed === 0) return [];
  return [...run.tracks.keys()].flatMap((step) =>
    cellsOf(run, step).flatMap(([part]): TaskPlace[] => (isUnknown(run, step, part) ? [[step, part]] : [])),
  );
}

/** `decided` are the tasks that the order's decision is about. */
export function planRetry(run: Run, { decision, settleOnly }: RetryOrder, decided: readonly TaskPlace[]): RetryPlan {
  const corrected = decision === "correct" ? decided[0]?.[0] : undefined;
  if (!isFinished(run.state)) {
    if (decision === "dismiss" && isForward(run))
      return { action: "refuse", reason: "the run still needs the task's result, so assume one or repeat the task" };
    if (corrected === undefined || (isForward(run) && !hasDependents(run, corrected))) return { action: "decide" };
    return { action: "refuse", reason: "that result is in use; cancel the run, and correct it when the run has ended" };
  }
  const { undoError, cancelled } = run.trouble;
  const keys = new Set(decided.map(String));
  const undecided = unknownTasks(run).filter((task) => !keys.has(String(task)));
  // Going forward would run these anew with other inputs, and nobody would hear of their earlier attempts again.
  const outdated = undecided.length > 0 ? outdatedSteps(run, corrected) : undefined;
  const blocking = undecided.filter(([step]) => step < 0 || outdated!.has(step));
  const aboutUndo = decided.some(([step]) => stepOf(run, step).undo);

  if (corrected !== undefined && !aboutUndo && (undoError || blocking.length > 0))
    return { action: "refuse", reason: "later tasks that used that result are not settled or not undone" };
  // A person who only answers a question must not restart a cancelled run, or have an undone task run again.
  const answersOnly = !!decision && (decision === "dismiss" || cancelled || undosIn(run, "done").length > 0);
  if (!undoError && !aboutUndo && !settleOnly && !answersOnly && blocking.length === 0) return { action: "go forward" };
  if (decision) return { action: "finish undos", repeats: [] };

  const repeats = undecided.filter(([step, part]) => isIdle(cellOf(run, step, part)));
  const failedUndos = !!undoError && (undosIn(run, "failed").length > 0 || undosIn(run, "doubt").length === 0);
  if (repeats.length > 0 || failedUndos || blocking.length === 0) return { action: "finish undos", repeats };
  const [step, part] = blocking[0]!;
  const subject = `${step < 0 ? "the undo of " : ""}"${taskLabel(stepOf(run, step), part)}"`;
  return { action: "refuse", reason: `${subject} may or may not have had its effect, and a person must say which` };
}

/** Whether the task can run again under its idempotency key. A fallback's value is stored, and so is never replaced. */
export function canRepeat(run: Run, step: number, part: number): boolean {
  return isUnknown(run, step, part) && !hasValue(cellOf(run, step, part));
}

function hasDependents(run: Run, step: number): boolean {
  return run.chart.links.after[step]!.some((next) => cellsOf(run, next).some(([, cell]) => !isIdle(cell)));
}
