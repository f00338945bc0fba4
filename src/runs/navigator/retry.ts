// Applies a retry event to a run, for step.ts: first the person's decision on tasks in doubt, and then the plan from
// retry-plan.ts. A parent that is retried sends the same event, with no decision, to each of its children. This is
// `flyball retry`; the automatic retries of one task are in policy/retry.ts.
import { isFinished } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { taskAddress, undoOf, withPart, type TaskAddress } from "../../workflow/address.ts";
import { INPUT } from "../../workflow/graph.ts";
import { ensureValues, ensureList, argumentsOf } from "./arguments.ts";
import { notifyParent } from "./children.ts";
import { continueUndoing, setRunState } from "./run-state.ts";
import { startTask, log } from "./jobs.ts";
import { decodeMessage, type RetryMessage } from "./messages.ts";
import { clearOwedUndo, isUndoOwed } from "./owed-undos.ts";
import { canRepeat, correctedStep, isInDoubt, planRetry, tasksInDoubt } from "./retry-plan.ts";
import { hasValue, moveTask, type CachedRun, type RunContext } from "./cached-run.ts";
import { resetTask, resetUndoneSteps, reopenUndos } from "./undo.ts";
import { checkStoredSignals, uncheckedSignals } from "./waits.ts";

/** Returns false if the event must wait for a value in `ctx.missing`. */
export function applyRetry(ctx: RunContext, address: TaskAddress, body: Buffer): boolean {
  const { run } = ctx;
  const { value, ...stored } = decodeMessage("retry", body);
  const [request, decided] = readRequest(run, stored, address);
  if (run.state === "completed") {
    // A completed child that its parent retries completes again, and so reports again.
    if (!request.decision && !request.settleOnly) resumeRun(ctx);
    return true;
  }
  const plan = planRetry(run, request, decided);
  const repeats = request.decision === "repeat" ? decided : plan.action === "finish undos" ? plan.repeats : [];
  if (!ensureRetryValues(ctx, repeats)) return false;

  if (plan.action === "refuse") {
    log(ctx, taskAddress(run.key, INPUT), 0, `a retry changed nothing: ${plan.reason}`);
    setRunState(ctx, run.state);
    if (isFinished(run.state)) notifyParent(ctx);
    return true;
  }
  if (plan.action === "finish undos") {
    if (repeats.length > 0) run.stopReason = { ...run.stopReason, repeats: true };
    reopenUndos(ctx);
  }
  if (request.decision !== "repeat") for (const task of decided) applyDecision(ctx, request, task, value);
  for (const task of repeats) repeatTask(ctx, task);

  const corrected = correctedStep(request.decision, decided);
  // With an undo, the results that follow from the wrong value are dropped once the undo has run.
  if (corrected !== undefined && !run.isAdvancing && !run.stepOf(corrected).undo) resetUndoneSteps(ctx, corrected);
  if (plan.action === "go forward" || run.isAdvancing) resumeRun(ctx);
  else if (plan.action === "decide" && decided.length > 0) continueUndoing(ctx, false);
  return true;
}

/**
 * Returns the request in its current format, and those of its tasks that have not changed since the person saw them.
 */
function readRequest(run: CachedRun, request: RetryMessage, address: TaskAddress): [RetryMessage, TaskAddress[]] {
  if (request.assume) return [{ decision: "assume" }, isInDoubt(run, address) ? [address] : []];
  if (request.rerun) return [{ decision: "repeat" }, tasksInDoubt(run).filter((task) => canRepeat(run, task))];
  const tasks = (request.tasks ?? []).flatMap(([step, part, attempt, round]): TaskAddress[] => {
    const address = run.addressOf({ step, part });
    const task = run.taskOf(address);
    if (task?.attempt !== attempt || task.round !== round) return [];
    const isFailedUndo = address.kind === "undo" && task.state === "failed";
    const isUndecided =
      request.decision === "correct" ? task.state === "done" : isInDoubt(run, address) || isFailedUndo;
    return isUndecided ? [address] : [];
  });
  // If no task is left, an earlier retry has already decided on them, and this retry must not start the run again.
  return [request.decision && tasks.length === 0 ? { ...request, settleOnly: true } : request, tasks];
}

/** Asks for the values that the retry needs: the lists of the maps whose parts run again, and the unchecked signals. */
function ensureRetryValues(ctx: RunContext, repeats: readonly TaskAddress[]): boolean {
  const maps = new Set(repeats.flatMap(({ step, part, kind }) => (kind === "work" && part !== undefined ? step : [])));
  const lists = [...maps].map((step) => ensureList(ctx, step));
  return ensureValues(ctx, uncheckedSignals(ctx.run)) && lists.every(Boolean);
}

/** Stores what the person has found out about a task or an undo. */
function applyDecision(ctx: RunContext, { decision }: RetryMessage, address: TaskAddress, value: Encoded): void {
  const { run } = ctx;
  const task = run.taskOf(address)!;
  if (decision === "dismiss" || address.kind === "undo") {
    log(ctx, address, 0, "a person has said that nothing is left to undo");
    if (address.kind === "work" && task.state === "doubt") moveTask(ctx, address, "stopped");
    // The undo counts as done, so that the task gets a new idempotency key if the run goes forward again.
    if (address.kind === "undo" || isUndoOwed(run, address))
      moveTask(ctx, undoOf(address), "done", { value: UNDEFINED });
    return;
  }
  log(ctx, address, 0, `a person has ${decision === "correct" ? "corrected" : "given"} its result`);
  if (hasValue(task)) {
    resetTask(ctx, address);
    if (address.part !== undefined && hasValue(run.wholeOf(address.step))) resetTask(ctx, withPart(address, undefined));
  }
  // An undo that ran with the wrong result runs again with the right one.
  if (isUndoOwed(run, address)) clearOwedUndo(ctx, address);
  else resetTask(ctx, undoOf(address));
  moveTask(ctx, address, "done", { attempt: task.attempt, value });
}

function repeatTask(ctx: RunContext, address: TaskAddress): void {
  const { run } = ctx;
  const task = run.taskOf(address)!;
  if (task.state === "doubt") {
    log(ctx, address, 0, "a person has allowed it to run again");
    moveTask(ctx, address, "stopped");
  }
  // If the run continues its work, `advance` starts the task. The task is started here only to give an owed undo a
  // result.
  if (run.isAdvancing || isFinished(run.state) || !isUndoOwed(run, address)) return;
  const args = argumentsOf(run, address.step);
  if (address.part !== undefined) args.addElement(ctx, address);
  startTask(ctx, address, args);
}

/** Makes the run continue its work. */
function resumeRun(ctx: RunContext): void {
  const { run } = ctx;
  if (!run.isAdvancing) resetUndoneSteps(ctx);
  run.stopReason = {};
  setRunState(ctx, "running");
  checkStoredSignals(ctx);
  run.markAllDirty();
}
