// Decides what a failed attempt shows about overload, and whether the task may safely be repeated although its user has
// not asked for a retry. A worker's `Attempt` calls it, and so do the simulators. Admission then judges whether its own
// concurrency caused the failure.
//
// A "read" is an HTTP request with the method GET or HEAD, and a "write" is any other request.
import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import { needsVerdict } from "../workflow/attempt.ts";
import type { AttemptOutcome, AttemptSpec, OutcomeOf, OverloadSign } from "../workflow/attempt.ts";
import type { Step } from "../workflow/graph.ts";
import { kindOfError, kindOfStatus, type ErrorKind } from "./error-kinds.ts";

export interface AttemptedTask {
  step: Pick<Step, "effect" | "undo" | "via">;
  spec: Pick<AttemptSpec, "mode" | "once" | "excuses" | "unjudged">;
}

/** A request that got an error status, or that broke. `wasSent` is false if it broke before any of it was sent. */
export type FailedRequest = { status: number; retryAfterMs?: number } | { error: Failure; wasSent: boolean };

/** What is known of the HTTP requests that an attempt has made. */
export interface RequestSummary {
  /** A server may have carried out a write, or may still do so. */
  mayHaveWritten: boolean;
  /** A request is still waiting for its answer, or for the rest of it. */
  isUnanswered: boolean;
  /** The last request that failed, unless the attempt went on to make another. */
  failed?: FailedRequest;
}

const noRequests: RequestSummary = { mayHaveWritten: false, isUnanswered: false };

export function isWrite(method: string): boolean {
  return method !== "GET" && method !== "HEAD";
}

/** Whether the request is known not to have been carried out. */
export function wasRefused(request: FailedRequest): boolean {
  const kind = kindOfRequest(request);
  return kind === "refused" || ("status" in request && (kind === "busy" || kind === "own"));
}

/** Reads the header Retry-After, which holds a number of seconds or a date. */
export function parseRetryAfter(header: string | null | undefined, now: number): number | undefined {
  if (!header) return undefined;
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  // No wait longer than `limits.overloadedMs` is honoured, so capping the wait above that changes no decision.
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), 2 * limits.overloadedMs);
}

/** Returns undefined if the failure is the task's own fault, or if the attempt ran neither the task nor its undo. */
export function overloadSignOf(
  task: AttemptedTask,
  outcome: OutcomeOf<"failed">,
  requests = noRequests,
): OverloadSign | undefined {
  if (outcome.final || task.spec.unjudged || (task.spec.mode && task.spec.mode !== "undo")) return undefined;
  const { failed } = requests;
  const kind = outcome.timedOut ? "timeout" : kindOfFailure(outcome.error, failed);
  if (kind === "own") return undefined;
  const mayRepeat = repeatableByEffect(task) ?? isHarmless(task, kind, !!outcome.unknown, requests);
  const retryAfterMs = kind === "busy" && failed && "status" in failed ? failed.retryAfterMs : undefined;
  const isIdempotent = kind === "unrecognized" && (repeatableByEffect(task) ?? hasOnlyRead(task, requests));
  const { excuses } = task.spec;
  return {
    kind,
    mayRepeat,
    ...(isIdempotent && { isIdempotent }),
    ...(excuses && { excuses }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
  };
}

/**
 * A timeout gets its sign when the time is up, but a function may catch the abort and go on. This returns the outcome
 * as it stands once the function has returned, or has been given up while it `isStillRunning`.
 */
export function reviseAfterStop(
  task: AttemptedTask,
  outcome: AttemptOutcome,
  isStillRunning: boolean,
  { mayHaveWritten } = noRequests,
): AttemptOutcome {
  if (!needsVerdict(outcome) || repeatableByEffect(task) || task.step.via) return outcome;
  return isStillRunning || mayHaveWritten
    ? { ...outcome, overload: { ...outcome.overload, mayRepeat: false } }
    : outcome;
}

/** Whether the request that an `http` task is about to send may be sent again if its outcome is unknown. */
export function mayRepeatCall(task: AttemptedTask, method: string, { mayHaveWritten } = noRequests): boolean {
  return repeatableByEffect(task) ?? !(isWrite(method) || mayHaveWritten);
}

/** Returns undefined for the default effect, where the answer depends on what the attempt did. */
function repeatableByEffect({ step: { effect }, spec }: AttemptedTask): boolean | undefined {
  if (spec.once || effect === "at-most-once") return false;
  return effect === "none" || effect === "idempotent" || undefined;
}

function kindOfRequest(request: FailedRequest): ErrorKind {
  if ("status" in request) return kindOfStatus(request.status);
  const kind = kindOfError(request.error);
  return kind === "dropped" && !request.wasSent ? "refused" : kind;
}

/** A function often replaces a failed request's error with its own, so the request explains an unrecognized error. */
function kindOfFailure(error: Failure, failed: FailedRequest | undefined): ErrorKind {
  const kind = kindOfError(error);
  // These errors come from a mistake in the code, unless it stumbled over the answer to a failed request.
  if (!failed)
    return kind === "unrecognized" && /^(Type|Reference|Syntax|Assertion)Error$/.test(error.name) && !error.cause
      ? "own"
      : kind;
  const requestKind = kindOfRequest(failed);
  // A connection that broke before the request was sent explains the error, but a refused one does not.
  const brokeUnsent = requestKind === "refused" && "error" in failed && kindOfError(failed.error) === "dropped";
  return kind === "unrecognized" || (kind === "dropped" && brokeUnsent) ? requestKind : kind;
}

/** Whether the attempt is taken to have done nothing but reads, of which the last has failed. */
function hasOnlyRead({ step, spec }: AttemptedTask, { mayHaveWritten, failed }: RequestSummary): boolean {
  return !mayHaveWritten && !!failed && !spec.mode && (step.via === "http" || (!step.via && !step.undo));
}

/** Whether a failed attempt with the default effect has, as far as is known, done nothing that must not be repeated. */
function isHarmless(
  { step, spec }: AttemptedTask,
  kind: OverloadSign["kind"],
  isOutcomeUnknown: boolean,
  { mayHaveWritten, isUnanswered, failed }: RequestSummary,
): boolean {
  if (mayHaveWritten) return false;
  // An `http` task does nothing besides its requests. Its undo is a plain function.
  if (step.via === "http" && !spec.mode) return true;
  if (kind !== "dropped" && kind !== "timeout") return !isOutcomeUnknown;
  // The function may have been waiting for anything, such as a database, unless one of its reads explains the failure.
  // An undo shows that the function has an effect, whatever its requests look like.
  const hasBrokenRead = !!failed && ("error" in failed || kindOfStatus(failed.status) === "dropped");
  return (hasBrokenRead || (kind === "timeout" && isUnanswered)) && !step.undo && !step.via && !isOutcomeUnknown;
}
