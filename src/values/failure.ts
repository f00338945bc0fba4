// Turns what a task threw into plain data that can be stored, and back into an error for a `fallback` or a client.
// Workers call `toFailure`. It hides secrets, such as passwords and the tokens in URLs, in every text, so that no other
// code has to do that.
import { inspect, types } from "node:util";
import { excerpt, truncateMiddle } from "./errors.ts";
import { limits } from "./limits.ts";
import { hideSecretsInText } from "./secrets.ts";
import { plural } from "./units.ts";
import { hideInvalidUrl, isSecretName } from "./urls.ts";

/** One error in the tree that a thrown error forms with its causes. */
export interface FailureCause {
  name: string;
  message: string;
  /** The error's own simple fields, such as `code`, `status` or `exitCode`. */
  fields?: Record<string, string | number | boolean>;
  cause?: FailureCause;
  /** The errors that an `AggregateError` holds, which are called its members here. */
  errors?: FailureCause[];
  /** The number of further members, for which there was no room. */
  errorsLeftOut?: number;
}

/** A thrown error as it is stored. Its `message` also names all causes, so any line that shows it gives the reason. */
export interface Failure extends FailureCause {
  /** The thrown error's message alone, if `message` says more. */
  ownMessage?: string;
  /** The stack frames in the user's code, of the error and of its causes. */
  stack?: string;
  /** Why the task's `retries` did not apply to this error, in words that can follow "because". */
  noRetry?: string;
}

/** The text that follows a failure's message to say why it was not retried. It is empty for most failures. */
export function noRetryNote({ noRetry }: Pick<Failure, "noRetry">): string {
  return noRetry ? ` (not retried, because ${noRetry})` : "";
}

/**
 * The frames that have been collected from a thrown error so far, and the number of characters that its causes may
 * still take.
 */
interface ErrorReadState {
  frames: string[];
  charsLeft: number;
  /** The errors that lead to the one being read. An error among its own causes is not read again. */
  ancestors: unknown[];
}

/**
 * The folder of Flyball's own code, whose stack frames are left out. In a CommonJS bundle `import.meta` is empty, so
 * the value is then a text that matches no frame.
 */
const ownRoot = import.meta.url ? new URL("..", import.meta.url).pathname : "\0";
const fieldsMax = 20;
/**
 * The causes of an error share `limits.causeChars`. Each gets at least this many, because a shorter message says
 * little.
 */
const causeCharsMin = 80;

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function userFrames(error: Error): string[] {
  return String(error.stack)
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !/\(?node:|\(<anonymous>\)|data:text\/javascript/.test(line))
    .filter((line) => !line.includes(ownRoot) && !line.includes(decodeURI(ownRoot)));
}

/** Secrets are hidden before the text is cut, because half a URL would not be recognized. */
function toStorableText(text: string, charsMax: number): string {
  return truncateMiddle(hideSecretsInText(text), charsMax);
}

/**
 * Returns a printable copy of a thrown value that is not an error. Objects of other classes inside it, such as a
 * library's request, are left out because they may hold credentials. Deep nesting and long lists are cut short.
 */
function toPrintable(value: unknown, depth: number): unknown {
  if (value === null || typeof value !== "object" || value instanceof Date) return value;
  if (isError(value)) return `${value.name}: ${value.message}`;
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value) as object);
  if (!isPlain && depth === 0 && (inspect.custom in value || Symbol.iterator in value)) return value;
  if (depth > (isPlain ? 2 : 0)) return { [inspect.custom]: () => `[${value.constructor?.name ?? "Object"}]` };
  if (Array.isArray(value)) return value.slice(0, 101).map((item) => toPrintable(item, depth + 1));
  const fields = Object.entries(value).slice(0, 100);
  return Object.fromEntries(fields.map(([key, one]) => [key, isSecretName(key) ? "…" : toPrintable(one, depth + 1)]));
}

function messageOfThrown(thrown: unknown): string {
  if (typeof thrown === "string") return thrown;
  if (!isError(thrown)) return inspect(toPrintable(thrown, 0), { breakLength: Infinity, depth: 3 });
  // This is how `fetch` quotes a URL that lacks its scheme.
  return String(thrown.message).replace(/(?<=^Failed to parse URL from ).*/s, hideInvalidUrl);
}

function fieldsOf(thrown: unknown, charsMax: number): FailureCause["fields"] {
  if (thrown === null || typeof thrown !== "object" || Symbol.iterator in thrown) return undefined;
  // fetch says only "fetch failed", and keeps the code in the cause. Axios, Got and AWS's SDK nest the HTTP status.
  const { cause, response, $metadata } = thrown as Record<string, Record<string, unknown> | undefined>;
  const status = response?.status ?? response?.statusCode ?? $metadata?.httpStatusCode;
  const all: Record<string, unknown> = { code: cause?.code, status, ...thrown };
  if (all.code === "ERR_INVALID_URL" && typeof all.input === "string") all.input = hideInvalidUrl(all.input);
  const fields = Object.entries(all)
    .filter(([key, value]) => !/^(name|message|stack|cause)$/.test(key) && /string|number|boolean/.test(typeof value))
    .filter(([key]) => isError(thrown) || !isSecretName(key))
    .slice(0, fieldsMax)
    .map(([key, value]) => [key, typeof value === "string" ? toStorableText(value, charsMax) : value]);
  return fields.length > 0 ? (Object.fromEntries(fields) as FailureCause["fields"]) : undefined;
}

