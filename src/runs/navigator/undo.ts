import { WHOLE, type TaskFailure } from "../../store/records.ts";
import { UNDEFINED } from "../../values/codec.ts";
import { sourcesOf } from "../../workflow/readiness.ts";
import { dropList, listAtHand, needsOf } from "./arguments.ts";
import { inputOf } from "./children.ts";
import { blame, childId, continueUndoing } from "./halt.ts";
import { begin, partsWindow } from "./jobs.ts";
import { cellOf, cellsOf, hasValue, move, stepOf, trackOf, type CellState, type Run, type Turn } from "./run.ts";

/** Starts the undos whose dependents are all undone. Only called once nothing goes forward any more. */
export function startUndos(turn: Turn): void {
  const { graph, links } = turn.run.chart;
  const cleared: boolean[] = [];
  for (let step = graph.steps.length - 1; step > 0; step--) {
    cleared[step] = links.after[step]!.every((dependent) => cleared[dependent]) && undoStep(turn, step);
  }
}

/** Says whether nothing of the step is left to undo. */
function undoStep(turn: Turn, step: number): boolean {
  const { run } = turn;
  const { undo, child, list } = stepOf(run, step);
  if (!undo && !child?.undoes) return true;
  if (turn.room < 0) return false;
  const forward = trackOf(run, step);
  const track = trackOf(run, -step);
  // A child that failed has undone itself, unless that failed too and left a cell here. An owed undo has no result to
  // undo, so it waits for a person and holds back no other undo.
  const owes = (part: number): boolean => {
    const state = cellOf(run, -step, part)?.state ?? "undone";
    return cellOf(run, step, part)?.state === "done" || (state !== "undone" && state !== "owed");
  };
  if (!list) return !owes(WHOLE) || (undoPart(turn, step, WHOLE) && hasValue(track.whole));

  track.count ??= forward.parts.filter((_, part) => owes(part)).length;
  if (track.settled === track.count) return true;
  if (undo && !listAtHand(turn, step)) return false;
  for (; track.next < forward.parts.length && track.open < partsWindow && turn.room >= 0; track.next++) {
    if (owes(track.next)) undoPart(turn, step, track.next);
  }
  return false;
}

/** False if a value had to be asked for. A failed undo stays so until a person retries it. */
function undoPart(turn: Turn, step: number, part: number): boolean {
  const { run } = turn;
  const state = cellOf(run, -step, part)?.state;
  if (state && state !== "stopped" && state !== "undone") return true;
  const { undo, child } = stepOf(run, step);
  if (!undo || cellOf(run, step, part)?.state !== "done") {
    move(turn, -step, part, "waiting");
    turn.changes.posts.push({ runId: childId(run, step, part), type: "undo", step: 0, part: WHOLE, body: UNDEFINED });
    return true;
  }
  const args = needsOf(run, step);
  if (child) {
    const input = inputOf(turn, step, part);
    if (!input) return false;
    args.own(turn, step, part, input);
  } else if (part !== WHOLE) {
    args.element(turn, step, part);
  }
  begin(turn, -step, part, args.stored(run, step, part), "undo");
  return true;
}

/** The undos that are in one of the states. */
export function undosIn(run: Run, ...states: CellState[]): [step: number, part: number][] {
  return [...run.tracks.keys()].flatMap((step) =>
    step < 0
      ? cellsOf(run, step).flatMap(([part, { state }]): [number, number][] =>
          states.includes(state) ? [[step, part]] : [],
        )
      : [],
  );
}

/** Names an undo that is left after a person has settled the one that the run's `undoError` named. */
export function unfinishedUndo(run: Run): TaskFailure | undefined {
  const [left] = undosIn(run, "failed", "doubt");
  return left && blame(run, ...left, { name: "Error", message: "it is still unfinished" });
}

/** Takes a run that has ended back to its undos, and lets those that failed be tried again. */
export function reopenUndos(turn: Turn): void {
  for (const [step, part] of undosIn(turn.run, "failed")) move(turn, step, part, "stopped");
  continueUndoing(turn, true);
}

function undoneParts(run: Run, step: number): number[] {
  return step > 0 ? cellsOf(run, -step).flatMap(([part, { state }]) => (state === "done" ? part : [])) : [];
}

/** The steps that were computed from a result that was undone, or from the result of the step `changed`. */
export function outdatedSteps(run: Run, changed?: number): Set<number> {
  const [stale, outdated] = [new Set([changed]), new Set<number>()];
  run.chart.graph.steps.forEach((definition, step) => {
    if (sourcesOf(definition).some((source) => stale.has(source))) outdated.add(step);
    if (outdated.has(step) || undoneParts(run, step).length > 0) stale.add(step);
  });
  return outdated;
}

/**
 * Before a run goes forward again: what was undone must run anew, under new keys, and so must all that was computed
 * from it or from the step `changed`.
 */
export function forgetUndone(turn: Turn, changed?: number): void {
  const { run } = turn;
  const outdated = outdatedSteps(run, changed);
  run.chart.graph.steps.forEach((definition, step) => {
    const undone = undoneParts(run, step);
    if (!outdated.has(step) && undone.length === 0) return;
    const parts = new Set(outdated.has(step) ? cellsOf(run, step).map(([part]) => part) : [WHOLE, ...undone]);
    for (const part of parts) forget(turn, step, part);
    for (const part of undone) forget(turn, -step, part);
    if (definition.list) dropList(run, step);
  });
  for (const [step, track] of run.tracks) if (step < 0) track.count = undefined;
}

/** Drops the task's result. Its next attempt has a new idempotency key. */
export function forget(turn: Turn, step: number, part: number): void {
  const cell = cellOf(turn.run, step, part);
  if (cell) move(turn, step, part, "undone", { attempt: 0, round: cell.round + 1 });
}
