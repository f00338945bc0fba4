import { isFinished } from "../../store/records.ts";
import type { Failure } from "../../values/failure.ts";
import { limits } from "../../values/limits.ts";
import { formatDuration } from "../../values/units.ts";
import { INPUT } from "../../workflow/graph.ts";
import { afterFailure, afterOverload } from "../../policy/retry.ts";
import { decodeWork, encodeReport, encodeWork, type Ending, type Outcome, type Ticket } from "../../workflow/ticket.ts";
import { inputOf, startChild } from "./children.ts";
import { blame, fail, failUndo, isForward, repeatsUnknown } from "./halt.ts";
import { enqueue, log, remind } from "./jobs.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { clearMark, markIfUnsure } from "./owed.ts";
import { cellOf, move, stepOf, type Run, type Turn } from "./run.ts";
import { keepUnchecked } from "./waits.ts";

/** An attempt that has ended, with the job that it was made for. */
export interface Report {
  step: number;
  part: number;
  ticket: Ticket;
  args: readonly Buffer[];
  outcome: Outcome;
}

type Of<K extends Ending["kind"]> = Extract<Ending, { kind: K }>;

/** A fallback is other code than its task, so it starts with none of the task's setbacks counted against it. */
const noSetbacks: Partial<Ticket> = {
  strikes: undefined,
  crashes: undefined,
  losses: undefined,
  overloads: undefined,
  overloadedSince: undefined,
};

/** Takes in an attempt's end. False if it must wait for a value that had to be asked for. */
export function settle(turn: Turn, report: Report): boolean {
  const { step, part, ticket, outcome } = report;
  if (cellOf(turn.run, step, part)?.state !== "queued")
    throw new Error(`an outcome came for step ${step}, part ${part}, which has no job`);
  if (outcome.ending.kind !== "gate" || !stepOf(turn.run, step).child || !isForward(turn.run)) decide(turn, report);
  else if (turn.room < 0)
    remind(turn, "outcome", step, part, 0, encodeReport(encodeWork(ticket, report.args), outcome));
  else {
    const input = inputOf(turn, step, part);
    if (!input) return false;
    startChild(turn, step, part, input);
  }
  return true;
}

/** What an attempt's end means: a result, another attempt, a fallback, a doubt or a failure. */
function decide(turn: Turn, report: Report): void {
  const { step, part, ticket, outcome } = report;
  const { ending, value, ms, node } = outcome;
  switch (ending.kind) {
    case "done":
    case "skipped": {
      if ("stripped" in ending && step === INPUT) eraseGivenInput(turn);
      const state = ticket.mode === "fallback" ? "fallback" : ending.kind;
      if (state === "done") clearMark(turn, step, part);
      else markIfUnsure(turn, step, part, ticket);
      return move(turn, step, part, state, { attempt: ticket.attempt, value, error: ticket.error, ms, node });
    }
    case "gate": {
      const { kind: _, ...gate } = ending;
      return again(turn, report, { ...ticket, mode: undefined, gate }, 0);
    }
    case "returned":
      return again(turn, report, ticket, ending.delayMs ?? 0);
    case "failed":
      if (!ending.timedOut && !ending.unknown) return failed(turn, report, ending.error, ending.final);
      return afterUnknown(turn, report, ending.error.message, (next) => failed(turn, next, ending.error, ending.final));
    case "overloaded":
      return overloaded(turn, report, ending);
    case "crashed":
      return afterUnknown(turn, report, ending.error.message, (next) => crashed(turn, next, ending));
    case "lost":
      return afterUnknown(turn, report, ending.reason, (next) => lost(turn, next, ending.reason));
    default:
      throw new NeedsNewerVersion(`an attempt that ended as "${(ending as Ending).kind}"`);
  }
}

/**
 * The attempt may have had its effect, and has no result. An at-most-once task is now in doubt. Any other goes on with
 * `otherwise`, and remembers this attempt if it has an undo.
 */
function afterUnknown(turn: Turn, report: Report, reason: string, otherwise: (report: Report) => void): void {
  const { step, part } = report;
  const { mode, once, attempt } = report.ticket;
  const unsure = !mode && stepOf(turn.run, step).undo;
  const ticket = unsure ? { ...report.ticket, unsure } : report.ticket;
  if (!once || (mode && mode !== "undo")) return otherwise({ ...report, ticket });

  const error = { name: "InDoubt", message: `it runs at most once, and may or may not have had its effect: ${reason}` };
  log(turn, step, part, attempt, error.message);
  markIfUnsure(turn, step, part, ticket);
  move(turn, step, part, "doubt", { attempt, error });
  if (step < 0) failUndo(turn, blame(turn.run, step, part, error));
}

/** A run that 0.1.0 started has no fingerprint, and needs its input as given to recognize a repeated start. */
function eraseGivenInput({ run, changes }: Turn): void {
  if (run.salt || run.parent) changes.erasures.push({ run: run.key });
}