/** Returns the errors that an `AggregateError` or a `SuppressedError` holds. */
function membersOf(error: Error): unknown[] | undefined {
  const { errors, error: latest, suppressed } = error as Partial<AggregateError> & Record<string, unknown>;
  // `using` throws this when the cleanup fails after another failure.
  if (error.name === "SuppressedError") return [suppressed, latest];
  const isAggregate = error instanceof AggregateError || error.name === "AggregateError";
  return isAggregate && Array.isArray(errors) ? errors : undefined;
}

function readMembers(members: unknown[], state: ErrorReadState): FailureCause[] {
  // The members' messages share half of the remaining room equally.
  const charsMax = Math.max(causeCharsMin, Math.floor(state.charsLeft / (2 * members.length)));
  const read: FailureCause[] = [];
  for (const member of members) {
    if (state.charsLeft <= 0) break;
    read.push(readCause(member, state, charsMax));
  }
  return read;
}

function readCause(cause: unknown, state: ErrorReadState, charsMax: number): FailureCause {
  const { ancestors, charsLeft } = state;
  // Each cause costs some room even if its text is empty, which bounds their number.
  state.charsLeft -= 10;
  if (ancestors.includes(cause)) return { name: "Error", message: "an error that is named above" };
  if (ancestors.length > limits.causeDepth || charsLeft <= 0) return { name: "Error", message: "more errors" };
  // One cause's message may take half of the remaining room, so that some is left for the later causes.
  return readError(cause, state, Math.min(charsMax, Math.max(causeCharsMin, Math.floor(charsLeft / 2))));
}

function readError(thrown: unknown, state: ErrorReadState, charsMax: number): FailureCause {
  const name = isError(thrown) ? excerpt(String(thrown.name)) : "Error";
  const fields = fieldsOf(thrown, charsMax);
  const message = toStorableText(messageOfThrown(thrown), charsMax);
  const read: FailureCause = { name, message, ...(fields && { fields }) };
  const isCause = state.ancestors.length > 0;
  if (isCause) state.charsLeft -= name.length + message.length + JSON.stringify(fields ?? 0).length;
  if (!isError(thrown)) return read;

  const frames = userFrames(thrown);
  if (isCause && frames.length > 0) state.frames.push(`  caused by ${name}: ${excerpt(message)}`);
  state.frames.push(...frames.slice(0, 100));
  const members = membersOf(thrown);
  state.ancestors.push(thrown);
  if (thrown.cause !== undefined && thrown.cause !== null) read.cause = readCause(thrown.cause, state, charsMax);
  if (members?.length) read.errors = readMembers(members, state);
  if (read.errors && read.errors.length < members!.length) read.errorsLeftOut = members!.length - read.errors.length;
  state.ancestors.pop();
  return read;
}

/** Returns the text that follows an error's message and names its causes. */
function describeCauses({ message, cause, errors, errorsLeftOut = 0 }: FailureCause, precedingText: string): string {
  const describe = (one: FailureCause): string =>
    [one.name !== "Error" && one.name, one.message + describeCauses(one, one.message)].filter(Boolean).join(": ");
  const listed = [...(errors ?? []).map(describe), ...(errorsLeftOut > 0 ? [`and ${errorsLeftOut} more`] : [])];
  const members = errors ? `${plural(errors.length + errorsLeftOut, "error")}: ${listed.join("; ")}` : "";
  const text = members && message ? ` (${members})` : members;
  if (!cause) return text;
  // Many errors already quote their cause.
  if (cause.message && precedingText.includes(cause.message)) return text + describeCauses(cause, precedingText);
  return `${text}${message || text ? "; " : ""}caused by: ${describe(cause)}`;
}

/** Turns any thrown value into a `Failure`. This function never throws. */
export function toFailure(thrown: unknown): Failure {
  const state: ErrorReadState = { frames: [], charsLeft: limits.causeChars, ancestors: [] };
  let read: FailureCause;
  try {
    read = readError(thrown, state, limits.errorChars);
  } catch {
    // A getter of the error or of a cause has thrown.
    const own: unknown = types.isNativeError(thrown) && Object.getOwnPropertyDescriptor(thrown, "message")?.value;
    const message = typeof own === "string" ? own : "the value that was thrown cannot be read";
    return { name: "Error", message: toStorableText(message, limits.errorChars) };
  }
  const causes = truncateMiddle(describeCauses(read, read.message), limits.causeChars);
  const failure: Failure = { ...read };
  if (causes) failure.message = truncateMiddle(read.message, limits.errorChars - causes.length) + causes;
  if (causes) failure.ownMessage = read.message;
  if (state.frames.length > 0) failure.stack = excerpt(hideSecretsInText(state.frames.join("\n")), limits.errorChars);
  return failure;
}

export function fromFailure({ name, fields, stack, cause, errors, ...failure }: Failure): Error {
  const message = failure.ownMessage ?? failure.message;
  const options = cause && { cause: fromFailure(cause) };
  const error = errors ? new AggregateError(errors.map(fromFailure), message, options) : new Error(message, options);
  return Object.assign(error, fields, { name, stack: `${name}: ${message}${stack ? `\n${stack}` : ""}` });
}
