// Recognizes the errors that services, libraries and the operating system give when they are asked for too much at
// once. overload.ts calls it. It reads stored errors, so it treats functions, commands and `http` tasks alike.
import type { Failure } from "../values/failure.ts";
import type { OverloadSign } from "../workflow/attempt.ts";

/** An "own" error is the task's own fault, and would occur at any concurrency. */
export type ErrorKind = OverloadSign["kind"] | "own";

/** The errors for a value that is invalid or cannot be stored: Flyball's own, Zod's and Valibot's. */
const ownErrorNames = /^(InputError|ValueError|\$?ZodError|ValiError)$/;

/** AWS sends these with the status 400, so they are looked for before the status. */
const throttlingNames =
  /Throttl|^(SlowDown|TooManyRequestsException|ProvisionedThroughputExceededException|(Request|Bandwidth)LimitExceeded)$/;

/**
 * Patterns for an error's name, code and message, of which the first that matches decides. A command's message quotes
 * its stderr, so the system's errors appear both as codes and in the words that programs print for them.
 */
const patternsByKind: [ErrorKind, RegExp[]][] = [
  [
    "refused",
    [
      // The system has no file descriptor, port, buffer or process left.
      /\b(EMFILE|ENFILE|EADDRNOTAVAIL|EADDRINUSE|ENOBUFS)\b/,
      /too many open files|cannot assign requested address|address already in use|no buffer space available/i,
      /spawn.* EAGAIN|could not start \(EAGAIN\)|cannot fork|fork: (retry: )?resource temporarily unavailable/i,
      // No connection was made. A Unix socket whose backlog is full gives EAGAIN.
      /\b(ECONNREFUSED|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)\b|\bconnect (ETIMEDOUT|ECONNRESET|EAGAIN)\b/,
      /connection refused|temporary failure in name resolution|before secure TLS connection was established/i,
      /REFUSED_STREAM|curl exited with code 7\b|curl: \(7\)|curl: \(28\) (Failed to connect|Connection timed out)/,
      // PostgreSQL and PgBouncer have no connection left.
      /^53300$|too many clients|remaining connection slots are reserved|no more connections allowed/m,
      // The same for MySQL (its errors 1040, 1203 and 1226), Prisma and Redis. SQLite's one writer is busy.
      /\bER_(CON_COUNT_ERROR|TOO_MANY_USER_CONNECTIONS|USER_LIMIT_REACHED)\b|max_user_connections|^P2037$/m,
      /too many connections|max number of clients reached|\bSQLITE_BUSY|database is locked/i,
      // The pools of pg, Knex, Prisma and Sequelize have waited too long for a connection.
      /timeout exceeded when trying to connect|terminated due to connection timeout|Timeout acquiring a connection/,
      /^P2024$|Timed out fetching a new connection|ConnectionAcquireTimeoutError/m,
    ],
  ],
  ["busy", [/\bRESOURCE_EXHAUSTED\b|Service Unavailable|Too Many Requests|returned error: (429|503)\b/]],
  [
    "dropped",
    [
      /\b(ECONNRESET|EPIPE|UND_ERR_SOCKET|PROTOCOL_CONNECTION_LOST)\b|^14 UNAVAILABLE\b/m,
      /socket hang up|connection (terminated|reset)|server closed the connection|bad gateway|gateway time-?out/i,
      // curl got part of an answer or none, or could not send or receive.
      /curl exited with code (18|52|55|56)\b|curl: \((18|52|55|56)\)|returned error: 50[24]\b/,
    ],
  ],
  [
    "timeout",
    [
      /TimeoutError|\b(ETIMEDOUT|ESOCKETTIMEDOUT|UND_ERR_(HEADERS|BODY)_TIMEOUT|DEADLINE_EXCEEDED)\b/,
      /timed out|timeout (of|exceeded|expired)|(read|statement) timeout|curl exited with code 28\b/i,
    ],
  ],
  ["own", [/curl: \(22\).*returned error: 4\d\d\b/]],
];

/** Of several errors, the kind that comes first here counts, because it allows the least. */
const kindsByCaution: ErrorKind[] = ["own", "dropped", "timeout", "busy", "refused"];

/** `status` is that of an HTTP response, and is at least 400. */
export function kindOfStatus(status: number): ErrorKind {
  // With 408 and 425 the server says that it has not acted and that the request may be repeated. Some APIs send 529
  // in place of 503.
  if ([408, 425, 429, 503, 529].includes(status)) return "busy";
  if (status === 502 || status === 504) return "dropped";
  return status < 500 ? "own" : "unrecognized";
}

/** The outermost error that is recognized decides, because a library that wraps an error knows more about it. */
export function kindOfError({ name, message, ownMessage = message, fields = {}, cause, errors }: Failure): ErrorKind {
  if (ownErrorNames.test(name)) return "own";
  // An error with no code of its own is stored with the code of its cause.
  const code = fields.code === cause?.fields?.code ? "" : String(fields.code ?? "");
  if (throttlingNames.test(name) || throttlingNames.test(code)) return "busy";
  // The text of an HTTP error may quote the service's own troubles, so only its status counts.
  const status = [fields.status, fields.statusCode].find((one) => typeof one === "number" && one >= 400 && one < 600);
  if (status) return kindOfStatus(status as number);

  const memberKinds = errors?.map(kindOfError) ?? [];
  const text = `${name}\n${code}\n${ownMessage}`;
  return (
    kindsByCaution.find((kind) => memberKinds.includes(kind)) ??
    patternsByKind.find(([, patterns]) => patterns.some((pattern) => pattern.test(text)))?.[0] ??
    (cause ? kindOfError(cause) : "unrecognized")
  );
}