/** A pause before another attempt is over. */
export function resume(turn: Turn, step: number, part: number, work: Buffer): void {
  const { ticket, args } = decodeWork(work);
  again(turn, { step, part, args }, ticket, 0);
}

/** A run that is ending starts only its undos, and the tasks that must run again to give an undo its result. */
function goesOn(run: Run, step: number, { unsure, once, forUndo }: Ticket): boolean {
  if (step < 0 || isForward(run)) return true;
  return !!(forUndo ?? (unsure && !once)) && !isFinished(run.state) && repeatsUnknown(run);
}

function again(
  turn: Turn,
  { step, part, args }: Pick<Report, "step" | "part" | "args">,
  ticket: Ticket,
  delayMs: number,
): void {
  const { run } = turn;
  if (!goesOn(run, step, ticket)) {
    if (ticket.mode === "check" && step !== INPUT) return keepUnchecked(turn, step, args[0]!);
    markIfUnsure(turn, step, part, ticket);
    return move(turn, step, part, "stopped", { attempt: ticket.attempt - 1 });
  }
  const next: Ticket = step < 0 || isForward(run) ? ticket : { ...ticket, forUndo: true };
  if (delayMs > 0) remind(turn, "requeue", step, part, delayMs, encodeWork(next, args));
  else enqueue(turn, step, part, next, args);
}

function nextAttempt(turn: Turn, report: Report, counters: Partial<Ticket>, delayMs: number, happened: string): void {
  const { step, part, ticket } = report;
  const pause = delayMs > 0 ? ` in ${formatDuration(delayMs)}` : "";
  const purpose = step < 0 || isForward(turn.run) ? "" : ", so that its result can be undone";
  const next = goesOn(turn.run, step, ticket) ? `; trying again${pause}${purpose}` : "";
  log(turn, step, part, ticket.attempt, happened + next);
  again(turn, report, { ...ticket, ...counters, attempt: ticket.attempt + 1 }, delayMs);
}

function salt({ ticket, step, part }: Report): string {
  return `${ticket.runId}:${step}:${part}`;
}

function failed(turn: Turn, report: Report, error: Failure, final = false): void {
  const { step, part, ticket, args, outcome } = report;
  const { retries, fallback, verb } = stepOf(turn.run, step);
  const happened = `${ticket.mode === "fallback" ? "the fallback failed" : "failed"}: ${error.name}: ${error.message}`;
  const details = { attempt: ticket.attempt, ms: outcome.ms, node: outcome.node };

  if (ticket.mode === "check" && verb === "signal") {
    // The run is not at fault, and goes on waiting for a better one.
    log(turn, step, part, ticket.attempt, `refused: ${error.message}`);
    return move(turn, step, part, "stopped", { ...details, error });
  }
  const own = ticket.mode !== "fallback" && ticket.mode !== "check";
  const retry = own && goesOn(turn.run, step, ticket) && !final && afterFailure(retries, ticket, salt(report));
  if (retry) return nextAttempt(turn, report, retry.counters, retry.delayMs, happened);
  log(turn, step, part, ticket.attempt, happened);
  markIfUnsure(turn, step, part, ticket);
  if (own && fallback && step >= 0 && isForward(turn.run)) {
    const { unsure: _unsure, once: _once, alone: _alone, ...rest } = ticket;
    return enqueue(turn, step, part, { ...rest, ...noSetbacks, mode: "fallback", error }, args);
  }
  fail(turn, step, part, error, details);
}

function overloaded(turn: Turn, report: Report, ending: Of<"overloaded">): void {
  const next = afterOverload(report.ticket, ending, turn.now, salt(report));
  if ("counters" in next) nextAttempt(turn, report, next.counters, next.delayMs, `overloaded: ${ending.error.message}`);
  else failed(turn, report, next);
}

function crashed(turn: Turn, report: Report, { error, blame }: Of<"crashed">): void {
  const { crashes = 0, strikes = 0 } = report.ticket;
  if (blame !== "alone") {
    // One bystander in a thousand need not run alone; one that stands by twice is a suspect.
    const alone = blame === "running" || strikes > 0 || undefined;
    return nextAttempt(turn, report, { strikes: strikes + 1, alone }, 0, `its slot died: ${error.message}`);
  }
  if (crashes + 1 < limits.crashes)
    return nextAttempt(turn, report, { crashes: crashes + 1, alone: true }, 0, `crashed: ${error.message}`);
  failed(turn, report, { ...error, message: `it crashed its process ${limits.crashes} times: ${error.message}` }, true);
}

function lost(turn: Turn, report: Report, reason: string): void {
  const losses = (report.ticket.losses ?? 0) + 1;
  if (losses < limits.losses) return nextAttempt(turn, report, { losses }, 0, `cut short: ${reason}`);
  failed(turn, report, { name: "Crash", message: `it was cut short ${losses} times, last because ${reason}` }, true);
}
