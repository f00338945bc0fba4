import type { Changes } from "../../store/batch.ts";
import type { RunHead, TaskFailure } from "../../store/records.ts";
import { encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { Arguments, encodeShape, listAtHand } from "./arguments.ts";
import { childId, continueUndoing, fail, isForward } from "./halt.ts";
import { begin, remind } from "./jobs.ts";
import { decodeMessage, encodeMessage } from "./messages.ts";
import { awaitsChild, cellOf, move, stepOf, trackOf, type Turn } from "./run.ts";

/** The input of a call, or undefined if some of it had to be asked for. */
export function inputOf(turn: Turn, step: number, part: number): Encoded | undefined {
  const { argument, name } = stepOf(turn.run, step);
  const what = `the input of "${name}"`;
  if (argument) return encodeShape(turn, argument, what);
  return listAtHand(turn, step) ? encode(trackOf(turn.run, step).items![part], what) : undefined;
}

/** Starts a call or one element of it. False if its input had to be asked for. */
export function call(turn: Turn, step: number, part: number): boolean {
  const input = inputOf(turn, step, part);
  if (!input) return false;
  if (stepOf(turn.run, step).when) begin(turn, step, part, new Arguments().own(turn, step, part, input), "gate");
  else startChild(turn, step, part, input);
  return true;
}

export function startChild(turn: Turn, step: number, part: number, input: Encoded): void {
  const { run, changes } = turn;
  const child = stepOf(run, step).child!;
  move(turn, step, part, "waiting", { attempt: (cellOf(run, step, part)?.attempt ?? 0) + 1 });
  turn.room -= input.length;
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

export function tellParent({ run, changes }: { run: RunHead; changes: Changes }, output?: Encoded): void {
  if (!run.parent) return;
  const { id: runId, step, part } = run.parent;
  const body = encodeMessage(
    "child",
    { id: run.id, completed: run.state === "completed", trouble: run.trouble },
    output,
  );
  changes.posts.push({ runId, type: "child", step, part, body });
}

export function childDoubtChanged(turn: Turn, step: number, part: number, body: Buffer): void {
  const { id, inDoubt } = decodeMessage("child-doubt", body);
  const cell = cellOf(turn.run, step, part);
  if (id !== childId(turn.run, step, part) || !awaitsChild(turn.run, step, part, cell)) return;
  if (inDoubt !== (cell!.state === "doubt")) move(turn, step, part, inDoubt ? "doubt" : "waiting");
}

/** A person has finished the child's undos there, so the undos that waited for them in this run can go on. */
function childWasSettled(turn: Turn, step: number, part: number, id: string): void {
  const { run } = turn;
  const ownUndo = stepOf(run, step).undo && cellOf(run, step, part)?.state === "done";
  if (ownUndo || cellOf(run, -step, part)?.state !== "failed") return;
  move(turn, -step, part, "done", { value: UNDEFINED });
  const failedIn = run.trouble.undoError?.runId;
  continueUndoing(turn, failedIn === id || !!failedIn?.startsWith(`${id}~`));
}

/** False if the event must wait for a value that had to be asked for. */
export function childEnded(turn: Turn, step: number, part: number, body: Buffer): boolean {
  const { run } = turn;
  const { id, completed, trouble, value } = decodeMessage("child", body);
  // A child that a person retried on its own reports again, unasked.
  if (id !== childId(run, step, part)) return true;
  const within = (failure: TaskFailure): TaskFailure => ({ runId: id, ...failure });

  if (awaitsChild(run, -step, part, cellOf(run, -step, part))) {
    if (trouble.undoError) fail(turn, -step, part, within(trouble.undoError));
    else if (!completed) move(turn, -step, part, "done", { value: UNDEFINED });
    return true;
  }
  if (!awaitsChild(run, step, part, cellOf(run, step, part))) {
    if (!completed && !trouble.undoError) childWasSettled(turn, step, part, id);
    return true;
  }
  const error = trouble.error
    ? within(trouble.error)
    : { name: "Cancelled", message: `its child run ${id} was cancelled` };
  if (completed) move(turn, step, part, "done", { value });
  else if (trouble.undoError) {
    // No fallback may hide this. It stands as the call's own undo, which a retry of this run takes up again.
    fail(turn, step, part, error);
    fail(turn, -step, part, within(trouble.undoError));
  } else if (!isForward(run))
    move(turn, step, part, trouble.error ? "failed" : "stopped", { error: trouble.error && error });
  else if (!stepOf(run, step).fallback) fail(turn, step, part, error);
  else if (turn.room < 0) remind(turn, "child", step, part, 0, body);
  else {
    const input = inputOf(turn, step, part);
    if (!input) return false;
    begin(turn, step, part, new Arguments().own(turn, step, part, input), "fallback", error);
  }
  return true;
}
