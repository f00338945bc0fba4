// The classes of the errors that Flyball throws on purpose, and helpers that keep messages short. All folders use them.

/** Programs test these codes, so a code keeps its meaning in all releases. docs/library.md explains each. */
export type ErrorCode =
  | "INVALID_INPUT"
  | "NOT_FOUND"
  | "CONFLICT"
  | "MAILBOX_FULL"
  | "RUN_FAILED"
  | "RUN_CANCELLED"
  | "ITEM_FAILED"
  | "ITEM_DROPPED"
  | "CLOSED"
  | "INTERRUPTED"
  | "STUCK"
  | "UNMET_OBJECTIVE"
  | "STORE_UNUSABLE"
  | "STORE_ERROR"
  | "DISK_FULL"
  | "SYSTEM_ERROR";

export interface CodedErrorOptions extends ErrorOptions {
  code?: ErrorCode;
}

/** An error whose message explains the problem fully, so it is shown without a stack trace. */
export class FlyballError extends Error {
  override name = "FlyballError";
  /** Says what kind of problem this is. Unlike the message, it stays the same from release to release. */
  readonly code: ErrorCode;

  constructor(message?: string, options?: CodedErrorOptions) {
    super(message, options);
    this.code = options?.code ?? "SYSTEM_ERROR";
  }
}

/** Bad usage or bad input. The command line exits with 2. */
export class InputError extends FlyballError {
  override name = "InputError";

  constructor(message?: string, options?: CodedErrorOptions) {
    super(message, { code: "INVALID_INPUT", ...options });
  }
}

/** There is no run, workflow, task or other thing with the name that the caller gave. */
export class NotFoundError extends InputError {
  override readonly code = "NOT_FOUND";
}

/** The id or key is taken, or the state of the run does not allow the call. */
export class ConflictError extends InputError {
  override readonly code = "CONFLICT";
}

/** The store cannot be opened or used as it is, and a person must change it or its address. */
export class UnusableStoreError extends InputError {
  override readonly code = "STORE_UNUSABLE";
}

export function closedError(message = "the engine is closed"): FlyballError {
  return new FlyballError(message, { code: "CLOSED" });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Cuts text so that it fits into a message. */
export function excerpt(text: string, charsMax = 100): string {
  return text.length > charsMax ? `${text.slice(0, charsMax)}…` : text;
}

/**
 * Escapes line breaks, control characters and the marks that reverse the direction of text. Users' text can then neither
 * forge a line of a log nor act on a terminal. The escapes are those of JSON, so valid JSON on one line stays valid.
 */
export function asOneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, (char) =>
    char === "\n" ? "\\n" : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Like `excerpt`, but it keeps the text's start and its end. The result has at most `charsMax` characters. */
export function truncateMiddle(text: string, charsMax: number): string {
  if (text.length <= charsMax) return text;
  const half = Math.floor((charsMax - 1) / 2);
  return `${text.slice(0, half)}…${text.slice(text.length - half)}`;
}
