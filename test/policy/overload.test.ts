// Which failures are signs of overload, and which may be repeated. test/engine/overload-signs.test.ts shows the same
// rules on real requests.
import { expect, test } from "vitest";
import { kindOfError } from "../../src/policy/error-kinds.ts";
import { mayRepeatCall, overloadSignOf, parseRetryAfter } from "../../src/policy/overload.ts";
import { toFailure } from "../../src/values/failure.ts";
import { withVerdict } from "../../src/workflow/attempt.ts";

const error = (message, fields = {}, cause = undefined) => Object.assign(new Error(message, { cause }), fields);
const system = (syscall, code) => error(`${syscall} ${code} 127.0.0.1:1`, { code, syscall });
const fetchFailed = (cause) => new TypeError("fetch failed", { cause });

const errorsByKind = {
  busy: [
    error("no", { status: 503 }),
    error("no", { statusCode: 429 }),
    error("no", { response: { status: 529 } }),
    error("no", { response: { statusCode: 408 } }),
    error("no", { $metadata: { httpStatusCode: 503 } }),
    error("Rate exceeded", { name: "ThrottlingException", $metadata: { httpStatusCode: 400 } }),
    error("Please reduce your request rate.", { code: "SlowDown" }),
    error("8 RESOURCE_EXHAUSTED: Quota exceeded", { code: 8 }),
    error("could not load", {}, error("no", { status: 503 })),
    { status: 503 },
  ],
  refused: [
    fetchFailed(system("connect", "ECONNREFUSED")),
    fetchFailed(system("connect", "ETIMEDOUT")),
    fetchFailed(error("Connect Timeout Error", { name: "ConnectTimeoutError", code: "UND_ERR_CONNECT_TIMEOUT" })),
    fetchFailed(
      Object.assign(new AggregateError([system("connect", "ETIMEDOUT"), system("connect", "ENETUNREACH")]), {
        code: "ETIMEDOUT",
      }),
    ),
    ...["EMFILE", "ENFILE", "EADDRNOTAVAIL", "EADDRINUSE", "ENOBUFS", "EAI_AGAIN"].map((code) => error("no", { code })),
    system("spawn sh", "EAGAIN"),
    error("Client network socket disconnected before secure TLS connection was established", { code: "ECONNRESET" }),
    error("Stream closed with error code NGHTTP2_REFUSED_STREAM", { code: "ERR_HTTP2_STREAM_ERROR" }),
    error("désolé, trop de clients sont déjà connectés", { code: "53300" }),
    error("no more connections allowed (max_client_conn)", { code: "08P01" }),
    error("no", { code: "ER_CON_COUNT_ERROR", errno: 1040 }),
    error("ERR max number of clients reached", { name: "ReplyError" }),
    error("no", { code: "SQLITE_BUSY_SNAPSHOT" }),
    error("timeout exceeded when trying to connect"),
    error("Connection terminated due to connection timeout", {}, error("Connection terminated unexpectedly")),
    error("Knex: Timeout acquiring a connection. The pool is probably full.", { name: "KnexTimeoutError" }),
    error("no", { code: "P2024" }),
    error("Operation timeout", { name: "SequelizeConnectionAcquireTimeoutError" }),
    error("psql exited with code 2; its stderr ended:\npsql: error: FATAL:  sorry, too many clients already"),
    error("/usr/bin/curl exited with code 7"),
    error("sort could not start (EAGAIN)"),
  ],
  dropped: [
    fetchFailed(system("read", "ECONNRESET")),
    fetchFailed(error("other side closed", { name: "SocketError", code: "UND_ERR_SOCKET" })),
    system("write", "EPIPE"),
    error("socket hang up"),
    error("Connection terminated unexpectedly"),
    error("no", { status: 502 }),
    error("no", { status: 504 }),
    new AggregateError([system("connect", "ECONNREFUSED"), system("read", "ECONNRESET")]),
  ],
  timeout: [
    new DOMException("The operation was aborted due to timeout", "TimeoutError"),
    system("read", "ETIMEDOUT"),
    fetchFailed(error("Headers Timeout Error", { code: "UND_ERR_HEADERS_TIMEOUT" })),
    error("timeout of 100ms exceeded", { name: "AxiosError", code: "ECONNABORTED" }),
    error("curl exited with code 28"),
  ],
  unrecognized: [
    error("no"),
    "no",
    null,
    error("the database said: too many clients", { status: 500 }),
    error("no", { status: 7 }),
    error("psql exited with code 2; its stderr ended:\npsql: error: FATAL:  password authentication failed"),
    error("curl exited with code 77"),
  ],
  own: [
    error("connection refused by policy", { status: 403 }),
    error("no", { response: { status: 404 } }),
    error("no", { name: "InputError" }, system("connect", "ECONNREFUSED")),
    error("no", { name: "ZodError" }),
  ],
};

test.each(Object.entries(errorsByKind))("the errors of the kind %s are recognized", (kind, errors) => {
  for (const failure of errors.map(toFailure)) expect(kindOfError(failure), JSON.stringify(failure)).toBe(kind);
});

