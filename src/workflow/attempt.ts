import { UNDEFINED, type Encoded } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import { pack, unpack } from "../values/pack.ts";
import type { Path } from "../values/path.ts";
import { formatDuration } from "../values/units.ts";

// What a navigator and a slot tell each other about one attempt. Both directions are part of the store's format.

/**
 * Which of a step's functions is wanted, where it is not the task itself: its schema, its `when` with its limit's key
 * and cost, its `fallback` or its `undo`.
 */
export type AttemptMode = "check" | "gate" | "fallback" | "undo";

/** Counters that are absent are 0. */
export interface AttemptSpec {
  runId: string;
  /** Tells the run from a pruned one with the same id. */
  runKey?: number;
  /** The salt of the run or the stream, for the idempotency key. Work from format 1 has none. */
  salt?: string;
  attempt: number;
  mode?: AttemptMode;
  /** How often the task was undone before. */
  round?: number;
  failures?: number;
  /** Crashes of a slot that it shared. */
  strikes?: number;
  /** Crashes of a slot that it had to itself. */
  crashes?: number;
  losses?: number;
  overloads?: number;
  overloadedSince?: number;
  /** It is suspected of a crash and must have a slot to itself. */
  alone?: true;
  /** The stored graph says at-most-once. */
  once?: true;
  /** The task has an undo, and an earlier attempt may have had its effect without leaving a result. */
  unsure?: true;
  /** The run is ending, and this attempt runs only to get a result that can be undone. */
  forUndo?: true;
  gate?: PrecheckResult;
  /** For a fallback: what the last attempt threw. */
  error?: Failure;
  /** The size of the arguments that must be fetched. */
  fetchBytes?: number;
}

/** The elements of a batch that its function does not get, by their index in the batch. */
export interface ElementSelection {
  /** `when` returned false for these. */
  skipped: number[];
  /** `when` threw for these, and they get the fallback. */
  failed: [index: number, error: Failure][];
}

/** What an attempt in the mode "gate" found out: the key and cost for the task's limit, and what `when` left out. */
export interface PrecheckResult {
  key: string;
  cost: number;
  selection?: ElementSelection;
}

/** An argument too large to copy into the queue: where it is stored, and which part of it is meant. */
export interface ValuePointer {
  step: number;
  part: number;
  round: number;
  path: Path;
}

const POINTER = 3;

export function encodePointer(pointer: ValuePointer): Buffer {
  return Buffer.from(String.fromCharCode(POINTER) + JSON.stringify(pointer));
}

export function tryDecodePointer(argument: Buffer): ValuePointer | undefined {
  return argument[0] === POINTER ? (JSON.parse(argument.toString("utf8", 1)) as ValuePointer) : undefined;
}

/**
 * The arguments are encoded values or pointers: the needs by name, then the element, the call's input or the value to
 * check if there is one, then for an undo the result.
 */
export function encodeJobBody(spec: AttemptSpec, args: readonly Buffer[]): Buffer {
  return pack([JSON.stringify(spec), ...args]);
}

export function decodeJobBody(body: Buffer): { spec: AttemptSpec; args: Buffer[] } {
  const [json, ...args] = unpack(body);
  return { spec: JSON.parse(String(json)) as AttemptSpec, args };
}

/** How an attempt ended. */
export type AttemptOutcome =
  /** `stripped`: it was a check, and the schema dropped fields of the value. */
  | { kind: "done"; stripped?: true }
  | { kind: "skipped" }
  | ({ kind: "gate" } & PrecheckResult)
  /**
   * `final`: another attempt would end alike. `timedOut`: it was stopped midway. `unknown`: it may have had its effect
   * although it has no result, as when the result could not be stored.
   */
  | { kind: "failed"; error: Failure; final?: true; timedOut?: true; unknown?: true }
  | { kind: "overloaded"; error: Failure; retryAfterMs?: number }
  /** Its slot died: with nothing else in it, while it had the thread, or merely around it. */
  | { kind: "crashed"; error: Failure; blame: "alone" | "running" | "bystander" }
  /** It began, or may have, and was cut short through no fault of its own. */
  | { kind: "lost"; reason: string }
  /** It never began. `unknown`: the slot's code has no such task. */
  | { kind: "returned"; delayMs?: number; unknown?: true };

export const cancelReason = "the run was cancelled";

export interface AttemptResult {
  outcome: AttemptOutcome;
  value: Encoded;
  ms: number;
  /** The lease under which it ran. */
  node?: number;
}

export function emptyResult(outcome: AttemptOutcome): AttemptResult {
  return { outcome, value: UNDEFINED, ms: 0 };
}

export function encodeOutcomeBody(jobBody: Buffer, { outcome, value, ...rest }: AttemptResult): Buffer {
  // The store's format has the outcome under the key "ending".
  return pack([jobBody, JSON.stringify({ ending: outcome, ...rest }), value]);
}

export function decodeOutcomeBody(body: Buffer): { jobBody: Buffer; result: AttemptResult } {
  const [jobBody, json, value] = unpack(body) as [Buffer, Buffer, Buffer];
  const { ending, ...rest } = JSON.parse(String(json)) as { ending: AttemptOutcome; ms: number };
  return { jobBody, result: { outcome: ending, ...rest, value } };
}

/** It shares its task's lane but not its work, so it is not measured. */
export function isAuxiliary({ mode }: AttemptSpec): boolean {
  return mode === "gate" || mode === "fallback";
}

export function timeoutOutcome(timeoutMs: number): AttemptOutcome {
  return {
    kind: "failed",
    timedOut: true,
    error: { name: "TimeoutError", message: `timed out after ${formatDuration(timeoutMs)}` },
  };
}
