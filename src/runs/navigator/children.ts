import type { Changes } from "../../store/batch.ts";
import type { RunHeader, TaskFailure } from "../../store/records.ts";
import { encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { Arguments, resolveHandles, ensureList } from "./arguments.ts";
import { childId, continueUndoing, failTask, isAdvancing } from "./run-state.ts";
import { startTask, scheduleEvent } from "./jobs.ts";
import { decodeMessage, encodeMessage } from "./messages.ts";
import { awaitsChild, taskOf, moveTask, stepOf, progressOf, type RunContext } from "./cached-run.ts";

/** The input of a call, or undefined if some of it had to be asked for. */
export function childInputOf(ctx: RunContext, step: number, part: number): Encoded | undefined {
  const { argument, name } = stepOf(ctx.run, step);
  const what = `the input of "${name}"`;
  if (argument) return resolveHandles(ctx, argument, what);
  return ensureList(ctx, step) ? encode(progressOf(ctx.run, step).elements![part], what) : undefined;
}

/** Starts a call or one element of it. False if its input had to be asked for. */
export function startCall(ctx: RunContext, step: number, part: number): boolean {
  const input = childInputOf(ctx, step, part);
  if (!input) return false;
  if (stepOf(ctx.run, step).when)
    startTask(ctx, step, part, new Arguments().addOwnValue(ctx, step, part, input), "gate");
  else startChild(ctx, step, part, input);
  return true;
}

export function startChild(ctx: RunContext, step: number, part: number, input: Encoded): void {
  const { run, changes } = ctx;
  const child = stepOf(run, step).child!;
  moveTask(ctx, step, part, "waiting", { attempt: (taskOf(run, step, part)?.attempt ?? 0) + 1 });
  ctx.bytesLeft -= input.length;
  changes.children.push({
    id: childId(run, step, part),
    pool: run.pool,
    workflow: child.name,
    graph: child.graph,
    parent: { id: run.id, step, part },
    salt: run.salt,
    ...(child.checks ? { given: input } : { input }),
  });
}

export function notifyParent({ run, changes }: { run: RunHeader; changes: Changes }, output?: Encoded): void {
  if (!run.parent) return;
  const { id: runId, step, part } = run.parent;
  const body = encodeMessage(
    "child",
    { id: run.id, completed: run.state === "completed", trouble: run.stopReason },
    output,
  );
  changes.postedEvents.push({ runId, type: "child", step, part, body });
}

export function onChildDoubt(ctx: RunContext, step: number, part: number, body: Buffer): void {
  const { id, inDoubt } = decodeMessage("child-doubt", body);
  const task = taskOf(ctx.run, step, part);
  if (id !== childId(ctx.run, step, part) || !awaitsChild(ctx.run, step, part, task)) return;
  if (inDoubt !== (task!.state === "doubt")) moveTask(ctx, step, part, inDoubt ? "doubt" : "waiting");
}

/** A person has finished the child's undos there, so the undos that waited for them in this run can go on. */
function onChildSettled(ctx: RunContext, step: number, part: number, id: string): void {
  const { run } = ctx;
  const hasOwnUndo = stepOf(run, step).undo && taskOf(run, step, part)?.state === "done";
  if (hasOwnUndo || taskOf(run, -step, part)?.state !== "failed") return;
  moveTask(ctx, -step, part, "done", { value: UNDEFINED });
  const failedRunId = run.stopReason.undoError?.runId;
  continueUndoing(ctx, failedRunId === id || !!failedRunId?.startsWith(`${id}~`));
}

/** False if the event must wait for a value that had to be asked for. */
export function onChildEnd(ctx: RunContext, step: number, part: number, body: Buffer): boolean {
  const { run } = ctx;
  const { id, completed, trouble: stopReason, value } = decodeMessage("child", body);
  // A child that a person retried on its own reports again, unasked.
  if (id !== childId(run, step, part)) return true;
  const inChild = (failure: TaskFailure): TaskFailure => ({ runId: id, ...failure });

  if (awaitsChild(run, -step, part, taskOf(run, -step, part))) {
    if (stopReason.undoError) failTask(ctx, -step, part, inChild(stopReason.undoError));
    else if (!completed) moveTask(ctx, -step, part, "done", { value: UNDEFINED });
    return true;
  }
  if (!awaitsChild(run, step, part, taskOf(run, step, part))) {
    if (!completed && !stopReason.undoError) onChildSettled(ctx, step, part, id);
    return true;
  }
  const error = stopReason.error
    ? inChild(stopReason.error)
    : { name: "Cancelled", message: `its child run ${id} was cancelled` };
  if (completed) moveTask(ctx, step, part, "done", { value });
  else if (stopReason.undoError) {
    // No fallback may hide this. It stands as the call's own undo, which a retry of this run takes up again.
    failTask(ctx, step, part, error);
    failTask(ctx, -step, part, inChild(stopReason.undoError));
  } else if (!isAdvancing(run))
    moveTask(ctx, step, part, stopReason.error ? "failed" : "stopped", { error: stopReason.error && error });
  else if (!stepOf(run, step).fallback) failTask(ctx, step, part, error);
  else if (ctx.bytesLeft < 0) scheduleEvent(ctx, "child", step, part, 0, body);
  else {
    const input = childInputOf(ctx, step, part);
    if (!input) return false;
    startTask(ctx, step, part, new Arguments().addOwnValue(ctx, step, part, input), "fallback", error);
  }
  return true;
}
