import { GIVEN, isFinished, WHOLE } from "../../store/records.ts";
import { InputError } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { INPUT } from "../../workflow/graph.ts";
import { areAllEarlierDone, isReady } from "../../workflow/readiness.ts";
import { Arguments, encodeShape, needsOf } from "./arguments.ts";
import { call, tellParent } from "./children.ts";
import { fail, failRun, isForward, setState, storeFlags } from "./halt.ts";
import { begin, firstMode, remind } from "./jobs.ts";
import { advanceParts } from "./maps.ts";
import { cellOf, hasValue, isIdle, stepOf, type Run, type Turn } from "./run.ts";
import { startUndos, unfinishedUndo } from "./undo.ts";
import { awaitSignal, startSleep } from "./waits.ts";

/** Starts all that can start, and ends the run if nothing is left. Calling it again does no harm. */
export function advance(turn: Turn): void {
  const { run } = turn;
  if (isFinished(run.state)) return;
  if (isForward(run)) goForward(turn);
  if (!isForward(run) && run.state !== "completed") windDown(turn);
  storeFlags(turn);
}

function goForward(turn: Turn): void {
  const { run } = turn;
  const held: number[] = [];
  // A Set's loop also visits what is added to it meanwhile.
  for (const step of run.stirred) {
    if (turn.room < 0) {
      remind(turn, "wake", step, WHOLE, 0);
      break;
    }
    run.stirred.delete(step);
    const whole = (source: number): boolean => hasValue(cellOf(run, source, WHOLE));
    if (whole(step) || !isReady(run.chart.links, step, whole)) continue;
    if (run.deferred && !areAllEarlierDone(run.chart.links, step, whole)) {
      run.deferred.add(step);
      continue;
    }
    try {
      if (!look(turn, step)) held.push(step);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      fail(turn, step, WHOLE, toFailure(error));
    }
    if (!isForward(run)) return;
  }
  for (const step of held) run.stirred.add(step);

  if (run.unsettled === 0 && run.open === 0) return complete(turn);
  const state = run.doubts > 0 && run.open === run.doubtedChildren ? "in-doubt" : "running";
  if (state !== run.state && run.stirred.size === 0) setState(turn, state);
}

/** Moves a step whose dependencies are met. False if a value had to be asked for. */
function look(turn: Turn, step: number): boolean {
  const { run } = turn;
  const definition = stepOf(run, step);
  if (definition.list) return advanceParts(turn, step);
  if (definition.verb === "signal") return awaitSignal(turn, step);
  if (!isIdle(cellOf(run, step, WHOLE))) return true;
  if (definition.verb === "sleep") return startSleep(turn, step);
  if (definition.verb === "call") return call(turn, step, WHOLE);
  if (step === INPUT) begin(turn, step, WHOLE, new Arguments().stored(run, INPUT, GIVEN), "check");
  else begin(turn, step, WHOLE, needsOf(run, step), firstMode(definition));
  return true;
}

function complete(turn: Turn): void {
  try {
    const output = encodeShape(turn, turn.run.chart.graph.output, "the output");
    if (!output) return;
    setState(turn, "completed", output);
    tellParent(turn, output);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    failRun(turn, { task: "(output)", attempt: 0, ...toFailure(error) });
  }
}

function openUndos(run: Run): number {
  let open = 0;
  for (const [step, { whole, open: parts }] of run.tracks) {
    if (step < 0) open += parts + Number(whole?.state === "queued" || whole?.state === "waiting");
  }
  return open;
}

/** Waits for what still runs, undoes what was done, and ends. */
function windDown(turn: Turn): void {
  const { run, wants, changes } = turn;
  if (run.open > openUndos(run)) return;
  startUndos(turn);
  if (turn.room < 0) return remind(turn, "wake", INPUT, WHOLE, 0);
  if (run.open > 0 || wants.length > 0) return;
  // It halted in this very step and nothing is left to halt. Stored, the order would outlive the run and stop a retry.
  if (changes.halts.at(-1)?.run === run.key) changes.halts.pop();
  const undoError = run.trouble.undoError ?? unfinishedUndo(run);
  if (undoError) run.trouble = { ...run.trouble, undoError };
  setState(turn, run.trouble.cancelled ? "cancelled" : "failed");
  tellParent(turn);
}
