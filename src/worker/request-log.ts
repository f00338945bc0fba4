// Records how far the HTTP requests of one attempt have come, so that policy/overload.ts can tell whether the attempt
// may be repeated. An `http` task records its own request, and child/request-observer.ts records those of functions.
import { isWrite, parseRetryAfter, wasRefused, type FailedRequest, type RequestSummary } from "../policy/overload.ts";
import { toFailure } from "../values/failure.ts";

/** One request. The code that sends or observes the request sets the optional fields. */
export interface LoggedRequest {
  /** The request is a write that has not been refused. */
  mayWrite: boolean;
  wasSent?: boolean;
  /** Says whether the whole answer has arrived, where no event reports that. */
  isComplete?: () => boolean;
  abort?: (reason: Error) => void;
}

export class RequestLog {
  readonly #open = new Set<LoggedRequest>();
  #writeCount = 0;
  #failed: FailedRequest | undefined;

  get summary(): RequestSummary {
    const isUnanswered = [...this.#open].some((request) => !request.isComplete?.());
    return { mayHaveWritten: this.#writeCount > 0, isUnanswered, failed: this.#failed };
  }

  begin(method: string): LoggedRequest {
    const request = { mayWrite: isWrite(method) };
    if (request.mayWrite) this.#writeCount++;
    this.#open.add(request);
    this.#failed = undefined;
    return request;
  }

  /** Records a write that this attempt or another one has sent. */
  recordPossibleWrite(): void {
    this.#writeCount++;
  }

  /** `readRetryAfter` returns the response's Retry-After header. */
  recordStatus(request: LoggedRequest, status: number, readRetryAfter: () => string | null | undefined): void {
    // These redirects ask for the same request at another URL, so the server has not carried it out.
    if (status === 307 || status === 308) this.#clearWrite(request);
    if (status >= 400) this.#fail(request, { status, retryAfterMs: parseRetryAfter(readRetryAfter(), Date.now()) });
  }

  recordError(request: LoggedRequest, error: unknown): void {
    // An error status says more than the loss of the body that came with it.
    if (!this.#open.has(request)) return;
    if (!request.wasSent) this.#clearWrite(request);
    this.#fail(request, { error: toFailure(error), wasSent: !!request.wasSent });
  }

  /** The whole answer has arrived, or the rest of it is not wanted. */
  recordEnd(request: LoggedRequest): void {
    this.#open.delete(request);
  }

  /** Makes the unanswered requests fail, so that the code which waits for them goes no further. */
  abortOpen(reason: Error): void {
    for (const request of this.#open) request.abort?.(reason);
  }

  #fail(request: LoggedRequest, failed: FailedRequest): void {
    this.#open.delete(request);
    this.#failed = failed;
    if (wasRefused(failed)) this.#clearWrite(request);
  }

  #clearWrite(request: LoggedRequest): void {
    if (request.mayWrite) this.#writeCount--;
    request.mayWrite = false;
  }
}