const failed = (kind, more) => ({ kind: "failed", error: toFailure(errorsByKind[kind][0]), ...more });
const task = (step, spec = {}) => ({ step: { effect: "at-least-once", ...step }, spec });
const wrote = { mayHaveWritten: true };
const brokenRead = { failed: { error: failed("dropped").error, wasSent: true } };

test.each([
  ["the error is the task's own", task({ effect: "none" }), failed("own")],
  ["another attempt would fail alike", task(), failed("busy", { final: true })],
  ...["precheck", "fallback", "check"].map((mode) => [`the attempt is a ${mode}`, task({}, { mode }), failed("busy")]),
  ["a function hides a 404", task(), failed("unrecognized"), { failed: { status: 404 } }],
])("a failure has no sign if %s", (_, attempted, outcome, requests) => {
  expect(overloadSignOf(attempted, outcome, requests)).toBeUndefined();
});

// The columns are the kinds busy, refused, unrecognized, dropped and timeout.
test.each([
  ["at-most-once", "-----", task({ effect: "at-most-once", via: "http" })],
  ["at-most-once in its run's graph", "-----", task({ effect: "none" }, { once: true })],
  ["idempotent, and has written", "RRRRR", task({ effect: "idempotent" }), wrote, { unknown: true }],
  ["a function that made no request", "RRR--", task()],
  ["a function that has written", "-----", task(), { ...wrote, ...brokenRead }],
  ["a function whose read broke", "RRRRR", task(), brokenRead],
  ["a function that waits for a read", "RRR-R", task(), { isUnanswered: true }],
  ["a function with an undo, whose read broke", "RR---", task({ undo: true }), brokenRead],
  ["a command", "RRR--", task({ via: "command" })],
  ["a command whose outcome is unknown", "-----", task({ via: "command" }), undefined, { unknown: true }],
  ["an http task that has only read", "RRRRR", task({ via: "http", undo: true }), brokenRead, { unknown: true }],
  ["an http task that has written", "-----", task({ via: "http" }), wrote],
  ["the undo of an http task", "RRR--", task({ via: "http", undo: true }, { mode: "undo" })],
])("the right failures may be repeated if the task is %s", (_, expected, attempted, requests, more) => {
  const signs = ["busy", "refused", "unrecognized", "dropped", "timeout"].map((kind) =>
    overloadSignOf(attempted, failed(kind, more), requests),
  );
  expect(signs.map(({ mayRepeat }) => (mayRepeat ? "R" : "-")).join("")).toBe(expected);
});

test("a connection that broke before anything was sent counts as refused", () => {
  const unsent = { failed: { ...brokenRead.failed, wasSent: false } };
  expect(overloadSignOf(task(), failed("dropped"), unsent)).toEqual({ kind: "refused", mayRepeat: true });
});

test.each([
  ["is idempotent", true, task({ effect: "idempotent" }), wrote],
  ["is a function whose read failed", true, task(), { failed: { status: 500 } }],
  ["is an http task whose read failed", true, task({ via: "http", undo: true }), { failed: { status: 500 } }],
  ["is a function that made no request", undefined, task()],
  ["has written", undefined, task(), { ...wrote, failed: { status: 500 } }],
  ["is a function with an undo", undefined, task({ undo: true }), { failed: { status: 500 } }],
  ["is at-most-once", undefined, task({ effect: "at-most-once" }), { failed: { status: 500 } }],
])(
  "the sign of an unrecognized error says whether a repeat is free if the task %s",
  (_, expected, attempted, requests) => {
    expect(overloadSignOf(attempted, failed("unrecognized"), requests).isIdempotent).toBe(expected);
  },
);

test("a sign says how often the task was excused before", () => {
  const sign = overloadSignOf(task({ effect: "none" }, { excuses: 2 }), failed("busy"));
  expect(sign).toEqual({ kind: "busy", mayRepeat: true, excuses: 2 });
});

test("a call may be repeated if it only reads, or if its effect says so", () => {
  expect(["GET", "HEAD", "PUT"].map((method) => mayRepeatCall(task(), method))).toEqual([true, true, false]);
  expect(mayRepeatCall(task(), "GET", wrote)).toBe(false);
  expect(mayRepeatCall(task({ effect: "idempotent" }), "POST")).toBe(true);
  expect(mayRepeatCall(task({ effect: "at-most-once" }), "GET")).toBe(false);
});

test("a verdict excuses only a failure that may be repeated", () => {
  const judge = (mayRepeat, verdict) => withVerdict(failed("busy", { overload: { mayRepeat } }), verdict).excused;
  expect([judge(true, true), judge(true, false), judge(false, true)]).toEqual([true, undefined, undefined]);
});

test("Retry-After is read as seconds or as a date", () => {
  const headers = ["1.5", new Date(7000).toUTCString(), new Date(0).toUTCString(), "soon", null];
  expect(headers.map((header) => parseRetryAfter(header, 2000))).toEqual([1500, 5000, 0, undefined, undefined]);
});
