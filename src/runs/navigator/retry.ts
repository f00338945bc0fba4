// Applies a retry event to a run: first the person's decision on tasks whose outcome is unknown, and then the plan from
// retry-plan.ts. A parent that is retried sends the same event, with no decision, to each of its children.
import { GIVEN, isFinished, WHOLE } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { ensureValue, ensureList, argumentsOf } from "./arguments.ts";
import { notifyParent } from "./children.ts";
import { continueUndoing, isAdvancing, setRunState } from "./run-state.ts";
import { startTask, firstMode, log } from "./jobs.ts";
import { decodeMessage, type RetryMessage } from "./messages.ts";
import { clearOwedUndo, isUndoOwed } from "./owed-undos.ts";
import { canRepeat, isInDoubt, planRetry, tasksInDoubt, type TaskRef } from "./retry-plan.ts";
import { taskOf, hasValue, moveTask, stepOf, markAllDirty, type CachedRun, type RunContext } from "./cached-run.ts";
import { resetTask, resetUndoneSteps, reopenUndos } from "./undo.ts";
import { checkStoredSignals, uncheckedSignals } from "./waits.ts";

/** False if the event must wait for a value that had to be asked for. */
export function applyRetry(ctx: RunContext, step: number, part: number, body: Buffer): boolean {
  const { run } = ctx;
  const { value, ...stored } = decodeMessage("retry", body);
  const [request, decided] = readRequest(run, stored, step, part);
  if (run.state === "completed") {
    // A completed child that its parent retries completes again, and so reports again.
    if (!request.decision && !request.settleOnly) resumeRun(ctx);
    return true;
  }
  const plan = planRetry(run, request, decided);
  const repeats = request.decision === "repeat" ? decided : plan.action === "finish undos" ? plan.repeats : [];
  if (!ensureRetryValues(ctx, repeats)) return false;

  if (plan.action === "refuse") {
    log(ctx, 0, WHOLE, 0, `a retry changed nothing: ${plan.reason}`);
    setRunState(ctx, run.state);
    if (isFinished(run.state)) notifyParent(ctx);
    return true;
  }
  if (plan.action === "finish undos") {
    if (repeats.length > 0) run.stopReason = { ...run.stopReason, repeats: true };
    reopenUndos(ctx);
  }
  for (const ref of request.decision === "repeat" ? [] : decided) applyDecision(ctx, request, ref, value);
  for (const ref of repeats) repeatTask(ctx, ref);

  const corrected = request.decision === "correct" ? decided[0]?.[0] : undefined;
  // With an undo, the results that follow from the wrong value are dropped once the undo has run.
  if (corrected !== undefined && !isAdvancing(run) && !stepOf(run, corrected).undo) resetUndoneSteps(ctx, corrected);
  if (plan.action === "go forward" || isAdvancing(run)) resumeRun(ctx);
  else if (plan.action === "decide" && decided.length > 0) continueUndoing(ctx, false);
  return true;
}

/** Gives the order with those of its tasks that are still as the person saw them. */
function readRequest(run: CachedRun, request: RetryMessage, step: number, part: number): [RetryMessage, TaskRef[]] {
  if (request.assume) return [{ decision: "assume" }, isInDoubt(run, step, part) ? [[step, part]] : []];
  if (request.rerun) return [{ decision: "repeat" }, tasksInDoubt(run).filter((task) => canRepeat(run, ...task))];
  const tasks = (request.tasks ?? []).flatMap(([step, part, attempt, round]): TaskRef[] => {
    const task = taskOf(run, step, part);
    if (task?.attempt !== attempt || task.round !== round) return [];
    const isFailedUndo = step < 0 && task.state === "failed";
    const isUndecided =
      request.decision === "correct" ? task.state === "done" : isInDoubt(run, step, part) || isFailedUndo;
    return isUndecided ? [[step, part]] : [];
  });
  // Another retry has settled these tasks, so this one must not start the run again.
  return [request.decision && tasks.length === 0 ? { ...request, settleOnly: true } : request, tasks];
}

function ensureRetryValues(ctx: RunContext, repeats: readonly TaskRef[]): boolean {
  const maps = new Set(repeats.flatMap(([step, part]) => (step > 0 && part !== WHOLE ? step : [])));
  const lists = [...maps].map((step) => ensureList(ctx, step));
  return [...lists, ...uncheckedSignals(ctx.run).map((step) => ensureValue(ctx, step, GIVEN))].every(Boolean);
}

/** Stores what the person has found out about a task or an undo. */
function applyDecision(ctx: RunContext, { decision }: RetryMessage, [step, part]: TaskRef, value: Encoded): void {
  const { run } = ctx;
  const task = taskOf(run, step, part)!;
  if (decision === "dismiss" || step < 0) {
    log(ctx, step, part, 0, "a person has said that nothing is left to undo");
    if (step > 0 && task.state === "doubt") moveTask(ctx, step, part, "stopped");
    // The undo counts as done, so that the task gets a new idempotency key if the run goes forward again.
    if (step < 0 || isUndoOwed(run, step, part)) moveTask(ctx, -Math.abs(step), part, "done", { value: UNDEFINED });
    return;
  }
  log(ctx, step, part, 0, `a person has ${decision === "correct" ? "corrected" : "given"} its result`);
  if (hasValue(task)) {
    resetTask(ctx, step, part);
    if (part !== WHOLE && hasValue(taskOf(run, step, WHOLE))) resetTask(ctx, step, WHOLE);
  }
  // An undo that ran with the wrong result runs again with the right one.
  if (isUndoOwed(run, step, part)) clearOwedUndo(ctx, step, part);
  else resetTask(ctx, -step, part);
  moveTask(ctx, step, part, "done", { attempt: task.attempt, value });
}

function repeatTask(ctx: RunContext, [step, part]: TaskRef): void {
  const { run } = ctx;
  const task = taskOf(run, step, part)!;
  if (task.state === "doubt") {
    log(ctx, step, part, 0, "a person has allowed it to run again");
    moveTask(ctx, step, part, "stopped");
  }
  // A run that goes forward starts the task by itself.
  if (isAdvancing(run) || isFinished(run.state) || !isUndoOwed(run, step, part)) return;
  const args = part === WHOLE ? argumentsOf(run, step) : argumentsOf(run, step).addElement(ctx, step, part);
  startTask(ctx, step, part, args, firstMode(stepOf(run, step)));
}

function resumeRun(ctx: RunContext): void {
  const { run } = ctx;
  if (!isAdvancing(run)) resetUndoneSteps(ctx);
  run.stopReason = {};
  setRunState(ctx, "running");
  checkStoredSignals(ctx);
  markAllDirty(run);
}
