// Applies a retry event to a run: first the person's decision on tasks whose outcome is unknown, and then the plan from
// retry-plan.ts. A parent that is retried sends the same event, with no decision, to each of its children.
import { GIVEN, isFinished, WHOLE } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { atHand, listAtHand, needsOf } from "./arguments.ts";
import { tellParent } from "./children.ts";
import { continueUndoing, isForward, setState } from "./halt.ts";
import { begin, firstMode, log } from "./jobs.ts";
import { decodeMessage, type RetryOrder } from "./messages.ts";
import { clearMark, isOwed } from "./owed.ts";
import { canRepeat, isUnknown, planRetry, unknownTasks, type TaskPlace } from "./retry-plan.ts";
import { cellOf, hasValue, move, stepOf, stirAll, type Run, type Turn } from "./run.ts";
import { forget, forgetUndone, reopenUndos } from "./undo.ts";
import { checkKeptSignals, uncheckedSignals } from "./waits.ts";

/** False if the event must wait for a value that had to be asked for. */
export function retry(turn: Turn, step: number, part: number, body: Buffer): boolean {
  const { run } = turn;
  const { value, ...stored } = decodeMessage("retry", body);
  const [order, decided] = readOrder(run, stored, step, part);
  if (run.state === "completed") {
    // A completed child that its parent retries completes again, and so reports again.
    if (!order.decision && !order.settleOnly) goForward(turn);
    return true;
  }
  const plan = planRetry(run, order, decided);
  const repeats = order.decision === "repeat" ? decided : plan.action === "finish undos" ? plan.repeats : [];
  if (!valuesAtHand(turn, repeats)) return false;

  if (plan.action === "refuse") {
    log(turn, 0, WHOLE, 0, `a retry changed nothing: ${plan.reason}`);
    setState(turn, run.state);
    if (isFinished(run.state)) tellParent(turn);
    return true;
  }
  if (plan.action === "finish undos") {
    if (repeats.length > 0) run.trouble = { ...run.trouble, repeats: true };
    reopenUndos(turn);
  }
  for (const task of order.decision === "repeat" ? [] : decided) settle(turn, order, task, value);
  for (const task of repeats) repeat(turn, task);

  const corrected = order.decision === "correct" ? decided[0]?.[0] : undefined;
  // With an undo, the results that follow from the wrong value are dropped once the undo has run.
  if (corrected !== undefined && !isForward(run) && !stepOf(run, corrected).undo) forgetUndone(turn, corrected);
  if (plan.action === "go forward" || isForward(run)) goForward(turn);
  else if (plan.action === "decide" && decided.length > 0) continueUndoing(turn, false);
  return true;
}

/** Gives the order with those of its tasks that are still as the person saw them. */
function readOrder(run: Run, order: RetryOrder, step: number, part: number): [RetryOrder, TaskPlace[]] {
  if (order.assume) return [{ decision: "assume" }, isUnknown(run, step, part) ? [[step, part]] : []];
  if (order.rerun) return [{ decision: "repeat" }, unknownTasks(run).filter((task) => canRepeat(run, ...task))];
  const tasks = (order.tasks ?? []).flatMap(([step, part, attempt, round]): TaskPlace[] => {
    const cell = cellOf(run, step, part);
    if (cell?.attempt !== attempt || cell.round !== round) return [];
    const failedUndo = step < 0 && cell.state === "failed";
    const open = order.decision === "correct" ? cell.state === "done" : isUnknown(run, step, part) || failedUndo;
    return open ? [[step, part]] : [];
  });
  // Another retry has settled these tasks, so this one must not start the run again.
  return [order.decision && tasks.length === 0 ? { ...order, settleOnly: true } : order, tasks];
}

function valuesAtHand(turn: Turn, repeats: readonly TaskPlace[]): boolean {
  const maps = new Set(repeats.flatMap(([step, part]) => (step > 0 && part !== WHOLE ? step : [])));
  const lists = [...maps].map((step) => listAtHand(turn, step));
  return [...lists, ...uncheckedSignals(turn.run).map((step) => atHand(turn, step, GIVEN))].every(Boolean);
}

/** Stores what the person has found out about a task or an undo. */
function settle(turn: Turn, { decision }: RetryOrder, [step, part]: TaskPlace, value: Encoded): void {
  const { run } = turn;
  const cell = cellOf(run, step, part)!;
  if (decision === "dismiss" || step < 0) {
    log(turn, step, part, 0, "a person has said that nothing is left to undo");
    if (step > 0 && cell.state === "doubt") move(turn, step, part, "stopped");
    // The undo counts as done, so that the task gets a new idempotency key if the run goes forward again.
    if (step < 0 || isOwed(run, step, part)) move(turn, -Math.abs(step), part, "done", { value: UNDEFINED });
    return;
  }
  log(turn, step, part, 0, `a person has ${decision === "correct" ? "corrected" : "given"} its result`);
  if (hasValue(cell)) {
    forget(turn, step, part);
    if (part !== WHOLE && hasValue(cellOf(run, step, WHOLE))) forget(turn, step, WHOLE);
  }
  // An undo that ran with the wrong result runs again with the right one.
  if (isOwed(run, step, part)) clearMark(turn, step, part);
  else forget(turn, -step, part);
  move(turn, step, part, "done", { attempt: cell.attempt, value });
}

function repeat(turn: Turn, [step, part]: TaskPlace): void {
  const { run } = turn;
  const cell = cellOf(run, step, part)!;
  if (cell.state === "doubt") {
    log(turn, step, part, 0, "a person has allowed it to run again");
    move(turn, step, part, "stopped");
  }
  // A run that goes forward starts the task by itself.
  if (isForward(run) || isFinished(run.state) || !isOwed(run, step, part)) return;
  const args = part === WHOLE ? needsOf(run, step) : needsOf(run, step).element(turn, step, part);
  begin(turn, step, part, args, firstMode(stepOf(run, step)));
}

function goForward(turn: Turn): void {
  const { run } = turn;
  if (!isForward(run)) forgetUndone(turn);
  run.trouble = {};
  setState(turn, "running");
  checkKeptSignals(turn);
  stirAll(run);
}
