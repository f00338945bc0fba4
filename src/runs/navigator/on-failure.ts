// Calls a workflow's `onFailure`, for advance.ts. A call is stored in the same commit as the change that causes it, so
// there is exactly one through any crash. Calls count as tasks in flight, so the run does not end before they have.
import type { TaskFailure } from "../../store/records.ts";
import { encode } from "../../values/codec.ts";
import type { Failure } from "../../values/failure.ts";
import { withKind, type TaskAddress } from "../../workflow/address.ts";
import { INPUT } from "../../workflow/graph.ts";
import { hasOnFailure, ON_FAILURE } from "../../workflow/on-failure.ts";
import { Arguments } from "./arguments.ts";
import { moveTask, type CachedRun, type RunContext, type TaskUpdate } from "./cached-run.ts";
import { startTask } from "./jobs.ts";
import { childId, setRunState, toTaskFailure } from "./run-state.ts";
import { hasValue } from "./task-state.ts";

export function onFailureCallsInFlight({ compiled, root }: CachedRun): number {
  return hasOnFailure(compiled.graph) ? root.progressOf(ON_FAILURE).inFlight : 0;
}

/** Makes the call for a run that has failed and has finished its undos. Returns whether the run must wait for it. */
export function callForFailure(ctx: RunContext): boolean {
  const { run } = ctx;
  const { error, cancelled, calledOnFailure } = run.stopReason;
  if (!error || cancelled || calledOnFailure || !hasOnFailure(run.compiled.graph)) return false;
  run.stopReason = { ...run.stopReason, calledOnFailure: true };
  startCall(ctx, error);
  setRunState(ctx, run.state);
  return true;
}

/** Makes the call for a run that has just got its first task in doubt. A run that has failed meanwhile gets that call instead. */
export function callForDoubt(ctx: RunContext): void {
  const { run } = ctx;
  const { address, error } = run.newDoubt!;
  run.newDoubt = undefined;
  if (!hasOnFailure(run.compiled.graph) || !run.isAdvancing || run.root.inDoubtCount === 0) return;
  const failure = toTaskFailure(run, address, error ?? { name: "InDoubt", message: "its child run is in doubt" });
  startCall(ctx, error ? failure : { ...failure, runId: childId(run, address) });
}

function startCall(ctx: RunContext, error: TaskFailure): void {
  const { run } = ctx;
  const { root } = run;
  const input = root.address(INPUT);
  const args = new Arguments().addStored(run, hasValue(run.taskOf(input)) ? input : withKind(input, "given"));
  // `forUndo` lets a task run although its run has stopped. Only a person's cancel stops it then.
  startTask(ctx, root.address(ON_FAILURE, root.progressOf(ON_FAILURE).parts.length), args.add(encode(error)), {
    forUndo: true,
  });
}

/** A call that has no retry left is recorded beside the run's own error, and changes nothing else. */
export function failCall(ctx: RunContext, address: TaskAddress, error: Failure, details: TaskUpdate): void {
  const { run } = ctx;
  moveTask(ctx, address, "failed", { ...details, error });
  run.stopReason = { ...run.stopReason, onFailureError: toTaskFailure(run, address, error) };
  setRunState(ctx, run.state);
}
