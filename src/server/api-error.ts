import { StoreError } from "../store/driver.ts";
import { InputError } from "../values/errors.ts";
import { formatPath } from "../values/path.ts";
import type { Issue } from "../values/schema.ts";

export type ErrorStatus = 400 | 401 | 403 | 404 | 405 | 409 | 413 | 429 | 500 | 503;

/** A request that is not carried out, with what to tell its sender. */
export class ApiError extends Error {
  readonly status: ErrorStatus;
  readonly field: string | undefined;

  constructor(status: ErrorStatus, message: string, field?: string) {
    super(message);
    this.status = status;
    this.field = field;
  }

  get body(): { error: { message: string; field?: string } } {
    return { error: { message: this.message, field: this.field } };
  }
}

/** For `catch`: what the engine calls bad input gets this status, or 400 with its field if it is about a schema. */
export function rethrowAs(status: ErrorStatus, field?: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof InputError)) throw error;
    const [issue] = (error as { issues?: Issue[] }).issues ?? [];
    if (!issue) throw new ApiError(error.name === "ValueError" ? 400 : status, error.message, field);
    // JSON Schema blames the object for a field that it lacks.
    const missing = /^does not have required property "(.*)"$/s.exec(issue.message)?.slice(1) ?? [];
    throw new ApiError(400, error.message, formatPath(field ?? "", [...issue.path, ...missing]) || undefined);
  };
}

/** Undefined for a fault of the server's own, whose text is not for the sender. */
export function toApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error;
  if (error instanceof InputError) return new ApiError(400, error.message);
  return error instanceof StoreError ? new ApiError(503, error.message) : undefined;
}
