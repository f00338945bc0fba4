// Turns errors into HTTP statuses and JSON bodies. The routes throw an ApiError, and api.ts sends it.
import { StoreError } from "../client/records.ts";
import { InputError, type ErrorCode } from "../values/errors.ts";
import { formatPath } from "../values/path.ts";
import type { Issue } from "../values/schema.ts";

/** The code of each status, unless the library's error has a more exact one. */
const codeByStatus = {
  400: "INVALID_INPUT",
  401: "UNAUTHORIZED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  405: "METHOD_NOT_ALLOWED",
  409: "CONFLICT",
  413: "TOO_LARGE",
  429: "TOO_MANY_REQUESTS",
  500: "INTERNAL_ERROR",
  503: "STORE_ERROR",
};
export type ErrorStatus = keyof typeof codeByStatus;

const statusByCode: Partial<Record<ErrorCode, ErrorStatus>> = { NOT_FOUND: 404, CONFLICT: 409, MAILBOX_FULL: 429 };

/** The status and the message with which the server refuses a request. */
export class ApiError extends Error {
  readonly status: ErrorStatus;
  /** The part of the request that is at fault. */
  readonly field: string | undefined;

  readonly code: string;

  constructor(status: ErrorStatus, message: string, field?: string, code: string = codeByStatus[status]) {
    super(message);
    this.code = code;
    this.status = status;
    this.field = field;
  }

  get body(): { error: { code: string; message: string; field?: string } } {
    return { error: { code: this.code, message: this.message, field: this.field } };
  }
}

/**
 * Makes a `catch` handler that gives an InputError this status. An error from a schema gets 400 and names its field.
 */
export function rethrowAs(status: ErrorStatus, field?: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof InputError)) throw error;
    if (error.code === "MAILBOX_FULL") throw error;
    const [issue] = (error as { issues?: Issue[] }).issues ?? [];
    // A ValueError means that the value cannot be stored, which is always a bad request.
    if (!issue) throw new ApiError(error.name === "ValueError" ? 400 : status, error.message, field);
    // JSON Schema reports a missing field at the path of its object, so the field's name is taken from the message.
    const missing = /^does not have required property "(.*)"$/s.exec(issue.message)?.slice(1) ?? [];
    throw new ApiError(400, error.message, formatPath(field ?? "", [...issue.path, ...missing]) || undefined);
  };
}

/** Returns undefined for a bug in the server, whose message must not be sent to the caller. */
export function toApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error;
  if (error instanceof InputError)
    return new ApiError(statusByCode[error.code] ?? 400, error.message, undefined, error.code);
  return error instanceof StoreError ? new ApiError(503, error.message, undefined, error.code) : undefined;
}
