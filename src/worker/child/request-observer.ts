// Observes the HTTP requests that tasks make with `fetch` and with `node:http`, on which most libraries are built. It
// uses Node's diagnostics channels, so it changes no request and costs nothing while none is made. `RunningAttempts`
// says which attempt each request belongs to.
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest, IncomingMessage } from "node:http";
import type { LoggedRequest, RequestLog } from "../request-log.ts";
import { ownRequestKey } from "../../runtime/own-request.ts";

/** Called in the context of the code that makes a request. Returns the log for the request, if it has an owner. */
export type RequestListener = (method: string, origin: string) => RequestLog | undefined;

/** A request of undici, the library behind `fetch`. It has `abort` once it has a connection. */
interface UndiciRequest {
  method: string;
  origin: string | URL;
  upgrade?: string | null;
  abort?: ((reason: Error) => void) | null;
}

interface UndiciMessage {
  request: UndiciRequest;
  response: { statusCode: number; headers: unknown };
  error: unknown;
}

interface NodeMessage {
  request: ClientRequest;
  response: IncomingMessage;
  error: unknown;
}

interface Observed {
  log: RequestLog;
  logged: LoggedRequest;
  /** Set if the request was aborted before it had a connection. */
  abortReason?: Error;
}

/** A request that has no owner maps to undefined. */
const observed = new WeakMap<object, Observed | undefined>();
let listener: RequestListener | undefined;

/** Replaces the last listener. A worker has one `RunningAttempts` at a time. */
export function observeRequests(next: RequestListener): void {
  if (!listener) {
    observeUndici();
    observeNodeHttp();
  }
  listener = next;
}

function begin(request: { method: string }, origin: string, isUpgrade: boolean): Observed | undefined {
  // A GET that opens a WebSocket counts as a write, because anything may follow it. A CONNECT only opens a tunnel
  // through a proxy, and the request that uses the tunnel is observed itself.
  const method = isUpgrade ? "UPGRADE" : request.method;
  const log = method === "CONNECT" ? undefined : listener!(method, origin);
  const entry = log && { log, logged: log.begin(method) };
  observed.set(request, entry);
  return entry;
}

/** Subscribes to the messages about requests that have an owner. */
function onObserved<M extends { request: object }>(name: string, action: (entry: Observed, message: M) => void): void {
  subscribe(name, (message) => {
    const entry = observed.get((message as M).request);
    if (entry) action(entry, message as M);
  });
}

function observeUndici(): void {
  subscribe("undici:request:create", (message) => {
    const { request } = message as UndiciMessage;
    const entry = begin(request, String(request.origin), !!request.upgrade);
    if (entry) entry.logged.abort = (reason) => (request.abort ? request.abort(reason) : (entry.abortReason = reason));
  });
  onObserved<UndiciMessage>("undici:client:sendHeaders", ({ logged, abortReason }, { request }) => {
    logged.wasSent = true;
    // Undici is in the middle of writing the request, so it is aborted afterwards.
    if (abortReason) queueMicrotask(() => request.abort?.(abortReason));
  });
  onObserved<UndiciMessage>("undici:request:headers", ({ log, logged }, { response }) =>
    log.recordStatus(logged, response.statusCode, () => retryAfterOf(response.headers)),
  );
  onObserved<UndiciMessage>("undici:request:trailers", ({ log, logged }) => log.recordEnd(logged));
  onObserved<UndiciMessage>("undici:request:error", ({ log, logged }, { error }) => log.recordError(logged, error));
}

/** Undici gives headers as a list of alternating names and values, or as an object. */
function retryAfterOf(headers: unknown): string | undefined {
  const list: unknown[] = Array.isArray(headers) ? headers : Object.entries(headers ?? {}).flat();
  const index = list.findIndex((name, at) => at % 2 === 0 && String(name).toLowerCase() === "retry-after");
  return index < 0 ? undefined : String(list[index + 1]);
}

function observeNodeHttp(): void {
  // Node 20 lacks "created", and publishes "start" only after the whole body. So any message may be a request's first.
  for (const name of ["request.created", "request.start", "request.error", "response.finish"])
    subscribe(`http.client.${name}`, (message) => beginNodeRequest((message as NodeMessage).request));
  onObserved<NodeMessage>("http.client.request.error", ({ log, logged }, { error }) => log.recordError(logged, error));
  // Despite its name, this message comes with the response's headers.
  onObserved<NodeMessage>("http.client.response.finish", ({ log, logged }, { response }) => {
    log.recordStatus(logged, response.statusCode!, () => response.headers["retry-after"]);
    logged.isComplete = () => response.complete;
    response.once("close", () =>
      response.complete ? log.recordEnd(logged) : log.recordError(logged, response.errored),
    );
  });
}

function beginNodeRequest(request: ClientRequest): void {
  if (observed.has(request) || ownRequestKey in ((request as { agent?: object }).agent ?? {})) return;
  const origin = `${request.protocol}//${String(request.getHeader("host") ?? request.host)}`;
  const entry = begin(request, origin, request.hasHeader("upgrade"));
  if (!entry) return;
  // Node does not say when it sends a request, so only the kind of an error can show that nothing was sent.
  entry.logged.wasSent = true;
  // Without a listener, the error would be uncaught and end the worker.
  entry.logged.abort = (reason) => request.on("error", () => {}).destroy(reason);
}
