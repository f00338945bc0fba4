import { childRunId, WHOLE, type RunState, type TaskFailure } from "../space/records.ts";
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import { taskLabel } from "../workflow/graph.ts";
import { awaitsChild, cellOf, cellsOf, move, stepOf, type Run, type Turn } from "./run.ts";

export function isForward({ state }: Run): boolean {
  return state === "running" || state === "in-doubt";
}

export function setState({ run, changes }: Turn, state: RunState, output?: Encoded): void {
  run.state = state;
  // Updates of one run are made in a row, and only the last counts.
  if (changes.runs.at(-1)?.key === run.key) changes.runs.pop();
  changes.runs.push({ key: run.key, id: run.id, state, trouble: run.trouble, output });
}

export function childId(run: Run, step: number, part: number): string {
  return childRunId(run.id, stepOf(run, step).name, part, cellOf(run, Math.abs(step), part)?.round);
}

export function blame(run: Run, step: number, part: number, error: Failure): TaskFailure {
  const task = taskLabel(stepOf(run, step), part);
  return { task, attempt: cellOf(run, step, part)?.attempt ?? 0, ...error };
}

/** The task has failed for good. */
export function fail(
  turn: Turn,
  step: number,
  part: number,
  error: Failure,
  details: { attempt?: number; ms?: number; node?: number } = {},
): void {
  const { run } = turn;
  move(turn, step, part, "failed", { ...details, error });
  const failure = blame(run, step, part, error);
  if (step >= 0) return failRun(turn, failure);
  run.trouble = { undoError: failure, ...run.trouble };
  setState(turn, run.state);
}

/** The first failure is the run's. */
export function failRun(turn: Turn, error: TaskFailure): void {
  if (!isForward(turn.run)) return;
  turn.run.trouble = { error };
  setState(turn, "failing");
  halt(turn, false);
}

/** Without `abort`, as when its parent fails, its running tasks finish and are stored. */
export function cancel(turn: Turn, abort: boolean): void {
  const { run } = turn;
  const halting = run.state === "failing" || run.state === "cancelling";
  if (!isForward(run) && !(halting && abort)) return;
  run.trouble = { ...run.trouble, cancelled: true };
  setState(turn, "cancelling");
  halt(turn, abort);
}

/** Nothing new starts: waits end, children are cancelled and the queue gives back what nobody has claimed. */
function halt(turn: Turn, abort: boolean): void {
  const { run, changes } = turn;
  if (run.open > 0) {
    if (changes.halts.at(-1)?.run === run.key) changes.halts.pop();
    changes.halts.push({ run: run.key, abort });
  }
  run.chart.graph.steps.forEach(({ verb }, step) => {
    if (verb === "sleep" || verb === "signal") {
      if (cellOf(run, step, WHOLE)?.state !== "waiting") return;
      move(turn, step, WHOLE, "stopped");
      changes.disarm.push({ run: run.key, step });
    } else if (verb === "call") {
      for (const [part, cell] of cellsOf(run, step)) {
        if (!awaitsChild(run, step, part, cell)) continue;
        changes.posts.push({
          runId: childId(run, step, part),
          type: abort ? "cancel" : "stop",
          step: 0,
          part: WHOLE,
          body: UNDEFINED,
        });
      }
    }
  });
}
